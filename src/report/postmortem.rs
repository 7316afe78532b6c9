//! What the incident report says, chapter by chapter. `markdown` sets it.

use super::{Doc, Role, headline, topics};
use crate::{
    diagnosis::{Episode, Episodes, Snapshot},
    model::{
        Moment, Run,
        text::{count, list, span},
    },
    report::runs,
};

pub struct Chapter {
    /// 1 for the title.
    pub depth: usize,
    pub title: String,
    pub body: Doc,
}

pub fn chapters(snapshot: &Snapshot) -> Vec<Chapter> {
    let Snapshot { history, diagnosis, timeline } = snapshot;
    // A finding that a filter has set aside still stands, and must not be told as cleared.
    let standing = [&diagnosis.findings[..], &diagnosis.ignored].concat();
    let episodes = timeline.episodes_up_to(&standing, history);
    let is_on_this_cluster =
        |run: &&Run| run.attempts.iter().any(|attempt| history.node_of(attempt).is_some());
    let runs: Vec<_> = history.runs.iter().filter(is_on_this_cluster).collect();
    let cluster = history.topology.cluster.as_deref().unwrap_or("a lone server");

    let mut chapters =
        vec![chapter(1, format!("Incident report: {cluster}"), opening(snapshot, &episodes))];
    for episode in &episodes.all {
        let title = format!("Incident {}: {}", episode.id, name(episode));
        chapters.push(chapter(2, title, story(episode, history.now)));
        let own = runs.iter().filter(|run| episode.is_concerned_by(run));
        chapters.extend(own.map(|run| action(run)));
    }
    chapters.push(listing("Timeline", events(&episodes, &runs)));

    let no_findings = diagnosis.findings.is_empty().then(|| "None.".into());
    chapters.push(chapter(2, "Findings at the end", paragraph(no_findings)));
    for finding in &diagnosis.findings {
        let title = format!("{}: {}", finding.title(), finding.summary());
        chapters.push(chapter(3, title, topics::finding(finding)));
    }
    let is_apart = |run: &&&Run| !episodes.all.iter().any(|episode| episode.is_concerned_by(run));
    let others: Vec<_> = runs.iter().filter(is_apart).map(|run| action(run)).collect();
    if !others.is_empty() {
        chapters.push(chapter(2, "Other actions", Doc::default()));
        chapters.extend(others);
    }
    chapters.push(listing("Not seen", diagnosis.gaps.iter().map(topics::gap).collect()));
    if !diagnosis.notes.is_empty() {
        chapters.push(listing("Notes", diagnosis.notes.iter().cloned().collect()));
    }
    chapters.push(listing("Topology", topics::nodes(history).collect()));
    chapters
}

fn opening(snapshot: &Snapshot, episodes: &Episodes) -> Doc {
    let Snapshot { history, diagnosis, timeline } = snapshot;
    let cleared = episodes.all.iter().filter(|episode| episode.cleared.is_some()).count();
    let tally = match episodes.all.len() {
        0 => "No incident was seen".into(),
        total => format!("{}, {cleared} cleared", count(total, "incident")),
    };
    let (from, to) = (timeline.opened().unwrap_or(history.now), history.now);
    let mut doc = Doc::default();
    doc.heading(format!(
        "{tally}, watching from {} to {}.",
        from.date_and_time(),
        to.date_and_time()
    ));
    for episode in &episodes.all {
        let Episode { id, worst, .. } = episode;
        let lasted = lasted(episode, to);
        doc.line(Role::Bullet, format!("{id}, {}, {lasted}: {}", worst.severity, name(episode)));
    }
    if episodes.is_partial {
        doc.text("There were more incidents than a report holds, so some are left out.");
    }
    doc.text(format!("At the end the status is {}: {}", diagnosis.status(), headline(snapshot)));
    doc
}

fn name(episode: &Episode) -> String {
    format!("{}: {}", episode.worst.title, episode.worst.summary)
}

fn lasted(episode: &Episode, now: Moment) -> String {
    let duration = span(episode.duration());
    match episode.cleared {
        Some(_) => format!("cleared after {duration}"),
        None if episode.last_seen == now => format!("still going after {duration}"),
        None => format!("not seen to end, after {duration}"),
    }
}

fn story(episode: &Episode, now: Moment) -> Doc {
    let worst = &episode.worst;
    let kinds: Vec<_> = episode.kinds.iter().map(ToString::to_string).collect();
    let mut doc = Doc::default();
    doc.field("Cause", format!("{} ({})", kinds.join(", then "), worst.severity))
        .field("Where", list(worst.nodes.iter()))
        .field("Began", episode.began.date_and_time())
        .field("First seen", episode.first_seen.date_and_time());
    match episode.cleared {
        Some(cleared) => doc.field("Cleared", cleared.date_and_time()),
        None => doc.field("Last seen", episode.last_seen.date_and_time()),
    };
    doc.field("Outcome", lasted(episode, now))
        .field("Described at its worst", worst.at.date_and_time())
        .section("What waited", worst.waited.iter().cloned());
    if !worst.chain.is_empty() {
        doc.heading("Who waited for what").chain(&worst.chain);
    }
    doc.section("Who caused it", worst.causers.iter().cloned())
        .section("Evidence", worst.evidence.iter().cloned())
        .section("The lasting cure", worst.advice.iter().cloned())
        .section("Orphaned files", worst.orphaned_files.iter().cloned());
    doc
}

fn action(run: &Run) -> Chapter {
    chapter(3, format!("{}, at {}", run.remedy, run.began.date_and_time()), runs::run(run))
}

fn events(episodes: &Episodes, runs: &[&Run]) -> Vec<String> {
    let mut events = Vec::new();
    for episode in &episodes.all {
        let id = &episode.id;
        events.push((episode.began, format!("{id} began: {}", name(episode))));
        events.push((episode.first_seen, format!("{id} was first seen")));
        events.extend(episode.cleared.map(|at| (at, format!("{id} cleared"))));
    }
    for Run { began, operator, remedy, target, state, .. } in runs {
        events.push((*began, format!("{operator} ran {remedy} on {target}: {state}")));
    }
    events.sort_by_key(|&(at, _)| at);
    events.into_iter().map(|(at, what)| format!("{}, {what}", at.date_and_time())).collect()
}

fn chapter(depth: usize, title: impl Into<String>, body: Doc) -> Chapter {
    Chapter { depth, title: title.into(), body }
}

fn listing(title: &str, items: Vec<String>) -> Chapter {
    let mut body = paragraph(items.is_empty().then(|| "None.".into()));
    for item in items {
        body.line(Role::Bullet, item);
    }
    chapter(2, title, body)
}

fn paragraph(text: Option<String>) -> Doc {
    let mut doc = Doc::default();
    if let Some(text) = text {
        doc.text(text);
    }
    doc
}
