//! What is running: statements, merges, fetches, mutations and `ON CLUSTER` tasks.

use serde::Deserialize;

use super::{Read, Reader, absent, cut, queue::IS_TTL, tidy};
use crate::{
    clickhouse::{code, endpoint::TAG},
    model::{DdlHead, Mutation, Process, QueryKind, Reading, ServerTime, TaskName, Work},
    sql::{mask_secrets, parse_query},
};

impl Reader {
    pub(super) async fn processes(&self) -> Read {
        #[derive(Deserialize)]
        struct Row {
            query_id: String,
            user: String,
            elapsed: f64,
            cancelled: bool,
            text: String,
            current_database: String,
        }
        let sql = "SELECT query_id, user, elapsed, toBool(is_cancelled) AS cancelled,
                substring(query, 1, 4000) AS text, current_database
            FROM system.processes WHERE query_kind NOT IN ('Select', 'Insert')
            ORDER BY elapsed DESC LIMIT 500";
        let rows = self.link.select::<Row>(sql).await?.into_iter();
        let processes = rows.map(|row| Process {
            ours: row.query_id.starts_with(TAG),
            query: parse_query(&row.text, &row.current_database),
            query_id: row.query_id,
            user: row.user,
            elapsed: row.elapsed,
            cancelled: row.cancelled,
        });
        let may_wait = processes.filter(|Process { query, .. }| {
            let waits =
                matches!(query.kind, QueryKind::Sync(_) | QueryKind::Alter | QueryKind::Optimize);
            waits || query.on_cluster || query.task.is_some()
        });
        Ok(Reading::Processes(may_wait.collect()))
    }

    pub(super) async fn work(&self) -> Read {
        let merges = format!(
            "SELECT database, table, if(is_mutation, 'mutation', 'merge') AS kind,
                result_part_name AS part, {IS_TTL} AS is_ttl, elapsed,
                if(isFinite(progress), progress, 0) AS done, '' AS sender,
                toFloat64(bytes_read_uncompressed + bytes_written_uncompressed + columns_written) AS bytes
            FROM system.merges"
        );
        let fetches = "SELECT database, table, 'fetch', result_part_name, toBool(0), elapsed,
                if(isFinite(progress), progress, 0), source_replica_hostname, toFloat64(bytes_read_compressed)
            FROM system.replicated_fetches";
        let sql =
            format!("SELECT *, done AS progress FROM ({merges} UNION ALL {fetches}) LIMIT 1000");
        self.link.select::<Work>(&sql).await.map(Reading::Work)
    }

    pub(super) async fn mutations(&self) -> Read {
        let explains = self.catalog().await?.has("mutations", "parts_postpone_reasons");
        let reasons = if explains {
            "arrayDistinct(mapValues(parts_postpone_reasons))"
        } else {
            "emptyArrayString()"
        };
        // The server has one row for each command of a mutation.
        let sql = format!(
            "SELECT database, table, mutation_id AS id, commands AS command, created,
                to_do AS parts_to_do, failed_part, failure, postpone_reasons
            FROM (
                SELECT database, table, mutation_id, toUInt32(min(create_time)) AS created,
                    substring(arrayStringConcat(groupArray(command), ', '), 1, 1000) AS commands,
                    toFloat64(greatest(max(parts_to_do), 0)) AS to_do, any(latest_failed_part) AS failed_part,
                    any({}) AS failure, any({reasons}) AS postpone_reasons
                FROM system.mutations WHERE NOT is_done GROUP BY database, table, mutation_id
                ORDER BY created, mutation_id LIMIT 100 BY database, table LIMIT 2000
            )",
            cut("latest_fail_reason")
        );
        let mut mutations = self.link.select::<Mutation>(&sql).await?;
        for mutation in &mut mutations {
            tidy(&mut mutation.failure);
            mutation.command = mask_secrets(&mutation.command);
        }
        // By length first, because `mutation_10.txt` comes after `mutation_9.txt`.
        mutations.sort_by(|a, b| (&a.table, a.id.len(), &a.id).cmp(&(&b.table, b.id.len(), &b.id)));
        Ok(Reading::Mutations(mutations))
    }

    /// Costs thousands of Keeper requests whatever the filter, so it is read rarely.
    pub(super) async fn ddl_queue(&self) -> Read {
        #[derive(Deserialize)]
        struct Row {
            worker: String,
            worker_port: u16,
            task: TaskName,
            started: bool,
            created: ServerTime,
            behind: u64,
            text: String,
        }
        const NONE: &str = "this server has no ON CLUSTER queue";
        if !self.catalog().await?.offers("distributed_ddl_queue")? {
            return absent(NONE);
        }
        let sql = "SELECT ifNull(host, '') AS worker, ifNull(port, 0) AS worker_port,
                argMin(entry, place) AS task, toBool(max(running)) AS started,
                toUInt32(argMin(query_create_time, place)) AS created, toFloat64(count() - 1) AS behind,
                argMin(substring(query, 1, 4000), place) AS text
            FROM (
                SELECT host, port, entry, query, query_create_time,
                    ifNull(toString(status), '') = 'Active' AS running, (NOT running, entry) AS place
                FROM system.distributed_ddl_queue WHERE ifNull(toString(status), '') IN ('Active', 'Inactive')
            ) GROUP BY worker, worker_port ORDER BY worker, worker_port LIMIT 1000";
        let rows = match self.link.select_from_keeper::<Row>(sql).await {
            Err(error) if error.code() == Some(code::NO_ELEMENTS_IN_CONFIG) => return absent(NONE),
            rows => rows?,
        };
        let heads = rows.into_iter().map(|row| DdlHead {
            query: parse_query(&row.text, "default"),
            host: row.worker,
            port: row.worker_port,
            task: row.task,
            started: row.started,
            created: row.created,
            behind: row.behind,
        });
        Ok(Reading::DdlQueue(heads.collect()))
    }
}
