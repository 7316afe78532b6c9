//! What one table's active parts add up to. It is read while the console shows the table.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{model::TableName, sql::quote};

pub type Output = TableSize;
pub const SOURCE: Declaration<Output> = Declaration::value("system.parts").detail(8);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSize {
    pub part_count: u64,
    pub row_count: u64,
    pub byte_count: u64,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT toFloat64(count()) AS part_count, toFloat64(sum(rows)) AS row_count,
            toFloat64(sum(bytes_on_disk)) AS byte_count
        FROM system.parts WHERE {} AND active",
        quote::is_table(table),
    );
    Ok(server.select_one(&sql).await?)
}
