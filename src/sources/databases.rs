//! The names of the node's databases.

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};

pub type Output = Vec<String>;

pub const SOURCE: Declaration<Output> = Declaration::list("system.databases").on_request();

pub async fn read(server: &Server<'_>) -> Read<Output> {
    Ok(server.values("SELECT name AS value FROM system.databases").await?)
}
