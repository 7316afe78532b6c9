use std::{io::Read, time::Duration};

use proptest::prelude::*;

use super::{
    cursor::Cursor,
    load::{LoadError, Seam},
    reel::Reel,
    *,
};
use crate::{
    diagnosis::Kind,
    history::{Event, Sample, Update},
    model::{Moment, RequestError, RequestErrorKind, RunState},
    simulator::{Scenario, Simulator},
    sources::{Answer, Source},
    watch::{Options, Watch},
};

/// A deadlock on real servers, and its cure.
const SAMPLE: &[u8] = include_bytes!("../../tests/samples/recording-v1.chrec");
const PATIENCE: Duration = Duration::from_secs(300);

fn read(input: impl std::io::BufRead) -> Result<Recording, LoadError> {
    let mut recording = Recording::default();
    recording.append(input, Seam::None, false)?;
    Ok(recording)
}

/// As if each event took `size` bytes.
fn wound(mut reel: Reel, events: &[Event], size: u64) -> Recording {
    for event in events {
        reel.push(event.clone(), size).unwrap();
    }
    Recording { reel, ..Recording::default() }
}

fn sample_text() -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(SAMPLE).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn version_1_opens_whole() {
    let recording = read(SAMPLE).unwrap();
    assert_eq!(
        (recording.ending, recording.events().unwrap().len()),
        (Ending::Whole, sample_text().lines().count())
    );
    let end = recording.judge_end(PATIENCE);
    assert_eq!(end.history.runs[0].state, RunState::Succeeded);
    assert_eq!(end.history.nodes().filter(|node| node.is_up()).count(), 4);
}

#[test]
fn a_later_version_is_refused() {
    let later = sample_text().replacen("\"version\":1", "\"version\":4", 1);
    assert!(matches!(read(later.as_bytes()), Err(LoadError::Newer(4))));
}

#[test]
fn an_endless_line_is_refused() {
    let header = sample_text().lines().next().unwrap().to_owned() + "\n";
    let endless =
        std::io::BufReader::with_capacity(1 << 20, header.as_bytes().chain(std::io::repeat(b' ')));
    assert!(matches!(read(endless), Err(LoadError::TooLarge)));
}

#[tokio::test(start_paused = true)]
async fn what_memory_has_forgotten_is_summed_up_in_what_it_saves() {
    let options = Options { refresh: Duration::from_secs(60), ..Options::default() };
    let watch = Watch::start(Simulator::new(Scenario::Both, Moment(1_782_914_531_000)), options);
    tokio::time::sleep(Duration::from_secs(3 * 3600)).await;
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("saved"), &watch.recall().await).unwrap();
    let recording = Recording::open(&folder.path().join("saved")).unwrap();
    // An hour, and the period of the slowest source, whose reading opens it.
    assert!(recording.end().since(recording.start()) < Duration::from_secs(4400));
    let kinds: Vec<_> = recording
        .judge_end(PATIENCE)
        .diagnosis
        .findings
        .iter()
        .map(|finding| finding.kind)
        .collect();
    assert_eq!(kinds, [Kind::MergeFreezeDeadlock, Kind::ExportPartsGone]);
}

#[test]
fn a_position_is_taken_in_each_of_its_forms() {
    let recording = read(SAMPLE).unwrap();
    let within = |text: &str| text.parse::<Position>().unwrap().within(&recording);
    let wanted = Moment(recording.end().0 / 1000 * 1000);
    for text in [wanted.date_and_time(), wanted.time_of_day(), wanted.utc().to_rfc3339()] {
        assert_eq!(within(&text), Ok(wanted), "{text}");
    }
    assert_eq!(within(&recording.start().time_of_day()), Ok(recording.start()));
    assert_eq!(within("+1s"), Ok(recording.start() + Duration::from_secs(1)));
    assert!(within("2001-01-01 03:12").is_err());
}

/// The simulator's events over a minute.
async fn minute_of(scenario: Scenario, start: Moment) -> Vec<Event> {
    let watch = Watch::start(Simulator::new(scenario, start), Options::default());
    tokio::time::sleep(Duration::from_secs(60)).await;
    watch.recall().await
}

#[tokio::test(start_paused = true)]
async fn an_incident_that_goes_out_of_sight_has_not_cleared() {
    let mut events = minute_of(Scenario::MergeFreezeDeadlock, Moment(1_782_914_531_000)).await;
    let sight = events.clone();
    let lost = events.last().unwrap().at;
    let failure = Answer::Failed(RequestError::new(RequestErrorKind::Garbled, "no answer"));
    for second in 1..60 {
        let (node, source) = ("ch-1-2:8123".into(), Source::Pulse);
        let update = Update::Sample(Sample { node, source, answer: failure.clone() });
        events.push(Event { at: lost + Duration::from_secs(second), update });
    }
    let report = |events: &[Event]| {
        let recording = wound(Reel::default(), events, 0);
        crate::report::markdown(&recording.judge_end(PATIENCE))
    };
    let unseen = report(&events);
    assert!(
        unseen.contains("1 incident, 0 cleared") && unseen.contains("not seen to end"),
        "{unseen}"
    );

    let later = |event: Event| Event { at: event.at + Duration::from_secs(120), ..event };
    events.extend(sight.into_iter().map(later));
    let again = report(&events);
    assert!(again.contains("1 incident, 0 cleared") && again.contains("still going"), "{again}");
}

#[tokio::test(start_paused = true)]
async fn a_packed_recording_plays_and_seeks_as_a_plain_one_does() {
    let events = minute_of(Scenario::Both, Moment(1_782_914_531_000)).await;
    let (plain, packed) =
        (wound(Reel::default(), &events, 0), wound(Reel::packing_past(0), &events, 30_000));
    assert!(packed.reel.block_count() > 16);
    assert_eq!(packed.events().unwrap(), plain.events().unwrap());
    let mut cursor = Cursor::new(&packed, PATIENCE);
    for second in [59, 40, 41, 10, 0, 59] {
        let at = plain.start() + Duration::from_secs(second);
        let expected = Cursor::new(&plain, PATIENCE).go_to(at, |_| {});
        assert_eq!(
            crate::report::json(&cursor.go_to(at, |_| {})),
            crate::report::json(&expected),
            "{second}"
        );
    }
}

#[test]
fn a_file_that_is_being_written_is_told_from_one_that_was_left_and_from_a_damaged_one() {
    let folder = tempfile::tempdir().unwrap();
    let (path, copy) = (folder.path().join("tape"), folder.path().join("copy"));
    let mut tape =
        tape::Tape::start(std::fs::File::create(&path).unwrap(), &Header::new(None)).unwrap();
    for event in read(SAMPLE).unwrap().events().unwrap() {
        tape.write(&event).unwrap();
    }
    tape.flush().unwrap();
    let running = Recording::open(&path).unwrap();
    let report = crate::report::markdown(&running.judge_end(PATIENCE));
    let until = format!("still being recorded, and runs up to {}", running.end().date_and_time());
    assert!(report.contains(&until) && !report.contains("watching has stopped"), "{report}");

    std::fs::copy(&path, &copy).unwrap();
    assert_eq!(Recording::open(&copy).unwrap().ending, Ending::Cut);
    tape.finish().unwrap();
    assert_eq!(Recording::open(&path).unwrap().ending, Ending::Whole);
    assert_eq!(read((sample_text() + "garbage\n").as_bytes()).unwrap().ending, Ending::Damaged);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::testing::seeded() })]

    #[test]
    fn a_file_cut_anywhere_opens_up_to_the_cut(cut in SAMPLE.len() / 4..SAMPLE.len()) {
        let (whole, part) = (read(SAMPLE).unwrap(), read(&SAMPLE[..cut]).unwrap());
        let events = part.events().unwrap();
        prop_assert_eq!(part.ending, Ending::Cut);
        prop_assert!(whole.events().unwrap().starts_with(&events[..events.len() - 1]));
        prop_assert_ne!(part.judge_end(PATIENCE).diagnosis.status(), crate::model::Status::Ok);
    }

    #[test]
    fn absurd_numbers_are_judged_without_a_panic(every in 2..9usize, number in "0|4294967295|[0-9]{1,9}") {
        let mut seen = 0;
        let text = regex::Regex::new(r#"":\d+([,}])"#).unwrap().replace_all(&sample_text(), |found: &regex::Captures<'_>| {
            seen += 1;
            if seen % every == 0 { format!("\":{number}{}", &found[1]) } else { found[0].into() }
        }).into_owned();
        if let Ok(recording) = read(text.as_bytes()) {
            prop_assert!(crate::report::json(&recording.judge_end(PATIENCE)).contains("\"schema\": 1"));
        }
    }
}
