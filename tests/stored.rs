//! Files of versions 2 and 3, from cures on real servers, have to keep opening.

use std::{io::Read, path::PathBuf};

use chtriage::harness::{
    DEFAULT_STUCK_AFTER, Ending, Journal, Kind, Recording, RunState, Snapshot, Status,
};

fn sample(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/samples", name].iter().collect()
}

#[test]
fn a_recording_of_version_2_opens_whole() {
    let (path, mut text) = (sample("recording-v2.chrec"), String::new());
    let file = std::fs::File::open(&path).unwrap();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    assert!(text.starts_with(r#"{"format":"chtriage-recording","version":2}"#));
    let recording = Recording::open(&path).unwrap();
    assert_eq!(
        (recording.ending, recording.events().unwrap().len()),
        (Ending::Whole, text.lines().count() - 1)
    );

    let Snapshot { history, diagnosis, timeline } = recording.judge_end(DEFAULT_STUCK_AFTER);
    assert_eq!((diagnosis.status(), history.nodes().count()), (Status::Ok, 4));
    let episodes = timeline.episodes_up_to(&diagnosis.findings, &history).all;
    assert_eq!((episodes.len(), &episodes[0].kinds[..]), (1, &[Kind::MergeFreezeDeadlock][..]));
    assert!(episodes[0].cleared.is_some() && episodes[0].is_concerned_by(&history.runs[0]));
}

#[test]
fn a_journal_of_version_2_opens_whole() {
    let text = std::fs::read_to_string(sample("journal-v2.jsonl")).unwrap();
    assert!(text.lines().all(|line| line.starts_with(r#"{"version":2,"#)));
    let runs = Journal::at(sample("journal-v2.jsonl")).runs().unwrap();
    let [run] = &runs[..] else { panic!("one run, not {}", runs.len()) };
    assert_eq!((run.remedy.as_str(), run.state), ("drain-keep-freeze", RunState::Succeeded));
    assert_eq!(run.attempts.len(), text.matches("\"intended\"").count());
    assert!(run.attempts.iter().all(|attempt| attempt.outcome.is_some()));
    assert_eq!(run.standing().count(), 0);
}

#[test]
fn a_recording_of_version_3_opens_whole() {
    let recording = Recording::open(&sample("recording-v3.chrec")).unwrap();
    assert_eq!(recording.ending, Ending::Whole);
    let diagnosis = recording.judge_end(DEFAULT_STUCK_AFTER).diagnosis;
    let kinds: Vec<_> = diagnosis.findings.iter().map(|finding| finding.kind).collect();
    assert_eq!(kinds, [Kind::ReplicaReadOnly, Kind::RowsLost]);
}

#[test]
fn a_journal_of_version_3_opens_with_its_plan() {
    let text = std::fs::read_to_string(sample("journal-v3.jsonl")).unwrap();
    assert!(text.lines().all(|line| line.starts_with(r#"{"version":3,"#)));
    let runs = Journal::at(sample("journal-v3.jsonl")).runs().unwrap();
    let [run] = &runs[..] else { panic!("one run, not {}", runs.len()) };
    assert_eq!((run.remedy.as_str(), run.state), ("restore-replica", RunState::Succeeded));
    assert_eq!((run.plan.len(), run.attempts.len(), run.tallies.len()), (9, 9, 2));
}
