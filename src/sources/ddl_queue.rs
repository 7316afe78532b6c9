//! The first unfinished `ON CLUSTER` task of each host. The server asks Keeper for every task, whatever the filter.

use serde::{Deserialize, de::DeserializeOwned};

use super::support::{
    declaration::{Declaration, Lane, Scope},
    server::{Limit, NoRows, Read, Request, Server, absent},
};
use crate::{
    model::{DdlHead, ServerTime, TaskName, code},
    sql::parse_query,
};

pub type Output = Vec<DdlHead>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.distributed_ddl_queue")
    .every(60)
    .scope(Scope::OneNode)
    .lane(Lane::Remote);

#[derive(Deserialize)]
struct Row {
    in_cluster: String,
    worker: String,
    worker_port: u16,
    task: TaskName,
    started: bool,
    created: ServerTime,
    behind: u64,
    text: String,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // A host that has finished a later task has skipped an Inactive one, and will never run it.
    let sql = "SELECT worker, worker_port, argMin(entry, place) AS task, toBool(max(running)) AS started,
            toUInt32(argMin(query_create_time, place)) AS created, toFloat64(count() - 1) AS behind,
            argMin(substring(query, 1, 4000), place) AS text, argMin(cluster, place) AS in_cluster
        FROM (
            SELECT ifNull(host, '') AS worker, ifNull(port, 0) AS worker_port, entry, query, query_create_time, cluster,
                ifNull(toString(status), '') AS state, state = 'Active' AS running, (NOT running, entry) AS place,
                maxIf(entry, state = 'Finished') OVER (PARTITION BY worker, worker_port) AS last_finished
            FROM system.distributed_ddl_queue
        ) WHERE running OR (state = 'Inactive' AND entry > last_finished)
        GROUP BY worker, worker_port ORDER BY worker, worker_port";
    let rows = tasks::<Row>(server, "status IN ('Active', 'Inactive')", sql).await?;
    let heads = rows.into_iter().map(|row| DdlHead {
        query: parse_query(&row.text, "default"),
        cluster: row.in_cluster,
        host: row.worker,
        port: row.worker_port,
        task: row.task,
        started: row.started,
        created: row.created,
        behind: row.behind,
    });
    Ok(heads.collect())
}

/// The rows of a query on the queue, which has none unless a task meets `sign`.
pub async fn tasks<T: DeserializeOwned>(
    server: &Server<'_>,
    sign: &str,
    sql: &str,
) -> Read<Vec<T>> {
    const NONE: &str = "this server has no ON CLUSTER queue";
    if !server.offers("distributed_ddl_queue").await? {
        return absent(NONE);
    }
    let rows = async {
        server.unless_empty(&[&format!("system.distributed_ddl_queue WHERE {sign}")]).await?;
        Ok(server.request(Request::Select(sql.into(), Limit::Long)).await?)
    };
    match rows.await {
        Err(NoRows::Failed(error)) if error.code() == Some(code::NO_ELEMENTS_IN_CONFIG) => {
            absent(NONE)
        }
        rows => rows,
    }
}
