//! The cheapest read. It needs no grant, and decides whether a node is up.

use std::time::Duration;

use tokio::time::Instant;

use super::support::{
    declaration::Declaration,
    server::{Read, Request, Server},
};
use crate::model::{Pulse, code};

pub type Output = Pulse;
pub const SOURCE: Declaration<Output> = Declaration::value("the node");

const COLUMNS: &str = "toUInt32(now()) AS now, uptime() AS uptime, version() AS version, toString(serverUUID()) AS uuid";

#[derive(Default)]
struct Recent(Option<(Instant, Pulse)>);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let pulse: Pulse = match server.select_one(&format!("SELECT {COLUMNS}")).await {
        // A full server still answers a query that reads only system.processes.
        Err(error) if error.code() == Some(code::TOO_MANY_SIMULTANEOUS_QUERIES) => {
            let exempt = Request::Bare(format!("SELECT {COLUMNS} FROM system.processes LIMIT 1"));
            server
                .request(exempt)
                .await
                .ok()
                .and_then(|rows| rows.into_iter().next())
                .ok_or(error)?
        }
        pulse => pulse?,
    };
    server.remembered(|recent: &mut Recent| recent.0 = Some((Instant::now(), pulse.clone())));
    Ok(pulse)
}

/// The server's clock and version for other sources, without a query of their own if it can be.
pub async fn recent(server: &Server<'_>) -> Read<Pulse> {
    match server.remembered(|recent: &mut Recent| recent.0.clone()) {
        Some((at, pulse)) if at.elapsed() < Duration::from_secs(5) => Ok(pulse),
        _ => read(server).await,
    }
}
