//! What one node knows of an export task beyond its row.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    exports::{ExportLayout, masked},
    support::{
        catalog::Catalog,
        declaration::{Declaration, Lane},
        server::{Read, Request, Server, absent},
    },
};
use crate::{
    model::{ExportDetail, ExportKey, ExportTimeout, Generation, TableName, TimeoutOrigin},
    sql::quote,
};

pub type Output = ExportDetail;
pub const SOURCE: Declaration<Output> =
    Declaration::value("the export task's manifest").detail(60).lane(Lane::Remote);

/// Up to G4, and from G5 on.
const TIMEOUT_SETTINGS: [&str; 2] =
    ["export_merge_tree_partition_task_timeout_seconds", "export_merge_tree_task_timeout_seconds"];
/// The settings that shape an export's files and commit.
const SHAPES_EXPORT: &str =
    "(match(name, '^(export_merge_tree_part_|output_format_parquet_|iceberg_)')
    OR name IN ('write_full_path_in_iceberg_metadata', 'output_format_compression_level'))";
/// Those that the manifest keeps. A setting's name is its key, behind one of `PREFIXES`.
const IN_MANIFEST: [&str; 14] = [
    "write_full_path_in_iceberg_metadata",
    "allow_lossy_cast",
    "filename_pattern",
    "file_already_exists_policy",
    "max_bytes_per_file",
    "max_rows_per_file",
    "schema_match_mode",
    "ignore_extra_source_columns",
    // What some builds have in place of the last two.
    "schema_mismatch_mode",
    "iceberg_partition_timezone",
    "parquet_compression_method",
    "output_format_compression_level",
    "parquet_row_group_size",
    "parquet_row_group_size_bytes",
];
const PREFIXES: [&str; 3] = ["", "export_merge_tree_part_", "output_format_"];

struct Manifest {
    timeout: u64,
    unprocessed: u64,
    /// Each of `IN_MANIFEST` as raw JSON, or empty.
    values: Vec<String>,
}

/// Each part of it is a bonus: one that cannot be read leaves its field unknown.
pub async fn read(server: &Server<'_>, task: &ExportKey) -> Read<Output> {
    let catalog = Catalog::of(server).await?;
    let Some(layout) = ExportLayout::detect(&catalog)? else { return absent("no exports") };
    let sql = format!(
        "SELECT pair AS value FROM (SELECT (toString(name), system.settings.value) AS pair FROM system.settings
        WHERE {SHAPES_EXPORT} OR name IN ({}, 'allow_insert_into_iceberg', 'allow_experimental_insert_into_iceberg'))",
        quote::literals(TIMEOUT_SETTINGS)
    );
    let ours: BTreeMap<String, String> = server.values(&sql).await?.into_iter().collect();
    // One after another: in one request, the failure of one would be that of all.
    let manifest = manifest(server, &catalog, &layout, task).await;
    let logged = logged_settings(server, &catalog, &layout, task).await;
    let logged_files = logged_files(server, &catalog, &layout, task).await;

    let timeout_in = |settings: &BTreeMap<String, String>| {
        TIMEOUT_SETTINGS.iter().find_map(|&name| settings.get(name)?.parse().ok())
    };
    let usual = if layout.generation == Generation::G0G1 { 0 } else { 86_400 };
    let (origin, seconds) = match (&manifest, logged.as_ref().and_then(timeout_in)) {
        (Some(manifest), _) => (TimeoutOrigin::Keeper, manifest.timeout),
        (None, Some(seconds)) => (TimeoutOrigin::QueryLog, seconds),
        (None, None) => (TimeoutOrigin::Guess, timeout_in(&ours).unwrap_or(usual)),
    };
    Ok(ExportDetail {
        timeout: ExportTimeout { origin, seconds },
        unprocessed: manifest.as_ref().map(|manifest| manifest.unprocessed),
        logged_files: logged_files.unwrap_or_default(),
        destination_exists: exists(server, &task.destination).await,
        experimental_iceberg: !ours.contains_key("allow_insert_into_iceberg")
            && ours.contains_key("allow_experimental_insert_into_iceberg"),
        settings: to_carry_over(manifest.as_ref(), logged, &ours),
    })
}

/// Also those that equal `ours`, since the second export may be sent to a node whose profile differs.
fn to_carry_over(
    manifest: Option<&Manifest>,
    logged: Option<BTreeMap<String, String>>,
    ours: &BTreeMap<String, String>,
) -> Option<Vec<(String, String)>> {
    if manifest.is_none() && logged.is_none() {
        return None;
    }
    let mut settings = logged.unwrap_or_default();
    settings.retain(|name, _| !TIMEOUT_SETTINGS.contains(&name.as_str()));
    for (key, json) in IN_MANIFEST.iter().zip(manifest.map_or(&[][..], |manifest| &manifest.values))
    {
        let value = match serde_json::from_str(json) {
            Ok(serde_json::Value::String(text)) => text,
            Ok(serde_json::Value::Bool(flag)) => u8::from(flag).to_string(),
            Ok(other) => other.to_string(),
            Err(_) => continue,
        };
        let names = PREFIXES.map(|prefix| format!("{prefix}{key}"));
        if let Some(name) = names.into_iter().find(|name| ours.contains_key(name)) {
            settings.entry(name).or_insert(value);
        }
    }
    Some(settings.into_iter().collect())
}

async fn manifest(
    server: &Server<'_>,
    catalog: &Catalog,
    layout: &ExportLayout,
    task: &ExportKey,
) -> Option<Manifest> {
    catalog.has("zookeeper", "value").then_some(())?;
    let sql = format!(
        "SELECT zookeeper_path AS value FROM system.replicas WHERE {}",
        quote::is_table(&task.source)
    );
    let root = first::<String>(server, &sql).await?;
    let path = format!("{}/exports/{}", root.trim_end_matches('/'), layout.keeper_key(task));
    let sql = format!(
        "SELECT (toFloat64(JSONExtractUInt(manifest, 'task_timeout_seconds')),
            ifNull((SELECT toFloat64(count()) FROM system.zookeeper WHERE path = {}), 0),
            arrayMap(key -> JSONExtractRaw(manifest, key), [{}])) AS value
        FROM (SELECT value AS manifest FROM system.zookeeper WHERE path = {} AND name = 'metadata.json')
        WHERE JSONExtractString(manifest, 'transaction_id') = {}",
        quote::literal(&format!("{path}/processing")),
        quote::literals(IN_MANIFEST),
        quote::literal(&path),
        quote::literal(&task.transaction),
    );
    let (timeout, unprocessed, values) = first(server, &sql).await?;
    Some(Manifest { timeout, unprocessed, values })
}

/// What the task's own ALTER ran with.
async fn logged_settings(
    server: &Server<'_>,
    catalog: &Catalog,
    layout: &ExportLayout,
    task: &ExportKey,
) -> Option<BTreeMap<String, String>> {
    let from_alter = logged_by_alter(catalog, layout, task, "query_log")?;
    let sql = format!(
        "SELECT mapFilter((name, _) -> {SHAPES_EXPORT} OR name IN ({}), CAST(Settings, 'Map(String, String)')) AS value
        FROM system.query_log WHERE {from_alter} LIMIT 1",
        quote::literals(TIMEOUT_SETTINGS)
    );
    first(server, &sql).await
}

async fn logged_files(
    server: &Server<'_>,
    catalog: &Catalog,
    layout: &ExportLayout,
    task: &ExportKey,
) -> Option<Vec<String>> {
    catalog.has("part_log", "remote_file_paths").then_some(())?;
    let from_alter = logged_by_alter(catalog, layout, task, "part_log")?;
    let sql = format!(
        "SELECT DISTINCT arrayJoin(remote_file_paths) AS value FROM system.part_log
            WHERE {from_alter} AND toString(event_type) = 'ExportPart' AND {} AND partition_id = {}
            ORDER BY value LIMIT 10000",
        quote::is_table(&task.source),
        quote::literal(&task.partition),
    );
    server.values(&sql).await.ok().map(|paths| masked(&paths))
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

/// EXISTS also sees a catalog's tables, which system.tables hides.
async fn exists(server: &Server<'_>, table: &TableName) -> Option<bool> {
    #[derive(Deserialize)]
    struct Row {
        result: u8,
    }
    let rows =
        server.request::<Row>(Request::Bare(format!("EXISTS TABLE {}", quote::table(table)))).await;
    Some(rows.ok()?.first()?.result == 1)
}

async fn first<T: DeserializeOwned>(server: &Server<'_>, sql: &str) -> Option<T> {
    server.values(sql).await.ok()?.into_iter().next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_thirteen_settings_of_a_manifest_are_carried_over() {
        let manifest = serde_json::json!({
            "allow_lossy_cast": true, "file_already_exists_policy": "error", "filename_pattern": "{shard}",
            "ignore_extra_source_columns": false, "max_bytes_per_file": 1, "max_rows_per_file": 2,
            "schema_match_mode": "NAME", "iceberg_partition_timezone": "Asia/Tokyo",
            "output_format_compression_level": 3, "parquet_compression_method": "gzip",
            "parquet_row_group_size": 4, "parquet_row_group_size_bytes": 5,
            "write_full_path_in_iceberg_metadata": true,
        });
        let expected = [
            ("export_merge_tree_part_allow_lossy_cast", "1"),
            ("export_merge_tree_part_file_already_exists_policy", "error"),
            ("export_merge_tree_part_filename_pattern", "{shard}"),
            ("export_merge_tree_part_ignore_extra_source_columns", "0"),
            ("export_merge_tree_part_max_bytes_per_file", "1"),
            ("export_merge_tree_part_max_rows_per_file", "2"),
            ("export_merge_tree_part_schema_match_mode", "NAME"),
            ("iceberg_partition_timezone", "Asia/Tokyo"),
            ("output_format_compression_level", "3"),
            ("output_format_parquet_compression_method", "gzip"),
            ("output_format_parquet_row_group_size", "4"),
            ("output_format_parquet_row_group_size_bytes", "5"),
            ("write_full_path_in_iceberg_metadata", "1"),
        ];
        let ours = expected.iter().map(|&(name, _)| (name.into(), "0".into())).collect();
        let values =
            IN_MANIFEST.map(|key| manifest.get(key).map_or(String::new(), ToString::to_string));
        let manifest = Manifest { timeout: 1, unprocessed: 0, values: values.into() };
        let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(to_carry_over(Some(&manifest), None, &ours), Some(expected.into()));
        assert_eq!(to_carry_over(None, None, &ours), None);
    }
}
