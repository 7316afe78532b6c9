//! Where a replica and Keeper's record of it disagree.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::{Declaration, Lane},
    keeper::Place,
    server::{Read, Server},
};
use crate::{
    model::{PartName, TableName},
    sql::quote,
};

pub type Output = Enrolment;
pub const SOURCE: Declaration<Output> =
    Declaration::value("system.zookeeper").detail(30).lane(Lane::Remote);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Enrolment {
    /// The first few active parts that Keeper does not list for it.
    pub unlisted: Vec<PartName>,
    /// Its own `metadata_version`, and the table's in Keeper.
    pub version: u32,
    pub keeper_version: u32,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let Some(place) = Place::of(server, table).await? else { return Ok(Enrolment::default()) };
    let keeper_version = place.stat(server, "metadata").await?.version;
    let is_table = quote::is_table(table);
    let unlisted = format!(
        "SELECT name AS value FROM system.parts WHERE {is_table} AND active AND rows > 0
            AND name NOT IN (SELECT name FROM {}) ORDER BY name LIMIT 10",
        place.parts()
    );
    let version =
        format!("SELECT toUInt32(metadata_version) AS value FROM system.tables WHERE {is_table}");
    let (unlisted, version) = tokio::try_join!(server.values(&unlisted), server.values(&version))?;
    Ok(Enrolment {
        unlisted,
        version: version.first().copied().unwrap_or(keeper_version),
        keeper_version,
    })
}
