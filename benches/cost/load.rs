//! What one console costs a real server that has a thousand tables.
//!
//! Such a server is never at rest, and the machine's speed drifts. So a twin that nobody watches runs beside it.

use std::time::{Duration, Instant};

use chtriage::harness::*;
use tokio::time::sleep;

use crate::{
    CPU_SECONDS, MINUTE,
    common::{Home, terminal::Terminal},
    cpu_seconds, percentile, target,
};

const TABLES: u32 = 1000;
const LOG_ROWS_A_SECOND: u64 = 1000;
/// Long enough for the rarest read, the full one of `system.tables`.
const WHOLE_CYCLE: Duration = Duration::from_secs(300);

#[tokio::main]
pub async fn report() {
    let (twins, home) = (<[_; 2]>::from(tokio::join!(crowded(), crowded())), Home::new());
    let server = &twins[0].servers[0];
    // New tables keep a server busy for a while.
    sleep(MINUTE).await;
    let unwatched = Excess::over(&twins, sleep(MINUTE)).await;
    println!("1,000 tables, no console: the twins differ by {:.3} of a core", unwatched.cores);

    let terminal = Terminal::open(&home, &format!("--url {}", server.url()), (200, 50));
    terminal.shows("Nothing is stuck").await;
    sleep(Duration::from_secs(20)).await;
    let idle = Excess::over(&twins, sleep(WHOLE_CYCLE)).await;
    idle.print("idle", server).await;
    let writing = async {
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        for id in 0..120 {
            seconds.tick().await;
            for twin in &twins {
                twin.servers[0].insert(&format!("t{}", 100 + id % 10), [id]).await.unwrap();
            }
        }
    };
    Excess::over(&twins, writing).await.print("an insert a second", server).await;

    for twin in &twins {
        write_logs(&twin.servers[0], WHOLE_CYCLE).await;
    }
    keep_busy(&twins, MINUTE / 2).await;
    let busy = Excess::over(&twins, keep_busy(&twins, WHOLE_CYCLE)).await;
    busy.print("busy", server).await;
    println!("busy: {:.2} times the CPU of idle", busy.cores / idle.cores);
    target("busy against idle", busy.cores / idle.cores, 1.5);
    drop(terminal);

    let [watched, _] = twins;
    time_to_show(&watched, &home).await;
}

async fn crowded() -> Sandbox {
    let mut sandbox = Sandbox::start(&Layout::new(1, 1)).await.unwrap();
    // A sandbox flushes its logs every second, to keep tests short. This is the stock interval.
    let interval = |milliseconds| format!("<flush_interval_milliseconds>{milliseconds}<");
    sandbox.servers[0].edit_config(&interval(1000), &interval(7500)).unwrap();
    sandbox.restart_with(0, "").await.unwrap();
    for table in 0..TABLES {
        sandbox.create(&format!("t{table}"), "").await.unwrap();
    }
    sandbox
}

/// Each second has a read and a write that fail, every fifth has DDL, and the logs grow all the while.
async fn keep_busy(twins: &[Sandbox; 2], span: Duration) {
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    for second in 0..span.as_secs() {
        seconds.tick().await;
        for twin in twins {
            let (server, table) = (&twin.servers[0], 100 + second % 10);
            assert!(server.sql(&format!("SELECT missing FROM app.t{table}")).await.is_err());
            assert!(
                server.sql(&format!("INSERT INTO app.missing{second} SELECT 1")).await.is_err()
            );
            match second % 10 {
                0 => server.create_plain("passing", "id UInt64", "").await.unwrap(),
                5 => _ = server.sql("DROP TABLE app.passing SYNC").await.unwrap(),
                9 => write_logs(server, Duration::from_secs(10)).await,
                _ => {}
            }
        }
    }
}

/// The rows that successful work would have left in both logs over the last `span`.
async fn write_logs(server: &Server, span: Duration) {
    let rows = format!(
        "now64(6) - toIntervalMillisecond(number * 1000 / {LOG_ROWS_A_SECOND}) AS at, toDate(at), at
        FROM numbers({})",
        span.as_secs() * LOG_ROWS_A_SECOND
    );
    let (times, table) =
        ("event_time_microseconds, event_date, event_time", "concat('t', toString(number % 1000))");
    let queries = format!(
        "INSERT INTO system.query_log (type, user, is_initial_query, query_id, query_kind, query, normalized_query_hash, {times})
        SELECT 'QueryFinish', 'default', 1, toString(generateUUIDv4()), if(number % 2, 'Select', 'Insert') AS kind,
            concat(if(kind = 'Select', 'SELECT count(), max(id) FROM app.', 'INSERT INTO app.'), {table},
                if(kind = 'Select', concat(' WHERE id > ', toString(number), ' GROUP BY id % 10 ORDER BY 1 DESC LIMIT 10'), ' FORMAT Native')) AS text,
            normalizedQueryHash(text), {rows}"
    );
    let parts = format!(
        "INSERT INTO system.part_log (event_type, database, table, partition_id, part_name, {times})
        SELECT if(number % 5, 'NewPart', 'MergeParts'), 'app', {table}, 'all', concat('all_', toString(number)), {rows}"
    );
    for statement in [queries, parts] {
        server.sql(&statement).await.unwrap();
    }
}

/// What the first twin used beyond the second.
struct Excess {
    began: i64,
    seconds: f64,
    cores: f64,
    keeper_requests: f64,
}

impl Excess {
    async fn over([watched, twin]: &[Sandbox; 2], span: impl Future<Output = ()>) -> Self {
        let totals = async || {
            let requests =
                "SELECT sum(value) FROM system.events WHERE event = 'ZooKeeperTransactions'";
            (
                cpu_seconds(watched.pid(0).unwrap()) - cpu_seconds(twin.pid(0).unwrap()),
                number(&watched.servers[0], requests).await
                    - number(&twin.servers[0], requests).await,
            )
        };
        let (began, clock, before) =
            (chrono::Utc::now().timestamp(), Instant::now(), totals().await);
        span.await;
        let (after, seconds) = (totals().await, clock.elapsed().as_secs_f64());
        Self {
            began,
            seconds,
            cores: (after.0 - before.0) / seconds,
            keeper_requests: after.1 - before.1,
        }
    }

    async fn print(&self, what: &str, server: &Server) {
        let Self { began, seconds, cores, keeper_requests } = self;
        server.sql("SYSTEM FLUSH LOGS").await.unwrap();
        let ours =
            "FROM system.query_log WHERE query_id LIKE 'chtriage-%' AND type != 'QueryStart'";
        let in_span =
            format!("{ours} AND event_time > {began} AND event_time <= {began} + {seconds:.0}");
        let per_second =
            async |what: &str| number(server, &format!("SELECT {what} {in_span}")).await / seconds;
        let micro = |column: &str| format!("toUnixTimestamp64Micro({column}_time_microseconds)");
        let overlap =
            format!("SELECT maxIntersections({}, {}) {ours}", micro("query_start"), micro("event"));
        let queries = per_second("count()").await;
        println!(
            "{what}: {queries:.2} queries a second, {:.0} query_log rows a day, at most {} at once",
            2.0 * queries * 86_400.0,
            number(server, &overlap).await
        );
        println!(
            "{what}: Keeper requests a minute for each table: {:.2} more than the twin, {:.2} in our queries",
            keeper_requests * 60.0 / seconds / f64::from(TABLES),
            per_second("sum(ProfileEvents['ZooKeeperTransactions'])").await * 60.0
                / f64::from(TABLES),
        );
        println!(
            "{what}: server CPU: {cores:.3} of a core more than the twin, {:.3} in our queries",
            per_second(CPU_SECONDS).await
        );
        target("queries a second", queries, 1.0);
        target("Keeper requests", keeper_requests * 60.0 / seconds / f64::from(TABLES), 1.0);
        target("cores", *cores, 0.03);
    }
}

async fn number(server: &Server, sql: &str) -> f64 {
    server.sql(sql).await.unwrap().parse().unwrap()
}

/// From a merge that is queued behind a STOP to its finding. The pauses spread the faults over the periods.
async fn time_to_show(sandbox: &Sandbox, home: &Home) {
    let server = &sandbox.servers[0];
    let terminal = Terminal::open(home, &format!("--url {}", server.url()), (200, 50));
    terminal.shows("1/1 up").await;
    sleep(Duration::from_secs(10)).await;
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
    target("a deadlock shows, in ms", percentile(&mut times, 100), 12_000.0);
}
