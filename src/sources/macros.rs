//! The server's macros, such as `{replica}`.

use std::collections::BTreeMap;

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};

pub type Output = BTreeMap<String, String>;

pub const SOURCE: Declaration<Output> = Declaration {
    nothing: || Some(BTreeMap::new()),
    ..Declaration::value("system.macros").detail(60)
};

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = "SELECT (macro, substitution) AS value FROM system.macros";
    Ok(server.values(sql).await?.into_iter().collect())
}

pub fn expand(text: &str, macros: &Output) -> String {
    macros
        .iter()
        .fold(text.into(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value))
}
