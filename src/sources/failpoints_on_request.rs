//! The whole list of failpoints, from a server where reading it is a change.

use super::{
    failpoints,
    support::{
        declaration::{Declaration, Scope},
        server::{Read, Server, absent},
    },
};
use crate::model::Failpoint;

pub type Output = Vec<Failpoint>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.fail_points").on_request().scope(Scope::Supplied);

/// Never sends anything: only the gate may, through `Statement::ListFailpoints`.
pub async fn read(_: &Server<'_>) -> Read<Output> {
    absent(failpoints::WITHHELD)
}
