//! Names and texts that mean harm.

use crate::{common::terminal::Terminal, *};

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn awkward_names_reach_sql_as_names_and_escapes_never_reach_the_terminal() {
    let lab = Lab::pair().await;
    let table = r"`we.ird?`.`a\`b'c {x:String}?\\\x1b[31m\nz`";
    lab.everywhere("CREATE DATABASE `we.ird?`").await.unwrap();
    lab.everywhere(&format!("CREATE TABLE {table} (id UInt64) ENGINE = ReplicatedMergeTree('/odd', '{{replica}}') ORDER BY id")).await.unwrap();
    lab.sql(0, &format!("INSERT INTO {table} SELECT 1")).await;
    let delete = r"DELETE WHERE throwIf(id = 1, 'bad \xff\xfe \x1b]0;title\x07 \xc2\x9b kept s3://key:Zq9secret@bucket')";
    lab.sql(0, &format!("ALTER TABLE {table} {delete}")).await;
    let report = lab.sees(&["mutation-failing"]).await;
    assert_eq!(report.finding("mutation-failing")["table"], "a`b'c {x:String}?\\\x1b[31m\nz");
    for format in ["text", "json", "markdown"] {
        let output = lab
            .run(&format!("check --observe 0s --format {format}"))
            .await
            .exits(1)
            .says("kept")
            .never_says("Zq9secret");
        let output = output.says(r"\nz").never_says("31m z");
        assert!(!output.out.contains(|c: char| c.is_control() && c != '\n'), "{format}");
    }
    let mut terminal = Terminal::open(&lab.home, &lab.at(""), (200, 50));
    terminal.shows("keeps failing").await;
    terminal.shows(r"31m\nz").await;
    terminal.press("8\n");
    terminal.shows("kept").await;
    assert!(
        ["\x1b]0;", "\x1b[31m", "\u{9b}", "\x07"]
            .iter()
            .all(|escape| !terminal.bytes().contains(escape))
    );

    lab.fix(&report.id("mutation-failing"), "")
        .await
        .exits(0)
        .says("the mutation is gone")
        .never_says("\x1b");
    for server in &lab.servers {
        server.until("SELECT count() = 0 FROM system.replication_queue").await.unwrap();
    }
    lab.sql(1, &format!("ALTER TABLE {table} MODIFY SETTING always_fetch_merged_part = 1")).await;
    lab.act(&format!("reset-settings {} --force", table.replace(' ', "␣")))
        .await
        .exits(0)
        .says("the table has the new values");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn with_no_writable_home_it_looks_and_does_not_act() {
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    // Not even root can write below a file.
    lab.home.write("file", "");
    lab.home.variables.push(("HOME", lab.home.path("file/home").display().to_string()));
    lab.run("check --observe 0s").await.exits(0).says("1 of 1 node up");
    lab.act("start-merges app.t").await.exits(1).says("name a writable file with --journal");
    lab.act("start-merges app.t --journal elsewhere").await.exits(0).says("sent: ");
}
