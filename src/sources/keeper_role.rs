//! Whether a Keeper that votes runs inside this server: one row if it does.

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};

pub type Output = Vec<String>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.asynchronous_metrics").on_request();

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("asynchronous_metrics").await?;
    let sql = "SELECT role AS value FROM (SELECT toString(metric) AS role FROM system.asynchronous_metrics
        WHERE metric IN ('KeeperIsLeader', 'KeeperIsFollower', 'KeeperIsStandalone') AND value = 1)";
    Ok(server.values(sql).await?)
}
