//! `preflight --rehearse`: its verdicts are the real cluster's, and it stays inside itself.

use std::{io::ErrorKind, net::TcpListener, path::Path};

use serde_json::Value;

use crate::*;

const SHOP: [&str; 8] = [
    "CREATE DATABASE shop ON CLUSTER sandbox",
    "CREATE FUNCTION with_tax ON CLUSTER sandbox AS (net) -> net * 1.2",
    "CREATE TABLE shop.orders ON CLUSTER sandbox (id UInt64, day Date, net Float64, town UInt32) \
     ENGINE = ReplicatedMergeTree ORDER BY id",
    "CREATE TABLE shop.all_orders ON CLUSTER sandbox AS shop.orders ENGINE = Distributed(sandbox, shop, orders, id)",
    "CREATE TABLE shop.takings ON CLUSTER sandbox (day Date, gross Float64) \
     ENGINE = ReplicatedMergeTree('/takings/{shard}', '{replica}') ORDER BY day",
    "CREATE MATERIALIZED VIEW shop.count_takings ON CLUSTER sandbox TO shop.takings \
     AS SELECT day, with_tax(net) AS gross FROM shop.orders",
    "CREATE TABLE shop.towns ON CLUSTER sandbox (id UInt64, name String) ENGINE = MergeTree ORDER BY id",
    "CREATE DICTIONARY shop.town_names ON CLUSTER sandbox (id UInt64, name String) PRIMARY KEY id \
     SOURCE(CLICKHOUSE(DB 'shop' TABLE 'towns')) LAYOUT(FLAT()) LIFETIME(0)",
];

/// One migration, with each statement's verdict and words that its concerns must have.
#[rustfmt::skip]
const MIGRATION: [(&str, &str, &str); 26] = [
    ("ALTER TABLE shop.orders ADD COLUMN paid Boolish", "blocked", "Code: 50."),
    ("ALTER TABLE shop.orders ADD COLUMN paid Bool DEFAULT fee > 0", "blocked", "Code: 47."),
    ("ALTER TABLE shop.orders DROP COLUMN net", "blocked", "Code: 524."),
    ("ALTER TABLE shop.orders ON CLUSTER sandbox ADD COLUMN paid Bool", "ok", ""),
    ("CREATE TABLE shop.copy ON CLUSTER sandbox AS shop.orders", "ok", ""),
    ("CREATE TABLE shop.twin (day Date) ENGINE = ReplicatedMergeTree('/takings/{shard}', '{replica}') ORDER BY day", "blocked", "Code: "),
    ("CREATE TABLE shop.typo (a Int8) ENGINE = MergeTre ORDER BY a", "blocked", "Code: 56."),
    ("CREATE TABLE shop.one_name ON CLUSTER sandbox (a Int8) ENGINE = ReplicatedMergeTree('/one', 'same') ORDER BY a", "blocked", "Code: 253."),
    // Only the login's profile allows it.
    ("CREATE TABLE shop.odd (a LowCardinality(UInt8)) ENGINE = Memory", "ok", ""),
    ("ALTER TABLE shop.towns ADD COLUMN size UInt32", "ok", ""),
    ("ALTER TABLE shop.towns ON CLUSTER sandbox DROP COLUMN size", "blocked", "Code: 10."),
    ("ALTER TABLE shop.towns RENAME COLUMN name TO title", "risk", "the dictionary shop.town_names does not load"),
    ("ALTER TABLE shop.all_orders ADD COLUMN note String", "risk", "shop.all_orders cannot be read"),
    ("ALTER TABLE shop.orders RENAME COLUMN net TO amount", "risk", "inserts into shop.orders fail in the view shop.count_takings"),
    ("ALTER TABLE shop.count_takings MODIFY QUERY SELECT day, toFloat32(amount) AS gross FROM shop.orders", "ok", ""),
    ("DROP TABLE shop.takings", "risk", "inserts into shop.orders fail"),
    ("CREATE TABLE shop.takings (day Date, gross Float64) ENGINE = ReplicatedMergeTree('/takings/{shard}', '{replica}') ORDER BY day", "blocked", "Add SYNC"),
    ("CREATE TABLE shop.next AS shop.odd", "ok", ""),
    ("CREATE MATERIALIZED VIEW shop.echo ENGINE = Memory AS SELECT toInt32(toString(a)) AS a FROM shop.odd", "ok", ""),
    ("EXCHANGE TABLES shop.odd AND shop.next", "ok", ""),
    ("RENAME TABLE shop.odd TO shop.old, shop.next TO shop.odd", "risk", "has followed shop.old"),
    ("INSERT INTO shop.copy (id) SELECT 1 SETTINGS insert_quorum = 2", "ok", ""),
    ("USE shop", "ok", ""),
    ("INSERT INTO shop.odd VALUES (1), (2)", "ok", ""),
    ("INSERT INTO shop.odd FORMAT CSV\n3\n", "ok", ""),
    ("INSERT INTO shop.odd VALUES (1, 2)", "blocked", "Code: "),
];

fn statements(report: &Report) -> &[Value] {
    report.0["statements"].as_array().unwrap()
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn what_a_rehearsal_blocks_is_refused_and_the_rest_runs() {
    let lenient = ("allow_suspicious_low_cardinality_types", "1");
    let mut lab = Lab::start(Layout {
        profiles: format!("<looks><readonly>1</readonly><{0}>1</{0}></looks>", lenient.0),
        users: "<looker><password/><profile>looks</profile><networks><ip>127.0.0.0/8</ip></networks></looker>".into(),
        ..Layout::on_one_host(1, 2)
    })
    .await;
    lab.home = Home::with_clickhouse();
    for statement in SHOP {
        lab.sql(1, statement).await;
    }
    lab.home.write("m.sql", MIGRATION.map(|(statement, ..)| statement).join(";\n"));
    let report = lab
        .run("preflight m.sql --rehearse --user looker --observe 0s --format json")
        .await
        .exits(2)
        .report();
    lab.home.is_clean().unwrap();
    assert_eq!(statements(&report).len(), MIGRATION.len());
    for ((statement, verdict, words), prediction) in MIGRATION.iter().zip(statements(&report)) {
        assert!(
            prediction["verdict"] == *verdict && prediction["checked"] == "rehearsed",
            "{prediction:#}"
        );
        assert!(prediction["concerns"].to_string().contains(words), "{prediction:#}");
        let real = lab.servers[1].sql_with(statement, &[lenient, ("async_insert", "0")]).await;
        assert_eq!(real.is_err(), *verdict == "blocked", "{real:?} after {prediction:#}");
        if words.starts_with("inserts into") {
            assert!(lab.servers[1].sql("INSERT INTO shop.orders (id) VALUES (1)").await.is_err());
        }
    }
    assert_eq!((lab.rows(1, "shop.odd").await, lab.rows(1, "shop.echo").await), (3, 0));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replicated_database_is_rehearsed_on_another_shard_too() {
    let mut lab = Lab::start(Layout::on_one_host(2, 1)).await;
    lab.home = Home::with_clickhouse();
    lab.everywhere("CREATE DATABASE r ENGINE = Replicated('/r', '{shard}', '{replica}')")
        .await
        .unwrap();
    lab.sql(1, "CREATE TABLE r.t (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id").await;
    lab.sql(1, "CREATE TABLE plain ON CLUSTER sandbox (id UInt64) ENGINE = MergeTree ORDER BY id")
        .await;
    lab.sql(1, "CREATE TABLE spread AS plain ENGINE = Distributed(sandbox, default, plain)").await;
    lab.home.write(
        "m.sql",
        "ALTER TABLE r.t ADD COLUMN a Int8; CREATE TABLE r.u AS r.t;
        ALTER TABLE plain ADD COLUMN a Int8; ALTER TABLE spread ADD COLUMN a Int8",
    );
    let report =
        lab.run("preflight m.sql --rehearse --observe 0s --format json").await.exits(1).report();
    let verdicts: Vec<_> = statements(&report).iter().map(|one| &one["verdict"]).collect();
    assert_eq!(verdicts, ["ok", "ok", "ok", "risk"], "{:#}", report.0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn offline_a_folder_is_replayed_with_what_it_names_made_up() {
    let home = Home::with_clickhouse();
    home.write(
        "db/1_visits.up.sql",
        "CREATE TABLE visits ON CLUSTER '{fleet}' (at DateTime, page String)
            ENGINE = ReplicatedMergeTree('/{layer}/{shard}/visits', '{replica}') ORDER BY at
            TTL at + INTERVAL 1 DAY TO VOLUME 'cold' SETTINGS storage_policy = 'tiers';
        CREATE TABLE all_pages ON CLUSTER main (page String) ENGINE = Distributed(main, web, pages);
        CREATE TABLE pages ON CLUSTER main (page String) ENGINE = Log;
        CREATE VIEW since AS SELECT page FROM visits WHERE at > {start:DateTime};
        CREATE MATERIALIZED VIEW list_pages TO pages AS SELECT page FROM visits;
        GRANT SELECT ON web.* TO reader;",
    );
    home.write("db/1_visits.down.sql", "DROP TABLE nothing");
    home.write("db/2_tidy.up.sql", "DROP TABLE since; ALTER TABLE visits ADD COLUMN who String");
    let run = async || home.run("preflight db --offline --rehearse --database web").await;
    run()
        .await
        .exits(0)
        .says("7 rehearsed")
        .says("not rehearsed: it is about more than the schema");
    home.write(
        "db/10_path.up.sql",
        "ALTER TABLE visits RENAME COLUMN page TO path;\nALTER TABEL visits;",
    );
    run()
        .await
        .exits(2)
        .says("10_path.up.sql:1: risk")
        .says("inserts into web.visits fail")
        .says("10_path.up.sql:2: blocked");
    home.write("knock-on.sql", "CREATE TABLE a (x Nonsense) ENGINE = Log;\nTRUNCATE TABLE a");
    home.run("preflight knock-on.sql --offline --rehearse")
        .await
        .exits(2)
        .says("knock-on.sql:2: unknown");
    home.write("unfilled.sql", "CREATE TABLE ${NAME} (a Int8) ENGINE = Log; TRUNCATE TABLE t");
    home.run("preflight unfilled.sql --offline --rehearse")
        .await
        .exits(3)
        .says("may need unfilled.sql:1");
    home.is_clean().unwrap();
}

/// `@` is the listener's address, and `#` its port. None of these connects until it is used.
const OUTWARD_TABLES: [&str; 6] = [
    "CREATE TABLE t.kept (id UInt64) ENGINE = MergeTree ORDER BY id",
    "CREATE TABLE t.queue (id UInt64) ENGINE = Kafka('@', 'topic', 'group', 'JSONEachRow') SETTINGS kafka_sasl_password = 'SESAME'",
    "CREATE TABLE t.page (id UInt64) ENGINE = URL('http://@/?key=SESAME', 'CSV')",
    "CREATE TABLE t.far (id UInt64) ENGINE = Distributed(abroad, t, kept)",
    "CREATE DICTIONARY t.fetched (id UInt64) PRIMARY KEY id SOURCE(HTTP(URL 'http://@/SESAME' FORMAT 'CSV')) LAYOUT(FLAT()) LIFETIME(0)",
    "CREATE DICTIONARY t.asked (id UInt64) PRIMARY KEY id \
     SOURCE(CLICKHOUSE(HOST '127.0.0.1' PORT # USER 'u' PASSWORD 'SESAME' TABLE 'x')) LAYOUT(FLAT()) LIFETIME(0)",
];
const WITH_STAND_INS: &str = "
    CREATE MATERIALIZED VIEW t.consume TO t.kept AS SELECT id + _offset AS id FROM t.queue;
    CREATE TABLE t.bucket (id UInt64) ENGINE = S3('http://@/b/k', 'key', 'SESAME', 'CSV');
    CREATE TABLE t.on_s3 (id UInt64) ENGINE = MergeTree ORDER BY id
        SETTINGS disk = disk(type = s3, endpoint = 'http://@/b/', access_key_id = 'key', secret_access_key = 'SESAME');
    CREATE TABLE t.proxy (id UInt64) AS remote('@', t.kept);
    INSERT INTO t.on_s3 SELECT * FROM t.page UNION ALL SELECT * FROM t.far UNION ALL SELECT * FROM t.proxy;
    INSERT INTO t.bucket SELECT * FROM t.fetched UNION ALL SELECT * FROM t.asked;
    INSERT INTO t.queue VALUES (1);";
const LEFT_OUT: &str = "
    INSERT INTO t.kept SELECT * FROM remote('@', t.kept);
    INSERT INTO t.kept VALUES ((SELECT 1 FROM url('http://@/', CSV)));
    INSERT INTO FUNCTION s3('http://@/b/k', 'key', 'SESAME', 'CSV') SELECT 1;
    INSERT INTO FUNCTION file('FOLDER/written', CSV) SELECT 1;
    CREATE DATABASE other ENGINE = MySQL('@', 'd', 'u', 'SESAME');
    CREATE TABLE t.inferred ENGINE = URL('http://@/', CSV);
    ALTER TABLE t.inferred ADD COLUMN a Int8;
    CREATE MATERIALIZED VIEW t.joined TO t.on_s3 AS SELECT id FROM t.kept WHERE id IN (SELECT * FROM url('http://@/', CSV));
    BACKUP TABLE t.kept TO S3('http://@/b/backup', 'key', 'SESAME');";

/// The name and the text of every file under this path.
fn contents(path: &Path) -> String {
    let mut text = path.display().to_string();
    if path.is_file() {
        text.push_str(&String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()));
    } else if let (false, Ok(entries)) = (path.is_symlink(), std::fs::read_dir(path)) {
        text.extend(entries.flatten().map(|entry| contents(&entry.path())));
    }
    text
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_rehearsal_reaches_nothing_copies_no_secret_and_leaves_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    lab.home = Home::with_clickhouse();
    lab.home.variables.push(("http_proxy", format!("http://{address}")));
    let folder = lab.home.path("").display().to_string();
    let fill = |text: &str| {
        text.replace('@', &address.to_string())
            .replace('#', &address.port().to_string())
            .replace("FOLDER", &folder)
    };
    let abroad = "<abroad><shard><replica><host>127.0.0.1</host><port>#</port><password>SESAME</password></replica></shard></abroad>";
    lab.servers[0]
        .edit_config("<remote_servers>", &format!("<remote_servers>{}", fill(abroad)))
        .unwrap();
    lab.servers[0].edit_config("<macros>", "<macros><bucket_login>SESAME</bucket_login>").unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.sql(0, "CREATE DATABASE t").await;
    for statement in OUTWARD_TABLES {
        lab.sql(0, &fill(statement)).await;
    }
    lab.sql(0, "INSERT INTO t.kept VALUES (7)").await;

    lab.home.write("m.sql", fill(&[WITH_STAND_INS, LEFT_OUT].concat()));
    let flags = "--rehearse --observe 0s --cluster sandbox";
    let report = lab
        .run(&format!("preflight m.sql {flags} --format json"))
        .await
        .exits(0)
        .never_says("SESAME")
        .report();
    let (rehearsed, left_out) = statements(&report).split_at(WITH_STAND_INS.matches(';').count());
    assert!(rehearsed.iter().all(|one| one["checked"] == "rehearsed"), "{rehearsed:#?}");
    assert!(
        left_out
            .iter()
            .all(|one| one["checked"] == "parsed" && one.to_string().contains("not rehearsed")),
        "{left_out:#?}"
    );
    assert!(!lab.home.path("written").exists());

    // The last statement keeps the rehearsal there, to be searched and then ended.
    let slow = format!("SELECT {} FROM numbers(1)", slow_expression());
    lab.home.write("slow.sql", format!("{}{slow}", fill(WITH_STAND_INS)));
    let child = lab.home.spawn(&lab.at(&format!("preflight slow.sql {flags}")));
    let written = until(async || {
        let written: String = lab.home.sandboxes().iter().map(|folder| contents(folder)).collect();
        if written.contains("proxy.sql") { Ok(written) } else { Err("it has not got there".into()) }
    })
    .await;
    assert!(written.contains("fetched.sql") && written.contains("_raw_message"));
    assert!(!written.contains("SESAME") && !written.contains(&address.to_string()));
    common::signal(child.id().unwrap(), rustix::process::Signal::INT);
    Output::of(child).await.exits(3).says("interrupted");
    until(async || lab.home.is_clean()).await;

    lab.home.write(
        "all.sql",
        fill(&format!(
            "CREATE DATABASE t; {}; {WITH_STAND_INS}{LEFT_OUT}{slow}",
            OUTWARD_TABLES.join(";")
        )),
    );
    let output = lab.home.run("preflight all.sql --offline --rehearse --wait 20s").await;
    output.exits(3).says("ran out of its 20s").says("chtriage: rehearsing 24 of 24");
    until(async || lab.home.is_clean()).await;
    assert_eq!(listener.accept().map(drop).unwrap_err().kind(), ErrorKind::WouldBlock);

    lab.flush_logs().await;
    let logged = "SELECT countIf(query LIKE '%SESAME%') FROM system.query_log WHERE query_id LIKE 'chtriage-%'";
    assert_eq!(lab.sql(0, logged).await, "0");
    // The listener does hear the real thing.
    let _client =
        lab.servers[0].background(async |server| server.sql("SELECT * FROM t.page").await);
    until(async || listener.accept().map_err(|error| error.to_string())).await;
}
