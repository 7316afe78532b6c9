//! A table's columns, and the types that its active parts really hold.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{model::TableName, sql::quote};

pub type Output = Vec<Column>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.parts_columns").detail(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub declared_type: String,
    /// The other types that it has in some part.
    pub stored_types: Vec<String>,
    pub bytes: u64,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT name, declared_type, arraySort(arrayFilter(stored -> stored != declared_type, types)) AS stored_types, bytes
        FROM (
            SELECT name, type AS declared_type, toFloat64(data_compressed_bytes) AS bytes, position
            FROM system.columns WHERE {is_table}
        ) AS declared LEFT JOIN (
            SELECT column, groupUniqArray(type) AS types FROM system.parts_columns WHERE {is_table} AND active GROUP BY column
        ) AS stored ON name = column ORDER BY position",
        is_table = quote::is_table(table),
    );
    Ok(server.select(&sql).await?)
}
