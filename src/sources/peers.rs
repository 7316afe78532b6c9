//! One table's replicas according to Keeper, healthy or not.

use super::{
    keeper,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
};
use crate::{
    model::{KeeperState, TableName},
    sql::quote,
};

pub type Output = Vec<KeeperState>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.replicas (its Keeper columns)").detail(6).lane(Lane::Remote);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let states = keeper::states(server, &quote::is_table(table)).await?;
    Ok(states.into_iter().map(|(_, state)| state).collect())
}
