//! An ordinary pipeline under steady clients, broken in mechanical ways. The clients alone decide
//! whether a promise is broken, and `check` is held to what they found.

mod breakages;
mod clients;

use self::{
    breakages::Breakage,
    clients::{Clients, build},
};
use crate::*;

/// `CHTRIAGE_SWEEP` names the cases to run by a part of their names, or with `all`, every one.
const IN_CI: [&str; 4] = [
    "nothing",
    "drop to_totals on one node",
    "alter latest on one node",
    "detach intake on every node",
];

/// Done on every node, these raise no error and leave the nodes alike. `check` misses them.
const LOOK_MEANT: [&str; 10] = [
    "replace events",
    "replace totals",
    "replace events_all",
    "replace intake",
    "drop to_totals",
    "detach to_totals",
    "replace to_totals",
    "alter to_totals",
    "replace latest",
    "alter latest",
];

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn check_raises_an_alarm_whenever_the_clients_find_a_promise_broken() {
    let chosen = std::env::var("CHTRIAGE_SWEEP").ok();
    let is_chosen = |breakage: &Breakage| match chosen.as_deref() {
        None => IN_CI.contains(&breakage.name.as_str()),
        Some(words) => words == "all" || words.split(',').any(|part| breakage.name.contains(part)),
    };
    let (mut misses, mut harmful) = (Vec::new(), 0);
    for breakage in breakages::all().into_iter().filter(is_chosen) {
        let lab = Lab::pair().await;
        build(&lab).await;
        let clients = Clients::start(&lab);
        clients.work_for(2).await;
        if let Err(refusal) = breakage.apply(&lab).await {
            println!("{}: the server does not allow it: {refusal}", breakage.name);
            continue;
        }
        clients.start_a_mutation(&lab).await;
        clients.work_for(8).await;
        let before = clients.broken_promises(&lab).await;
        let report = lab.run("check --format json --stuck-after 5s").await.report();
        let mut broken = clients.broken_promises(&lab).await;
        broken.retain(|promise| before.contains(promise));

        // That a failpoint is enabled is known from a list, and is no sign of having seen its effect.
        let mut alarms = report.alarms_on_tables();
        alarms.retain(|alarm| !alarm.starts_with("failpoint-enabled"));
        let line = format!("{}: {broken:?} gives {} {alarms:?}", breakage.name, report.0["status"]);
        println!("{line}");
        harmful += usize::from(!broken.is_empty());
        let is_right = if breakage.name == "nothing" {
            broken.is_empty() && report.has_only(&[])
        } else {
            broken.is_empty() || !alarms.is_empty()
        };
        let deed = breakage.name.strip_suffix(" on every node");
        if !is_right && !deed.is_some_and(|deed| LOOK_MEANT.contains(&deed)) {
            misses.push(line);
        }
    }
    println!("{harmful} cases broke a promise");
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    assert!(harmful > 0 || chosen.is_some(), "no case broke a promise, so this proves nothing");
}
