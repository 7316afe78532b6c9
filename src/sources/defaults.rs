//! The server's own values of the MergeTree settings that can hold work back.

use serde::Deserialize;
use strum::IntoEnumIterator;

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{Defaults, RequestError, Setting, Settings},
    sql::{quote, setting_value},
};

pub type Output = Defaults;
pub const SOURCE: Declaration<Output> = Declaration::value("system.merge_tree_settings").every(60);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let (plain, replicated) = tokio::try_join!(
        settings(server, "merge_tree_settings"),
        settings(server, "replicated_merge_tree_settings")
    )?;
    Ok(Defaults { plain, replicated })
}

async fn settings(server: &Server<'_>, table: &str) -> Result<Settings, RequestError> {
    #[derive(Deserialize)]
    struct Row {
        name: String,
        value: String,
    }
    let sql = format!("SELECT name, value FROM system.{table} WHERE name IN ({})", setting_names());
    let parse = |row: &Row| Some((row.name.parse().ok()?, setting_value(&row.value)?));
    Ok(server.select::<Row>(&sql).await?.iter().filter_map(parse).collect())
}

pub fn setting_names() -> String {
    quote::literals(Setting::iter().map(Into::into))
}
