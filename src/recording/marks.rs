//! The moments of a recording that are worth a jump.

use std::time::Duration;

use super::{Recording, cursor::Cursor};
use crate::{
    diagnosis::{DEBOUNCE, Snapshot},
    history::Update,
    model::{Moment, text::span},
    playback::{Mark, MarkKind},
};

/// In the order of time.
pub fn marks(recording: &Recording, stuck_after: Duration) -> Vec<Mark> {
    let mut marks = Vec::new();
    let mut mark = |at: Moment, kind, text| {
        marks.push(Mark { at: at.clamp(recording.start(), recording.end()), kind, text })
    };
    let mut marked = std::collections::BTreeSet::new();
    let end = Cursor::new(recording, stuck_after).judge_end(|event| {
        if let Update::Interrupted(why) = &event.update {
            mark(event.at, MarkKind::Gap, why.to_string());
        } else if let Update::Journal(runs) = &event.update {
            for run in runs.iter().filter(|run| run.began >= recording.start()) {
                if marked.insert(run.id.clone()) {
                    let text = format!("{} ran {} on {}", run.operator, run.remedy, run.target);
                    mark(event.at, MarkKind::Action, text);
                }
            }
        }
    });
    let Snapshot { history, diagnosis, timeline } = end;
    for episode in timeline.episodes_up_to(&diagnosis.findings, &history).all {
        let (title, worst) = (&episode.worst.title, &episode.worst);
        let fault = MarkKind::Fault(worst.severity);
        mark(episode.first_seen, fault, format!("{title}: {}", worst.summary));
        if let Some(cleared) = episode.cleared {
            // That is when it leaves the screen.
            let text = format!("{title} cleared after {}", span(episode.duration()));
            mark(cleared + DEBOUNCE, MarkKind::Cleared, text);
        }
    }
    marks.sort_by_key(|mark| (mark.at, matches!(mark.kind, MarkKind::Gap | MarkKind::Action)));
    marks
}
