//! Tables: their settings, their parts, and their state as replicas.

use serde::Deserialize;
use strum::IntoEnumIterator;

use super::{Read, Reader, cut, tidy};
use crate::{
    model::{
        Defaults, Engine, KeeperPath, KeeperState, Part, PartitionId, Reading, Registration,
        ReplicaName, ReplicaState, RequestError, RequestErrorKind, Setting, Settings, Table,
        TableName,
    },
    sql::{quote, setting_value, table_settings},
};

const MOST_PARTS: usize = 200_000;

impl Reader {
    pub(super) async fn tables(&self) -> Read {
        #[derive(Deserialize)]
        struct Row {
            #[serde(flatten)]
            name: TableName,
            family: String,
            definition: String,
            replicated_database: bool,
            path: KeeperPath,
            replica: ReplicaName,
        }
        // Naming the databases keeps system.tables from calling out to external catalogs.
        let sql = format!(
            "SELECT t.database AS database, t.name AS table, t.engine AS family,
                if(multiSearchAny(t.engine_full, [{}]), t.engine_full, '') AS definition,
                toBool(t.database IN (SELECT name FROM system.databases WHERE engine = 'Replicated'))
                    AS replicated_database,
                ifNull(r.path, '') AS path, ifNull(r.replica_name, '') AS replica
            FROM (
                SELECT database, name, engine, engine_full FROM system.tables
                WHERE engine LIKE '%MergeTree' AND database IN (
                    SELECT name FROM system.databases
                    WHERE engine IN ('Atomic', 'Ordinary', 'Replicated', 'Shared', 'Overlay', 'Memory')
                        OR engine LIKE 'Materialized%')
            ) AS t LEFT JOIN (
                SELECT database, table, replica_name,
                    if(zookeeper_name = 'default', zookeeper_path,
                        concat(zookeeper_name, ':', zookeeper_path)) AS path
                FROM system.replicas
            ) AS r ON t.database = r.database AND t.name = r.table",
            setting_names()
        );
        let rows = self.link.select::<Row>(&sql).await?.into_iter();
        let tables: Vec<_> = rows
            .map(|row| Table {
                name: row.name,
                engine: match &row.family {
                    family if family.starts_with("Replicated") => Engine::Replicated,
                    family if family.starts_with("Shared") => Engine::Shared,
                    _ => Engine::Plain,
                },
                registration: (!row.path.is_empty())
                    .then_some(Registration { path: row.path, replica: row.replica }),
                in_replicated_database: row.replicated_database,
                overrides: table_settings(&row.definition),
            })
            .collect();
        Ok(Reading::of_tables(tables))
    }

    pub(super) async fn defaults(&self) -> Read {
        #[derive(Deserialize)]
        struct Row {
            name: String,
            value: String,
        }
        let read = async |table: &str| -> Result<Settings, RequestError> {
            let sql = format!(
                "SELECT name, value FROM system.{table} WHERE name IN ({})",
                setting_names()
            );
            let rows = self.link.select::<Row>(&sql).await?;
            let parse = |row: &Row| Some((row.name.parse().ok()?, setting_value(&row.value)?));
            Ok(rows.iter().filter_map(parse).collect())
        };
        let (plain, replicated) =
            tokio::try_join!(read("merge_tree_settings"), read("replicated_merge_tree_settings"))?;
        Ok(Reading::Defaults(Defaults { plain, replicated }))
    }

    /// In-memory columns only: these answer at once, even when Keeper hangs.
    pub(super) async fn replicas(&self) -> Read {
        let sql = format!(
            "SELECT database, table, toBool(is_readonly) AS read_only,
                toBool(is_session_expired) AS session_expired, queue_size,
                toUInt32(if(absolute_delay < 1e9, absolute_delay, 0)) AS delay, {} AS pull_exception,
                toUInt32(last_queue_update) * (last_queue_update_exception != '') AS pulled
            FROM system.replicas
            WHERE is_readonly OR is_session_expired OR queue_size > 0 OR absolute_delay > 0
                OR last_queue_update_exception != ''",
            cut("last_queue_update_exception")
        );
        let mut states = self.link.select::<ReplicaState>(&sql).await?;
        states.iter_mut().for_each(|state| tidy(&mut state.pull_exception));
        states.sort_by(|a, b| a.table.cmp(&b.table));
        Ok(Reading::Replicas(states))
    }

    pub(super) async fn keeper(&self, table: Option<&TableName>) -> Read {
        let remarkable = "notEmpty(inactive) OR unpulled > 0 OR zookeeper_exception != ''";
        let names = "mapKeys(replica_is_active), mapValues(replica_is_active)";
        let sql = format!(
            "SELECT database, table,
                arraySort(arrayFilter((name, up) -> up = 0, {names})) AS inactive,
                arraySort(arrayFilter((name, up) -> up = 1, {names})) AS active,
                toFloat64(if(log_max_index >= log_pointer AND (log_max_index > 0 OR last_queue_update_exception != '')
                        AND last_queue_update < now() - 1,
                    toUInt64(log_max_index + 1 - log_pointer), 0)) AS unpulled,
                {} AS exception
            FROM system.replicas WHERE {}",
            cut("zookeeper_exception"),
            table.map_or(remarkable.into(), quote::is_table),
        );
        let mut states = self.link.select_from_keeper::<KeeperState>(&sql).await?;
        states.iter_mut().for_each(|state| tidy(&mut state.exception));
        states.sort_by(|a, b| a.table.cmp(&b.table));
        Ok(Reading::Keeper(states))
    }

    pub(super) async fn crowding(&self) -> Read {
        let sql = "SELECT database, table, argMax(partition_id, (n, partition_id)) AS partition,
                toFloat64(max(n)) AS parts, toFloat64(sum(n)) AS parts_in_table,
                toFloat64(argMax(intDiv(size, n), (n, partition_id))) AS average_bytes,
                toFloat64(argMax(smallest, (n, partition_id))) AS smallest_bytes,
                argMax(on_disk, (n, partition_id)) AS disk
            FROM (
                SELECT database, table, partition_id, count() AS n, sum(bytes_on_disk) AS size,
                    min(bytes_on_disk) AS smallest, argMin(disk_name, bytes_on_disk) AS on_disk
                FROM system.parts WHERE active GROUP BY database, table, partition_id
            )
            GROUP BY database, table HAVING parts_in_table >= 3 AND (database != 'system' OR parts > 100)
            ORDER BY parts DESC, parts_in_table DESC, database, table LIMIT 200";
        self.link.select(sql).await.map(Reading::Crowding)
    }

    pub(super) async fn expired_parts(&self, table: &TableName) -> Read {
        let sql = format!(
            "SELECT name, true AS active FROM (
                SELECT name FROM system.parts WHERE {} AND active
                    AND arrayExists(due -> due BETWEEN 1 AND now(), arrayConcat(
                        [delete_ttl_info_min], rows_where_ttl_info.min, group_by_ttl_info.min))
                ORDER BY name LIMIT 10
            )",
            quote::is_table(table)
        );
        self.link.select(&sql).await.map(Reading::Parts)
    }

    pub(super) async fn parts(&self, table: &TableName, partition: Option<&PartitionId>) -> Read {
        let scope = partition
            .map_or("active".into(), |id| format!("partition_id = {}", quote::literal(id)));
        let sql = format!(
            "SELECT name, toBool(is_active) AS active FROM (
                SELECT name, active AS is_active FROM system.parts WHERE {} AND {scope} LIMIT {}
            )",
            quote::is_table(table),
            MOST_PARTS + 1
        );
        let mut parts = self.link.select::<Part>(&sql).await?;
        if parts.len() > MOST_PARTS {
            // Half a list would make a part that exists look lost.
            return Err(RequestError::new(
                RequestErrorKind::Garbled,
                format!("{table} has over {MOST_PARTS} parts"),
            ));
        }
        parts.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Reading::Parts(parts))
    }
}

fn setting_names() -> String {
    quote::literals(Setting::iter().map(Into::into))
}
