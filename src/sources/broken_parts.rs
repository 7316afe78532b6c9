//! Parts that the server detached as broken or unexpected, and any that an empty table has detached.
//! Those that it ignored, or that others cover, lose nothing.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server},
};
use crate::model::{ServerTime, TableName};

pub type Output = Vec<BrokenParts>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.detached_parts").every(120).lane(Lane::Slow);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BrokenParts {
    #[serde(flatten)]
    pub table: TableName,
    /// The first few folders under `detached`.
    pub names: Vec<String>,
    pub parts: u64,
    pub bytes: u64,
    pub newest: ServerTime,
    /// The table has no row, and these parts are sound.
    #[serde(default)]
    pub are_all_it_has: bool,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.unless_empty(&["system.detached_parts"]).await?;
    let sql = "SELECT database, table, arraySort(groupArray(4)(name)) AS names, toUInt32(count()) AS parts,
            toFloat64(sum(bytes_on_disk)) AS bytes, toUInt32(max(modification_time)) AS newest,
            toBool(min(ifNull(reason, '') = '')) AS are_all_it_has
        FROM system.detached_parts
        WHERE database != 'system' AND (startsWith(ifNull(reason, ''), 'broken') OR ifNull(reason, '') = 'unexpected'
            OR (reason = '' AND (database, table) NOT IN (SELECT database, table FROM system.parts WHERE active AND rows > 0)))
        GROUP BY database, table ORDER BY database, table";
    Ok(server.select_at_most(2000, sql).await?)
}
