//! A point in a recording, and everything up to it.

use std::time::Duration;

use super::Recording;
use crate::{
    diagnosis::{Snapshot, Timeline},
    history::{Event, History, Update},
    model::Moment,
};

/// A timeline is rebuilt from at most this many diagnoses.
const MOST_DIAGNOSES: u32 = 2000;
/// Going back plays again from the last of these, and not from the start.
const BOOKMARKS: usize = 8;

pub struct Cursor<'a> {
    recording: &'a Recording,
    stuck_after: Duration,
    place: Place,
    bookmarks: Vec<Place>,
}

#[derive(Clone, Default)]
struct Place {
    block: usize,
    /// How many of that block's events.
    played: usize,
    /// The last diagnosis on the stride, which is the same however the cursor came here.
    judged: Moment,
    history: History,
    timeline: Timeline,
}

impl<'a> Cursor<'a> {
    pub fn new(recording: &'a Recording, stuck_after: Duration) -> Self {
        Self { recording, stuck_after, place: Place::default(), bookmarks: Vec::new() }
    }

    /// Forwards or back. `visit` sees each event that is played on the way.
    pub fn go_to(&mut self, until: Moment, mut visit: impl FnMut(&Event)) -> Snapshot {
        if until < self.place.history.now {
            self.bookmarks.retain(|bookmark| bookmark.history.now <= until);
            self.place = self.bookmarks.last().cloned().unwrap_or_default();
        }
        let reel = &self.recording.reel;
        loop {
            let events = match reel.block(self.place.block) {
                Ok(events) => events,
                Err(error) => {
                    self.place.history.interruption =
                        Some(format!("it cannot be unpacked: {error}").into());
                    break;
                }
            };
            for event in events[self.place.played..].iter().take_while(|event| event.at <= until) {
                self.play(event);
                visit(event);
            }
            if self.place.played < events.len() || self.place.block + 1 == reel.block_count() {
                break;
            }
            (self.place.block, self.place.played) = (self.place.block + 1, 0);
            if self.place.block.is_multiple_of(reel.block_count().div_ceil(BOOKMARKS)) {
                self.bookmarks.push(self.place.clone());
            }
        }
        // In a gap, time stands still: nothing was seen to last.
        if self.place.history.interruption.is_none() {
            self.place.history.now = self.place.history.now.max(until);
        }
        self.snapshot()
    }

    /// The cluster as the recording leaves it, with the timeline that led there.
    pub fn judge_end(&mut self, visit: impl FnMut(&Event)) -> Snapshot {
        self.go_to(self.recording.end(), visit);
        let Place { history, timeline, .. } = self.place.clone();
        Snapshot { timeline, ..Snapshot::judge(history, self.stuck_after) }
    }

    fn play(&mut self, event: &Event) {
        let (start, end) = (self.recording.start(), self.recording.end());
        let stride = (end.since(start) / MOST_DIAGNOSES).max(Duration::from_secs(1));
        let history = &self.place.history;
        // What stood before an action or a gap is seen, however briefly it was recorded.
        let is_turn = matches!(event.update, Update::Journal(_) | Update::Interrupted(_))
            && history.nodes().any(|node| history.has_read(node));
        if event.at.since(self.place.judged.max(start)) >= stride || is_turn {
            self.snapshot();
            self.place.judged = event.at;
        }
        // Watching begins anew after a gap, and no trend reaches across it.
        if self.place.history.interruption.is_some() && matches!(event.update, Update::Expected(_))
        {
            self.place.history = History::default();
        }
        self.place.history.apply(event);
        self.place.played += 1;
    }

    fn snapshot(&mut self) -> Snapshot {
        let mut snapshot = Snapshot::judge(self.place.history.clone(), self.stuck_after);
        snapshot.steady(&mut self.place.timeline);
        snapshot
    }
}
