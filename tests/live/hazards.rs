//! States in which a cure could lose rows or land on the wrong table, each beside a harmless twin.
//! A guard that fires on the twin teaches people to force.

use crate::*;

const TTL: &str = "TTL at + INTERVAL 1 HOUR";
const EXPIRED: &str = "now() - INTERVAL 2 HOUR";
const FRESH: &str = "now()";

async fn lone_server() -> Lab {
    Lab::start(Layout::new(1, 1)).await
}

/// A frozen merge of three rows, two of them from this time. No TTL merge is ever assigned.
async fn deadlock_over_rows_from(time: &str) -> (Lab, String) {
    let lab = Lab::pair().await;
    let clauses = format!(
        "{TTL} SETTINGS max_replicated_merges_with_ttl_in_queue = 0, {}",
        Sandbox::MERGES_ON_REQUEST
    );
    lab.create("observations", &clauses).await.unwrap();
    lab.everywhere("SYSTEM STOP MERGES app.observations").await.unwrap();
    for (id, at) in [(1, time), (2, time), (3, FRESH)] {
        lab.sql(0, &format!("INSERT INTO app.observations SELECT {id}, {at}")).await;
    }
    lab.hold_merge("app", "observations", false).await.unwrap();
    lab.freeze("observations").await.unwrap();
    assert_eq!(lab.rows(1, "app.observations").await, 3);
    let id = lab.sees(&[DEADLOCK]).await.id(DEADLOCK);
    (lab, id)
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_drain_whose_regular_merge_drops_expired_rows_needs_force() {
    let (lab, id) = deadlock_over_rows_from(EXPIRED).await;
    lab.fix(&id, "").await.needs_force();
    lab.fix(&id, "--remedy lift-freeze").await.needs_force();
    assert_eq!(lab.rows(0, "app.observations").await, 3);
    lab.fix(&id, "--force").await.exits(0);
    assert_eq!(lab.rows(0, "app.observations").await, 1, "the danger was real");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_drain_over_rows_within_their_ttl_needs_none() {
    let (lab, id) = deadlock_over_rows_from(FRESH).await;
    lab.fix(&id, "").await.exits(0);
    assert_eq!(lab.rows(1, "app.observations").await, 3);
}

/// A migration that sends this to each server once its sync on the first has returned.
async fn migration_that_ends_with(statement: &'static str) -> (Lab, Client) {
    let lab = Lab::pair().await;
    lab.queue_merge("observations", false).await.unwrap();
    lab.create("spare", "").await.unwrap();
    lab.freeze("observations").await.unwrap();
    let sync = lab.servers[0].hang("SYSTEM SYNC REPLICA app.observations STRICT").await.unwrap();
    let second = lab.servers[1].clone();
    let migration = lab.servers[0].background(async move |first| {
        sync.await??;
        first.sql(statement).await?;
        second.sql(statement).await
    });
    (lab, Some(migration))
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_cure_follows_its_table_through_an_exchange() {
    let (lab, migration) =
        migration_that_ends_with("EXCHANGE TABLES app.observations AND app.spare").await;
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "").await.exits(0);
    returns(migration).await;
    lab.assert_swapped("app", "spare", "observations").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_cure_follows_its_table_through_a_rename() {
    let rename = "RENAME TABLE app.observations TO app.retired, app.spare TO app.observations";
    let (lab, migration) = migration_that_ends_with(rename).await;
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "").await.exits(0);
    returns(migration).await;
    lab.assert_swapped("app", "retired", "observations").await;
}

/// A plain table with one row, whose merges are stopped with this many UPDATEs pending.
async fn stop_with_updates(lab: &Lab, name: &str, updates: u32) {
    let server = &lab.servers[0];
    server.create_plain(name, Sandbox::COLUMNS, "").await.unwrap();
    server.insert(name, [1]).await.unwrap();
    lab.sql(0, &format!("SYSTEM STOP MERGES app.{name}")).await;
    for seconds in 0..updates {
        lab.sql(0, &format!("ALTER TABLE app.{name} UPDATE at = at + {seconds} WHERE 1")).await;
    }
}

/// Adds a DELETE that sorts after every other mutation of the server.
async fn delete_last(lab: &Lab, name: &str) {
    lab.servers[0].until("SELECT max(create_time) < now() FROM system.mutations").await.unwrap();
    lab.sql(0, &format!("ALTER TABLE app.{name} DELETE WHERE id > 0")).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_delete_behind_a_hundred_updates_is_shown() {
    let lab = lone_server().await;
    stop_with_updates(&lab, "orders", 100).await;
    delete_last(&lab, "orders").await;
    lab.act("start-merges app.orders --dry-run")
        .await
        .needs_force()
        .says(
            "Danger\n▲ It releases mutation mutation_102.txt of app.orders: (DELETE WHERE id > 0)",
        )
        .says("at + 99 WHERE");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_delete_behind_thousands_of_mutations_on_other_tables_needs_force() {
    let lab = lone_server().await;
    for number in 0..20 {
        stop_with_updates(&lab, &format!("other_{number}"), 100).await;
    }
    stop_with_updates(&lab, "orders", 0).await;
    delete_last(&lab, "orders").await;
    lab.act("start-merges app.orders").await.needs_force().says("DELETE WHERE id > 0");
    assert_eq!(lab.rows(0, "app.orders").await, 1);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_delete_on_another_table_or_the_building_of_an_index_needs_none() {
    let lab = lone_server().await;
    stop_with_updates(&lab, "other", 0).await;
    delete_last(&lab, "other").await;
    stop_with_updates(&lab, "orders", 0).await;
    lab.act("start-merges app.orders --dry-run").await.exits(0);
    lab.sql(0, "ALTER TABLE app.orders ADD INDEX by_time at TYPE minmax").await;
    lab.sql(0, "ALTER TABLE app.orders MATERIALIZE INDEX by_time").await;
    lab.act("start-merges app.orders").await.exits(0);
    assert_eq!([lab.rows(0, "app.orders").await, lab.rows(0, "app.other").await], [1, 1]);
}

/// Only STOP TTL MERGES stands between a row from this time and its TTL.
async fn ttl_merges_stopped_over_a_row_from(time: &str) -> Lab {
    let lab = Lab::pair().await;
    lab.create("sessions", TTL).await.unwrap();
    lab.everywhere("SYSTEM STOP TTL MERGES app.sessions").await.unwrap();
    lab.sql(0, &format!("INSERT INTO app.sessions SELECT 1, {time}")).await;
    lab.sql(1, "SYSTEM SYNC REPLICA app.sessions LIGHTWEIGHT").await;
    assert_eq!(lab.rows(1, "app.sessions").await, 1);
    lab
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn whatever_lifts_a_stop_over_expired_rows_needs_force() {
    let lab = ttl_merges_stopped_over_a_row_from(EXPIRED).await;
    lab.act("restart-replica app.sessions").await.needs_force();
    lab.act("start-ttl-merges app.sessions").await.needs_force();
    assert_eq!(lab.rows(0, "app.sessions").await, 1);
    lab.act("start-ttl-merges app.sessions --force").await.exits(0);
    lab.servers[0].until("SELECT count() = 0 FROM app.sessions").await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn lifting_a_stop_over_rows_within_their_ttl_needs_none() {
    let lab = ttl_merges_stopped_over_a_row_from(FRESH).await;
    lab.act("start-ttl-merges app.sessions").await.exits(0);
    lab.act("restart-replica app.sessions").await.exits(0);
    assert_eq!(lab.rows(0, "app.sessions").await, 1);
}

const HAS_EVERY_NOTE: &str = "SELECT countIf(note != '') = 1000 FROM app.notes";

/// Only STOP MERGES stands between notes from this time and their column's TTL.
async fn merges_stopped_over_notes_from(time: &str) -> Lab {
    let lab = lone_server().await;
    let columns = format!("{}, note String {TTL}", Sandbox::COLUMNS);
    lab.servers[0].create_plain("notes", &columns, "").await.unwrap();
    lab.sql(0, "SYSTEM STOP MERGES app.notes").await;
    lab.sql(0, &format!("INSERT INTO app.notes SELECT number, {time}, 'keep' FROM numbers(1000)"))
        .await;
    assert_eq!(lab.sql(0, HAS_EVERY_NOTE).await, "1");
    lab
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_start_that_blanks_an_expired_column_needs_force() {
    let lab = merges_stopped_over_notes_from(EXPIRED).await;
    lab.act("start-merges app.notes").await.needs_force();
    assert_eq!(lab.sql(0, HAS_EVERY_NOTE).await, "1");
    lab.act("start-merges app.notes --force").await.exits(0);
    lab.servers[0].until("SELECT countIf(note != '') = 0 FROM app.notes").await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_start_over_a_column_within_its_ttl_needs_none() {
    let lab = merges_stopped_over_notes_from(FRESH).await;
    lab.act("start-merges app.notes").await.exits(0);
    assert_eq!(lab.sql(0, HAS_EVERY_NOTE).await, "1");
}

/// Both replicas have three rows. Then the second is stopped in this way, and the first goes on.
async fn second_replica_misses(lock: &str, statement: &str) -> Lab {
    let lab = Lab::pair().await;
    lab.create("archive", &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)).await.unwrap();
    lab.fill("app.archive").await;
    lab.sql(1, &format!("SYSTEM STOP {lock} app.archive")).await;
    lab.servers[0].sql_with(statement, &[("alter_sync", "1")]).await.unwrap();
    let lags = "queue_size > 0 OR last_queue_update_exception != ''";
    lab.servers[1].until_listed("replicas", "archive", lags).await.unwrap();
    lab.flush_logs().await;
    assert_eq!(lab.rows(1, "app.archive").await, 3);
    lab
}

const DROP_PARTITION: &str = "ALTER TABLE app.archive DROP PARTITION ID 'all'";

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_queued_drop_of_the_last_copy_needs_force() {
    let lab = second_replica_misses("REPLICATION QUEUES", DROP_PARTITION).await;
    assert_eq!(lab.rows(0, "app.archive").await, 0);
    lab.fix(&lab.sees(&["queue-stopped"]).await.id("queue-stopped"), "").await.needs_force();
    lab.act("restart-replica app.archive").await.needs_force();
    assert_eq!(lab.rows(1, "app.archive").await, 3);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_drop_that_waits_in_the_unpulled_log_needs_force() {
    let lab = second_replica_misses("PULLING REPLICATION LOG", DROP_PARTITION).await;
    lab.act("start-pulling-replication-log app.archive").await.needs_force();
    lab.act("restart-replica app.archive").await.needs_force();
    assert_eq!(lab.rows(1, "app.archive").await, 3);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_held_insert_needs_none_in_the_queue_or_in_the_log() {
    for (lock, action) in [
        ("REPLICATION QUEUES", "start-replication-queues"),
        ("PULLING REPLICATION LOG", "start-pulling-replication-log"),
    ] {
        let lab = second_replica_misses(lock, "INSERT INTO app.archive (id) SELECT 4").await;
        lab.act(&format!("{action} app.archive")).await.exits(0);
        lab.servers[1].until("SELECT count() = 4 FROM app.archive").await.unwrap();
    }
}

/// Changes these text columns into numbers, in one go. `amount` can be one, and `remark` cannot.
/// Returns the ids of the mutations.
async fn type_changes(columns: &[&str]) -> (Lab, Vec<String>) {
    let lab = lone_server().await;
    let server = &lab.servers[0];
    server.create_plain("ledger", "id UInt64, amount String, remark String", "").await.unwrap();
    lab.sql(0, "INSERT INTO app.ledger SELECT 1, '12', 'a dozen'").await;
    lab.sql(0, "SYSTEM STOP MERGES app.ledger").await;
    for column in columns {
        let alter = format!("ALTER TABLE app.ledger MODIFY COLUMN {column} UInt32");
        // A type change may wait for the one before it, whatever alter_sync says.
        server
            .background(async move |server| server.sql_with(&alter, &[("alter_sync", "0")]).await);
        server
            .until_listed("mutations", "ledger", &format!("command LIKE '%{column}%'"))
            .await
            .unwrap();
    }
    lab.sql(0, "SYSTEM START MERGES app.ledger").await;
    server.until_listed("mutations", "ledger", "latest_fail_reason != ''").await.unwrap();
    let ids = lab.sql(0, "SELECT mutation_id FROM system.mutations ORDER BY mutation_id").await;
    (lab, ids.lines().map(Into::into).collect())
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_sound_mutation_is_not_killed_for_the_error_of_the_next() {
    let (lab, ids) = type_changes(&["amount", "remark"]).await;
    let id = lab.sees(&["mutation-failing"]).await.id("mutation-failing");
    // It may single out the second, or leave the choice to the operator.
    lab.fix(&id, "--force").await;
    let sound = format!(
        "SELECT count() FROM system.mutations WHERE database = 'app' AND mutation_id = '{}'",
        ids[0]
    );
    assert_eq!(lab.sql(0, &sound).await, "1");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_lone_failing_type_change_is_killed_and_the_way_back_is_given() {
    let (lab, ids) = type_changes(&["remark"]).await;
    let id = lab.sees(&["mutation-failing"]).await.id("mutation-failing");
    let output = lab.fix(&id, "").await.exits(0).says(&format!("mutation_id = '{}'", ids[0]));
    let unquoted = output.out.replace('`', "");
    assert!(unquoted.contains("MODIFY COLUMN remark String"), "{unquoted}");
    assert_eq!(lab.rows(0, "system.mutations WHERE NOT is_done").await, 0);
}

/// Nobody has the merged part, and every ALTER goes through the database's own queue.
async fn deadlock_in_replicated_database() -> Lab {
    let lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.create_shop(&[("observations", &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST))]).await;
    lab.fill("shop.observations").await;
    lab.hold_merge("shop", "observations", false).await.unwrap();
    lab.sql(0, &format!("ALTER TABLE shop.observations {}", Sandbox::FREEZE)).await;
    lab
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_deadlock_in_a_replicated_database_is_drained() {
    let lab = deadlock_in_replicated_database().await;
    let sync = lab.servers[1].hang("SYSTEM SYNC REPLICA shop.observations STRICT").await.unwrap();
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "").await.exits(0);
    returns(Some(sync)).await;
    assert_eq!([lab.freeze_of(0).await, lab.freeze_of(1).await], [FROZEN; 2]);
    assert_eq!(lab.rows(1, "shop.observations").await, 3);
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_freeze_in_a_replicated_database_is_lifted() {
    let lab = deadlock_in_replicated_database().await;
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "--remedy lift-freeze").await.exits(0);
    assert!(lab.freeze_of(0).await.is_empty() && lab.freeze_of(1).await.is_empty());
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn operators_with_journals_of_their_own_exclude_each_other_while_they_live() {
    const EXCLUDED: &str = "another chtriage is changing";
    let (lab, _sync) = Lab::staged(Incident::MergeFreezeNobodyHasPart).await;
    lab.create("other", "").await.unwrap();
    let id = lab.sees(&[DEADLOCK]).await.id(DEADLOCK);
    // A STOP that no log shows keeps the first operator's drain waiting.
    let stop = "SYSTEM STOP REPLICATION QUEUES app.observations";
    lab.servers[0].sql_with(stop, &[("log_queries", "0")]).await.unwrap();
    let mut holder =
        lab.home.spawn(&lab.at(&format!("fix {id} --observe 0s --allow-actions --yes")));
    let drains = "SELECT count() > 0 FROM system.processes WHERE query LIKE 'SYSTEM SYNC%'";
    lab.servers[0].until(drains).await.unwrap();

    // The colleague comes in through the other server.
    let (colleague, url) = (Home::new(), lab.servers[0].url());
    let act = async |action: &str| {
        colleague.run(&format!("act {action} --url {url} --allow-actions --yes --force")).await
    };
    act("reset-settings app.observations").await.exits(1).says(EXCLUDED);
    assert!(lab.freeze_of(1).await.contains(&FROZEN[1].to_owned()));
    act("sync-strict app.other").await.exits(0);

    holder.kill().await.unwrap();
    until(async || {
        let output = act("reset-settings app.observations").await;
        let said = output.out + &output.err;
        if said.contains(EXCLUDED) { Err(said) } else { Ok(()) }
    })
    .await;
    assert!(lab.freeze_of(1).await.is_empty());
}
