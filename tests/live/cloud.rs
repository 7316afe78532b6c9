//! The system tables of ClickHouse Cloud, as its manual describes them, put before a real server.

use crate::{front::front, *};

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_server_with_no_queue_and_a_killed_mutation_is_healthy_and_its_merges_are_read() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.servers[0].create_plain("t", "id UInt64", "").await.unwrap();
    lab.servers[0].insert("t", [1]).await.unwrap();
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE throwIf(id = 1)").await;
    lab.sees(&["mutation-failing"]).await;

    let cloud = async |is_killed: u8| {
        let mutations =
            format!("FROM (SELECT * REPLACE {is_killed} AS is_killed FROM system.mutations)");
        front(&lab.servers[0], move |sql| {
            let mut sql = sql.replace("FROM system.mutations", &mutations).replace(
                "engine AS family",
                "replaceOne(engine, 'MergeTree', 'SharedMergeTree') AS family",
            );
            for table in ["replication_queue", "replicated_fetches"] {
                sql = sql.replace(table, "not_in_cloud");
            }
            Ok(sql)
        })
        .await
    };
    let at =
        async |url: &str, arguments: &str| lab.home.run(&format!("{arguments} --url {url}")).await;
    at(&cloud(0).await, "check --observe 0s")
        .await
        .exits(1)
        .says("mutation-failing")
        .never_says("Not seen");

    let url = cloud(1).await;
    let report =
        at(&url, "check --observe 0s").await.exits(0).says("system.virtual_parts is not read");
    let (checked, lacking) = report.out.split_once("Not shown by every server").unwrap();
    assert!(checked.contains("merges") && lacking.contains("replication_queue"), "{}", report.out);
    at(&url, "wait").await.exits(0);
    at(&url, "act start-merges app.t --dry-run")
        .await
        .says("does not apply")
        .never_says("SYSTEM START");
    lab.run("act start-merges app.t --dry-run").await.says("SYSTEM START MERGES");
}
