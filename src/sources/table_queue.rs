//! One table's share of the queue, which no other table can crowd out.

use super::{
    queue,
    support::{
        declaration::Declaration,
        server::{Read, Server},
    },
};
use crate::{
    model::{QueueGroup, TableName},
    sql::quote,
};

pub type Output = Vec<QueueGroup>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.replication_queue").detail(2);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    queue::groups(server, &quote::is_table(table)).await
}
