//! Looking does no harm, and one table's trouble hides no other's.

use crate::{front::front, *};

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn no_query_stays_behind_while_a_table_lock_is_awaited() {
    const OURS: &str = "FROM system.processes WHERE startsWith(query_id, 'chtriage-')";
    let lab = Lab::start(Layout { users: VIEWER.into(), ..Layout::new(1, 1) }).await;
    let server = &lab.servers[0];
    lab.create("t", "").await.unwrap();
    lab.sql(0, "CREATE TABLE app.log ENGINE = Log AS SELECT 1 AS id").await;
    server.hang(&format!("SELECT {} FROM app.log", slow_expression())).await.unwrap();
    server.hang("TRUNCATE TABLE app.log").await.unwrap();
    // A login with readonly = 1 can send no limit, so its reads have to keep away from the lock.
    for user in ["default", "viewer"] {
        lab.run(&format!("check --observe 0s --user {user}")).await.never_says("Not seen");
        assert_eq!(
            lab.sql(0, &format!("SELECT any(query) {OURS} AND elapsed > 2")).await,
            "",
            "{user}"
        );
    }

    // A read that does meet the lock gives up with its command.
    let careless =
        front(server, |sql| Ok(sql.replace("AND (database, table) IN", "OR (database, table) IN")))
            .await;
    lab.home
        .run(&format!("check --observe 0s --timeout 2s --url {careless}"))
        .await
        .says("system.columns");
    let began = tokio::time::Instant::now();
    server.until(&format!("SELECT count() = 0 {OURS}")).await.unwrap();
    assert!(began.elapsed() < Duration::from_secs(10), "one stayed for {:?}", began.elapsed());
    server
        .until("SELECT count() FROM system.processes WHERE query LIKE 'TRUNCATE%'")
        .await
        .unwrap();
}

const VIEWER: &str = "<viewer><password/><profile>readonly1</profile></viewer>";
const NOT_LOADED: &str = "Code: 722. DB::Exception: Waited job failed: Code: 696. DB::Exception: Load job \
    'startup table lost.t' -> Code: 695. DB::Exception: Load job 'load table lost.t' failed: Code: 231. (ASYNC_LOAD_WAIT_FAILED)";

/// The sandbox's servers may not start with such a table, so its error is supplied.
#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_table_that_cannot_load_hides_only_its_own_database() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("replicated", "").await.unwrap();
    let limits = "SETTINGS parts_to_delay_insert = 3, parts_to_throw_insert = 3, max_bytes_to_merge_at_max_space_in_pool = 1";
    lab.servers[0].create_plain("crowded", "id UInt64", limits).await.unwrap();
    lab.servers[0].insert("crowded", 1..=3).await.unwrap();
    lab.servers[0].insert("replicated", [1]).await.unwrap();
    lab.sql(0, "ALTER TABLE app.replicated DELETE WHERE throwIf(id = 1)").await;
    let both = ["merge-limit", "mutation-failing"];
    lab.sees(&both).await;

    // Older servers visit every table for the last four, whatever the condition.
    let all = [
        "tables",
        "columns",
        "parts",
        "detached_parts",
        "replicas",
        "replication_queue",
        "mutations",
        "distribution_queue",
    ];
    for (filtering, alarms) in [(8, &both[..]), (4, &both[..1])] {
        let url = front(&lab.servers[0], move |sql| {
            for (index, table) in all.into_iter().enumerate() {
                for after in sql.split(&format!("FROM system.{table}")).skip(1) {
                    let after = after.trim_start();
                    let is_narrow = ["WHERE database NOT IN ('lost')", "WHERE database = "]
                        .iter()
                        .any(|start| after.starts_with(start));
                    if !is_narrow || index >= filtering {
                        return Err(NOT_LOADED.into());
                    }
                }
            }
            Ok(sql.into())
        })
        .await;
        let output = lab.home.run(&format!("check --observe 0s --format json --url {url}")).await;
        assert_eq!(output.report().alarms(), alarms, "{}", output.out);
        output.says("hides the rest of database lost");
    }
}
