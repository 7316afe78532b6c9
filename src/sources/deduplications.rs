//! The merges that wait for `OPTIMIZE … DEDUPLICATE` or `CLEANUP`. Only Keeper tells them apart.

use super::{
    support::{
        declaration::{Declaration, Lane},
        keeper::Place,
        server::{Read, Server},
    },
    unpulled_log::parse,
};
use crate::model::{Entry, TableName};

pub type Output = Vec<Entry>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.zookeeper").on_request().lane(Lane::Remote);

const REMOVES_ROWS: &str = r"match(value, '\\n(deduplicate|cleanup): 1')";

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let Some(place) = Place::of(server, table).await? else { return Ok(Vec::new()) };
    let mut merges = place.unpulled(server, REMOVES_ROWS).await?;
    if place.has_merges {
        merges.extend(place.queue(server, REMOVES_ROWS).await?);
    }
    Ok(merges.into_iter().map(|merge| parse(merge.name.into(), &merge.text)).collect())
}
