//! The journal's lines, and the runs that they add up to. `docs/formats.md` describes them.

use serde::{Deserialize, Serialize};

use crate::model::{Attempt, Outcome, Run, RunId, RunState, Stage};

/// Each version only adds to the one before it, so older lines read as they are.
pub const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub version: u32,
    pub at: String,
    pub run: RunId,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Began(Box<Run>),
    /// On disk before its statement is sent, with the undo and so the old values.
    Intended(Box<Attempt>),
    /// The outcome of the latest attempt.
    Finished(Outcome),
    /// The attempt at this index needs no undo any more.
    Settled(usize),
    Noted(String),
    /// On disk before the first statement that nothing can take back.
    Committed,
    HandedOver,
    LeftUndone(String),
    Ended(RunState),
}

impl Record {
    pub fn apply(&self, run: &mut Run) {
        match self {
            Self::Began(opening) => run.clone_from(opening),
            Self::Intended(attempt) => run.attempts.push(*attempt.clone()),
            Self::Finished(outcome) => {
                if let Some(last) = run.attempts.last_mut() {
                    last.outcome = Some(outcome.clone());
                }
            }
            Self::Settled(index) => {
                if let Some(attempt) = run.attempts.get_mut(*index) {
                    attempt.settled = true;
                }
            }
            Self::Noted(note) => run.notes.push(note.clone()),
            Self::Committed => run.stage = Stage::Committed,
            Self::HandedOver => run.stage = Stage::HandedOver,
            Self::LeftUndone(what) => run.shortfalls.push(what.clone()),
            Self::Ended(state) => run.state = *state,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    Newer(u32),
    /// A line's number, and why.
    Unreadable(usize, String),
}

/// The runs, oldest first.
pub fn parse(text: &str) -> Result<Vec<Run>, Fault> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut runs = Vec::<Run>::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        match serde_json::from_str(line) {
            Ok(Versioned { version }) if version > VERSION => return Err(Fault::Newer(version)),
            // A line that a crash cut short was never acted on.
            Err(error) if error.is_eof() => continue,
            _ => {}
        }
        let Line { run: id, record, .. } = serde_json::from_str(line)
            .map_err(|error| Fault::Unreadable(number, error.to_string()))?;
        if let Record::Began(run) = record {
            runs.push(*run);
        } else if let Some(run) = runs.iter_mut().rfind(|run| run.id == id) {
            record.apply(run);
        }
    }
    Ok(runs)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &str = include_str!("../../../tests/samples/journal-v1.jsonl");

    #[test]
    fn version_1_opens_whole() {
        let runs = parse(SAMPLE).unwrap();
        let [run] = &runs[..] else { panic!("one run, not {}", runs.len()) };
        assert_eq!((run.remedy.as_str(), run.state), ("drain-keep-freeze", RunState::Succeeded));
        assert_eq!(run.attempts.len(), SAMPLE.matches("\"intended\"").count());
        assert!(run.attempts.iter().all(|attempt| attempt.outcome.is_some()));
        assert_eq!(run.standing().count(), 0);
    }

    #[test]
    fn a_later_version_is_refused() {
        assert_eq!(parse("{\"version\":4,\"novelty\":1}").err(), Some(Fault::Newer(4)));
    }

    #[test]
    fn a_whole_line_that_cannot_be_read_is_an_error() {
        let unknown = SAMPLE.replace("\"configure\"", "\"novelty\"");
        assert!(matches!(parse(&unknown), Err(Fault::Unreadable(2, _))), "{:?}", parse(&unknown));
        assert_eq!(parse(&format!("\u{feff}{}\n", SAMPLE.replace('\n', "\r\n"))), parse(SAMPLE));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_journal_cut_anywhere_keeps_every_whole_intent(cut in 0..SAMPLE.len()) {
            let whole = &SAMPLE[..SAMPLE[..cut].rfind('\n').unwrap_or(0)];
            let attempts = parse(&SAMPLE[..cut]).unwrap().iter().map(|run| run.attempts.len()).sum::<usize>();
            prop_assert!(attempts >= whole.matches("\"intended\"").count());
        }
    }
}
