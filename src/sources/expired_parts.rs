//! The active parts in which any merge would delete rows or blank columns, by their TTL.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{PartName, TableName},
    sql::{quote, ttl_rules},
};

pub type Output = Vec<ExpiredPart>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.parts").on_request();

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpiredPart {
    pub name: PartName,
    pub rows: u64,
    /// Some rows are past a TTL that deletes or rolls them up.
    pub has_expired_rows: bool,
    /// The table has a TTL that was never worked out for this part. A merge works it out, and applies it.
    pub is_unmeasured: bool,
    pub expired_columns: Vec<String>,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let is_table = quote::is_table(table);
    let definition =
        format!("SELECT create_table_query AS value FROM system.tables WHERE {is_table}");
    let ttl = server
        .values::<String>(&definition)
        .await?
        .first()
        .map(|text| ttl_rules(text))
        .unwrap_or_default();
    if !ttl.removes_rows && ttl.columns.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT name, toFloat64(n) AS rows,
            toBool(arrayExists(due -> due BETWEEN 1 AND now(), dues)) AS has_expired_rows,
            toBool({} AND empty(dues_known)) AS is_unmeasured, arraySort(columns) AS expired_columns
        FROM (
            SELECT name, rows AS n, arrayConcat([delete_ttl_info_min], rows_where_ttl_info.min, group_by_ttl_info.min) AS dues,
                arrayConcat(arrayFilter(due -> due > 0, [delete_ttl_info_max]), rows_where_ttl_info.min, group_by_ttl_info.min) AS dues_known
            FROM system.parts WHERE {is_table} AND active AND rows > 0
        ) AS parts LEFT JOIN (
            SELECT name, groupArray(column) AS columns FROM system.parts_columns
            WHERE {is_table} AND active AND has(CAST([{}], 'Array(String)'), column)
                AND (column_ttl_min IS NULL OR column_ttl_min BETWEEN 1 AND now())
            GROUP BY name
        ) AS expired USING name
        WHERE has_expired_rows OR is_unmeasured OR notEmpty(expired_columns)",
        ttl.removes_rows,
        quote::literals(ttl.columns.iter().map(String::as_str)),
    );
    Ok(server.select_at_most(200_000, &sql).await?)
}
