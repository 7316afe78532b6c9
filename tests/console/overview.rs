//! The overview spends its room on what is wrong, and counts what does not fit.

use chtriage::harness::*;

use crate::{desk::Desk, fleet::Fleet};

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_gets_trends_and_no_empty_box() {
    let mut desk = Desk::new(Scenario::Healthy).await;
    desk.shows(&["Nothing is stuck", "What was checked"]);
    desk.size = (120, 40);
    desk.shows(&["What was checked", "Queue entries 0 ▁▁", "Nodes"])
        .lacks("Why")
        .lacks("4 Exports ─");
}

#[tokio::test(start_paused = true)]
async fn the_smallest_screen_has_the_chain_the_queue_the_settings_and_the_export() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.shows(&[
        "disabled merges block a strict sync",
        "└─ STOP MERGES on ch-1-2:8123",
        "MERGE_PARTS",
        "max_replicated_merges_in_queue = 0",
        "always_fetch_merged_part = 1",
        "exceptions, 23h",
    ]);
}

#[tokio::test(start_paused = true)]
async fn the_filter_covers_every_box() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.size = (200, 50);
    desk.shows(&["MERGE_PARTS"]).press("/app.events\n").await;
    desk.shows(&["PENDING"]).lacks("MERGE_PARTS").lacks("observations");
}

#[tokio::test(start_paused = true)]
async fn twenty_findings_on_forty_nodes() {
    let mut desk = Desk::watching(Fleet::new([40, 50, 1600, 40])).await;
    let mut frames = desk.text();
    desk.shows(&["1 of 60", "+1599 more", "+19 more"]);
    for (size, keys) in [((80, 24), "3"), ((80, 24), "\n"), ((200, 50), "1")] {
        desk.size = size;
        desk.press(keys).await;
        frames += &desk.text();
    }
    insta::assert_snapshot!("forty_nodes", frames);
}

#[tokio::test(start_paused = true)]
async fn a_filter_reaches_every_text_of_a_long_queue() {
    let mut desk = Desk::watching(Fleet::new([40, 50, 1600, 40])).await;
    for (filter, words) in [
        ("ch-039", "1 of 40"),
        ("S.EVENTS_00039", "1 of 40"),
        ("get_part", "GET_PART"),
        ("pool is full", "GET_PART"),
        ("_0_0_1", "MERGE_PARTS"),
        ("queue-0000000000", "MERGE_PARTS"),
    ] {
        desk.press(&format!("2/{filter}\n")).await;
        desk.shows(&[words]).press("\x1b").await;
    }
    desk.press("2/events_00040\n").await;
    desk.lacks("MERGE_PARTS").lacks("GET_PART");
}

#[tokio::test(start_paused = true)]
async fn the_matrix_shows_every_node_or_counts_them_all() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.press("3").await;
    for width in 60..120 {
        desk.size.0 = width;
        let text = desk.text();
        assert!(
            text.contains("ch-1-1  ch-1-2  ch-2-1  ch-2-2") || text.contains("0 on 4 of 4"),
            "{text}"
        );
    }
}
