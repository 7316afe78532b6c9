//! How often the node has had to open a new Keeper session.

use serde::{Deserialize, Serialize};

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge, Lane},
        server::{Read, Server},
    },
};
use crate::model::ServerTime;

/// Empty on a node that has opened too few sessions to look closer.
pub type Output = Vec<Sessions>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.events")
    .every(30)
    .lane(Lane::Remote)
    .gauges(|all, note| note(renewals(), all.first().map_or(0, |own| own.renewed)));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sessions {
    /// Since the server started, not counting the first session with each Keeper.
    pub renewed: u64,
    /// How many were opened in the last hour, by `zookeeper_connection_log`. 0 without that log.
    pub logged: u64,
    /// When the newest began.
    pub began: ServerTime,
}

pub fn renewals() -> Gauge {
    Gauge::new(&Source::Sessions, ())
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let opened =
        "SELECT toFloat64(value) AS value FROM system.events WHERE event = 'ZooKeeperInit'";
    let Some(opened @ 2..) = server.values::<u64>(opened).await?.pop() else {
        return Ok(Vec::new());
    };
    let logged = if server.offers("zookeeper_connection_log").await? {
        "(SELECT count() FROM system.zookeeper_connection_log
            WHERE event_date >= yesterday() AND event_time > now() - least(3600, uptime() - 60) AND type = 'Connected')"
    } else {
        "0"
    };
    server.require("zookeeper_connection").await?;
    let sql = format!(
        "SELECT toUInt32(greatest({opened} - count(), 0)) AS renewed, toUInt32(ifNull({logged}, 0)) AS logged,
            toUInt32(max(connected_time)) AS began
        FROM system.zookeeper_connection"
    );
    Ok(server.select(&sql).await?)
}
