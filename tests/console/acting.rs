//! The menu, the confirmation and the run.

use chtriage::harness::*;
use crossterm::event::{MouseButton, MouseEventKind};

use crate::desk::Desk;

#[tokio::test(start_paused = true)]
async fn only_the_typed_name_confirms_and_a_danger_needs_a_second_word() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    assert!(desk.press("ffff\n\n\ny\nyes\napp\nforce\n").await.is_empty());
    desk.console.paste("app.observations");
    assert!(desk.press("\n").await.is_empty());
    assert!(
        matches!(&desk.press("app.observations\n").await[..], [Effect::Run(confirmed)] if !confirmed.is_forced())
    );

    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    assert!(desk.press("aj\nforce\napp.observations\n\napp.observations\n").await.is_empty());
    desk.shows(&["Another client's sync waits"]);
    assert!(
        matches!(&desk.press("force\n").await[..], [Effect::Run(confirmed)] if confirmed.is_forced() && confirmed.plan().remedy.name == "lift-freeze")
    );
}

#[tokio::test(start_paused = true)]
async fn no_click_confirms_a_name_that_has_been_typed() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.size = (40, 16);
    desk.press("fapp.observations").await;
    for at in (0..40).step_by(3).flat_map(|column| (0..16).map(move |row| (column, row))) {
        for _ in 0..2 {
            assert!(desk.mouse(MouseEventKind::Down(MouseButton::Left), at).await.is_none());
        }
    }
    assert!(matches!(&desk.press("\n").await[..], [Effect::Run(_)]));
}

#[tokio::test(start_paused = true)]
async fn esc_only_hides_a_run_and_stopping_it_takes_two_keys() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    assert!(matches!(&desk.press("fapp.observations\n").await[..], [Effect::Run(_)]));
    assert!(desk.press("\x1bfqxy").await.iter().all(|effect| matches!(effect, Effect::Copy(_))));
    desk.shows(&["R: RUNNING"]);
    assert!(desk.press("Rxxxny\nx\n\x1by").await.is_empty());
    assert!(matches!(&desk.press("xy").await[..], [Effect::Interrupt]));
}

#[tokio::test(start_paused = true)]
async fn a_run_shows_its_step_its_time_and_its_merge() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.start_run("fapp.observations\n").await;
    let mut frames = String::new();
    for _ in 0..6 {
        desk.wait(1).await;
        frames += &desk.text();
    }
    for words in ["Step 2 of 3. Running for", "% merge of 202606_0_153_4 on ch-1-2"] {
        assert!(frames.contains(words), "no `{words}` in:\n{frames}");
    }
    desk.finish_run().await;
    desk.shows(&["Cured"]);
}

#[tokio::test(start_paused = true)]
async fn the_menu_fits_the_selection() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.press("a").await;
    desk.shows(&["▶ drain-keep-freeze Recommended.", "start-merges", "reset-settings"])
        .lacks("start-fetches");
    desk.press("G\n").await;
    desk.shows(&["start-fetches", "restart-replica"]);
    desk.press("\x1bja").await;
    desk.shows(&["▶ kill-then-re-export"]).lacks("sync-").lacks("start-").lacks("Other actions");
}

#[tokio::test(start_paused = true)]
async fn an_action_runs_on_one_node_or_on_all() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.size = (120, 50);
    desk.press("ajj").await;
    desk.shows(&["▶ start-merges", "On ◀ ch-1-2:8123 only ▶"]).press("\n").await;
    desk.shows(&["1. On ch-1-2:8123"]).lacks("2. On");
    desk.press("\x1bajj←←").await;
    desk.shows(&["all nodes (4)"]).press("\n").await;
    desk.shows(&["4. On ch-2-2:8123"]);
}

#[tokio::test(start_paused = true)]
async fn with_actions_off_the_plan_gives_the_command() {
    let denied = Context {
        permission: Some(Permission::Denied("This profile forbids actions.".into())),
        ..Context::default()
    };
    let flags = ["--config", "/a b.toml", "--allow-actions"].map(String::from).into();
    let mut desk = Desk::with(
        Scenario::MergeFreezeDeadlock,
        Context { flags_to_act: Some(flags), ..denied.clone() },
    )
    .await;
    let effects = desk.press("ajj\nc").await;
    let command = "chtriage act start-merges app.observations --node ch-1-2:8123 --config '/a b.toml' --allow-actions";
    assert!(matches!(&effects[..], [Effect::Copy(copied)] if copied == command), "{effects:?}");
    desk.shows(&["another terminal"]);
    let below = desk.text().replace(" \\\n   ", " ");
    assert!(below.contains(&format!("\n {command}\n")), "{below}");

    let mut desk = Desk::with(Scenario::MergeFreezeDeadlock, denied).await;
    assert!(desk.press("fc").await.is_empty());
    desk.shows(&["forbids"]).lacks("chtriage fix");
}

#[tokio::test(start_paused = true)]
async fn on_a_page_the_keys_are_about_the_selected_line() {
    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.size = (120, 50);
    desk.press(":obs\najj").await;
    desk.shows(&["Actions on app.observations", "all nodes (4)"]).press("\x1bjjajj").await;
    desk.shows(&["ch-1-1:8123 only"]).press("\x1b:ch-1-2\njjj").await;
    desk.shows(&["▶ app.events"]).press("f").await;
    desk.shows(&["No remedy is recommended"]);
}
