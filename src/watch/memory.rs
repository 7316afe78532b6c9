//! The recent events, kept so that an incident can be saved after the fact.

use std::{collections::VecDeque, time::Duration};

use crate::{
    history::{Event, History, Sample, Update},
    sources::Answer,
};

const SPAN: Duration = Duration::from_secs(3600);
/// Bounds the memory on a large cluster, where it covers less than `SPAN`.
const MOST_BYTES: usize = 32 << 20;
/// Roughly, with a first row.
const EVENT_BYTES: usize = 200;
/// Each further row, and the older one that `before` has to keep in its place.
const ROW_BYTES: usize = 1000;

#[derive(Default)]
pub struct Memory {
    /// What the forgotten events add up to.
    before: History,
    events: VecDeque<Event>,
    bytes: usize,
}

impl Memory {
    pub fn push(&mut self, event: Event) {
        let horizon = event.at.minus(SPAN);
        self.bytes += bytes(&event);
        self.events.push_back(event);
        while self.bytes > MOST_BYTES
            || self.events.front().is_some_and(|oldest| oldest.at < horizon)
        {
            let Some(oldest) = self.events.pop_front() else { break };
            self.bytes -= bytes(&oldest);
            self.before.apply_untracked(&oldest);
        }
    }

    pub fn recall(&self) -> Vec<Event> {
        let opening = if self.before.topology.members.is_empty() {
            Vec::new()
        } else {
            self.before.to_events()
        };
        opening.into_iter().chain(self.events.iter().cloned()).collect()
    }
}

fn bytes(event: &Event) -> usize {
    match &event.update {
        Update::Sample(Sample {
            answer: Answer::Read(reading) | Answer::Cut(reading, _), ..
        }) => EVENT_BYTES + ROW_BYTES * reading.rows().saturating_sub(1),
        _ => EVENT_BYTES,
    }
}
