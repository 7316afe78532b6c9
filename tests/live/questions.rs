//! What `preflight` asks the data, with a read-only login and no rehearsal.

use crate::*;

const LOOKER: &str = "<looker><password/><profile>readonly1</profile><networks><ip>127.0.0.0/8</ip></networks></looker>";

const SETUP: [&str; 8] = [
    "CREATE DATABASE app",
    "CREATE TABLE app.pay (id UInt64, day Date, code String, cents UInt32, rate Float64, tip Nullable(UInt8), \
     way Enum8('cash' = 1, 'card' = 2, 'gift' = 3), blank String, tags Array(String)) \
     ENGINE = MergeTree PARTITION BY (toYYYYMM(day), id % 2) ORDER BY id",
    "INSERT INTO app.pay VALUES (1, '2019-03-01', '007', 3000000000, 0.25, NULL, 'cash', '', ['x']), \
     (3, '2019-03-02', '12', 5, 1, 1, 'card', '', [])",
    "CREATE TABLE app.sums (id UInt64, n UInt64) ENGINE = MergeTree ORDER BY id",
    "CREATE TABLE app.many ENGINE = MergeTree ORDER BY n AS SELECT number % 9 AS n, number % 7 AS m FROM numbers(1100000)",
    "CREATE TABLE app.heavy ENGINE = MergeTree ORDER BY tuple() AS SELECT randomString(1000) AS s FROM numbers(2000)",
    "CREATE TABLE app.log ENGINE = Memory AS SELECT 1 AS a",
    "CREATE TABLE app.front AS app.pay ENGINE = Distributed(sandbox, app, pay)",
];

/// Each harmful migration stands beside a harmless one like it.
#[rustfmt::skip]
const CASES: [(&str, i32, &str); 38] = [
    ("ALTER TABLE pay ADD COLUMN a Int8 ON CLUSTER sandbox", 2, "Syntax error"),
    ("<<<<<<< HEAD\nSELECT 1", 2, "Syntax error"),
    ("CREATE TABLE fresh (a Int8) ENGINE = Log", 0, "The server parsed 1; columns and types were not checked"),
    ("ALTER TABLE pay MODIFY COLUMN code UInt32", 1, "another value in 1 of its 2 rows"),
    ("ALTER TABLE pay MODIFY COLUMN code LowCardinality(String)", 0, ""),
    ("ALTER TABLE pay MODIFY COLUMN cents Int32", 1, "another value"),
    ("ALTER TABLE pay MODIFY COLUMN cents Int64", 0, ""),
    ("ALTER TABLE pay MODIFY COLUMN rate Decimal(9, 1)", 1, "another value"),
    ("ALTER TABLE pay MODIFY COLUMN rate Decimal(9, 2), MODIFY COLUMN cents Nullable(UInt32)", 0, ""),
    ("ALTER TABLE pay MODIFY COLUMN tip UInt8 DEFAULT 0", 1, "NULL"),
    ("ALTER TABLE pay MODIFY COLUMN tags Array(UInt8)", 2, "cannot hold a value of tags"),
    ("ALTER TABLE pay MODIFY COLUMN way Enum8('cash' = 1, 'gift' = 3)", 1, "'card'"),
    ("ALTER TABLE pay MODIFY COLUMN way Enum8('cash' = 1, 'card' = 2)", 0, ""),
    ("RENAME TABLE pay TO paid; ALTER TABLE paid RENAME COLUMN cents TO c; ALTER TABLE paid MODIFY COLUMN c UInt8", 1, "another value"),
    ("ALTER TABLE pay ADD COLUMN c String; ALTER TABLE pay MODIFY COLUMN c UInt8; ALTER TABLE pay DROP COLUMN c", 0, ""),
    ("ALTER TABLE many MODIFY COLUMN m Int8", 0, "a sample of 1000000 of its 1100000 rows"),
    ("ALTER TABLE pay MODIFY TTL day + INTERVAL 1 YEAR WHERE id = 1", 1, "1 of its 2 rows"),
    ("ALTER TABLE pay MODIFY COLUMN code TTL day + INTERVAL 1 YEAR", 1, "clears code"),
    ("ALTER TABLE pay MODIFY TTL day + INTERVAL 80 YEAR", 0, ""),
    ("CREATE MATERIALIZED VIEW v TO sums AS SELECT id, intDiv(1, id - 3) AS n FROM pay", 1, "the view throws"),
    ("CREATE MATERIALIZED VIEW v TO sums AS SELECT p.id AS id, blank AS n FROM app.pay p", 1, "the view throws"),
    ("CREATE MATERIALIZED VIEW v TO sums AS SELECT id, sum(cents) AS n FROM pay GROUP BY id", 0, ""),
    ("ALTER TABLE pay ADD COLUMN key UUID DEFAULT generateUUIDv4()", 1, "another value at each read"),
    ("ALTER TABLE sums ADD COLUMN key UUID DEFAULT generateUUIDv4()", 0, ""),
    ("ALTER TABLE pay DROP COLUMN code", 1, "the values of code in 2 rows"),
    ("ALTER TABLE pay DROP COLUMN blank", 0, ""),
    ("ALTER TABLE pay DROP PARTITION (201903, 1)", 1, "2 rows"),
    ("ALTER TABLE pay DROP PARTITION (201903, 0)", 0, ""),
    ("CREATE OR REPLACE TABLE pay (a Int8) ENGINE = Log", 1, "destroys the data of app.pay: 2 rows"),
    ("TRUNCATE TABLE log", 1, "1 row"),
    ("EXCHANGE TABLES pay AND sums; DROP TABLE sums", 1, "the table that is app.pay today"),
    ("EXCHANGE TABLES pay AND sums; DROP TABLE pay; DROP TABLE front", 0, ""),
    ("-- chtriage: accept, it is in the archive\nDROP TABLE pay", 0, "accepted: it destroys"),
    ("-- chtriage: accept\nDROP TABLE heavy", 2, "SETTINGS max_table_size_to_drop = 0"),
    ("DROP TABLE heavy SETTINGS max_table_size_to_drop = 0", 1, "2000 rows"),
    ("ALTER TABLE heavy DROP PARTITION tuple()", 2, "SETTINGS max_partition_size_to_drop = 0"),
    ("DROP DATABASE app", 2, "app.heavy"),
    ("DROP TABLE heavy SETTINGS max_table_size_to_drop = 0; DROP DATABASE app; CREATE DATABASE app; CREATE TABLE pay (a Int8) ENGINE = Log", 1, ""),
];

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_data_is_asked_on_a_server_with_no_query_log() {
    let config = "<max_table_size_to_drop>1500000</max_table_size_to_drop>\
                  <max_partition_size_to_drop>1500000</max_partition_size_to_drop>";
    let mut lab =
        Lab::start(Layout { users: LOOKER.into(), config: config.into(), ..Layout::new(1, 1) })
            .await;
    lab.servers[0].edit_config("query_log>", "unused>").unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.sql(0, "DROP TABLE IF EXISTS system.query_log SYNC").await;
    for statement in SETUP {
        lab.sql(0, statement).await;
    }
    let preflight = async |sql: &str| {
        lab.home.write("m.sql", sql);
        lab.run("preflight m.sql --database app --user looker --observe 0s").await
    };
    for (sql, code, words) in CASES {
        preflight(sql).await.exits(code).says(words).says("no query_log").never_says("not asked");
    }

    // The advice does what it says, and the limits are the server's own.
    let add = "ALTER TABLE app.pay ADD COLUMN key UUID DEFAULT generateUUIDv4()";
    let output = preflight(add).await;
    let advice = output.out.lines().find_map(|line| line.split_once("Follow it with: ")).unwrap().1;
    preflight(&format!("{add}; {advice}")).await.exits(0);
    lab.sql(0, add).await;
    let keys = async || lab.sql(0, "SELECT key FROM app.pay ORDER BY id").await;
    assert_ne!(keys().await, keys().await);
    lab.servers[0].sql_with(advice, &[("mutations_sync", "1")]).await.unwrap();
    assert_eq!(keys().await, keys().await);
    assert!(
        lab.servers[0].sql("ALTER TABLE app.pay MODIFY COLUMN tags Array(UInt8)").await.is_err()
    );
    lab.sql(
        0,
        "CREATE TABLE app.twin ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM app.heavy",
    )
    .await;
    for (drop, setting) in [
        ("ALTER TABLE app.twin DROP PARTITION tuple()", "max_partition_size_to_drop"),
        ("DROP TABLE app.heavy", "max_table_size_to_drop"),
    ] {
        lab.servers[0].refuses(drop, 359).await.unwrap();
        lab.sql(0, &format!("{drop} SETTINGS {setting} = 0")).await;
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_insert_into_a_table_that_refuses_them_is_blocked() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    let server = &lab.servers[0];
    for name in ["full", "roomy"] {
        server.create_plain(name, Sandbox::COLUMNS, "").await.unwrap();
        lab.sql(0, &format!("SYSTEM STOP MERGES app.{name}")).await;
        server.insert(name, 1..=3).await.unwrap();
    }
    lab.sql(0, "ALTER TABLE app.full MODIFY SETTING parts_to_throw_insert = 3").await;
    for (name, code) in [("full", 2), ("roomy", 0)] {
        let insert = format!("INSERT INTO app.{name} (id) SELECT 9");
        lab.home.write("m.sql", &insert);
        lab.run("preflight m.sql --observe 0s").await.exits(code);
        assert_eq!(server.sql(&insert).await.is_err(), code == 2);
    }
}
