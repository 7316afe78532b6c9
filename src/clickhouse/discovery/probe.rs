//! Asking a server who it is, and which clusters it knows.

use futures_util::future::join;
use serde::Deserialize;

use super::choice::{OwnNames, mark_local};
use crate::{
    clickhouse::{
        directory::ServerKey,
        endpoint::{Endpoint, only},
        link::{IDENTITY, Link},
    },
    model::{RequestError, ServerUuid},
};

/// A row of `system.clusters`.
#[derive(Clone, Debug, Deserialize)]
pub struct ClusterRow {
    pub cluster: String,
    pub shard: u32,
    pub replica: u32,
    pub host: String,
    pub native_port: u16,
    pub is_local: bool,
    /// The cluster is a `Replicated` database's.
    pub is_of_database: bool,
}

impl ClusterRow {
    pub fn key(&self) -> ServerKey {
        ServerKey::Listed(self.host.clone(), self.native_port)
    }
}

pub struct Probe {
    pub uuid: ServerUuid,
    /// Two requests to the same URL reached different servers.
    pub balanced: bool,
    pub names: OwnNames,
    pub rows: Result<Vec<ClusterRow>, RequestError>,
}

/// `filter` narrows the rows of `system.clusters`.
pub async fn probe_server(endpoint: &Endpoint, filter: &str) -> Result<Probe, RequestError> {
    #[derive(Deserialize)]
    struct Roster {
        uuid: ServerUuid,
        hostname: String,
        listed: Vec<ClusterRow>,
    }

    // COLUMNS matches nothing, and is no error, on a server that lacks the column.
    let roster = format!(
        "SELECT {IDENTITY}, hostName() AS hostname, groupArray((toString(cluster), shard_num, \
         replica_num, host_name, port, toBool(is_local), \
         toBool(concat('', '', COLUMNS('^database_shard_name$')) != ''))) AS listed \
         FROM system.clusters WHERE {filter}"
    );
    // Apart, so that a server whose clusters cannot be read still counts as up.
    let (identity, roster) = join(endpoint.greet(), endpoint.ask::<Roster>(&roster)).await;
    let identity = identity?;
    let asked = endpoint.url.host_str().unwrap_or_default();
    Ok(match roster.and_then(only) {
        Ok(Roster { uuid, hostname, mut listed }) => {
            let names = OwnNames::new(&hostname, asked);
            mark_local(&mut listed, &names);
            Probe { balanced: identity.uuid != uuid, uuid, names, rows: Ok(listed) }
        }
        Err(error) => {
            let names = OwnNames::new("", asked);
            Probe { uuid: identity.uuid, balanced: false, names, rows: Err(error) }
        }
    })
}

/// The port on which the server itself says that it listens.
pub async fn own_port(link: &Link, scheme: &str) -> Option<u16> {
    #[derive(Deserialize)]
    struct Row {
        port: u16,
    }
    let sql = format!("SELECT getServerPort('{scheme}_port') AS port");
    link.select_one::<Row>(&sql).await.ok().map(|row| row.port)
}
