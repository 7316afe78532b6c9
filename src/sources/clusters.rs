//! The clusters that a node's config defines, and where it finds itself in each.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server},
};

pub type Output = Vec<Cluster>;
/// The cluster of a `Replicated` database is listed from Keeper.
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.clusters").every(60).lane(Lane::Remote);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub name: String,
    /// The rows with `is_local`. There are none on a node that is no member, or does not know that it is.
    pub own: Vec<Listed>,
    /// The port that the node itself listens on.
    pub native_port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub shard: u32,
    pub host: String,
    pub port: u16,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = "SELECT cluster AS name, groupArrayIf((shard_num, host_name, port), is_local) AS own,
            tcpPort() AS native_port
        FROM system.clusters GROUP BY cluster";
    let mut clusters = server.select_at_most::<Cluster>(2000, sql).await?;
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(clusters)
}
