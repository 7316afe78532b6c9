//! Remedies for the kinds of table that the sandbox cannot make.

use super::*;
use crate::operations::sql;

fn alters(finding: &Finding, remedy: &str) -> Vec<String> {
    let remedy =
        crate::repairs::of_finding(finding).into_iter().find(|own| own.name == remedy).unwrap();
    remedy
        .script()
        .iter()
        .map(|step| sql(&step.statement))
        .filter(|text| text.starts_with("ALTER"))
        .collect()
}

#[test]
fn in_a_replicated_database_each_alter_is_sent_once() {
    let merge = entry(1, EntryType::MergeParts, "all_0_9_1")
        .failing_with("Code: 234. No active replica has part");
    let rows = Rows {
        in_replicated_database: true,
        settings: vec![(Setting::AlwaysFetchMergedPart, 1)],
        ..queued([merge])
    };
    let diagnosis = judge(|_| [rows.clone(), rows.clone()]);
    let finding = sole(&diagnosis, Kind::MergeFreezeDeadlock);
    assert_eq!(
        alters(finding, "lift-freeze"),
        ["ALTER TABLE `app`.`t` RESET SETTING always_fetch_merged_part"]
    );
    let changes = [
        "max_replicated_merges_in_queue = 0",
        "always_fetch_merged_part = 0",
        "always_fetch_merged_part = 1",
    ];
    assert_eq!(
        alters(finding, "drain-keep-freeze"),
        changes.map(|change| format!("ALTER TABLE `app`.`t` MODIFY SETTING {change}"))
    );
}

#[test]
fn shared_merge_tree_is_frozen_and_thawed_by_its_own_setting() {
    let setting = Setting::SharedMergeTreeDisableMergesAndMutationsAssignment;
    let rows = Rows {
        engine: Some(Engine::Shared),
        settings: vec![(setting, 1)],
        mutations: vec![mutation("1", "DELETE WHERE 1")],
        ..Rows::default()
    };
    let diagnosis = judge(|_| [rows.clone(), rows.clone()]);
    assert_eq!(
        alters(sole(&diagnosis, Kind::MutationUnassigned), "lift-freeze"),
        [format!("ALTER TABLE `app`.`t` RESET SETTING {setting}")]
    );
}
