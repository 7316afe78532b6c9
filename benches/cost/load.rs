//! What one idle console costs a real server that has a thousand tables.

use std::time::Duration;

use chtriage::harness::*;
use tokio::time::sleep;

use crate::common::{Home, terminal::Terminal};

const TABLES: f64 = 1000.0;
const SPAN: Duration = Duration::from_secs(60);

pub async fn report() {
    let (sandbox, home) = (Sandbox::start(&Layout::new(1, 1)).await.unwrap(), Home::new());
    let server = &sandbox.servers[0];
    for table in 0..TABLES as u32 {
        sandbox.create(&format!("t{table}"), "").await.unwrap();
    }
    let number = async |sql: &str| server.sql(sql).await.unwrap().parse::<f64>().unwrap();
    let terminal = Terminal::open(&home, &format!("--url {}", server.url()), (200, 50));
    terminal.shows("1/1 up").await;
    sleep(Duration::from_secs(15)).await;
    let began = number("SELECT toUnixTimestamp(now())").await;
    let with_console = used(&sandbox).await;
    drop(terminal);
    server.sql("SYSTEM FLUSH LOGS").await.unwrap();

    let ours = "FROM system.query_log WHERE query_id LIKE 'chtriage-%' AND type != 'QueryStart'";
    let in_span =
        format!("{ours} AND event_time > {began} AND event_time <= {began} + {}", SPAN.as_secs());
    let per_second = number(&format!("SELECT count() {in_span}")).await / SPAN.as_secs_f64();
    let micro = |column: &str| format!("toUnixTimestamp64Micro({column}_time_microseconds)");
    let at_once = number(&format!(
        "SELECT maxIntersections({}, {}) {ours}",
        micro("query_start"),
        micro("event")
    ))
    .await;
    let keeper =
        number(&format!("SELECT sum(ProfileEvents['ZooKeeperTransactions']) {in_span}")).await;
    let without = used(&sandbox).await;
    println!(
        "1,000 tables: {per_second:.2} queries a second, {:.0} query_log rows a day, at most {at_once} at once",
        2.0 * per_second * 86_400.0
    );
    println!(
        "Keeper requests a minute for each table: {:.2} in our queries, {:.2} more on the server",
        keeper / TABLES,
        (with_console.1 - without.1) / TABLES
    );
    println!(
        "server CPU: {:.3} of a core with the console, {:.3} without",
        with_console.0, without.0
    );
}

/// The server's share of a core, and its Keeper requests, over `SPAN`.
async fn used(sandbox: &Sandbox) -> (f64, f64) {
    let totals = async || {
        let stat =
            std::fs::read_to_string(format!("/proc/{}/stat", sandbox.pid(0).unwrap())).unwrap();
        let hundredths: f64 =
            stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
        let requests = "SELECT sum(value) FROM system.events WHERE event = 'ZooKeeperTransactions'";
        (
            hundredths / 100.0,
            sandbox.servers[0].sql(requests).await.unwrap().parse::<f64>().unwrap(),
        )
    };
    let before = totals().await;
    sleep(SPAN).await;
    let after = totals().await;
    ((after.0 - before.0) / SPAN.as_secs_f64(), after.1 - before.1)
}
