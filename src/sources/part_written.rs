//! When the active part of this name was written or fetched. Empty if there is none.

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{PartName, ServerTime, TableName},
    sql::quote,
};

pub type Output = Vec<ServerTime>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.parts").detail(10);

pub async fn read(server: &Server<'_>, table: &TableName, part: &PartName) -> Read<Output> {
    let sql = format!(
        "SELECT toUInt32(modification_time) AS value FROM system.parts WHERE {} AND active AND name = {}",
        quote::is_table(table),
        quote::literal(part),
    );
    Ok(server.values(&sql).await?)
}
