//! The journal's lines, and the runs that they add up to. `docs/formats.md` describes them.

use serde::{Deserialize, Serialize};

use crate::model::{Attempt, Outcome, Run, RunId, RunState};

/// Version 2 adds statements, and the identity of a step's table. Version 1 reads as it is.
pub const VERSION: u32 = 2;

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
    Began(Run),
    /// On disk before its statement is sent, with the undo and so the old values.
    Intended(Box<Attempt>),
    /// The outcome of the latest attempt.
    Finished(Outcome),
    /// The attempt at this index needs no undo any more.
    Settled(usize),
    Noted(String),
    Ended(RunState),
}

impl Record {
    pub fn apply(&self, run: &mut Run) {
        match self {
            Self::Began(opening) => *run = opening.clone(),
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
            Self::Ended(state) => run.state = *state,
        }
    }
}

/// The runs, oldest first. `Err` is a version that this release does not know.
pub fn parse(text: &str) -> Result<Vec<Run>, u32> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut runs = Vec::<Run>::new();
    for line in text.lines() {
        if let Ok(Versioned { version }) = serde_json::from_str(line)
            && version > VERSION
        {
            return Err(version);
        }
        // A line that a crash cut short was never acted on.
        let Ok(Line { run: id, record, .. }) = serde_json::from_str(line) else { continue };
        if let Record::Began(run) = record {
            runs.push(run);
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
        assert_eq!(parse("{\"version\":3,\"novelty\":1}").err(), Some(3));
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
