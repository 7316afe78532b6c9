//! `restore-replica`, and its traps.

use chtriage::harness::{Incident, Layout};

use crate::{Lab, logins};

const READ_ONLY: &str = "replica-read-only";

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_restored_replica_gives_back_the_rows_that_only_it_had() {
    let grants =
        ["chtriage_look", "chtriage_act", "chtriage_repair"].map(logins::documented).concat();
    let mut lab = Lab::start(Layout {
        users: logins::user("mender", "default", &grants),
        ..Layout::new(1, 2)
    })
    .await;
    lab.home.variables.extend([
        ("CLICKHOUSE_USER", "mender".into()),
        ("CLICKHOUSE_PASSWORD", logins::PASSWORD.into()),
    ]);
    lab.strand_behind_a_merge("t").await.unwrap();
    let report = lab.sees_among_others("--observe 0s", READ_ONLY).await;
    assert_eq!(report.remedies(READ_ONLY), ["restore-replica"]);
    report.mentions(READ_ONLY, &["ATTACH PARTITION ALL FROM"]);
    lab.act("restore-replica app.t --safety-copy never")
        .await
        .needs_force()
        .says("end in its detached parts");
    lab.fix(&report.id(READ_ONLY), "")
        .await
        .exits(0)
        .says("point of no return")
        .says("found 1 row")
        .says("4 before, 5 after")
        .says("Cured");
    lab.holds("t", &[1, 2, 3, 4, 5]).await;
    lab.sees(&[]).await;
    lab.act("restore-replica app.t").await.exits(1).says("none needs restoring");

    let run = lab.last_run();
    let report = lab
        .checks_until("--observe 0s", "a copy", |report| {
            report.findings().iter().any(|own| own["kind"] == "safety-copy")
        })
        .await;
    assert_eq!(report.finding("safety-copy")["severity"], "info");
    lab.act(&format!("drop-safety-copy {run}")).await.exits(0);
    assert_eq!(lab.rows(1, "system.tables WHERE database = 'chtriage_safety'").await, 0);

    // A column whose default differs at each read must not make every row look new.
    lab.synced("later", [1]).await;
    lab.sql(
        0,
        "ALTER TABLE app.later ADD COLUMN noise UInt64 DEFAULT rand64() SETTINGS alter_sync = 2",
    )
    .await;
    lab.strand("later", "(id) VALUES (2)").await.unwrap();
    lab.act("restore-replica app.later").await.exits(0);
    lab.holds("later", &[1, 2]).await;

    // Equal rows are counted, and not merely looked for.
    lab.synced("twins", [7]).await;
    let at = lab.sql(0, "SELECT at FROM app.twins").await;
    lab.strand("twins", &format!("VALUES (7, '{at}'), (7, '{at}')")).await.unwrap();
    lab.act("restore-replica app.twins").await.exits(0);
    lab.holds("twins", &[7, 7, 7]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn rows_that_cannot_be_compared_stay_in_the_copy() {
    let lab = Lab::pair().await;
    lab.synced("t", [1, 2]).await;
    lab.strand("t", "(id) VALUES (4)").await.unwrap();
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE id = 1 SETTINGS mutations_sync = 1").await;
    lab.act("restore-replica app.t")
        .await
        .exits(0)
        .says("Left undone")
        .says("a mutation has not reached every replica");
    lab.holds("t", &[2]).await;
    let run = lab.last_run();
    assert_eq!(lab.rows(1, &format!("chtriage_safety.run_{run}_app_t")).await, 3);
    lab.act(&format!("drop-safety-copy {run}")).await.needs_force();

    // An older version of a row must not come back over the newer one.
    lab.everywhere("CREATE TABLE app.versions (id UInt64, note String) ENGINE = ReplicatedReplacingMergeTree('/versions', '{replica}') ORDER BY id").await.unwrap();
    lab.sql(1, "INSERT INTO app.versions VALUES (1, 'old')").await;
    lab.sql(0, "SYSTEM SYNC REPLICA app.versions").await;
    lab.strand("versions", "VALUES (2, 'only here')").await.unwrap();
    lab.sql(0, "INSERT INTO app.versions VALUES (1, 'new')").await;
    lab.sql(0, "OPTIMIZE TABLE app.versions FINAL").await;
    lab.act("restore-replica app.versions").await.exits(0).says("only those with a new key");
    lab.holds("versions", &[1, 2]).await;
    assert_eq!(lab.sql(0, "SELECT note FROM app.versions FINAL WHERE id = 1").await, "new");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_table_that_keeper_has_lost_starts_from_its_fullest_replica() {
    let mut lab = Lab::with_table_gone_from_keeper().await;
    lab.act(&format!("restore-replica app.t --node {} --force", lab.id(0)))
        .await
        .exits(1)
        .says("has to come first");
    lab.sandbox.kill(0);
    lab.act(&format!("restore-replica app.t --node {} --force", lab.id(1)))
        .await
        .exits(1)
        .says("Restore no replica until");
    lab.sandbox.revive_until(0..1, "SELECT count() = 1 FROM system.replicas").await.unwrap();
    lab.fix(&lab.finding_on(READ_ONLY, "t").await, "").await.exits(0).says("Cured");
    lab.holds("t", &[1, 2, 3]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_with_other_parts_than_keepers_is_restored_with_each_row_once() {
    let (lab, _) = Lab::staged(Incident::LocalPartsDiffer).await;
    let name = Incident::LocalPartsDiffer.table();
    lab.fix(&lab.finding_on("replica-parts-differ", &name).await, "")
        .await
        .exits(0)
        .says("SYSTEM DROP REPLICA")
        .says("Cured");
    lab.holds(&name, &[1, 2, 3]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_restore_that_is_killed_after_any_step_ends_the_same() {
    let lab = Lab::pair().await;
    let stage = async |name: &str| {
        lab.strand_behind_a_merge(name).await.unwrap();
        format!("restore-replica app.{name}")
    };
    let stranded = lab
        .resumes_after_each_step(stage, async |name| lab.holds(name, &[1, 2, 3, 4, 5]).await)
        .await;
    assert!(stranded >= 3, "{stranded}");
}
