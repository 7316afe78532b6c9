//! Whether a table that a node does not list is missing there, or only detached.

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::support::{
    declaration::Declaration,
    server::{Read, Request, Server},
};
use crate::{
    model::{TableName, code},
    sql::quote,
};

pub type Output = Presence;

pub const SOURCE: Declaration<Output> = Declaration::value("SHOW CREATE TABLE").detail(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Its definition is on the node's disk. If it is not listed, it is detached or did not load.
    Defined,
    Missing,
    /// Its database is missing too, or is detached.
    NoDatabase,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let show = Request::Bare(format!("SHOW CREATE TABLE {}", quote::table(table)));
    let Err(error) = server.request::<IgnoredAny>(show).await else { return Ok(Presence::Defined) };
    match error.code() {
        Some(code::UNKNOWN_TABLE | code::CANNOT_GET_CREATE_TABLE_QUERY) => Ok(Presence::Missing),
        Some(code::UNKNOWN_DATABASE) => Ok(Presence::NoDatabase),
        _ => Err(error.into()),
    }
}
