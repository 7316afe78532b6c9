//! Nodes agree: what each has, and how it defines it.

use serde_json::json;

use crate::*;

impl Lab {
    /// Waits until the alarms are exactly these, each as `KIND TABLE`, in the order of the alphabet.
    pub async fn sees_on_tables(&self, wanted: &[&str]) -> Report {
        let holds = |report: &Report| {
            report.alarms_on_tables() == wanted && (!wanted.is_empty() || report.has_only(&[]))
        };
        self.checks_until("--observe 0s", &format!("{wanted:?}"), holds).await
    }
}

impl Report {
    pub fn alarms_on_tables(&self) -> Vec<String> {
        let word = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let alarms = self.findings().iter().filter(|finding| finding["severity"] != "info");
        let mut all: Vec<_> =
            alarms.map(|own| format!("{} {}", word(&own["kind"]), word(&own["table"]))).collect();
        all.sort();
        all
    }

    /// The finding of this kind on this table.
    #[track_caller]
    pub fn about(&self, kind: &str, table: &str) -> Self {
        let own = self.findings().iter().filter(|own| own["kind"] == kind && own["table"] == table);
        let report = Self(json!({ "findings": own.collect::<Vec<_>>() }));
        assert_eq!(report.findings().len(), 1, "{kind} on {table} in {:#}", self.0);
        report
    }

    /// The statement that its advice ends with.
    #[track_caller]
    pub fn advised(&self, kind: &str, start: &str) -> String {
        let mut advice = self.finding(kind)["advice"].as_array().unwrap().iter();
        let found = advice.find_map(|line| line.as_str()?.split_once(start));
        format!("{start}{}", found.unwrap().1)
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn what_a_node_lacks_is_an_alarm_once_it_costs_a_copy_rows_or_queries() {
    const KIND: &str = "table-missing";
    const VIEW: &str = "CREATE MATERIALIZED VIEW app.feed TO app.totals AS SELECT id FROM app.t";
    let lab = Lab::pair().await;
    for name in ["t", "totals"] {
        lab.create(name, "").await.unwrap();
    }
    lab.servers[0].create_plain("scratch", "id UInt64", "").await.unwrap();
    lab.sql(0, VIEW).await;
    lab.servers[0].insert("t", [1]).await.unwrap();
    lab.flush_logs().await;
    let report = lab.sees(&[]).await;
    assert_eq!((report.findings().len(), &report.finding(KIND)["table"]), (1, &json!("feed")));

    // Rows that come in by the other node miss the view.
    lab.sql(1, "CREATE TABLE app.all AS app.t ENGINE = Distributed(sandbox, app, t)").await;
    lab.sql(1, "INSERT INTO app.all (id) VALUES (2)").await;
    let report = lab.sees_on_tables(&["table-missing feed"]).await;
    assert_eq!(report.finding(KIND)["nodes"], json!([lab.id(1)]));
    report.mentions(KIND, &["is missing", "do not pass the view"]);
    lab.sql(1, VIEW).await;

    let dictionary = "CREATE DICTIONARY app.names (id UInt64, at DateTime) PRIMARY KEY id \
        SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)";
    lab.everywhere(dictionary).await.unwrap();
    lab.everywhere("CREATE VIEW app.report AS SELECT dictHas('app.names', id) FROM app.t")
        .await
        .unwrap();
    lab.sql(1, "DETACH DICTIONARY app.names").await;
    lab.sql(1, "DETACH TABLE app.totals SYNC").await;
    let report = lab.sees_on_tables(&["table-missing names", "table-missing totals"]).await;
    for table in ["names", "totals"] {
        let finding = report.about(KIND, table);
        finding.mentions(KIND, &["is detached"]);
        lab.sql(1, &finding.advised(KIND, "ATTACH ")).await;
    }
    lab.sees(&[]).await;

    lab.sql(1, "DROP DATABASE app SYNC").await;
    let report = lab.sees_on_tables(&["table-missing t", "table-missing totals"]).await;
    report.about(KIND, "t").mentions(KIND, &["one copy fewer", "lacks its database"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn definitions_may_differ_in_paths_settings_and_comments_and_not_in_what_they_do() {
    const KIND: &str = "definitions-differ";
    let lab = Lab::start(Layout::new(2, 1)).await;
    for (index, server) in lab.servers.iter().enumerate() {
        server.create_plain("totals", "id UInt64", "").await.unwrap();
        for statement in [
            format!(
                "CREATE TABLE app.t (id UInt64 COMMENT 'it''s {index}') ENGINE = ReplicatedMergeTree('/t{index}', 'r{index}') \
                ORDER BY id SETTINGS min_rows_for_wide_part = {index}"
            ),
            "CREATE MATERIALIZED VIEW app.feed TO app.totals AS SELECT id FROM app.t".into(),
            "CREATE TABLE app.all AS app.t ENGINE = Distributed(sandbox, app, t)".into(),
        ] {
            server.sql(&statement).await.unwrap();
        }
    }
    assert_eq!(lab.sees(&[]).await.findings(), [] as [serde_json::Value; 0]);

    lab.sql(1, "ALTER TABLE app.t ADD INDEX by_id id TYPE minmax").await;
    lab.sql(1, "ALTER TABLE app.feed MODIFY QUERY SELECT id FROM app.t WHERE id > 9").await;
    lab.sql(1, "CREATE OR REPLACE TABLE app.all AS app.t ENGINE = Null").await;
    let report = lab.sees_on_tables(&["definitions-differ all", "definitions-differ feed"]).await;
    for (table, words) in [("t", "INDEX by_id"), ("feed", "WHERE id > 9"), ("all", "ENGINE = Null")]
    {
        report.about(KIND, table).mentions(KIND, &[words]);
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_distributed_table_is_held_against_its_target_and_its_own_cluster() {
    const KIND: &str = "distributed-mismatch";
    let mut lab = Lab::start(Layout::on_one_host(1, 2)).await;
    let shard = |server: &Server| {
        format!(
            "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>",
            server.native
        )
    };
    let wide = format!(
        "<wide>{}</wide></remote_servers>",
        lab.servers.iter().map(shard).collect::<String>()
    );
    for server in &lab.servers {
        server.edit_config("</remote_servers>", &wide).unwrap();
    }
    lab.sandbox.revive(0..2).await.unwrap();
    lab.create("t", "").await.unwrap();
    lab.everywhere("CREATE TABLE app.all AS app.t ENGINE = Distributed(sandbox, app, t)")
        .await
        .unwrap();
    lab.sql(0, "ALTER TABLE app.t ADD COLUMN note String SETTINGS alter_sync = 2").await;
    lab.servers[0].refuses("SELECT typo FROM app.all", 47).await.unwrap();
    lab.flush_logs().await;
    let check = async |alarms: &[&str]| {
        let holds = |report: &Report| {
            report.has_only(&vec![KIND; alarms.len()]) && report.alarms_on_tables() == alarms
        };
        lab.checks_until("--observe 0s --cluster sandbox", KIND, holds).await
    };
    check(&[]).await.mentions(KIND, &["lacks column note"]);

    lab.servers[0].refuses("SELECT note FROM app.all", 47).await.unwrap();
    lab.everywhere("CREATE TABLE app.twice AS app.t ENGINE = Distributed(wide, app, t)")
        .await
        .unwrap();
    let report = check(&["distributed-mismatch all", "distributed-mismatch twice"]).await;
    report.about(KIND, "twice").mentions(KIND, &["counts rows twice"]);
    lab.everywhere("ALTER TABLE app.all ADD COLUMN note String").await.unwrap();
    lab.everywhere("DROP TABLE app.twice").await.unwrap();
    check(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn columns_are_compared_among_more_tables_than_one_query_names() {
    const KIND: &str = "distributed-mismatch";
    let lab = Lab::start(Layout::new(1, 1)).await;
    let front = |name: &str, columns: &str| {
        format!("CREATE TABLE app.{name} ({columns}) ENGINE = Distributed(sandbox, app, t)")
    };
    lab.servers[0].create_plain("t", "id UInt64", "").await.unwrap();
    for index in 0..1000 {
        lab.sql(0, &front(&format!("fitting_{index}"), "id UInt64")).await;
    }
    for name in ["alpha", "zulu"] {
        lab.sql(0, &front(name, "id UInt64, note String")).await;
    }
    let is_named = |report: &Report| !report.findings().is_empty();
    let report = lab.checks_until("--observe 0s", KIND, is_named).await;
    assert_eq!(report.findings().len(), 2);
    for name in ["alpha", "zulu"] {
        report.about(KIND, name).mentions(KIND, &["note"]);
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_that_serves_a_part_which_keeper_does_not_list_has_diverged() {
    const KIND: &str = "replica-diverged";
    let mut lab = Lab::pair().await;
    lab.create("t", "PARTITION BY id > 9").await.unwrap();
    lab.sql(0, "INSERT INTO app.t (id) SELECT number % 9 FROM numbers(100)").await;
    lab.sql(1, "SYSTEM SYNC REPLICA app.t").await;
    let second = lab.servers[1].clone();
    second.create_plain("donor", Sandbox::COLUMNS, "PARTITION BY id > 9").await.unwrap();
    second.insert("donor", [10]).await.unwrap();
    lab.sees(&[]).await;

    let path = async |table| {
        second.data_folder().join(
            second
                .sql(&format!("SELECT path FROM system.parts WHERE table = '{table}'"))
                .await
                .unwrap(),
        )
    };
    let (stray, neighbour) = (path("donor").await, path("t").await);
    lab.sandbox.kill(1);
    std::fs::rename(&stray, neighbour.with_file_name(stray.file_name().unwrap())).unwrap();
    let flags = second.data_folder().join("flags");
    std::fs::create_dir_all(&flags).unwrap();
    std::fs::write(flags.join("force_restore_data"), "").unwrap();
    lab.sandbox.revive(1..2).await.unwrap();
    assert_eq!(lab.rows(1, "app.t").await, 101);
    let report = lab.sees_on_tables(&["replica-diverged t"]).await;
    report.mentions(KIND, &["partition 1 has 0 rows", "Keeper does not list: 1_1_1_0"]);

    lab.sql(1, &report.advised(KIND, "SYSTEM RESTART")).await;
    second.until("SELECT count() = 100 FROM app.t").await.unwrap();
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_table_with_too_many_broken_parts_attaches_once_keeper_has_the_flag() {
    const KIND: &str = "table-missing";
    let config = "<allow_zookeeper_write>true</allow_zookeeper_write>".into();
    let lab = Lab::start(Layout { config, ..Layout::new(1, 2) }).await;
    lab.create("t", "PARTITION BY id SETTINGS max_suspicious_broken_parts = 1").await.unwrap();
    lab.sql(0, "INSERT INTO app.t (id) VALUES (1), (2)").await;
    lab.sql(1, "SYSTEM SYNC REPLICA app.t").await;
    let folders = lab.sql(1, "SELECT path FROM system.parts WHERE table = 't'").await;
    let replica = lab.sql(1, "SELECT replica_path FROM system.replicas").await;
    lab.sql(1, "DETACH TABLE app.t SYNC").await;
    // Its look-alike: merely detached.
    let report = lab.sees_among_others("--observe 0s", KIND).await;
    assert!(!report.finding(KIND).to_string().contains("force_restore_data"));

    for folder in folders.lines() {
        for file in std::fs::read_dir(lab.servers[1].data_folder().join(folder)).unwrap() {
            std::fs::write(file.unwrap().path(), "").unwrap();
        }
    }
    lab.servers[1].refuses("ATTACH TABLE app.t", 231).await.unwrap();
    let report = lab.sees_among_others("--observe 0s", KIND).await;
    report.mentions(KIND, &["code 231", "flags/force_restore_data"]);
    let flag = format!("('force_restore_data', '{replica}/flags', '')");
    lab.sql(0, &format!("INSERT INTO system.zookeeper (name, path, value) VALUES {flag}")).await;
    lab.sql(1, &report.advised(KIND, "ATTACH TABLE")).await;
    lab.servers[1].until("SELECT count() = 2 FROM app.t").await.unwrap();
}
