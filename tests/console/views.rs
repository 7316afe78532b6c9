//! The tabs, the panes that are read on demand, wrapping, and the filter of a page.

use chtriage::harness::*;

use crate::desk::Desk;

fn tabs(desk: &mut Desk) -> String {
    desk.text().lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn a_pane_with_nothing_to_show_has_no_tab_and_keeps_its_digit() {
    let mut desk = Desk::new(Scenario::Healthy).await;
    desk.size = (140, 30);
    assert!(tabs(&mut desk).starts_with("1 Overview 2 Queue 5 Statements"));
    assert!(tabs(&mut desk).ends_with("DDL Storage : 4 more"), "{}", tabs(&mut desk));
    desk.press("2→").await;
    desk.shows(&["╭ Statements"]).press("4").await;
    desk.shows(&["2 Queue 4 Exports 5 Statements", "No export tasks"]).press("?/:fail\n\n").await;
    desk.shows(&["╭ Failpoints"]).click(": 3 more").await;
    desk.shows(&["pane Exports"]);
}

#[tokio::test(start_paused = true)]
async fn the_ddl_queue_and_the_disks_are_read_only_while_they_show() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.press(":ddl\n").await;
    desk.shows(&["Reading…"]).lacks("holds no task").wait(2).await;
    desk.shows(&["ADD COLUMN trace_id", "4/4", "✔ ch-2-1:9000 has finished it"]);
    desk.press(":stor\n").await;
    desk.frame();
    desk.wait(2).await;
    desk.shows(&["49% 310 MiB system logs", "unaccounted for"]).press("/detached\n").await;
    desk.shows(&["ch-1-2"]).lacks("ch-2-1").press("1").await;
    assert!(desk.console.wanted().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_filter_keeps_the_lines_of_a_page_that_match_under_their_headings() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.press(":obs\n").await;
    desk.wait(2).await;
    desk.press("/202601\n").await;
    desk.shows(&["Detached parts: 2, in 80 MiB", "ch-1-2 202601_0_39_2 40 MiB"]).lacks("Replicas");
    desk.press("\x1b/MERGE_PARTS\n").await;
    desk.shows(&["Replication queue"]).lacks("Detached").press("jj\n").await;
    desk.shows(&["postpone_reason"]).press("\x1b\x1b/zzz").await;
    desk.shows(&["app.observations, on 4 nodes", "Nothing here matches"]).press("\x1b").await;
    desk.shows(&["Replicas"]);
}

#[tokio::test(start_paused = true)]
async fn a_reason_wraps_and_a_finding_has_its_manual_entry() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.shows(&["202606_0_153_4 cannot run"]).press("2").await;
    desk.shows(&["532 merges are stopped"]).press("1\nG").await;
    desk.shows(&["From the manual: chtriage explain merge-freeze-deadlock", "Meaning"]);
}

#[tokio::test(start_paused = true)]
async fn a_feed_that_delivers_is_in_its_pane_and_not_on_the_overview() {
    let mut desk = Desk::new(Scenario::Healthy).await;
    desk.shows(&["✔ ok"]).lacks("events_buffer").press(":feeds\n").await;
    desk.shows(&["app.events_buffer", "s ago", "Last delivery", "Backlog"]);
}
