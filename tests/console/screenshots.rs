//! The pictures of the README and the manual. `UPDATE_SCREENSHOTS=1 cargo test --test console` makes them anew.

use chtriage::harness::*;

use crate::{desk::Desk, svg};

fn keep(name: &str, picture: &str) {
    let path = format!("{}/screenshots/{name}.svg", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_SCREENSHOTS").is_some() {
        std::fs::write(&path, picture).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|old| old == picture),
        "{name}.svg is stale: run UPDATE_SCREENSHOTS=1 cargo test --test console"
    );
}

#[tokio::test(start_paused = true)]
async fn the_stills_are_current() {
    for (name, scenario, theme, keys, size) in [
        ("overview", Scenario::Both, "dark", "", (104, 34)),
        ("finding", Scenario::MergeFreezeNobodyHasPart, "dark", "\nj", (120, 44)),
        ("table", Scenario::MergeFreezeDeadlock, "dark", ":obs\n", (120, 32)),
        ("stuck-export", Scenario::ExportPartsGone, "dark", "4", (132, 32)),
        ("confirmation", Scenario::MergeFreezeNobodyHasPart, "dark", "fapp.obs", (104, 33)),
        ("storage", Scenario::Both, "dark", ":storage\n", (104, 30)),
        ("light", Scenario::Both, "light", "", (160, 40)),
    ] {
        let mut desk = Desk::themed(scenario, theme).await;
        desk.size = size;
        desk.press(keys).await;
        desk.wait(2).await;
        keep(name, &svg::still(&desk.frame()));
    }
}

#[tokio::test(start_paused = true)]
async fn the_animation_is_current() {
    let (mut desk, mut frames) =
        (Desk::before_fault(Scenario::MergeFreezeDeadlock).await, Vec::new());
    desk.size = (100, 27);
    // The keys, the seconds that then pass, and the tenths of a second for which the frame stays.
    let before = [
        ("", 2, 22),
        ("", 12, 28),
        ("", 8, 45),
        ("\n", 0, 45),
        ("\x1bf", 0, 45),
        ("app.", 0, 4),
        ("obser", 0, 4),
        ("vations", 0, 10),
    ];
    for (keys, seconds, shown) in before {
        desk.press(keys).await;
        desk.wait(seconds).await;
        frames.push((desk.frame(), shown));
    }
    desk.start_run("\n").await;
    for _ in 0..2 {
        desk.wait(2).await;
        frames.push((desk.frame(), 14));
    }
    desk.finish_run().await;
    frames.push((desk.shows(&["Cured"]).frame(), 35));
    desk.press("\x1b").await;
    frames.push((desk.shows(&["✔ ok"]).frame(), 40));
    keep("deadlock", &svg::animation(&frames, 2));
}
