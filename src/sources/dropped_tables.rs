//! Tables that were dropped, and whose data and Keeper entries are not removed yet.

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::model::TableName;

pub type Output = Vec<TableName>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.dropped_tables").detail(4);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    Ok(server
        .select_at_most(10_000, "SELECT DISTINCT database, table FROM system.dropped_tables")
        .await?)
}
