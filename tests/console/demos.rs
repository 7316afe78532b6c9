//! What a demo tells its audience.

use chtriage::harness::*;

use crate::desk::Desk;

#[tokio::test(start_paused = true)]
async fn the_narration_follows_the_selection() {
    let mut desk = Desk::new(Scenario::Both).await;
    desk.shows(&["A migration stopped merges"]).press("j").await;
    desk.shows(&["This export can never commit"]).lacks("A migration");
}

#[tokio::test(start_paused = true)]
async fn the_narration_follows_every_cure_right_or_wrong() {
    let (deadlock, nobody) = (Scenario::MergeFreezeDeadlock, Scenario::MergeFreezeNobodyHasPart);
    for (scenario, keys, told) in [
        (deadlock, "fapp.observations\n", "merges are disabled again as before"),
        (deadlock, "aj\napp.observations\nforce\n", "a migration that reads by _part fails"),
        (deadlock, "ajjj\napp.observations\nforce\n", "STOP MERGES still holds the queued merge"),
        (deadlock, "ajjjj\ny\n", "A LIGHTWEIGHT sync skips merges"),
        (nobody, "ajj\napp.observations\n", "nobody makes the part"),
        (Scenario::ExportPartsGone, "fapp.events\n", "A new export has replaced it"),
    ] {
        let mut desk = Desk::new(scenario).await;
        desk.start_run(keys).await;
        desk.finish_run().await;
        desk.shows(&[told]).press("\x1b").await;
        desk.shows(&[told]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_audience_sees_the_faults_form() {
    let mut desk = Desk::before_fault(Scenario::Both).await;
    desk.shows(&["✔ ok", "Nothing is wrong yet"]).wait(14).await;
    desk.shows(&["▲ warning", "A strict sync would now hang"]).wait(6).await;
    desk.shows(&["✖ critical", "A migration stopped merges"]).lacks("app.events").wait(120).await;
    desk.shows(&["is held by failpoint"]).wait(700).await;
    desk.shows(&["its parts are gone"]);
}

#[tokio::test(start_paused = true)]
async fn the_narration_claims_no_cure_and_no_key_that_is_not_there() {
    let mut desk = Desk::new(Scenario::Healthy).await;
    desk.start_run(":obs\na\napp.observations\n").await;
    desk.finish_run().await;
    desk.shows(&["No fault shows on its target. 7 shows"]).lacks("The merge ran");

    let mut desk = Desk::new(Scenario::MergeFreezeDeadlock).await;
    desk.shows(&["Press f"]).press("a").await;
    desk.lacks("Press f").press("\x1b:ch-2-1\n").await;
    desk.lacks("Press f");
}
