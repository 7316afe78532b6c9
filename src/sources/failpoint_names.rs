//! Every failpoint that the build has. The server answers Ok to a name that it does not know.

use super::{
    failpoints,
    support::{
        declaration::Declaration,
        server::{Read, Server},
    },
};
use crate::model::FailpointName;

pub type Output = Vec<FailpointName>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.fail_points").on_request();

pub async fn read(server: &Server<'_>) -> Read<Output> {
    failpoints::require_harmless_listing(server).await?;
    Ok(server.values("SELECT name AS value FROM system.fail_points").await?)
}
