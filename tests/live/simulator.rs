//! What keeps the simulator honest, and `demo --real`.

use crate::{
    common::{signal, terminal::Terminal},
    *,
};

/// The findings, with each remedy's statements by the replica's place, and without names that differ.
async fn picture(rig: &Rig) -> Vec<String> {
    let members = rig.0.watch().latest().history.topology.members.clone();
    let index = |id: &NodeId| members.iter().position(|member| member.id == *id).unwrap();
    let describe = |finding: &Finding| {
        let script = of_finding(finding)
            .into_iter()
            .take(1)
            .flat_map(|remedy| remedy.script())
            .map(|step| format!("{}: {}", index(&step.node), sql(&step.statement)));
        let nodes: Vec<_> = finding.nodes.iter().map(index).collect();
        let script: Vec<_> = script.filter(|_| finding.severity > Severity::Info).collect();
        format!("{} {} {nodes:?} {script:?}", finding.kind, finding.severity)
    };
    rig.findings().await.iter().map(describe).collect()
}

async fn outcome(rig: &Rig, cure: &str) -> String {
    let plan = match <Action as clap::ValueEnum>::from_str(cure, false) {
        Ok(_) => rig.plan_act(cure, "app.observations").await,
        Err(_) => rig.plan_fix(cure).await,
    };
    let needs_force = !plan.remedy.dangers.is_empty();
    format!(
        "force: {needs_force}, {:?}",
        rig.run(&plan, !cure.starts_with("sync")).await.map(|run| run.state).ok()
    )
}

async fn conforms(incident: Incident, cures: &[&[&str]]) {
    for cures in cures {
        let mut lab = Lab::start(Layout::new(2, 2)).await;
        incident.stage(&mut lab.sandbox).await.unwrap();
        let (real, simulated) =
            (lab.rig().await, Rig::simulated(incident.to_string().parse().unwrap()).await);
        let agree = async |after: &str| {
            until(async || {
                let (real, simulated) = (picture(&real).await, picture(&simulated).await);
                (real == simulated)
                    .then_some(())
                    .ok_or(format!("after {after}: {real:#?} is simulated as {simulated:#?}"))
            })
            .await;
        };
        agree("staging").await;
        for cure in *cures {
            let (real, simulated) = tokio::join!(outcome(&real, cure), outcome(&simulated, cure));
            assert_eq!(real, simulated, "{incident}, {cure}");
            agree(cure).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn it_conforms_where_a_peer_has_the_part() {
    conforms(
        Incident::MergeFreezeDeadlock,
        &[
            &["sync-strict", "sync-lightweight", "drain-keep-freeze"],
            &["lift-freeze"],
            &["reset-settings", "start-merges"],
        ],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn it_conforms_where_nobody_has_the_part() {
    conforms(
        Incident::MergeFreezeNobodyHasPart,
        &[&["drain-keep-freeze"], &["lift-freeze"], &["start-merges", "drain-keep-freeze"]],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn it_conforms_after_a_restart_and_in_health() {
    conforms(Incident::MergeFreezeAfterRestart, &[&["drain-keep-freeze"], &["lift-freeze"]]).await;
    conforms(Incident::Healthy, &[&[]]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_real_demo_leaves_nothing_behind_however_it_ends() {
    let home = Home::with_clickhouse();
    let folders = || home.sandboxes().len();
    let is_clean = async || home.is_clean();

    let mut terminal = Terminal::open(&home, "demo fetches-stopped --real", (80, 24));
    terminal.shows("STOP FETCHES is in force").await;
    assert!(is_clean().await.is_err());
    terminal.press("\x03");
    assert_eq!(terminal.ends().await, 0);
    until(is_clean).await;

    let mut terminal =
        Terminal::open(&home, "demo merge-freeze-deadlock --real --before-fault", (160, 50));
    for words in
        ["4/4 up", "Nothing is wrong yet", "SYNC REPLICA ON CLUSTER", "A migration stopped merges"]
    {
        terminal.shows(words).await;
    }
    terminal.press("f");
    terminal.shows("To run this").await;
    terminal.press("observations\r");
    terminal.shows("merges are disabled again as before").await;
    terminal.press("\x03");
    assert_eq!(terminal.ends().await, 0);
    until(is_clean).await;

    let mut terminal = Terminal::open(&home, "demo --real", (80, 24));
    until(async || (folders() == 1).then_some(()).ok_or("it has not begun".into())).await;
    signal(terminal.pid(), rustix::process::Signal::INT);
    assert_eq!(terminal.ends().await, 3);
    until(is_clean).await;

    let mut terminal = Terminal::open(&home, "demo export-parts-gone --real", (200, 24));
    terminal.shows("Run the scenario without --real").await;
    assert_eq!(terminal.ends().await, 3);
    until(is_clean).await;
}
