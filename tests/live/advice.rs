//! The statements that chtriage prints, each run in the state that it is printed for.

use crate::*;

impl Lab {
    /// Keeper has lost `app.t`, and only the second replica has its three rows.
    pub async fn with_table_gone_from_keeper() -> Self {
        let lab = Self::pair().await;
        lab.create("t", "").await.unwrap();
        lab.sql(0, "SYSTEM STOP FETCHES app.t").await;
        lab.servers[1].insert("t", 1..=3).await.unwrap();
        lab.everywhere("DETACH TABLE app.t SYNC").await.unwrap();
        for server in &lab.servers {
            lab.sql(0, &format!("SYSTEM DROP REPLICA '{}' FROM ZKPATH '/tables/1/t'", server.name))
                .await;
        }
        lab.everywhere("ATTACH TABLE app.t").await.unwrap();
        lab
    }

    /// Overwrites the data of the replica's first part of `app.t`, and returns that part's name.
    pub async fn damage_part(&self, index: usize) -> String {
        let part = "FROM system.parts WHERE table = 't' AND active ORDER BY name LIMIT 1";
        let folder = self.sql(index, &format!("SELECT path {part}")).await;
        let file = self.servers[index].data_folder().join(folder).join("data.bin");
        let damaged = vec![7; std::fs::read(&file).unwrap().len()];
        std::fs::write(file, damaged).unwrap();
        self.sql(index, &format!("SELECT name {part}")).await
    }
}

/// The statement that begins with these words in a finding's advice, up to the end of its sentence.
#[track_caller]
pub fn advised(report: &Report, kind: &str, opening: &str) -> String {
    let advice = report.finding(kind)["advice"].as_array().unwrap();
    let mut lines = advice.iter().map(|line| line.as_str().unwrap());
    let from = lines.find_map(|line| Some(&line[line.find(opening)?..]));
    from.unwrap_or_else(|| panic!("no {opening} in {advice:?}")).split(". ").next().unwrap().into()
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_fullest_replica_is_restored_first() {
    const KIND: &str = "replica-read-only";
    let lab = Lab::with_table_gone_from_keeper().await;
    let report = lab.sees(&[KIND]).await;
    let order = format!("on {}, then on {}", lab.id(1), lab.id(0));
    report.mentions(KIND, &[&order, "has 3 rows", "has 0 rows"]);
    for index in [1, 0] {
        lab.sql(index, &advised(&report, KIND, "SYSTEM RESTORE")).await;
    }
    for server in &lab.servers {
        server.until("SELECT count() = 3 FROM app.t").await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn no_order_is_given_while_a_replica_is_unread() {
    let mut lab = Lab::with_table_gone_from_keeper().await;
    lab.sandbox.kill(0);
    let report = lab.sees_among_others("--observe 0s", "replica-read-only").await;
    report.mentions("replica-read-only", &["Restore no replica until"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_table_that_the_wrong_order_has_emptied_is_not_ok() {
    let lab = Lab::with_table_gone_from_keeper().await;
    lab.everywhere("SYSTEM RESTORE REPLICA app.t").await.unwrap();
    lab.sees(&["broken-parts"]).await.mentions("broken-parts", &["the table is empty"]);
    lab.sql(1, "ALTER TABLE app.t ATTACH PARTITION ALL").await;
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn checking_a_damaged_part_fetches_the_peers_copy() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.servers[0].insert("t", [5]).await.unwrap();
    lab.sql(1, "SYSTEM SYNC REPLICA app.t").await;
    let part = lab.damage_part(1).await;
    lab.sql(1, &format!("CHECK TABLE app.t PART '{part}'")).await;
    for server in &lab.servers {
        server.until("SELECT sum(id) = 5 FROM app.t").await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_create_that_is_sent_again_keeps_its_uuid() {
    const KIND: &str = "ddl-partly-failed";
    let lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.sql(1, "CREATE DATABASE shop").await;
    let create = "CREATE TABLE IF NOT EXISTS shop.u ON CLUSTER sandbox (id Int64) \
        ENGINE = ReplicatedMergeTree ORDER BY id";
    assert!(lab.servers[1].sql(create).await.is_err());
    lab.sql(1, "INSERT INTO shop.u VALUES (1)").await;
    lab.sql(0, "CREATE DATABASE shop").await;
    let report = lab.sees_among_others("--observe 0s", KIND).await;
    lab.sql(1, &advised(&report, KIND, "CREATE TABLE")).await;
    lab.servers[0].until("SELECT count() = 1 FROM shop.u").await.unwrap();
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn what_an_error_code_advises_mends_the_statement() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.servers[0].create_plain("e", "id UInt64, mood Enum8('calm' = 1)", "").await.unwrap();
    lab.servers[0].insert("e", [1]).await.unwrap();
    let basic = "INSERT INTO app.t SETTINGS date_time_input_format = 'basic' FORMAT TSV 1\tTue, 1 Dec 2026 10:00:00";
    for (code, refused, words, mended) in [
        (6, "SELECT toInt8('x')", "OrNull", "SELECT toInt8OrNull('x')"),
        (20, "INSERT INTO app.t SELECT 1", "Name the columns", "INSERT INTO app.t (id) SELECT 1"),
        (
            27,
            "INSERT INTO app.t (id) FORMAT TSV 1x\n2",
            "input_format_allow_errors_num",
            "INSERT INTO app.t (id) SETTINGS input_format_allow_errors_num = 1 FORMAT TSV 1x\n2",
        ),
        (41, basic, "'best_effort'", &basic.replace("basic", "best_effort")),
        (153, "SELECT intDiv(1, 0)", "intDivOrZero", "SELECT intDivOrZero(1, 0)"),
        (
            285,
            "INSERT INTO app.t (id) SETTINGS insert_quorum = 2, async_insert = 0 VALUES (5)",
            "lower insert_quorum",
            "INSERT INTO app.t (id) SETTINGS insert_quorum = 1 VALUES (5)",
        ),
        (
            349,
            "INSERT INTO app.t (id) SETTINGS insert_null_as_default = 0 SELECT CAST(NULL, 'Nullable(UInt8)')",
            "ifNull",
            "INSERT INTO app.t (id) SELECT ifNull(NULL, 0)",
        ),
        (
            691,
            "INSERT INTO app.e SELECT 2, 'glad'",
            "Add it to the Enum",
            "ALTER TABLE app.e MODIFY COLUMN mood Enum8('calm' = 1, 'glad' = 2); INSERT INTO app.e SELECT 2, 'glad'",
        ),
        (
            359,
            "DROP TABLE app.e SETTINGS max_table_size_to_drop = 1",
            "max_table_size_to_drop",
            "DROP TABLE app.e SETTINGS max_table_size_to_drop = 0",
        ),
    ] {
        let (.., advice) = chtriage::harness::KNOWN_ERRORS
            .iter()
            .find(|known| known.0 == u32::from(code))
            .unwrap();
        assert!(advice.contains(words), "{advice}");
        lab.servers[0].refuses(refused, code).await.unwrap();
        for statement in mended.split("; ") {
            lab.sql(0, statement).await;
        }
    }
}
