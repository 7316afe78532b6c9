//! What the gate refuses, and what it takes `--force` for.

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn nothing_runs_without_permission_confirmation_a_target_and_a_journal() {
    let (lab, _migration) = Lab::staged(Incident::MergeFreezeDeadlock).await;
    let start = "act start-merges app.observations";
    lab.run(&format!("{start} --yes"))
        .await
        .exits(1)
        .says("--allow-actions")
        .says("SYSTEM START MERGES");
    lab.run(&format!("{start} --allow-actions")).await.exits(1).says("add --yes");
    lab.run(&format!("{start} --dry-run")).await.exits(0).says("SYSTEM START MERGES");
    lab.home.write("file", "");
    lab.act("start-merges app.observations --journal file/journal")
        .await
        .exits(1)
        .says("Nothing is changed without one");
    lab.act("start-merges app.typo --force").await.exits(1).says("no node has a table");
    lab.act("start-merges app.observations --node typo:1").await.exits(1).says("there is no node");
    lab.act("disable-failpoint typo --force").await.exits(1).says("no node has a failpoint");
    lab.fix("000000", "").await.exits(1).says("there is no finding");
    lab.home.write(".config/chtriage/config.toml", "[profiles.prod]\nforbid_actions = true");
    lab.act("start-merges app.observations --profile prod --force")
        .await
        .exits(1)
        .says("forbids actions");

    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    let ours = "SELECT groupUniqArray(query_kind) FROM system.query_log WHERE query_id LIKE 'chtriage-%' AND query_kind != 'Check'";
    assert_eq!(
        lab.sql(1, ours).await,
        "['Select']",
        "looking is logged, tagged, and changes nothing"
    );
    assert_eq!(lab.home.journal(), "");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_start_that_would_release_a_delete_needs_force() {
    let lab = Lab::pair().await;
    lab.create("observations", "").await.unwrap();
    lab.servers[0].insert("observations", [1]).await.unwrap();
    lab.sql(1, "SYSTEM SYNC REPLICA app.observations").await;
    lab.everywhere("SYSTEM STOP MERGES app.observations").await.unwrap();
    lab.sql(0, "ALTER TABLE app.observations DELETE WHERE id > 0").await;
    lab.servers[1].until_queued("observations", "type = 'MUTATE_PART'").await.unwrap();
    lab.freeze("observations").await.unwrap();

    lab.act("start-merges app.observations")
        .await
        .exits(1)
        .says("DELETE WHERE id > 0")
        .says("--force");
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "")
        .await
        .exits(1)
        .says("DELETE WHERE id > 0");
    assert_eq!(lab.sql(1, "SELECT count() FROM app.observations").await, "1");
    lab.act("start-merges app.observations --force").await.exits(0);
    lab.servers[1].until("SELECT count() = 0 FROM app.observations").await.unwrap();
    assert!(lab.home.journal().contains("forced past"));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_ttl_merge_is_listed_before_it_is_released() {
    let lab = Lab::pair().await;
    lab.create("expiring", "TTL at + INTERVAL 1 SECOND SETTINGS merge_with_ttl_timeout = 0")
        .await
        .unwrap();
    lab.sql(1, "SYSTEM STOP TTL MERGES app.expiring").await;
    lab.sql(0, "INSERT INTO app.expiring SELECT number, now() + number * 86400 FROM numbers(2)")
        .await;
    lab.servers[1]
        .until_queued("expiring", "postpone_reason LIKE '%TTL are cancelled%'")
        .await
        .unwrap();
    let id = lab.sees(&["ttl-merges-stopped"]).await.id("ttl-merges-stopped");
    lab.act("start-merges app.expiring").await.exits(1).says("past their TTL");
    lab.fix(&id, "").await.exits(1).says("past their TTL");
    lab.fix(&id, "--force").await.exits(0);
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_lift_needs_force_while_a_migration_is_at_work() {
    let (lab, migration) = Lab::staged(Incident::MergeFreezeDeadlock).await;
    let id = lab.sees(&[DEADLOCK]).await.id(DEADLOCK);
    lab.fix(&id, "--remedy lift-freeze").await.exits(1).says("Another client's sync waits");
    lab.fix(&id, "").await.exits(0);
    returns(migration).await;

    lab.sql(0, "SELECT * FROM app.observations WHERE _part = 'all_0_2_1'").await;
    lab.sql(0, "SYSTEM FLUSH LOGS").await;
    let id = lab.sees(&[]).await.id("table-frozen");
    lab.fix(&id, "").await.exits(1).says("reads this table by _part");
    lab.act("reset-settings app.observations")
        .await
        .needs_force()
        .says("reads this table by _part");
    assert_eq!(lab.freeze_of(0).await, FROZEN);
    lab.fix(&id, "--force").await.exits(0);
    assert!(lab.freeze_of(0).await.is_empty());
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_without_the_freeze_gets_it_as_a_listed_step() {
    let (lab, migration) = Lab::staged(Incident::MergeFreezeDeadlock).await;
    lab.sql(0, "ALTER TABLE app.observations RESET SETTING max_replicated_merges_in_queue, always_fetch_merged_part").await;
    lab.sql(0, "SYSTEM START MERGES app.observations").await;
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "")
        .await
        .exits(0)
        .says("MODIFY SETTING max_replicated_merges_in_queue = 0");
    returns(migration).await;
    lab.servers[0].insert("observations", 10..30).await.unwrap();
    lab.servers[1]
        .sql_with("SYSTEM SYNC REPLICA app.observations STRICT", &[("receive_timeout", "60")])
        .await
        .unwrap();
    assert_eq!(lab.freeze_of(0).await, [FROZEN[1]]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_drain_starts_only_when_every_replica_is_up() {
    let (mut lab, _migration) = Lab::staged(Incident::MergeFreezeDeadlock).await;
    let id = lab.sees(&[DEADLOCK]).await.id(DEADLOCK);
    lab.sandbox.kill(0);
    lab.fix(&id, "--force").await.exits(1).says("Every replica of the shard has to be up");
    lab.act("start-merges app.observations").await.exits(1).says("name them with --node");
    assert_eq!(lab.home.journal(), "");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_plan_whose_ground_has_changed_is_shown_again() {
    let (lab, _migration) = Lab::staged(Incident::MergeFreezeDeadlock).await;
    let rig = lab.rig().await;
    let shown = rig.plan_fix("drain-keep-freeze").await;
    lab.sql(1, "ALTER TABLE app.observations DELETE WHERE id = 1").await;
    lab.servers[1].until("SELECT count() FROM system.mutations").await.unwrap();
    let Err(Halt::Changed(plan)) = rig.run(&shown, true).await else { panic!("it ran") };
    assert!(plan.remedy.dangers[0].text.contains("DELETE WHERE id = 1"));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_reset_says_when_the_server_config_keeps_the_table_frozen() {
    let merge_tree = "<max_replicated_merges_in_queue>0</max_replicated_merges_in_queue>".into();
    let lab = Lab::start(Layout { merge_tree, ..Layout::new(1, 2) }).await;
    lab.create("observations", "SETTINGS always_fetch_merged_part = true").await.unwrap();
    lab.act("reset-settings app.observations")
        .await
        .exits(0)
        .says("RESET SETTING always_fetch_merged_part\n")
        .says("so merges stay disabled");
    lab.act("reset-settings app.observations").await.exits(0).says("nothing to change");
    assert!(
        lab.sees(&[]).await.finding("table-frozen")["evidence"]
            .to_string()
            .contains("(server config)")
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_failpoint_is_found_disabled_and_verified() {
    let lab = Lab::pair().await;
    lab.sql(0, "SYSTEM ENABLE FAILPOINT replicated_queue_unfail_entries").await;
    assert_eq!(
        lab.sees(&["failpoint-enabled"]).await.finding("failpoint-enabled")["nodes"][0],
        lab.id(0)
    );
    lab.act("disable-failpoint replicated_queue_unfail_entries")
        .await
        .exits(0)
        .says("done: it is disabled")
        .says("not needed");
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn rows_past_their_ttl_are_a_danger_even_with_no_queue() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.sql(0, "CREATE TABLE default.plain (at DateTime) ENGINE = MergeTree ORDER BY at TTL at + INTERVAL 1 DAY").await;
    lab.sql(0, "SYSTEM STOP MERGES default.plain").await;
    lab.sql(0, "INSERT INTO default.plain SELECT now() - 86399 + number * 86400 FROM numbers(2)")
        .await;
    lab.servers[0].until("SELECT min(at) < now() - 86400 FROM default.plain").await.unwrap();
    lab.act("start-merges default.plain").await.exits(1).says("past their TTL");
}
