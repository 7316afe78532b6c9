//! The recent events, kept so that an incident can be saved after the fact.

use std::{collections::VecDeque, time::Duration};

use crate::{
    history::{Event, History, Sample, Update},
    sources::Answer,
};

const SPAN: Duration = Duration::from_secs(3600);
/// Bounds the memory on a large cluster, where it covers less than `SPAN`.
const MOST_ROWS: usize = 200_000;

#[derive(Default)]
pub struct Memory {
    /// What the forgotten events add up to.
    before: History,
    events: VecDeque<Event>,
    rows: usize,
}

impl Memory {
    pub fn push(&mut self, event: Event) {
        let horizon = event.at.minus(SPAN);
        self.rows += rows(&event);
        self.events.push_back(event);
        while self.rows > MOST_ROWS || self.events.front().is_some_and(|oldest| oldest.at < horizon)
        {
            let Some(oldest) = self.events.pop_front() else { break };
            self.rows -= rows(&oldest);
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

fn rows(event: &Event) -> usize {
    match &event.update {
        Update::Sample(Sample {
            answer: Answer::Read(reading) | Answer::Cut(reading, _), ..
        }) => 1 + reading.rows(),
        _ => 1,
    }
}
