//! When a replicated table last gave a part up for lost. Keeper's count of them never falls.

use super::support::{
    declaration::{Declaration, Lane},
    keeper::Place,
    server::{Read, Server},
};
use crate::model::{ServerTime, TableName};

pub type Output = ServerTime;
pub const SOURCE: Declaration<Output> =
    Declaration::value("system.zookeeper").detail(300).lane(Lane::Remote);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let Some(place) = Place::of(server, table).await? else { return Ok(ServerTime::default()) };
    Ok(place.stat(server, "lost_part_count").await?.changed)
}
