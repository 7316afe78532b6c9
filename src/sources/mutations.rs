//! Unfinished mutations. Sorted by table, then oldest first.

use serde::Deserialize;

use super::{
    Source,
    support::{
        catalog::Catalog,
        declaration::{Declaration, Gauge, by_tables},
        server::{Read, Server, exception_of, tidy},
    },
};
use crate::{
    model::{Impact, Mutation},
    sql::{impact_of, mask_secrets},
};

pub type Output = Vec<Mutation>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.mutations")
    .stretched(|node| by_tables(node, 150, 6))
    .gauges(|all, note| {
        all.iter().for_each(|mutation| note(parts_to_do(mutation), mutation.parts_to_do))
    });

pub fn parts_to_do(mutation: &Mutation) -> Gauge {
    Gauge::new(&Source::Mutations, (&mutation.table, &mutation.id))
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.unless_empty(&["system.mutations WHERE NOT is_done"]).await?;
    unfinished(server, "1", 2000).await
}

/// Each table's oldest come first, so that a cap takes no table's cause away.
pub async fn unfinished(server: &Server<'_>, condition: &str, most: usize) -> Read<Output> {
    #[derive(Deserialize)]
    struct Row {
        commands: Vec<String>,
        #[serde(flatten)]
        mutation: Mutation,
    }
    let catalog = Catalog::of(server).await?;
    // In ClickHouse Cloud, one that was killed can stay for long, and is never done.
    let is_over =
        if catalog.has("mutations", "is_killed") { "(is_done OR is_killed)" } else { "is_done" };
    let reasons = if catalog.has("mutations", "parts_postpone_reasons") {
        "arrayDistinct(mapValues(parts_postpone_reasons))"
    } else {
        "emptyArrayString()"
    };
    // The server has one row for each command of a mutation.
    let sql = format!(
        "SELECT database, table, mutation_id AS id, commands, '' AS command, created,
            to_do AS parts_to_do, failed_part, failure, postpone_reasons
        FROM (
            SELECT database, table, mutation_id, toUInt32(min(create_time)) AS created,
                groupArray(substring(command, 1, 1000)) AS commands,
                toFloat64(greatest(max(parts_to_do), 0)) AS to_do, any(latest_failed_part) AS failed_part,
                any({}) AS failure, any({reasons}) AS postpone_reasons
            FROM system.mutations WHERE NOT {is_over} AND {condition} GROUP BY database, table, mutation_id
        )
        ORDER BY row_number() OVER (PARTITION BY database, table ORDER BY length(mutation_id), mutation_id), created",
        exception_of("latest_fail_reason")
    );
    let mut mutations = Vec::new();
    for Row { mut commands, mut mutation } in server.select_at_most(most, &sql).await? {
        commands.sort_by_cached_key(|command| impact_of(command).rank());
        mutation.impact = commands.first().map_or(Impact::Changes, |command| impact_of(command));
        mutation.command =
            commands.iter().map(|command| mask_secrets(command)).collect::<Vec<_>>().join(", ");
        tidy(&mut mutation.failure);
        mutations.push(mutation);
    }
    // By length first, because `mutation_10.txt` comes after `mutation_9.txt`.
    mutations.sort_by(|a, b| (&a.table, a.id.len(), &a.id).cmp(&(&b.table, b.id.len(), &b.id)));
    Ok(mutations)
}
