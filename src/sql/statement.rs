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
            let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name = if is_bare { name.to_string() } else { quote::identifier(name) };
            format!("SYSTEM DISABLE FAILPOINT {name}")
        }
        Statement::KillExport(task) => {
            let id = quote::literal(&task.transaction);
            format!("KILL EXPORT PARTITION WHERE transaction_id = {id}")
        }
        Statement::Export { replaces, experimental_iceberg } => {
            export(replaces, *experimental_iceberg)
        }
    }
}

/// What `CHECK GRANT` should be asked. KILL MUTATION needs whatever its mutation needed.
pub fn grants(statement: &Statement) -> Vec<String> {
    let on = |privilege: &str, table| format!("{privilege} ON {}", quote::table(table));
    match statement {
        Statement::Start(table, lock) | Statement::Stop(table, lock) => {
            vec![on(&format!("SYSTEM {lock}"), table)]
        }
        Statement::Configure(table, _) => vec![on("ALTER SETTINGS", table)],
        Statement::Sync(table, _) => vec![on("SYSTEM SYNC REPLICA", table)],
        Statement::RestartReplica(table) => vec![on("SYSTEM RESTART REPLICA", table)],
        Statement::DisableFailpoint(_) => vec!["SYSTEM FAILPOINT ON *.*".into()],
        Statement::KillExport(task) | Statement::Export { replaces: task, .. } => {
            vec![on("ALTER EXPORT PARTITION", &task.source), on("INSERT", &task.destination)]
        }
        Statement::KillMutation(..) => Vec::new(),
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

fn export(task: &ExportKey, experimental_iceberg: bool) -> String {
    let allow = if experimental_iceberg { "allow_experimental" } else { "allow" };
    format!(
        "ALTER TABLE {} EXPORT PARTITION ID {} TO TABLE {} \
         SETTINGS export_merge_tree_partition_force_export = 1, {allow}_insert_into_iceberg = 1",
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
                Statement::Export { replaces: task, experimental_iceberg: false },
                "ALTER TABLE `app`.`events` EXPORT PARTITION ID '202403' TO TABLE `lake`.`ns.events` \
                 SETTINGS export_merge_tree_partition_force_export = 1, allow_insert_into_iceberg = 1",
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
