//! Reads from the real cluster what a rehearsal of these statements needs, and no more.

use std::collections::BTreeMap;

use color_eyre::eyre::{Result, WrapErr};
use futures_util::future::try_join_all;
use serde::Deserialize;

use super::{
    blueprint::{Blueprint, Node},
    schema::Schema,
};
use crate::{
    cluster::Queries,
    foresight::preflight::Line,
    history::{History, NodeHistory},
    model::{NodeId, RequestError},
    sql::{ConfigNames, is_plain_setting, macros_in, mask_secrets, without_data},
};

/// Limits that would only get in the way, and the settings that chtriage sends with its own reads.
const NOT_THE_MIGRATIONS: &str = "^(readonly|allow_ddl|limit|offset|dialect|profile|use_query_cache|prefer_localhost_replica)$\
    |^max_(threads|execution|memory|rows|bytes|result|concurrent|sessions)|^(log|compile|force|cancel)_\
    |timeout|overflow_mode|distributed_ddl|quorum|parallel_replicas|http|async_insert|format|skip_un";
/// Those that decide whether a definition is accepted.
const OF_DEFINITIONS: &str = "^(allow_(nullable|suspicious|experimental|floating)|enable_block_|storage_policy$)|projection_mode$";

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct Member {
    cluster: String,
    shard_num: u32,
    host_name: String,
    host_address: String,
    port: u16,
    is_local: u8,
}

impl Blueprint {
    /// It has the entry node, a replica of it, and a node of another shard: enough to show a
    /// statement that reaches too few of them, or a Keeper path that two of them would share.
    pub async fn surveyed(
        queries: &dyn Queries,
        entry: &NodeHistory,
        history: &History,
        lines: &[Line],
    ) -> Result<Self> {
        let others = || history.nodes().filter(|node| node.is_up() && node.id != entry.id);
        let peer = others().find(|node| node.shard == entry.shard);
        let stranger = others().find(|node| node.shard != entry.shard);
        let ids: Vec<_> =
            [Some(entry), peer, stranger].into_iter().flatten().map(|node| &node.id).collect();
        survey(queries, &ids, lines).await.wrap_err("cannot read the schema for the rehearsal")
    }
}

async fn survey(
    queries: &dyn Queries,
    ids: &[&NodeId],
    lines: &[Line],
) -> Result<Blueprint, RequestError> {
    let (mut blueprint, found) = tokio::try_join!(
        settings_and_storage(queries, ids[0]),
        try_join_all(ids.iter().map(|id| node(queries, id)))
    )?;
    let mut shards = BTreeMap::<String, BTreeMap<u32, Vec<usize>>>::new();
    for (index, (mut schema, macros, members)) in found.into_iter().enumerate() {
        if index > 0 {
            schema.leave_replicated_databases_empty();
        }
        let definitions = schema.needed_by(lines);
        blueprint.lacking.extend(schema.programs());
        // A macro may hold a password, so only those are copied that name a path or a cluster.
        let mut names = ConfigNames::default();
        lines.iter().for_each(|line| names.add(without_data(&line.text)));
        definitions.iter().for_each(|definition| names.add(&definition.text));
        names.macros.extend(["shard", "replica"].map(String::from));
        let values = blueprint.server_settings.iter().map(|(_, value)| value);
        names.macros.extend(
            values.chain(macros.iter().map(|(_, value)| value)).flat_map(|value| macros_in(value)),
        );
        let macros = macros.into_iter().filter(|(name, _)| names.macros.contains(name));
        let hide = |(name, value): (String, String)| {
            if is_secret(&name, &value) { (name, "hidden".into()) } else { (name, value) }
        };
        blueprint.nodes.push(Node {
            id: Some(ids[index].clone()),
            macros: macros.map(hide).collect(),
            definitions,
        });

        for member in members.iter().filter(|member| member.is_local == 1) {
            let cluster = shards.entry(member.cluster.clone()).or_default();
            if !cluster.values().flatten().any(|&known| known == index) {
                cluster.entry(member.shard_num).or_default().push(index);
            }
        }
        for Member { cluster, host_name, host_address, port, .. } in members {
            if shards.contains_key(&cluster) {
                blueprint.own_addresses.extend([host_name, host_address, port.to_string()]);
            }
            blueprint.foreign_clusters.insert(cluster);
        }
    }
    blueprint.foreign_clusters.retain(|name| !shards.contains_key(name));
    for name in &blueprint.foreign_clusters {
        blueprint.clusters.insert(name.clone(), vec![vec![0]]);
    }
    blueprint
        .clusters
        .extend(shards.into_iter().map(|(name, shards)| (name, shards.into_values().collect())));
    Ok(blueprint)
}

async fn node(
    queries: &dyn Queries,
    id: &NodeId,
) -> Result<(Schema, Vec<(String, String)>, Vec<Member>), RequestError> {
    let schema = Schema::read(queries, id).await?;
    let macros =
        pairs(queries, id, "(SELECT macro AS name, substitution AS value FROM system.macros)")
            .await?;
    let members =
        "SELECT cluster, shard_num, host_name, host_address, port, is_local FROM system.clusters";
    Ok((schema, macros, queries.rows(id, members).await?))
}

async fn settings_and_storage(
    queries: &dyn Queries,
    id: &NodeId,
) -> Result<Blueprint, RequestError> {
    let changed = async |table: &str, condition: &str| {
        pairs(queries, id, &format!("system.{table} WHERE changed AND {condition}")).await
    };
    let values = async |sql: &str| queries.values::<String>(id, sql).await;
    let mut settings =
        changed("settings", &format!("NOT match(name, '{NOT_THE_MIGRATIONS}')")).await?;
    settings.retain(|(name, value)| is_plain_setting(name, value) && !is_secret(name, value));
    let volumes =
        "SELECT policy_name AS policy, volume_name AS name, disks FROM system.storage_policies
        WHERE NOT startsWith(policy_name, '__') ORDER BY policy_name, volume_priority";
    let disks = "SELECT name AS value FROM system.disks WHERE name != 'default' AND NOT startsWith(name, '__')";
    Ok(Blueprint {
        version: values("SELECT version() AS value").await?.pop(),
        engines: values("SELECT name AS value FROM system.table_engines").await?,
        own_addresses: values("SELECT toString(tcpPort()) AS value").await?.into_iter().collect(),
        disks: values(disks).await?.into_iter().collect(),
        volumes: queries.rows(id, volumes).await?,
        settings,
        server_settings: changed("server_settings", "startsWith(name, 'default_replica_')").await?,
        merge_tree_settings: changed(
            "merge_tree_settings",
            &format!("match(name, '{OF_DEFINITIONS}')"),
        )
        .await?,
        ..Blueprint::default()
    })
}

async fn pairs(
    queries: &dyn Queries,
    id: &NodeId,
    from: &str,
) -> Result<Vec<(String, String)>, RequestError> {
    let rows: Vec<Pair> = queries.rows(id, &format!("SELECT name, value FROM {from}")).await?;
    Ok(rows.into_iter().map(|pair| (pair.name, pair.value)).collect())
}

fn is_secret(name: &str, value: &str) -> bool {
    let assignment = format!("{name} = '{value}'");
    value.parse::<u8>().is_err() && mask_secrets(&assignment) != assignment
}
