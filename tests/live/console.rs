//! The console's pages and overview, on real servers.

use super::*;
use crate::common::terminal::Terminal;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_table_and_a_node_have_pages_and_the_plan_gives_a_command_that_works() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.sql(1, "SYSTEM STOP FETCHES app.t").await;
    lab.sql(0, "INSERT INTO app.t (id) SELECT * FROM numbers(12345)").await;
    let mut terminal = Terminal::open(&lab.home, &lab.at(""), (160, 50));
    terminal.shows("STOP FETCHES is in force").await;
    terminal.press(":app.t\r");
    terminal.shows("12,345").await;
    terminal.press(":s1r1\r");
    terminal.shows(&format!("If you stop {}: it is not safe", lab.id(0))).await;
    terminal.shows("holds the only copy of 1 part of app.t").await;

    terminal.press("1f");
    terminal.shows("--allow-actions").await;
    let screen = terminal.screen();
    let (_, command) = screen.split_once("chtriage fix").unwrap();
    let flags = command.split_inclusive("--allow-actions").next().unwrap();
    lab.home.run(&format!("fix {flags} --yes")).await.exits(0);
    assert_eq!(lab.rows(1, "app.t").await, 12345);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_dead_node_is_reported_once() {
    let mut lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    let terminal = Terminal::open(&lab.home, &lab.at(""), (200, 50));
    terminal.shows("Nothing is stuck").await;
    lab.sandbox.kill(0);
    terminal.shows("? node down").await;
    let screen = terminal.screen();
    let mut borders = screen.lines().filter(|line| line.starts_with('╰'));
    assert!(borders.all(|border| !border.contains("127.")), "{screen}");
    terminal.shows(&format!("replica s1r1 is inactive ({} is down)", lab.id(0))).await;
    until(async || {
        let screen = terminal.screen();
        if screen.contains("node down") { Err(screen) } else { Ok(()) }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_chain_on_cluster_names_its_root_once() {
    let lab = Lab::start(Layout::on_one_host(1, 2)).await;
    let _migration = lab.hang_migration_on_cluster("observations").await.unwrap();
    lab.sees(&[DEADLOCK]).await;
    let report = lab.run("check").await.exits(2).says("DDL task").out;
    let chain =
        report.split_once("Who waits for what").unwrap().1.split_once("Evidence").unwrap().0;
    assert_eq!(chain.matches("STOP MERGES").count(), 1, "{chain}");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_ddl_queue_shows_each_host_and_a_table_its_detached_parts() {
    let mut lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.create("t", "").await.unwrap();
    lab.servers[1].insert("t", [1]).await.unwrap();
    lab.sql(1, "ALTER TABLE app.t DETACH PARTITION tuple()").await;
    lab.sql(0, "CREATE DATABASE twice").await;
    lab.servers[1].refuses("CREATE DATABASE twice ON CLUSTER sandbox", 82).await.unwrap();
    let mut terminal = Terminal::open(&lab.home, &lab.at(""), (200, 50));
    let first = format!("127.0.0.1:{}", lab.servers[0].native);
    terminal.shows("2/2 up").await;
    terminal.press(":ddl\r");
    terminal.shows(&format!("{first} failed: Code: 82")).await;

    lab.sandbox.kill(0);
    for name in ["head", "next"] {
        let create = format!("CREATE DATABASE {name} ON CLUSTER sandbox");
        lab.servers[1].sql_with(&create, &[("distributed_ddl_task_timeout", "0")]).await.unwrap();
    }
    terminal.shows(&format!("└ {first} is down")).await;
    terminal.shows("CREATE DATABASE next").await;
    let screen = terminal.screen();
    assert!(screen.find("DATABASE head") < screen.find("DATABASE next"), "{screen}");
    terminal.press(":app.t\r/detached\r");
    terminal.shows("detached by a statement").await;
}
