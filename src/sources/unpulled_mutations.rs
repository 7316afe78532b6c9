//! The mutations in Keeper that this replica has not heard of, so that `system.mutations` lacks them.

use serde::Deserialize;

use super::support::{
    declaration::{Declaration, Lane},
    keeper::{Child, Place},
    server::{Read, Server},
};
use crate::{
    model::{Mutation, TableName},
    sql::{impact_of, mask_secrets, quote},
};

pub type Output = Vec<Mutation>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.zookeeper").on_request().lane(Lane::Remote);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    #[derive(Deserialize)]
    struct Known {
        last: String,
    }
    let Some(place) = Place::of(server, table).await? else { return Ok(Vec::new()) };
    let sql = format!(
        "SELECT max(mutation_id) AS last FROM system.mutations WHERE {}",
        quote::is_table(table)
    );
    let Known { last } = server.select_one(&sql).await?;
    let unknown = place.mutations(server, &format!("name > {}", quote::literal(&last))).await?;
    Ok(unknown.into_iter().map(|child| parse(table, child)).collect())
}

fn parse(table: &TableName, Child { name, text }: Child) -> Mutation {
    let line = text.lines().find_map(|line| line.strip_prefix("commands: "));
    let command = line.unwrap_or(&text).replace(r"\'", "'");
    let impact = impact_of(&command);
    Mutation {
        table: table.clone(),
        id: name.into(),
        command: mask_secrets(&command),
        impact,
        ..Mutation::default()
    }
}
