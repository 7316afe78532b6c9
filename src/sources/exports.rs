//! Antalya's export tasks, in each layout. Latest first.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::try_join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    Source,
    support::{
        catalog::Catalog,
        declaration::{Declaration, Gauge, Lane},
        readings::Readings,
        server::{Read, Server, absent, tidy},
    },
};
use crate::{
    model::{
        ExportKey, ExportTask, Exports, Generation, RequestError, RequestErrorKind, TableName,
    },
    sql::mask_secrets,
};

pub type Output = Exports;
pub const SOURCE: Declaration<Output> = Declaration {
    rows: |exports: &Exports| exports.tasks.iter().map(|task| 1 + task.parts.len()).sum(),
    ..Declaration::value("the export tasks")
        .every(10)
        .lane(Lane::Slow)
        .stretched(stretch)
        .gauges(gauges)
};

/// G4 keeps the older name as an alias, so only the first that exists is read.
const TABLES: [&str; 3] =
    ["partition_exports", "replicated_partition_exports", "distributed_exports"];
const NONE: &str = "this server has no EXPORT PARTITION, which is a feature of Altinity Antalya";
const MOST_OF_A_STATUS: usize = 200;
const MOST_PENDING: usize = 2000;

pub fn exception_count(task: &ExportKey) -> Gauge {
    Gauge::new(&Source::Exports, ("errors", &task.source, &task.transaction))
}

pub fn uploaded_parts(task: &ExportKey) -> Gauge {
    Gauge::new(&Source::Exports, ("parts", &task.source, &task.transaction))
}

/// Reading the oldest layouts may ask Keeper.
fn stretch(node: &Readings) -> Duration {
    let asks_keeper =
        node.exports().last_known().is_some_and(|all| all.generation == Generation::G0G1);
    Duration::from_secs(if asks_keeper { 20 } else { 0 })
}

fn gauges(exports: &Exports, note: &mut dyn FnMut(Gauge, u64)) {
    for task in &exports.tasks {
        note(exception_count(&task.key), task.exception_count);
        let done = task.parts_count.saturating_sub(task.parts_to_do);
        note(uploaded_parts(&task.key), done.max(task.files.len() as u64));
    }
}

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

pub struct ExportLayout {
    pub table: &'static str,
    pub generation: Generation,
}

impl ExportLayout {
    pub fn detect(catalog: &Catalog) -> Result<Option<Self>, RequestError> {
        for table in TABLES {
            if !catalog.lets_read(table)? {
                continue;
            }
            let has = |column: &str| catalog.has(table, column);
            let per_replica = has("last_exception_per_replica");
            let flat =
                ["exception_replica", "last_exception", "exception_part"].into_iter().all(has);
            let generation = match table {
                _ if !COMMON_COLUMNS.into_iter().all(has) => None,
                "partition_exports" if per_replica => Some(Generation::G4),
                "distributed_exports" if per_replica => Some(Generation::G5),
                "partition_exports" | "distributed_exports" => None,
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
    pub fn keeper_key(&self, task: &ExportKey) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
        let TableName { database, table } = &task.destination;
        if self.generation == Generation::G5 {
            return task.transaction.to_string();
        } else if self.generation < Generation::G4 {
            return format!("{}_{database}.{table}", task.partition);
        }
        [&*task.partition, database, table]
            .map(|piece| utf8_percent_encode(piece, ESCAPED).to_string())
            .join(".")
    }
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    if !try_join_all(TABLES.map(|table| server.offers(table))).await?.contains(&true) {
        return absent(NONE);
    }
    let catalog = Catalog::of(server).await?;
    let Some(ExportLayout { table, generation }) = ExportLayout::detect(&catalog)? else {
        return absent(NONE);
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
        FROM system.{table} ORDER BY create_time DESC
        LIMIT {MOST_OF_A_STATUS} BY status, if(toString(status) = 'PENDING', toString(transaction_id), '')
        LIMIT {}",
        MOST_PENDING + 1
    );
    let mut tasks = server.values::<ExportTask>(&sql).await?;
    if tasks.len() > MOST_PENDING {
        server.mark_cut(format!("only the latest {MOST_PENDING} tasks are read"));
    }
    for task in &mut tasks {
        task.exceptions.iter_mut().for_each(|exception| tidy(&mut exception.message));
        let files = std::mem::take(&mut task.files).into_iter();
        task.files = files.map(|(part, paths)| (part, masked(&paths))).collect::<BTreeMap<_, _>>();
    }
    tasks.sort_by(|a, b| (b.created, &a.key).cmp(&(a.created, &b.key)));
    Ok(Exports { generation, tasks })
}

pub fn masked(paths: &[String]) -> Vec<String> {
    paths.iter().map(|path| mask_secrets(path)).collect()
}
