//! What one dictionary holds.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server, exception_of, tidy},
};
use crate::{
    model::{ServerTime, TableName},
    sql::quote,
};

pub type Output = Dictionary;

pub const SOURCE: Declaration<Output> = Declaration::value("system.dictionaries").on_request();

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dictionary {
    pub elements: u64,
    pub loaded: ServerTime,
    pub exception: String,
    /// It is a cache, or holds no rows of its own, so a reload leaves it empty.
    pub loads_on_demand: bool,
}

pub async fn read(server: &Server<'_>, name: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT toFloat64(element_count) AS elements, toUInt32(last_successful_update_time) AS loaded,
            toBool(match(type, 'Cache|Direct')) AS loads_on_demand, {} AS exception
         FROM system.dictionaries WHERE database = {} AND name = {}",
        exception_of("last_exception"),
        quote::literal(&name.database),
        quote::literal(&name.table),
    );
    let mut dictionary: Dictionary = server.select_one(&sql).await?;
    tidy(&mut dictionary.exception);
    Ok(dictionary)
}
