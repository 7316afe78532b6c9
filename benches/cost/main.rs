//! What chtriage costs: `cargo bench`. It reads `/proc`, so it needs Linux.
//! `cargo bench -- simulated` leaves out the part that needs a clickhouse binary.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a benchmark fails by panicking")]

#[path = "../../tests/common/mod.rs"]
mod common;
#[path = "../../tests/common/fleet.rs"]
mod fleet;
mod launch;
mod load;
mod real;
mod simulated;

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The same as the binary's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MINUTE: Duration = Duration::from_secs(60);
/// What the rows of `query_log` add up to.
const CPU_SECONDS: &str = "sum(ProfileEvents['OSCPUVirtualTimeMicroseconds']) / 1e6";

fn main() {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fleet", nodes, tables, entries, busy] => {
            simulated::measure([nodes, tables, entries, busy].map(|number| number.parse().unwrap()))
        }
        ["simulated"] => simulated::report(),
        ["launch"] => launch::report(None),
        ["launch", other_build] => launch::report(Some(other_build)),
        ["load"] => load::report(),
        ["real"] => real::report(),
        _ => {
            simulated::report();
            launch::report(None);
            real::report();
            load::report();
        }
    }
}

fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1000.0
}

/// Prints a line for a figure that is over its target.
fn target(what: &str, figure: f64, most: f64) {
    if figure > most {
        println!("OVER THE TARGET of {most}: {what}: {figure:.3}");
    }
}

/// The CPU time of this thread, which other programs do not add to.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// A field of `/proc/self/status`.
fn megabytes(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// All that a process has used so far.
fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split(' ')
        .skip(13)
        .take(2)
        .map(|hundredths| hundredths.parse::<f64>().unwrap() / 100.0)
        .sum()
}
