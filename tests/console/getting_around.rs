//! From anything to everything about it, and back.

use chtriage::harness::*;
use crossterm::event::MouseEventKind;

use crate::desk::Desk;

#[tokio::test(start_paused = true)]
async fn enter_follows_every_link_of_a_chain_and_esc_comes_back() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.press("\n\n").await;
    desk.shows(&["Overview › merge-freeze-deadlock › SYNC REPLICA STRICT", "query_id v4-backfill"]);
    desk.press("\x1bj\n").await;
    desk.shows(&["MERGE_PARTS queue-0000010131 on ch-1-2:8123", "postpone_reason"]);
    desk.press("\x1bj\n").await;
    desk.shows(&["› app.observations", "max_replicated_merges_in_queue 0 0 0 0"]);
    desk.press("\x1b\x1b").await;
    desk.shows(&["1 Overview 2 Queue"]);
}

#[tokio::test(start_paused = true)]
async fn a_few_letters_find_a_pane_a_table_a_node_or_a_finding() {
    let mut desk = Desk::new(Scenario::Both).await;
    for (letters, arrival) in [
        ("dist", "Feeds: Kafka"),
        ("obs", "app.observations, on 4 nodes"),
        ("2-1", "Replica name ch-2-1"),
        ("prtsgone", "export-parts-gone, critical"),
    ] {
        desk.press(&format!(":{letters}\n")).await;
        desk.shows(&[arrival]);
    }
    desk.press(":zzz\n").await;
    desk.shows(&["Nothing has such a name"]);
}

#[tokio::test(start_paused = true)]
async fn text_is_edited_as_in_a_shell() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.press(":one two^wsix^a^dx^e←←^k").await;
    desk.shows(&[":xne s█"]);
    desk.press("^u").await;
    desk.console.paste("app.ev\n");
    desk.shows(&[":app.ev█", "▶ table app.events"]);
}

#[tokio::test(start_paused = true)]
async fn a_page_reads_what_it_shows_only_while_it_is_open() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.press(":obs\n").await;
    desk.shows(&["ch-1-1 ch-1-1 1 ? ? ?"]).wait(2).await;
    desk.shows(&["15,400,000 1 154 MiB 0s 0 STOP MERGES", "15,400,000 3 154 MiB 0s 1 STOP MERGES"]);
    desk.press(":ch-1-1\n").await;
    desk.wait(2).await;
    desk.shows(&["If you stop ch-1-1:8123: no data is lost", "the restart ends STOP MERGES"]);
    desk.press("1").await;
    assert!(desk.console.wanted().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_page_says_when_its_subject_is_gone() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.start_run("\nfapp.observations\n").await;
    desk.finish_run().await;
    desk.press("\x1bf").await;
    desk.shows(&["This is gone", "No remedy is recommended"]);
}

#[tokio::test(start_paused = true)]
async fn rows_are_sorted_filtered_and_followed() {
    let mut desk = Desk::new(Scenario::Both).await;
    let order = |desk: &mut Desk| {
        let text = desk.text();
        let rows = text.lines().skip(4).take_while(|line| line.starts_with('│'));
        rows.filter_map(|line| Some(line.split_once("ch-")?.1[..3].to_owned())).collect::<Vec<_>>()
    };
    desk.press("9ssssssS").await;
    assert_eq!(order(&mut desk)[0], "1-2", "the longest queue comes first");
    desk.press("/CH-2\n").await;
    assert_eq!(order(&mut desk), ["2-2", "2-1"]);
    let effects = desk.press("gy").await;
    assert!(matches!(&effects[..], [Effect::Copy(text)] if text.starts_with("ch-2-2:8123")));
    desk.press("j\x1b19").await;
    desk.shows(&["▶ 2 ● ch-2-1:8123", "ch-1-1:8123"]);
}

#[tokio::test(start_paused = true)]
async fn the_help_is_filtered() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.press("?/mouse\n").await;
    desk.shows(&["M Turn the mouse off or on", "wheel"]).lacks("theme");
    desk.press("?").await;
    desk.shows(&["Findings"]);
}

#[tokio::test(start_paused = true)]
async fn the_mouse_selects_opens_scrolls_and_switches() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.click("✖ app.events").await;
    desk.shows(&["▶ ✖ app.events"]).click("✖ app.events").await;
    desk.shows(&["Overview › export-parts-gone"]).mouse(MouseEventKind::ScrollDown, (9, 9)).await;
    desk.shows(&["↑ 3 more"]).click("Overview").await;
    desk.click("Exports").await;
    desk.shows(&["Time left", "Selected row"]);
}
