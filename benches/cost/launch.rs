//! The time from a launch to its verdict, alone or in turns with another build.

use std::time::{Duration, Instant};

use chtriage::harness::*;
use tokio::time::sleep;

use crate::{
    MINUTE,
    common::{BINARY, Home, terminal::Terminal},
    percentile,
};

const LAUNCHES: u32 = 31;
const HEALTHY: &str = "Nothing is stuck";

#[tokio::main]
pub async fn report(other_build: Option<&str>) {
    let home = Home::new();
    let time = async |what: &str, sandbox: &Sandbox, words: &str| {
        sandbox.flush_logs().await;
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for _ in 0..LAUNCHES {
            own.push(launch(BINARY, &home, sandbox, words).await);
            if let Some(binary) = other_build {
                others.push(launch(binary, &home, sandbox, words).await);
            }
        }
        let median = percentile(&mut own, 50);
        print!("launch, {what}: median {median:.0} ms, worst {:.0} ms", percentile(&mut own, 100));
        if other_build.is_some() {
            let other = percentile(&mut others, 50);
            print!("; {:.2} times the other build's {other:.0} ms", median / other);
        }
        println!();
    };

    time("one healthy server", &with_a_table(Layout::new(1, 1)).await, HEALTHY).await;

    let sandbox = with_a_table(Layout::new(2, 2)).await;
    time("healthy 2x2", &sandbox, HEALTHY).await;
    for server in &sandbox.servers {
        server.refuses("SELECT id FROM app.mistyped", 60).await.unwrap();
    }
    time("healthy 2x2, a query has just failed on each node", &sandbox, HEALTHY).await;
    drop(sandbox);

    let sandbox = with_a_table(Layout::new(2, 2)).await;
    sandbox.queue_merge("held", true).await.unwrap();
    sandbox.freeze("held").await.unwrap();
    time("2x2 with a deadlock", &sandbox, "STOP MERGES on").await;
}

async fn with_a_table(layout: Layout) -> Sandbox {
    let sandbox = Sandbox::start(&layout).await.unwrap();
    sandbox.create("wide", "PARTITION BY id").await.unwrap();
    sandbox
}

/// Until every node is up, and the screen has these words.
async fn launch(binary: &str, home: &Home, sandbox: &Sandbox, words: &str) -> Duration {
    let all_up = format!("{0}/{0} up", sandbox.servers.len());
    let arguments = format!("--url {}", sandbox.servers[0].url());
    sleep(Duration::from_millis(500)).await;
    let began = Instant::now();
    let terminal = Terminal::of(binary, home, &arguments, (80, 24));
    while ![&all_up, words].iter().all(|words| terminal.screen().contains(words)) {
        assert!(began.elapsed() < MINUTE, "{}", terminal.screen());
        sleep(Duration::from_millis(2)).await;
    }
    began.elapsed()
}
