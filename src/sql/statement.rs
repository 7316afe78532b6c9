//! The SQL of every statement that changes something. The text that is shown is the text sent.

use super::quote;
use crate::model::{ExportKey, Setting, Statement, SyncMode};

pub fn sql(statement: &Statement) -> String {
    match statement {
        Statement::Start(table, lock) => format!("SYSTEM START {lock} {}", quote::table(table)),
        Statement::Stop(table, lock) => format!("SYSTEM STOP {lock} {}", quote::table(table)),
        Statement::Configure(table, changes) => {
            format!("ALTER TABLE {} {}", quote::table(table), setting_commands(changes))
        }
        Statement::Sync(table, SyncMode::Default) => {
            format!("SYSTEM SYNC REPLICA {}", quote::table(table))
        }
        Statement::Sync(table, mode) => {
            let mode = mode.to_string().to_uppercase();
            format!("SYSTEM SYNC REPLICA {} {mode}", quote::table(table))
        }
        Statement::KillMutation(table, id) => {
            let table = quote::is_table(table);
            format!("KILL MUTATION WHERE {table} AND mutation_id = {}", quote::literal(id))
        }
        Statement::RestartReplica(table) => {
            format!("SYSTEM RESTART REPLICA {}", quote::table(table))
        }
        Statement::DisableFailpoint(name) => {
            format!("SYSTEM DISABLE FAILPOINT {}", quote::word(name))
        }
        Statement::KillExport(task) => {
            let id = quote::literal(&task.transaction);
            format!("KILL EXPORT PARTITION WHERE transaction_id = {id}")
        }
        Statement::Export { replaces, experimental_iceberg, settings } => export(replaces, *experimental_iceberg, settings),
        Statement::ListFailpoints => "SELECT name, toString(type) AS kind, toBool(enabled) AS enabled FROM system.fail_points".into(),
        Statement::KillQuery(id) => format!("KILL QUERY WHERE query_id = {} ASYNC", quote::literal(id)),
    }
}

/// What `CHECK GRANT` should be asked: each privilege, and what it is on. A KILL needs whatever
/// its target's owner had, and KILL QUERY has to work on a server too full to be asked.
pub fn grants(statement: &Statement) -> Vec<(String, String)> {
    let on = |privilege: &str, table| (privilege.to_owned(), quote::table(table));
    match statement {
        Statement::Start(table, lock) | Statement::Stop(table, lock) => {
            vec![on(&format!("SYSTEM {lock}"), table)]
        }
        Statement::Configure(table, _) => vec![on("ALTER SETTINGS", table)],
        Statement::Sync(table, _) => vec![on("SYSTEM SYNC REPLICA", table)],
        Statement::RestartReplica(table) => vec![on("SYSTEM RESTART REPLICA", table)],
        Statement::DisableFailpoint(_) => vec![("SYSTEM FAILPOINT".into(), "*.*".into())],
        Statement::KillExport(task) | Statement::Export { replaces: task, .. } => {
            vec![on("ALTER EXPORT PARTITION", &task.source), on("INSERT", &task.destination)]
        }
        Statement::KillMutation(..) | Statement::KillQuery(_) | Statement::ListFailpoints => {
            Vec::new()
        }
    }
}

fn setting_commands(changes: &[(Setting, Option<u64>)]) -> String {
    let modified = changes.iter().filter_map(|&(name, value)| Some(format!("{name} = {}", value?)));
    let reset =
        changes.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.to_string());
    let commands = [("MODIFY", modified.collect::<Vec<_>>()), ("RESET", reset.collect())];
    let used = commands.iter().filter(|(_, items)| !items.is_empty());
    used.map(|(verb, items)| format!("{verb} SETTING {}", items.join(", ")))
        .collect::<Vec<_>>()
        .join(", ")
}

fn export(task: &ExportKey, experimental_iceberg: bool, settings: &[(String, String)]) -> String {
    let carried: String = settings
        .iter()
        .map(|(name, value)| format!(", {} = {}", quote::word(name), quote::literal(value)))
        .collect();
    let allow = if experimental_iceberg { "allow_experimental" } else { "allow" };
    format!(
        "ALTER TABLE {} EXPORT PARTITION ID {} TO TABLE {} \
         SETTINGS export_merge_tree_partition_force_export = 1, {allow}_insert_into_iceberg = 1{carried}",
        quote::table(&task.source),
        quote::literal(&task.partition),
        quote::table(&task.destination),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Lock, TableName};

    #[test]
    fn exact_text() {
        let table = TableName::new("app", "events");
        let task = ExportKey {
            source: table.clone(),
            destination: TableName::new("lake", "ns.events"),
            partition: "202403".into(),
            transaction: "7'1".into(),
        };
        let reset = Setting::FREEZE[..2].iter().map(|&setting| (setting, None)).collect();
        for (statement, text) in [
            (
                Statement::KillExport(task.clone()),
                r"KILL EXPORT PARTITION WHERE transaction_id = '7\'1'",
            ),
            (
                Statement::Export {
                    replaces: task,
                    experimental_iceberg: false,
                    settings: vec![("write_full_path_in_iceberg_metadata".into(), "1".into())],
                },
                "ALTER TABLE `app`.`events` EXPORT PARTITION ID '202403' TO TABLE `lake`.`ns.events` \
                 SETTINGS export_merge_tree_partition_force_export = 1, allow_insert_into_iceberg = 1, \
                 write_full_path_in_iceberg_metadata = '1'",
            ),
            (Statement::Start(table.clone(), Lock::Moves), "SYSTEM START MOVES `app`.`events`"),
            (
                Statement::Configure(table, reset),
                "ALTER TABLE `app`.`events` RESET SETTING max_replicated_merges_in_queue, \
                 always_fetch_merged_part",
            ),
        ] {
            assert_eq!(sql(&statement), text);
        }
    }
}
