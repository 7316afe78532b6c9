use proptest::prelude::*;

use super::*;
use crate::{
    model::{ExportKey, Lock, QueryKind, Setting, SyncMode, TableName},
    sql::parse_query,
    testing::awkward_text,
};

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

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn our_statements_name_exactly_their_table(database in awkward_text(), name in awkward_text()) {
        let table = TableName::new(&database, &name);
        for (statement, kind) in [
            (Statement::Start(table.clone(), Lock::Merges), QueryKind::Start(Lock::Merges)),
            (Statement::Sync(table.clone(), SyncMode::Strict), QueryKind::Sync(SyncMode::Strict)),
            (Statement::RestartReplica(table.clone()), QueryKind::Reload),
        ] {
            let query = parse_query(&sql(&statement), "");
            prop_assert_eq!((query.kind, query.on_cluster), (kind, false));
            prop_assert_eq!(query.table.as_ref(), Some(&table));
        }
    }
}
