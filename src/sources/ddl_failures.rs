//! `ON CLUSTER` tasks of the last hour that ran on some hosts and failed on others, and were not sent again.

use serde::{Deserialize, Serialize};

use super::{
    ddl_queue,
    support::{
        declaration::{Declaration, Lane, Scope},
        server::{Read, Server, exception_of, tidy},
    },
};
use crate::{
    model::{Query, ServerError, TaskName, code},
    sql::parse_query,
};

pub type Output = Vec<DdlFailure>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.distributed_ddl_queue")
    .every(120)
    .scope(Scope::OneNode)
    .lane(Lane::Remote);

pub const LONGEST_TEXT: usize = 16_000;

/// A table, database or column that exists already: the host had what the task was to bring.
const ALREADY_THERE: [u32; 3] = [15, 57, 82];
/// A table or database that does not exist, which is all that a DROP wants.
const NOT_THERE: [u32; 2] = [code::UNKNOWN_TABLE, 81];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DdlFailure {
    pub task: TaskName,
    pub query: Query,
    /// Each as its host and native port.
    pub failed_on: Vec<(String, u16)>,
    pub error: ServerError,
}

#[derive(Deserialize)]
struct Row {
    task: TaskName,
    text: String,
    hosts: Vec<String>,
    ports: Vec<u16>,
    #[serde(flatten)]
    error: ServerError,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // A host counts as failed until any run of the same text has succeeded there.
    let sql = format!(
        "SELECT min(first_entry) AS task, substring(query, 1, {LONGEST_TEXT}) AS text, groupArrayIf(worker, NOT is_done) AS hosts,
            groupArrayIf(worker_port, NOT is_done) AS ports, anyIf(failure_code, NOT is_done) AS code,
            anyIf(failure, NOT is_done) AS message, toUInt32(length(hosts)) AS count, min(created) AS first, max(created) AS last
        FROM (
            SELECT query, ifNull(host, '') AS worker, ifNull(port, 0) AS worker_port, min(entry) AS first_entry,
                toUInt32(max(query_create_time)) AS created, toUInt32(argMax(ifNull(exception_code, 0), entry)) AS failure_code,
                argMax({}, entry) AS failure,
                max(ifNull(exception_code, 0) = 0 OR ifNull(exception_code, 0) IN {ALREADY_THERE:?}
                    OR (ifNull(exception_code, 0) IN {NOT_THERE:?} AND query ILIKE 'DROP%')) AS is_done
            FROM system.distributed_ddl_queue
            WHERE ifNull(toString(status), '') = 'Finished' AND query_create_time > now() - 3600 AND query NOT ILIKE 'SYSTEM%'
            GROUP BY query, worker, worker_port
        ) GROUP BY query HAVING max(is_done) AND NOT min(is_done) ORDER BY task",
        exception_of("ifNull(exception_text, '')"),
    );
    let rows = ddl_queue::tasks::<Row>(server, "exception_code != 0", &sql).await?;
    let failure = |Row { task, text, hosts, ports, mut error }| {
        tidy(&mut error.message);
        DdlFailure {
            task,
            query: parse_query(&text, "default"),
            failed_on: hosts.into_iter().zip(ports).collect(),
            error,
        }
    };
    Ok(rows.into_iter().map(failure).collect())
}
