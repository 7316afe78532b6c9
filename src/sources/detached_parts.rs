//! The parts in one table's `detached` folder.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{PartName, TableName},
    sql::quote,
};

pub type Output = Vec<DetachedPart>;

pub const SOURCE: Declaration<Output> = Declaration::list("system.detached_parts").detail(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DetachedPart {
    pub folder: String,
    /// Such as `broken`. Empty where somebody detached it.
    pub reason: String,
    pub bytes: u64,
}

impl DetachedPart {
    /// Its folder's name, without the reason before it and the number of a try after it.
    pub fn part(&self) -> PartName {
        let name = match self.reason.as_str() {
            "" => &self.folder,
            reason => self.folder.strip_prefix(reason).unwrap_or_default().trim_start_matches('_'),
        };
        name.split("_try").next().unwrap_or(name).into()
    }
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT name AS folder, why AS reason, toFloat64(bytes_on_disk) AS bytes
         FROM (SELECT name, ifNull(reason, '') AS why, bytes_on_disk FROM system.detached_parts WHERE {})
         ORDER BY folder",
        quote::is_table(table)
    );
    Ok(server.select_at_most(5000, &sql).await?)
}
