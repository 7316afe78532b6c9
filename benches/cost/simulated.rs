//! Size and endurance, with no servers.

use std::{collections::BTreeMap, hint::black_box, process::Command, sync::Arc, time::Duration};

use chtriage::harness::*;
use crossterm::event::KeyCode;
use ratatui::{buffer::Buffer, layout::Rect};

use crate::{common::rig::NOON, fleet::Fleet, megabytes, percentile, target, thread_time};

fn fast_forward(work: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(work);
}

pub fn report() {
    println!(
        "nodes tables entries busy tables | diagnosis ms | key to frame p99 ms | vain search ms | peak MB"
    );
    for size in [
        "200 1000 100000 10",
        "20 1000 10000 10",
        "200 100 100000 10",
        "200 1000 10000 10",
        "200 1000 100000 500",
        "20 1000 10000 500",
    ] {
        // A process for each, so that one's peak is not the next one's.
        assert!(
            Command::new(std::env::current_exe().unwrap())
                .arg("fleet")
                .args(size.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }
    fast_forward(async {
        let _watch = Watch::start(Simulator::new(Scenario::Both, NOON), Options::default());
        for hour in 1..=8 {
            tokio::time::sleep(Duration::from_secs(3600)).await;
            println!("after {hour} simulated hours: {:.1} MB", megabytes("VmRSS"));
        }
    });
}

pub fn measure(size: [usize; 4]) {
    fast_forward(async {
        let watch = Watch::start(Arc::new(Fleet::new(size)), Options::default());
        let mut console = Console::new(Appearance::new(None, false).unwrap(), Context::default());
        let mut shown = Buffer::empty(Rect::new(0, 0, 200, 50));
        let (mut presses, mut passes) = (Vec::new(), Vec::new());
        let mut searches = BTreeMap::<usize, Vec<Duration>>::new();
        for _ in 0..30 {
            tokio::time::sleep(Duration::from_secs(2)).await;
            let began = thread_time();
            black_box(diagnose(&watch.latest().history, DEFAULT_STUCK_AFTER));
            passes.push(thread_time() - began);
            // Every pane and kind of page, with a sort, a filter, and `zz`, which matches nothing.
            // The first key also waits for a new snapshot.
            for (index, key) in
                "jj\r\r\x1b\x1bk2jGs/04\x1b/zz\x1b3\r\x1b456789j\r\x1b0000/zz\x1b00:04\x1b1/zz\x1b"
                    .chars()
                    .enumerate()
            {
                let began = thread_time();
                if index == 0 {
                    console.show(watch.latest());
                }
                console.press(
                    match key {
                        '\r' => KeyCode::Enter,
                        '\x1b' => KeyCode::Esc,
                        c => KeyCode::Char(c),
                    }
                    .into(),
                );
                let mut frame = Buffer::empty(shown.area);
                console.draw(&mut frame);
                black_box(shown.diff(&frame));
                shown = frame;
                let took = thread_time() - began;
                if key == 'z' {
                    searches.entry(index).or_default().push(took);
                } else {
                    presses.push(took);
                }
            }
        }
        let [nodes, tables, entries, busy] = size;
        let (pass, press) = (percentile(&mut passes, 50), percentile(&mut presses, 99));
        let search = searches.values_mut().map(|times| percentile(times, 50)).fold(0.0, f64::max);
        println!(
            "{nodes:5} {tables:6} {entries:7} {busy:11} | {pass:12.1} | {press:19.1} | {search:14.1} | {:7.0}",
            megabytes("VmHWM")
        );
        target("a diagnosis, in ms", pass, 100.0);
        target("a key press, in ms", press, 16.0);
        target("a filter that matches nothing, in ms", search, 16.0);
        target("peak memory, in MB", megabytes("VmHWM"), 300.0);
    });
}
