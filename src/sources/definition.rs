//! How one table, view or dictionary was defined.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::TableName,
    sql::{mask_secrets, quote},
};

/// Empty if the node has no such table.
pub type Output = Vec<Definition>;

pub const SOURCE: Declaration<Output> = Declaration::list("system.tables").detail(30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// Its CREATE statement, with secrets hidden.
    pub text: String,
    pub sorting_key: String,
    pub database_engine: String,
    /// What the server loads before it.
    pub needs: Vec<TableName>,
    /// Its replicas share objects in a store, and count their users in Keeper.
    pub is_zero_copy: bool,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT create_table_query AS text, sorting_key,
             ifNull((SELECT any(engine_full) FROM system.databases WHERE name = {}), '') AS database_engine,
             arrayZip(loading_dependencies_database, loading_dependencies_table) AS needs,
             toBool(match(engine_full, '{ZERO_COPY} = .?(1|true)') OR (storage_policy != 'default' AND ifNull(
                 (SELECT any(value) = '1' FROM system.merge_tree_settings WHERE name = '{ZERO_COPY}'), 0))) AS is_zero_copy
         FROM system.tables WHERE {}",
        quote::literal(&table.database),
        quote::is_table(table),
    );
    let mut found = server.select::<Definition>(&sql).await?;
    for definition in &mut found {
        definition.text = mask_secrets(&definition.text);
        definition.database_engine = mask_secrets(&definition.database_engine);
    }
    Ok(found)
}

const ZERO_COPY: &str = "allow_remote_fs_zero_copy_replication";
