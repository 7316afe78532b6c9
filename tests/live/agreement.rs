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
