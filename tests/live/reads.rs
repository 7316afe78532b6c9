//! Reads answer: damaged parts, lost rows, and queries that have stopped working.

use crate::*;

impl Lab {
    /// A client that sends the statement five times a second until it is aborted, whatever the answer.
    pub fn pester(&self, index: usize, statement: &str) -> tokio::task::AbortHandle {
        let statement = statement.to_owned();
        let client = self.servers[index].background(async move |server| {
            loop {
                let _ = server.sql(&statement).await;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        client.abort_handle()
    }

    /// Overwrites the data of one part on one server.
    pub async fn damage(&self, index: usize, table: &str, part: &str) {
        let path =
            format!("SELECT path FROM system.parts WHERE table = '{table}' AND name = '{part}'");
        let file =
            self.servers[index].data_folder().join(self.sql(index, &path).await).join("data.bin");
        std::fs::write(&file, vec![b'x'; std::fs::read(&file).unwrap().len()]).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_part_is_lost_only_when_every_copy_is() {
    const KIND: &str = "rows-lost";
    let lab = Lab::pair().await;
    lab.create("t", &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)).await.unwrap();
    lab.servers[0].insert("t", [1, 2]).await.unwrap();
    lab.sql(1, "SYSTEM SYNC REPLICA app.t").await;
    lab.damage(1, "t", "all_0_0_0").await;
    lab.sql(1, "CHECK TABLE app.t").await;
    lab.servers[1].until("SELECT sum(id) = 3 FROM app.t").await.unwrap();
    lab.sees(&[]).await;

    for index in 0..2 {
        lab.damage(index, "t", "all_1_1_0").await;
    }
    lab.everywhere("CHECK TABLE app.t").await.unwrap();
    let report = lab.sees(&[KIND]).await;
    report.mentions(KIND, &["lost_part_count is", "last rose at"]);
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(0), lab.id(1)]));
    lab.run(&format!("check --observe 0s {}", report.advised(KIND, "--ignore"))).await.exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_damaged_part_is_named_where_it_lies_for_as_long_as_it_does() {
    const KIND: &str = "part-damaged";
    let lab = Lab::start(Layout::on_one_host(2, 1)).await;
    for server in &lab.servers {
        let settings = format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST);
        server.create_plain("t", Sandbox::COLUMNS, &settings).await.unwrap();
        server.insert("t", [1, 2]).await.unwrap();
    }
    lab.everywhere("CREATE TABLE app.all AS app.t ENGINE = Distributed(sandbox, app, t)")
        .await
        .unwrap();
    lab.damage(1, "t", "all_2_2_0").await;
    assert!(lab.servers[0].sql("SELECT sum(id) FROM app.all").await.is_err());
    // Reads that do not need the part say nothing of it.
    lab.sql(1, "SELECT sum(id) FROM app.t WHERE id = 1").await;
    let report = lab.sees_on_tables(&["part-damaged t"]).await;
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(1)]));
    report.mentions(KIND, &["part all_2_2_0"]);

    lab.sql(1, &report.advised(KIND, "ALTER TABLE")).await;
    assert_eq!(lab.sql(0, "SELECT sum(id) FROM app.all").await, "4");
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_query_that_keeps_failing_is_a_fault_only_if_it_has_ever_worked() {
    const KIND: &str = "reads-failing";
    const REPORT: &str = "SELECT max(at) FROM app.t";
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.pester(1, "SELECT max(att) FROM app.t");
    let failures = "SELECT max(event_time) - min(event_time) > 3 FROM system.query_log WHERE exception_code = 47";
    lab.servers[1].until(failures).await.unwrap();
    lab.sql(0, REPORT).await;
    lab.sees(&[]).await;

    lab.sql(0, "ALTER TABLE app.t RENAME COLUMN at TO time SETTINGS alter_sync = 2").await;
    lab.pester(1, REPORT);
    let report = lab.sees_on_tables(&["reads-failing t"]).await;
    report.mentions(KIND, &["UNKNOWN_IDENTIFIER", &format!("last succeeded on {}", lab.id(0))]);
    assert!(!report.finding(KIND).to_string().contains("max(att)"));
    lab.sql(0, "ALTER TABLE app.t RENAME COLUMN time TO at").await;
    lab.sees(&[]).await;
}
