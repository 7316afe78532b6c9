//! A replica's place in Keeper, and the nodes under it.

use serde::Deserialize;

use super::server::{Limit, Read, Request, Server, exception_of, tidy};
use crate::{
    model::{RequestError, RequestErrorKind, ServerTime, TableName, code},
    sql::quote,
};

#[derive(Deserialize)]
pub struct Place {
    keeper: String,
    table_path: String,
    replica_path: String,
    log_pointer: u64,
    is_behind: bool,
    pub has_merges: bool,
    error: String,
}

#[derive(Deserialize)]
pub struct Child {
    pub name: String,
    pub text: String,
}

#[derive(Default, Deserialize)]
pub struct Stat {
    pub changed: ServerTime,
    pub version: u32,
}

impl Place {
    /// `None` if the node has no such replica.
    pub async fn of(server: &Server<'_>, table: &TableName) -> Read<Option<Self>> {
        let sql = format!(
            "SELECT zookeeper_name AS keeper, zookeeper_path AS table_path, replica_path,
                toUInt32(r.log_pointer) AS log_pointer, toBool(log_max_index >= r.log_pointer) AS is_behind,
                toBool(merges_in_queue > 0) AS has_merges, {} AS error
            FROM system.replicas AS r WHERE {}",
            exception_of("zookeeper_exception"),
            quote::is_table(table)
        );
        match server.request::<Self>(Request::Select(sql, Limit::None)).await?.pop() {
            Some(Self { mut error, .. }) if !error.is_empty() => {
                tidy(&mut error);
                Err(RequestError::new(RequestErrorKind::Refused(code::KEEPER_EXCEPTION), error)
                    .into())
            }
            place => Ok(place),
        }
    }

    /// The entries of the log that the replica has yet to pull, and that meet the condition.
    pub async fn unpulled(&self, server: &Server<'_>, condition: &str) -> Read<Vec<Child>> {
        if !self.is_behind {
            return Ok(Vec::new());
        }
        let condition = format!("name >= 'log-{:010}' AND {condition}", self.log_pointer);
        self.children(server, &self.table_path, "log", &condition).await
    }

    pub async fn queue(&self, server: &Server<'_>, condition: &str) -> Read<Vec<Child>> {
        self.children(server, &self.replica_path, "queue", condition).await
    }

    pub async fn mutations(&self, server: &Server<'_>, condition: &str) -> Read<Vec<Child>> {
        self.children(server, &self.table_path, "mutations", condition).await
    }

    /// Of a node directly under the table's path. It is all zeros if there is none.
    pub async fn stat(&self, server: &Server<'_>, name: &str) -> Read<Stat> {
        server.require("zookeeper").await?;
        let sql = format!(
            "SELECT toUInt32(mtime) AS changed, version FROM {} AND name = {}",
            self.under(self.table_path.trim_end_matches('/')),
            quote::literal(name)
        );
        Ok(server.select(&sql).await?.pop().unwrap_or_default())
    }

    /// What follows FROM, to list the parts that Keeper has for the replica.
    pub fn parts(&self) -> String {
        self.under(&format!("{}/parts", self.replica_path.trim_end_matches('/')))
    }

    async fn children(
        &self,
        server: &Server<'_>,
        parent: &str,
        folder: &str,
        condition: &str,
    ) -> Read<Vec<Child>> {
        server.require("zookeeper").await?;
        let sql = format!(
            "SELECT name, substring(value, 1, 20000) AS text FROM {} AND {condition} ORDER BY name",
            self.under(&format!("{}/{folder}", parent.trim_end_matches('/'))),
        );
        Ok(server.select_at_most(20_000, &sql).await?)
    }

    /// What follows FROM, to list the children of this path.
    fn under(&self, path: &str) -> String {
        let in_keeper = match self.keeper.as_str() {
            "default" => String::new(),
            other => format!(" AND zookeeperName = {}", quote::literal(other)),
        };
        format!("system.zookeeper WHERE path = {}{in_keeper}", quote::literal(path))
    }
}
