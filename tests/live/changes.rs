//! Changes finish: refusals that last, dirty ledgers, TTL, Keeper's past, and the reason behind a DDL task.

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_change_that_did_not_happen_is_named_until_the_state_is_right() {
    let config = "<max_partition_size_to_drop>10000</max_partition_size_to_drop>".into();
    let lab = Lab::start(Layout { config, ..Layout::new(1, 1) }).await;
    let server = &lab.servers[0];
    let monthly = "PARTITION BY toYYYYMM(day)";
    let expiring = format!("{monthly} TTL day + INTERVAL 30 DAY");
    for (name, clauses) in
        [("flows", monthly), ("loaded", monthly), ("kept", &expiring), ("young", &expiring)]
    {
        server.create_plain(name, "id UInt64, day Date", clauses).await.unwrap();
    }
    let mark = |dirty| {
        format!(
            "INSERT INTO app.schema_migrations SELECT 13, {dirty}, toUnixTimestamp64Nano(now64(9))"
        )
    };
    for statement in [
        "INSERT INTO app.flows SELECT cityHash64(number), '2020-01-01' FROM numbers(20000)",
        "INSERT INTO app.flows VALUES (1, '2020-02-01')",
        "INSERT INTO app.loaded VALUES (1, '2020-01-01'), (2, today())",
        &format!(
            "ALTER TABLE app.young REPLACE PARTITION {} FROM app.loaded",
            lab.sql(0, "SELECT toYYYYMM(today())").await
        ),
        "CREATE TABLE app.schema_migrations (version Int64, dirty UInt8, sequence UInt64) ENGINE = TinyLog",
        &mark(1),
        &mark(0),
    ] {
        lab.sql(0, statement).await;
    }
    lab.create("old", "").await.unwrap();
    lab.sees(&[]).await;

    let again = "CREATE TABLE app.new (id UInt64, at DateTime DEFAULT now()) \
        ENGINE = ReplicatedMergeTree('/tables/{shard}/old', '{replica}') ORDER BY id";
    server.refuses(again, 253).await.unwrap();
    server.refuses("ALTER TABLE app.flows DROP PARTITION 202001", 359).await.unwrap();
    lab.sql(0, "ALTER TABLE app.flows DROP PARTITION 202002").await;
    lab.sql(0, "ALTER TABLE app.kept REPLACE PARTITION 202001 FROM app.loaded").await;
    // The ledger and the log tell time in whole seconds.
    server
        .until("SELECT now() > max(last_error_time) FROM system.errors WHERE code IN (253, 359)")
        .await
        .unwrap();
    lab.sql(0, &mark(1)).await;
    server.refuses("ALTER TABLE app.flows ADD INDEX by_user user TYPE minmax", 47).await.unwrap();
    lab.flush_logs().await;
    let alarms = [
        "change-refused flows",
        "change-refused new",
        "migration-dirty schema_migrations",
        "ttl-overdue kept",
    ];
    let report = lab.sees_on_tables(&alarms).await;
    report
        .about("change-refused", "flows")
        .mentions("change-refused", &["max_partition_size_to_drop"]);
    report.mentions("migration-dirty", &["migration 13", "ADD INDEX by_user", "migrate force"]);
    report.mentions("ttl-overdue", &["1 row", "never worked out"]);

    for statement in [
        "ALTER TABLE app.flows DROP PARTITION 202001 SETTINGS max_partition_size_to_drop = 0",
        "DROP TABLE app.old SYNC",
        again,
        &mark(0),
        &report.advised("ttl-overdue", "ALTER TABLE"),
    ] {
        lab.sql(0, statement).await;
    }
    server.until("SELECT count() = 0 FROM app.kept").await.unwrap();
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_host_that_does_not_know_itself_is_named_and_its_old_task_is_then_history() {
    const KIND: &str = "ddl-queue-blocked";
    const FLAGS: &str = "--observe 0s --stuck-after 1s";
    const CREATE: &str = "CREATE DATABASE IF NOT EXISTS app ON CLUSTER sandbox";
    let mut lab = Lab::start(Layout::on_one_host(1, 2)).await;
    // A second port that leads to the first server, as a container's published port does.
    let door = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let native = lab.servers[0].native;
    let [own, published] =
        [native, door.local_addr().unwrap().port()].map(|port| format!("<port>{port}</port>"));
    tokio::spawn(async move {
        while let Ok((mut client, _)) = door.accept().await {
            tokio::spawn(async move {
                let mut server = tokio::net::TcpStream::connect(("127.0.0.1", native)).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    lab.servers.iter().for_each(|server| server.edit_config(&own, &published).unwrap());
    lab.sandbox.revive(0..2).await.unwrap();
    lab.servers[1].sql_with(CREATE, &[("distributed_ddl_task_timeout", "0")]).await.unwrap();
    lab.servers[1].until("EXISTS DATABASE app").await.unwrap();
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(0)]));
    report.mentions(
        KIND,
        &["does not find itself", &format!("tcp_port is {native}"), "remote_servers"],
    );

    lab.servers.iter().for_each(|server| server.edit_config(&published, &own).unwrap());
    lab.sandbox.revive(0..2).await.unwrap();
    lab.sql(1, CREATE).await;
    lab.sees_with(FLAGS, &[]).await;
    lab.run("wait --stuck-after 1s --wait 20s").await.exits(0);
    lab.run("preflight --stuck-after 1s --sql CREATE␣DATABASE␣more␣ON␣CLUSTER␣sandbox")
        .await
        .exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_task_is_followed_to_the_mutation_that_it_waits_for() {
    const KIND: &str = "ddl-queue-blocked";
    let profiles = "<default><max_local_read_bandwidth>100000</max_local_read_bandwidth></default>";
    let mut lab = Lab::start(Layout::on_one_host(1, 1)).await;
    lab.servers[0].edit_config("<default/>", profiles).unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.create("t", "SETTINGS index_granularity = 128, merge_max_block_size = 128, max_compress_block_size = 65536").await.unwrap();
    lab.sql(0, "INSERT INTO app.t SELECT rand64(), now() - rand() % 9999 FROM numbers(1000000)")
        .await;
    let ttl = "ALTER TABLE app.t ON CLUSTER sandbox MODIFY TTL at + INTERVAL 31 DAY";
    for task in [ttl, "CREATE DATABASE later ON CLUSTER sandbox"] {
        lab.servers[0].sql_with(task, &[("distributed_ddl_task_timeout", "0")]).await.unwrap();
    }
    let names_it = |report: &Report| {
        report.0.to_string().contains("waits for mutation 0000000000 (MATERIALIZE TTL)")
    };
    let report = lab.checks_until("--observe 0s --stuck-after 1s", KIND, names_it).await;
    let mut terminal = common::terminal::Terminal::open(&lab.home, &lab.at(""), (200, 50));
    terminal.shows("1/1 up").await;
    terminal.press(":ddl\r");
    terminal.shows("waits for mutation 0000000000 (MATERIALIZE TTL)").await;
    let advice = report.advised(KIND, "kill-mutation");
    lab.act(&format!("{} --force", advice.split_once(". ").unwrap().0)).await.exits(0);
    lab.servers[0].until("EXISTS DATABASE later").await.unwrap();
    assert!(lab.sql(0, "SHOW CREATE app.t").await.contains("TTL at"));

    let quick = "ALTER TABLE app.t ON CLUSTER sandbox MODIFY TTL at + INTERVAL 32 DAY SETTINGS materialize_ttl_after_modify = 0";
    lab.sql(0, quick).await;
    assert_eq!(lab.sql(0, "SELECT count() FROM system.mutations").await, "0");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_database_that_keeper_no_longer_knows_is_critical_until_it_is_restored() {
    const KIND: &str = "database-read-only";
    let lab = Lab::pair().await;
    lab.create_shop(&[("visits", "")]).await;
    lab.sql(1, "DETACH DATABASE shop").await;
    let drop = "SYSTEM DROP DATABASE REPLICA 's1r2' FROM SHARD '1' FROM DATABASE shop";
    lab.servers[0].insist(drop, &[], 36).await.unwrap();
    lab.sql(1, "ATTACH DATABASE shop").await;
    let report = lab.sees_with("--observe 1s", &[KIND]).await;
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(1)]));

    lab.sql(1, &report.advised(KIND, "SYSTEM RESTORE")).await;
    lab.sees(&[]).await;
    lab.sql(1, "CREATE TABLE shop.more (id UInt64) ENGINE = Memory").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn one_expired_session_is_history_and_three_are_a_fault() {
    const KIND: &str = "keeper-sessions-expiring";
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    lab.servers[0].edit_config(">10000</session", ">1000</session").unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.create("t", "").await.unwrap();
    for stall in 1..=3 {
        lab.set_paused(None, true);
        lab.servers[0].until("SELECT is_session_expired FROM system.replicas").await.unwrap();
        lab.set_paused(None, false);
        lab.servers[0]
            .until("SELECT NOT is_readonly AND NOT is_session_expired FROM system.replicas")
            .await
            .unwrap();
        if stall == 1 {
            lab.sees(&[]).await;
        }
    }
    lab.servers[0].insert("t", [1]).await.unwrap();
    lab.sees(&[KIND]).await.mentions(KIND, &["new sessions", "look at Keeper itself"]);
}
