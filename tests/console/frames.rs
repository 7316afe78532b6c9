//! Whole frames, kept as snapshots. `cargo insta review` shows what has changed.

use chtriage::harness::*;
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};

use crate::desk::Desk;

#[tokio::test(start_paused = true)]
async fn every_pane_page_and_overlay() {
    let mut desk = Desk::new(Scenario::Both).await;
    let mut frames = String::new();
    let panes = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "0000", "0", "0", "\n"];
    for keys in
        panes.into_iter().chain(["1\n", "j\n", ":obs", "\n", ":ch-1-2\n", "1?", "\x1ba", "\n"])
    {
        desk.press(keys).await;
        desk.wait(1).await;
        frames += &format!("{}\n", desk.text());
    }
    insta::assert_snapshot!("tour_80x24", frames);
}

#[tokio::test(start_paused = true)]
async fn the_overview_on_a_large_screen() {
    let mut frames = String::new();
    for scenario in [Scenario::Both, Scenario::Healthy] {
        let mut desk = Desk::new(scenario).await;
        desk.size = (200, 50);
        frames += &desk.text();
    }
    insta::assert_snapshot!("overview_200x50", frames);
}

#[tokio::test(start_paused = true)]
async fn no_size_keys_or_clicks_panic_or_run_anything() {
    use crossterm::event::{MouseButton, MouseEventKind};

    let mut desk = Desk::new(Scenario::Both).await;
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        ..ProptestConfig::default()
    });
    let sizes = (0..7).flat_map(|width| (0..7).map(move |height| (width, height)));
    let random = (
        "[0-9jkgGsSfat/?:xy\n\n\n\x1b\x1b⇟→←世]{1,4}",
        (0..180u16, 0..50u16),
        (0..80u16, 0..12u16),
    );
    for tiny in sizes.cycle().take(500) {
        let (keys, size, click) = random.new_tree(&mut runner).unwrap().current();
        let mut effects = desk.press(&keys).await;
        desk.size = size;
        desk.frame();
        desk.size = tiny;
        effects.extend(desk.mouse(MouseEventKind::Down(MouseButton::Left), click).await);
        for effect in effects {
            assert!(
                !matches!(effect, Effect::Run(confirmed) if confirmed.plan().confirmation() != "y")
            );
        }
    }
}
