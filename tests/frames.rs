//! The console's frames, and the screenshots that are made of them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;
#[path = "common/svg.rs"]
mod svg;

use std::time::Duration;

use chtriage::harness::*;
use common::rig::{NOON, Rig};
use crossterm::event::{KeyCode, KeyEvent};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use ratatui::{buffer::Buffer, layout::Rect};

struct Desk {
    rig: Rig,
    console: Console,
}

impl Desk {
    async fn new(scenario: Scenario, theme: &str) -> Self {
        let simulator = Simulator::new(scenario, NOON);
        let rig = Rig::on(simulator.clone()).await;
        // Long enough for trends to have a shape.
        tokio::time::sleep(Duration::from_millis(150_500)).await;
        let look = Appearance::new(
            Some(&format!("{}/themes/{theme}.toml", env!("CARGO_MANIFEST_DIR"))),
            false,
        )
        .unwrap();
        let mut console = Console::new(look, Some(Permission::Granted), Some(simulator));
        console.show(rig.0.watch().latest());
        Self { rig, console }
    }

    /// Returns the effects other than planning, which it does itself.
    async fn press(&mut self, keys: &str) -> Vec<Effect> {
        let mut effects = Vec::new();
        for key in keys.chars().map(key) {
            match self.console.press(key) {
                Some(Effect::Plan(request)) => {
                    self.console.planned(self.rig.0.plan(&request).await)
                }
                effect => effects.extend(effect),
            }
        }
        effects
    }

    fn frame(&mut self, width: u16, height: u16) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.console.draw(&mut buffer);
        buffer
    }

    fn text(&mut self, width: u16, height: u16) -> String {
        let frame = self.frame(width, height);
        let line = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n"
        };
        frame.content.chunks(width.into()).map(line).collect()
    }
}

fn key(c: char) -> KeyEvent {
    KeyEvent::from(match c {
        '\n' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        '⇟' => KeyCode::PageDown,
        c => KeyCode::Char(c),
    })
}

#[tokio::test(start_paused = true)]
async fn every_pane_and_overlay() {
    let mut desk = Desk::new(Scenario::Both, "dark").await;
    insta::assert_snapshot!("overview_200x50", desk.text(200, 50));
    let mut frames = String::new();
    for keys in ["1", "2", "3", "4", "5", "6", "7", "8", "9", "1\n", "\x1b?", "\x1ba", "\n"] {
        desk.press(keys).await;
        frames += &format!("{}\n", desk.text(80, 24));
    }
    insta::assert_snapshot!("tour_80x24", frames);
}

#[tokio::test(start_paused = true)]
async fn rows_are_sorted_filtered_and_followed() {
    let mut desk = Desk::new(Scenario::Both, "dark").await;
    let order = |desk: &mut Desk| {
        desk.text(80, 24)
            .lines()
            .skip(4)
            .take(4)
            .filter_map(|line| Some(line.split_once("ch-")?.1[..3].to_owned()))
            .collect::<Vec<_>>()
    };
    desk.press("9sssssS").await;
    assert_eq!(order(&mut desk)[0], "1-2", "the longest queue comes first");
    desk.press("/CH-2\n").await;
    assert_eq!(order(&mut desk), ["2-2", "2-1"]);
    let effects = desk.press("gy").await;
    assert!(matches!(&effects[..], [Effect::Copy(text)] if text.starts_with("ch-2-2:8123")));
}

#[tokio::test(start_paused = true)]
async fn only_the_typed_name_confirms_and_a_danger_needs_a_second_word() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock, "dark").await;
    assert!(desk.press("ffff\n\n\ny\nyes\napp\nforce\n").await.is_empty());
    assert!(
        matches!(&desk.press("app.observations\n").await[..], [Effect::Run(confirmed)] if !confirmed.is_forced())
    );

    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock, "dark").await;
    assert!(desk.press("aj\nforce\napp.observations\n\napp.observations\n").await.is_empty());
    assert!(desk.text(80, 24).contains("Another client's sync waits"));
    assert!(
        matches!(&desk.press("force\n").await[..], [Effect::Run(confirmed)] if confirmed.is_forced() && confirmed.plan().remedy.name == "lift-freeze")
    );
}

#[tokio::test(start_paused = true)]
async fn no_size_and_no_keys_panic_or_run_anything() {
    let mut desk = Desk::new(Scenario::Both, "dark").await;
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        ..ProptestConfig::default()
    });
    let sizes = (0..6).flat_map(|width| (0..6).map(move |height| (width, height)));
    let random = ("[1-9jkgGsSfat/?xy\n\n\x1b\x1b⇟世]{1,4}", 0..220u16, 0..60u16);
    for tiny in sizes.cycle().take(600) {
        let (keys, width, height) = random.new_tree(&mut runner).unwrap().current();
        assert!(
            !desk
                .press(&keys)
                .await
                .iter()
                .any(|effect| matches!(effect, Effect::Run(confirmed) if confirmed.plan().confirmation() != "y"))
        );
        desk.frame(width, height);
        desk.frame(tiny.0, tiny.1);
    }
}

/// `UPDATE_SCREENSHOTS=1 cargo test --test frames` makes them anew.
#[tokio::test(start_paused = true)]
async fn screenshots_are_current() {
    for (name, scenario, theme, keys, size) in [
        ("overview", Scenario::Both, "dark", "", (104, 25)),
        ("wait-chain", Scenario::MergeFreezeNobodyHasPart, "dark", "\n", (120, 40)),
        ("freeze-matrix", Scenario::MergeFreezeDeadlock, "dark", "3", (104, 28)),
        ("stuck-export", Scenario::ExportPartsGone, "dark", "4", (132, 33)),
        ("confirmation", Scenario::MergeFreezeNobodyHasPart, "dark", "fapp.obs", (104, 32)),
        ("light", Scenario::Both, "light", "", (160, 44)),
    ] {
        let mut desk = Desk::new(scenario, theme).await;
        desk.press(keys).await;
        let (picture, path) = (
            svg::render(&desk.frame(size.0, size.1)),
            format!("{}/screenshots/{name}.svg", env!("CARGO_MANIFEST_DIR")),
        );
        if std::env::var_os("UPDATE_SCREENSHOTS").is_some() {
            std::fs::write(&path, &picture).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).is_ok_and(|old| old == picture),
            "{name}.svg is stale: run UPDATE_SCREENSHOTS=1 cargo test --test frames"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn esc_only_hides_a_run_and_stopping_it_takes_two_keys() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock, "dark").await;
    assert!(matches!(&desk.press("fapp.observations\n").await[..], [Effect::Run(_)]));
    assert!(desk.press("\x1bfqxy").await.iter().all(|effect| matches!(effect, Effect::Copy(_))));
    assert!(desk.text(80, 24).contains("R: RUNNING"));
    assert!(desk.press("Rxxxny").await.is_empty());
    assert!(matches!(&desk.press("xy").await[..], [Effect::Interrupt]));
}
