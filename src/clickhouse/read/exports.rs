//! Antalya's export tasks, in each released layout.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{Read, Reader, absent, tidy};
use crate::{
    clickhouse::catalog::Catalog,
    model::{
        Commit, ExportDetail, ExportKey, ExportTask, ExportTimeout, Exports, Generation, Reading,
        RequestError, RequestErrorKind, TableName, TimeoutOrigin,
    },
    sql::{mask_secrets, quote},
};

const TIMEOUT_SETTING: &str = "export_merge_tree_partition_task_timeout_seconds";
const SNAPSHOT_MARK: &str = "summary['clickhouse.export-partition-transaction-id']";
const COMMON_COLUMNS: [&str; 12] = [
    "source_database",
    "source_table",
    "destination_database",
    "destination_table",
    "create_time",
    "partition_id",
    "transaction_id",
    "parts",
    "parts_count",
    "parts_to_do",
    "status",
    "exception_count",
];

/// The query with which an operator can tell whether a task's commit landed.
pub fn commit_query(task: &ExportKey) -> String {
    format!(
        "SELECT snapshot_id, made_current_at FROM system.iceberg_history WHERE {} AND {SNAPSHOT_MARK} = {}",
        quote::is_table(&task.destination),
        quote::literal(&task.transaction),
    )
}

struct ExportLayout {
    table: &'static str,
    generation: Generation,
}

impl ExportLayout {
    fn detect(catalog: &Catalog) -> Result<Option<Self>, RequestError> {
        // G4 keeps the older name as an alias, so only the first that exists is read.
        for table in ["partition_exports", "replicated_partition_exports", "distributed_exports"] {
            if !catalog.offers(table)? {
                continue;
            }
            let has = |column: &str| catalog.has(table, column);
            let per_replica = has("last_exception_per_replica");
            let flat =
                ["exception_replica", "last_exception", "exception_part"].into_iter().all(has);
            let generation = match table {
                _ if !COMMON_COLUMNS.into_iter().all(has) => None,
                "partition_exports" => per_replica.then_some(Generation::G4),
                "distributed_exports" => None,
                _ if per_replica && has("destination_file_paths") => Some(Generation::G3),
                _ if per_replica => Some(Generation::G2),
                _ => flat.then_some(Generation::G0G1),
            };
            let unknown =
                format!("system.{table} has an unknown layout, so its exports cannot be judged");
            let generation =
                generation.ok_or_else(|| RequestError::new(RequestErrorKind::Garbled, unknown))?;
            return Ok(Some(Self { table, generation }));
        }
        Ok(None)
    }

    /// The task's node under `<zookeeper_path>/exports/`.
    fn keeper_key(&self, task: &ExportKey) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
        let TableName { database, table } = &task.destination;
        if self.generation < Generation::G4 {
            return format!("{}_{database}.{table}", task.partition);
        }
        [&*task.partition, database, table]
            .map(|piece| utf8_percent_encode(piece, ESCAPED).to_string())
            .join(".")
    }
}

#[derive(Deserialize)]
struct Value<T> {
    value: T,
}

impl Reader {
    pub(super) async fn exports(&self) -> Read {
        let catalog = self.catalog().await?;
        let Some(ExportLayout { table, generation }) = ExportLayout::detect(&catalog)? else {
            return absent(
                "this server has no EXPORT PARTITION, which is a feature of Altinity Antalya",
            );
        };
        let exceptions = if generation == Generation::G0G1 {
            "arrayFilter(e -> e.2 != '', [(toString(exception_replica), substring(last_exception, 1, 1200),
                exception_part, toUInt32(0), toFloat64(exception_count))])"
        } else {
            "arrayMap(e -> (toString(e.1), substring(e.2, 1, 1200), e.3, toUInt32(e.4), toFloat64(e.5)),
                last_exception_per_replica)"
        };
        let most_parts = "if(toString(status) = 'COMPLETED', 20, 5000)";
        let files = if catalog.has(table, "destination_file_paths") {
            format!(
                "mapFromArrays(arraySlice(mapKeys(destination_file_paths), 1, {most_parts}),
                    arraySlice(mapValues(destination_file_paths), 1, {most_parts}))"
            )
        } else {
            "CAST(map(), 'Map(String, Array(String))')".into()
        };
        // One tuple with the fields of `ExportTask`, in its order.
        let sql = format!(
            "SELECT (((toString(source_database), source_table),
                    (toString(destination_database), destination_table),
                    partition_id, toString(transaction_id)),
                toUInt32(create_time), toString(status), arraySlice(parts, 1, {most_parts}),
                toFloat64(parts_count), toFloat64(parts_to_do), toFloat64(exception_count),
                {exceptions}, {files}) AS value
            FROM system.{table} ORDER BY create_time DESC LIMIT 200 BY status"
        );
        let mut tasks = self.values::<ExportTask>(&sql).await?;
        for task in &mut tasks {
            task.exceptions.iter_mut().for_each(|exception| tidy(&mut exception.message));
            let files = std::mem::take(&mut task.files).into_iter();
            task.files =
                files.map(|(part, paths)| (part, masked(&paths))).collect::<BTreeMap<_, _>>();
        }
        tasks.sort_by(|a, b| (b.created, &a.key).cmp(&(a.created, &b.key)));
        Ok(Reading::Exports(Exports { generation, tasks }))
    }

    pub(super) async fn uploads(&self) -> Read {
        if !self.catalog().await?.offers("exports")? {
            return absent("this server does not list uploads");
        }
        let sql = "SELECT source_database AS database, source_table AS table,
                (toString(destination_database), destination_table) AS destination, part_name AS part,
                elapsed, read AS rows_read, toFloat64(total_rows_to_read) AS rows_total
            FROM (SELECT *, toFloat64(rows_read) AS read FROM system.exports LIMIT 1000)";
        self.link.select(sql).await.map(Reading::Uploads)
    }

    /// Each of these is a bonus: one that cannot be read leaves its field unknown.
    pub(super) async fn export_detail(&self, task: &ExportKey) -> Read {
        let catalog = self.catalog().await?;
        let Some(layout) = ExportLayout::detect(&catalog)? else { return absent("no exports") };
        let settings = format!(
            "SELECT (toString(name), system.settings.value) AS pair FROM system.settings WHERE name IN
                ('{TIMEOUT_SETTING}', 'allow_insert_into_iceberg', 'allow_experimental_insert_into_iceberg')"
        );
        let settings = format!("SELECT pair AS value FROM ({settings})");
        let settings: BTreeMap<String, String> =
            self.values(&settings).await?.into_iter().collect();
        let (keeper, logged, logged_files, destination_exists) = tokio::join!(
            self.manifest(&catalog, &layout, task),
            self.logged_timeout(&catalog, &layout, task),
            self.logged_files(&catalog, &layout, task),
            self.exists(&task.destination),
        );
        let usual = if layout.generation == Generation::G0G1 { 0 } else { 86_400 };
        let guess = settings.get(TIMEOUT_SETTING).and_then(|value| value.parse().ok());
        let (origin, seconds) = match (keeper, logged) {
            (Some((seconds, _)), _) => (TimeoutOrigin::Keeper, seconds),
            (None, Some(seconds)) => (TimeoutOrigin::QueryLog, seconds),
            (None, None) => (TimeoutOrigin::Guess, guess.unwrap_or(usual)),
        };
        Ok(Reading::ExportDetail(ExportDetail {
            timeout: ExportTimeout { origin, seconds },
            unprocessed: keeper.map(|(_, unprocessed)| unprocessed),
            logged_files: logged_files.unwrap_or_default(),
            destination_exists,
            experimental_iceberg: !settings.contains_key("allow_insert_into_iceberg")
                && settings.contains_key("allow_experimental_insert_into_iceberg"),
        }))
    }

    /// The task's timeout and its number of unprocessed parts, from Keeper.
    async fn manifest(
        &self,
        catalog: &Catalog,
        layout: &ExportLayout,
        task: &ExportKey,
    ) -> Option<(u64, u64)> {
        catalog.has("zookeeper", "value").then_some(())?;
        let sql = format!(
            "SELECT zookeeper_path AS value FROM system.replicas WHERE {}",
            quote::is_table(&task.source)
        );
        let root = self.first::<String>(&sql).await?;
        let path = format!("{}/exports/{}", root.trim_end_matches('/'), layout.keeper_key(task));
        let sql = format!(
            "SELECT (toFloat64(JSONExtractUInt(manifest, 'task_timeout_seconds')),
                ifNull((SELECT toFloat64(count()) FROM system.zookeeper WHERE path = {}), 0)) AS value
            FROM (SELECT value AS manifest FROM system.zookeeper WHERE path = {} AND name = 'metadata.json')
            WHERE JSONExtractString(manifest, 'transaction_id') = {}",
            quote::literal(&format!("{path}/processing")),
            quote::literal(&path),
            quote::literal(&task.transaction),
        );
        self.first(&sql).await
    }

    async fn logged_timeout(
        &self,
        catalog: &Catalog,
        layout: &ExportLayout,
        task: &ExportKey,
    ) -> Option<u64> {
        let from_alter = Self::logged_by_alter(catalog, layout, task, "query_log")?;
        let sql = format!(
            "SELECT Settings['{TIMEOUT_SETTING}'] AS value FROM system.query_log
            WHERE {from_alter} AND value != '' LIMIT 1"
        );
        self.first::<String>(&sql).await?.parse().ok()
    }

    async fn logged_files(
        &self,
        catalog: &Catalog,
        layout: &ExportLayout,
        task: &ExportKey,
    ) -> Option<Vec<String>> {
        catalog.has("part_log", "remote_file_paths").then_some(())?;
        let from_alter = Self::logged_by_alter(catalog, layout, task, "part_log")?;
        let sql = format!(
            "SELECT DISTINCT arrayJoin(remote_file_paths) AS value FROM system.part_log
            WHERE {from_alter} AND toString(event_type) = 'ExportPart' AND {} AND partition_id = {}
            ORDER BY value LIMIT 10000",
            quote::is_table(&task.source),
            quote::literal(&task.partition),
        );
        self.values(&sql).await.ok().map(|paths| masked(&paths))
    }

    /// A condition for the rows of a log table that the task's own ALTER caused.
    fn logged_by_alter(
        catalog: &Catalog,
        layout: &ExportLayout,
        task: &ExportKey,
        log: &str,
    ) -> Option<String> {
        let row = format!(
            "FROM system.{} WHERE transaction_id = {}",
            layout.table,
            quote::literal(&task.transaction)
        );
        (catalog.has(log, "query_id") && catalog.has(layout.table, "query_id")).then(|| {
            format!("event_date >= (SELECT toDate(min(create_time)) - 1 {row}) AND query_id IN (SELECT query_id {row})")
        })
    }

    async fn exists(&self, table: &TableName) -> Option<bool> {
        #[derive(Deserialize)]
        struct Row {
            result: u8,
        }
        // EXISTS also sees a catalog's tables, which system.tables hides; it cannot be relayed.
        self.link.relay.is_none().then_some(())?;
        let rows =
            self.link.endpoint.ask::<Row>(&format!("EXISTS TABLE {}", quote::table(table))).await;
        Some(rows.ok()?.first()?.result == 1)
    }

    /// Only the transaction id in a snapshot's summary proves that a commit landed.
    pub(super) async fn export_commit(&self, task: &ExportKey) -> Read {
        let unknown = |why: &str| Ok(Reading::Commit(Commit::Unknown(why.into())));
        if !self.catalog().await?.has("iceberg_history", "summary") {
            return unknown("this server does not show snapshot summaries");
        }
        let began = match self.exports().await? {
            Reading::Exports(all) => {
                all.tasks.iter().find(|row| row.key == *task).map(|row| row.created)
            }
            _ => None,
        };
        // A snapshot since the task began whose parent has expired: that parent may have been the commit.
        let sql = format!(
            "SELECT (toFloat64(count()), toFloat64(countIf({SNAPSHOT_MARK} = {})),
                toFloat64(countIf(length(summary) = 0)),
                toFloat64(countIf(parent_id != 0 AND ifNull(toUInt32(toDateTime(made_current_at)) >= {}, 1)
                    AND parent_id NOT IN (SELECT snapshot_id {history})))) AS value {history}",
            quote::literal(&task.transaction),
            began.unwrap_or_default().0,
            history = format!("FROM system.iceberg_history WHERE {}", quote::is_table(&task.destination)),
        );
        let Value { value: (snapshots, marked, blank, orphans) } =
            self.link.select_one::<Value<(u64, u64, u64, u64)>>(&sql).await?;
        match snapshots {
            _ if marked > 0 => Ok(Reading::Commit(Commit::Landed)),
            // No rows may also mean that the metadata could not be read.
            0 if !self.is_empty_iceberg(&task.destination).await => {
                unknown("the destination shows no Iceberg snapshots")
            }
            _ if blank > 0 => unknown("some snapshots have no readable summary"),
            _ if orphans > 0 => unknown("snapshots from the time of the export may have expired"),
            _ => Ok(Reading::Commit(Commit::NotLanded)),
        }
    }

    async fn is_empty_iceberg(&self, table: &TableName) -> bool {
        let sql = format!(
            "SELECT toBool(count() = 0 AND (SELECT count() FROM system.tables
                WHERE {} AND engine LIKE 'Iceberg%') = 1) AS value FROM (SELECT 1 FROM {} LIMIT 1)",
            quote::is_table(table),
            quote::table(table),
        );
        self.first(&sql).await.unwrap_or(false)
    }

    async fn values<T: serde::de::DeserializeOwned>(
        &self,
        sql: &str,
    ) -> Result<Vec<T>, RequestError> {
        Ok(self.link.select::<Value<T>>(sql).await?.into_iter().map(|row| row.value).collect())
    }

    async fn first<T: serde::de::DeserializeOwned>(&self, sql: &str) -> Option<T> {
        self.values(sql).await.ok()?.into_iter().next()
    }
}

fn masked(paths: &[String]) -> Vec<String> {
    paths.iter().map(|path| mask_secrets(path)).collect()
}
