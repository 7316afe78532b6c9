//! What one idle console costs a real server that has a thousand tables.

use std::time::{Duration, Instant};

use chtriage::harness::*;
use tokio::time::sleep;

use crate::{
    CPU_SECONDS,
    common::{Home, terminal::Terminal},
    percentile,
};

const TABLES: f64 = 1000.0;
const SPAN: Duration = Duration::from_secs(60);

pub async fn report() {
    let (sandbox, home) = (Sandbox::start(&Layout::new(1, 1)).await.unwrap(), Home::new());
    let server = &sandbox.servers[0];
    for table in 0..TABLES as u32 {
        sandbox.create(&format!("t{table}"), "").await.unwrap();
    }
    let number = async |sql: &str| server.sql(sql).await.unwrap().parse::<f64>().unwrap();
    // New tables keep a server busy for a while.
    sleep(SPAN).await;
    let before = used(&sandbox).await;
    let terminal = Terminal::open(&home, &format!("--url {}", server.url()), (200, 50));
    terminal.shows("Nothing is stuck").await;
    sleep(Duration::from_secs(20)).await;
    let began = number("SELECT toUnixTimestamp(now())").await;
    let with_console = used(&sandbox).await;
    drop(terminal);
    server.sql("SYSTEM FLUSH LOGS").await.unwrap();
    let after = used(&sandbox).await;
    let without = ((before.0 + after.0) / 2.0, (before.1 + after.1) / 2.0);

    let ours = "FROM system.query_log WHERE query_id LIKE 'chtriage-%' AND type != 'QueryStart'";
    let in_span =
        format!("{ours} AND event_time > {began} AND event_time <= {began} + {}", SPAN.as_secs());
    let per_second =
        async |what: &str| number(&format!("SELECT {what} {in_span}")).await / SPAN.as_secs_f64();
    let micro = |column: &str| format!("toUnixTimestamp64Micro({column}_time_microseconds)");
    let at_once = number(&format!(
        "SELECT maxIntersections({}, {}) {ours}",
        micro("query_start"),
        micro("event")
    ))
    .await;
    let queries = per_second("count()").await;
    println!(
        "1,000 tables: {queries:.2} queries a second, {:.0} query_log rows a day, at most {at_once} at once",
        2.0 * queries * 86_400.0
    );
    println!(
        "Keeper requests a minute for each table: {:.2} in our queries, {:.2} more on the server",
        per_second("sum(ProfileEvents['ZooKeeperTransactions'])").await * 60.0 / TABLES,
        (with_console.1 - without.1) * 60.0 / TABLES
    );
    println!(
        "server CPU: {:.3} of a core in our queries; the process takes {:.3} with the console, {:.3} before and {:.3} after",
        per_second(CPU_SECONDS).await,
        with_console.0,
        before.0,
        after.0
    );
    time_to_show(&sandbox, &home).await;
}

/// From a merge that is queued behind a STOP to its finding. The pauses spread the faults over the periods.
async fn time_to_show(sandbox: &Sandbox, home: &Home) {
    let server = &sandbox.servers[0];
    let terminal = Terminal::open(home, &format!("--url {}", server.url()), (200, 50));
    terminal.shows("Nothing is stuck").await;
    let mut times = Vec::new();
    for table in 0..7 {
        server.insert(&format!("t{table}"), [1]).await.unwrap();
        sleep(Duration::from_millis(900 * table)).await;
        server.sql(&format!("SYSTEM STOP MERGES app.t{table}")).await.unwrap();
        let optimize = format!("OPTIMIZE TABLE app.t{table} FINAL");
        server.sql_with(&optimize, &[("alter_sync", "0")]).await.unwrap();
        let began = Instant::now();
        terminal.shows(&format!("▲ app.t{table} ")).await;
        times.push(began.elapsed());
    }
    println!(
        "a deadlock shows after: median {:.0} ms, worst {:.0} ms",
        percentile(&mut times, 50),
        percentile(&mut times, 100)
    );
}

/// The server's share of a core, and its Keeper requests a second, over `SPAN`.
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
    ((after.0 - before.0) / SPAN.as_secs_f64(), (after.1 - before.1) / SPAN.as_secs_f64())
}
