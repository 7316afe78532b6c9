//! One table's unfinished mutations, which no other table can crowd out.

use super::{
    mutations,
    support::{
        declaration::Declaration,
        server::{Read, Server},
    },
};
use crate::{
    model::{Mutation, TableName},
    sql::quote,
};

pub type Output = Vec<Mutation>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.mutations").detail(4);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    mutations::unfinished(server, &quote::is_table(table), 20_000).await
}
