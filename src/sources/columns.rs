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
    /// Empty for one that only parts still hold.
    pub declared_type: String,
    /// The other types that it has in some part.
    pub stored_types: Vec<String>,
    pub bytes: u64,
    /// The rows of the parts that hold it with its declared type.
    #[serde(default)]
    pub rows_as_declared: u64,
    /// How many parts hold it at all. None does for an ALIAS.
    #[serde(default)]
    pub parts: u64,
}

impl Column {
    pub fn has_two_types(&self) -> bool {
        !self.declared_type.is_empty() && !self.stored_types.is_empty()
    }
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT if(declared = '', column, declared) AS name, declared_type, bytes, toFloat64(holders) AS parts,
             arraySort(arrayFilter(kind -> kind != declared_type, mapKeys(held))) AS stored_types,
             toFloat64(held[declared_type]) AS rows_as_declared
         FROM (
             SELECT name AS declared, type AS declared_type, toFloat64(data_compressed_bytes) AS bytes, position
             FROM system.columns WHERE {is_table}
         ) AS listed
         FULL JOIN (
             SELECT column, count() AS holders, sumMap(map(toString(type), rows)) AS held FROM system.parts_columns
             WHERE {is_table} AND active AND column NOT IN ('_row_exists', '_block_number', '_block_offset') AND NOT startsWith(name, 'patch-') GROUP BY column
         ) AS stored ON declared = column
         ORDER BY position = 0, position, name",
        is_table = quote::is_table(table),
    );
    Ok(server.select(&sql).await?)
}
