//! A few numbers for the whole cluster, and how each has moved while the console was open.

use std::time::Duration;

use super::{
    cell::{Cell, Line, sparkline},
    panes::errors_a_minute,
    theme::Tone,
};
use crate::{
    history::{History, NodeHistory},
    model::{Moment, Trend, text::span},
    sources::Source,
};

pub const WINDOW: Duration = Duration::from_secs(600);
/// One for each refresh in the window.
const CHANGES_KEPT: usize = 300;
const WIDEST_TREND: usize = 60;

struct Vital {
    name: &'static str,
    source: &'static Source,
    /// `None` where it is not known.
    on_node: fn(&NodeHistory) -> Option<u64>,
    of_cluster: fn(u64, u64) -> u64,
    text: fn(u64) -> String,
    /// The highest bar stands for at least this, so that a little noise looks calm.
    scale: u64,
}

const fn total(
    name: &'static str,
    source: &'static Source,
    on_node: fn(&NodeHistory) -> Option<u64>,
) -> Vital {
    Vital {
        name,
        source,
        on_node,
        of_cluster: u64::saturating_add,
        text: |value| value.to_string(),
        scale: 20,
    }
}

const VITALS: [Vital; 7] = [
    total("Queue entries", &Source::Replicas, |node| Some(node.load().fresh()?.queue_size)),
    Vital {
        of_cluster: u64::max,
        text: |seconds| span(Duration::from_secs(seconds)),
        scale: 60,
        ..total("Largest replica delay", &Source::Replicas, |node| {
            Some(node.load().fresh()?.delay.into())
        })
    },
    total("Running merges and fetches", &Source::Work, |node| {
        Some(node.work().fresh()?.len() as u64)
    }),
    total("Unfinished mutations", &Source::Mutations, |node| {
        Some(node.mutations().fresh()?.len() as u64)
    }),
    total("Errors per minute", &Source::Errors, |node| {
        node.errors().fresh().map(|_| errors_a_minute(node).round() as u64)
    }),
    Vital {
        of_cluster: u64::max,
        scale: 100,
        ..total("Most parts in a partition", &Source::Crowding, |node| {
            node.crowding().fresh()?.iter().map(|table| table.parts).max()
        })
    },
    Vital {
        of_cluster: u64::max,
        text: |percent| format!("{percent}%"),
        scale: 100,
        ..total("Fullest disk", &Source::Disks, |node| {
            let disks = node.disks().fresh()?.iter().filter(|disk| disk.total > 0);
            disks
                .map(|disk| (100.0 - 100.0 * disk.unreserved as f64 / disk.total as f64) as u64)
                .max()
        })
    },
];

#[derive(Default)]
pub struct Vitals {
    trends: [Option<Trend>; VITALS.len()],
    last: Moment,
}

impl Vitals {
    pub fn follow(&mut self, history: &History) {
        // A replay can go back.
        if history.now < std::mem::replace(&mut self.last, history.now) {
            self.trends = Default::default();
        }
        for (vital, trend) in VITALS.iter().zip(&mut self.trends) {
            let value = history.nodes().filter_map(vital.on_node).reduce(vital.of_cluster);
            *trend = value.map(|value| match trend {
                Some(trend) => trend.extended(history.now, value, CHANGES_KEPT),
                None => Trend::new(history.now, value),
            });
        }
    }

    /// One for each number that is known. One that lacks a part of the cluster says so.
    pub fn lines(&self, history: &History, width: usize) -> Vec<Line> {
        let bars = width.saturating_sub(44).clamp(2, WIDEST_TREND);
        let line = |(vital, trend): (&Vital, &Option<Trend>)| {
            let trend = trend.as_ref()?;
            // Each bar is the same stretch of time, so the line grows until it covers the window.
            let covered = (trend.watched().as_secs() as usize * bars / WINDOW.as_secs() as usize
                + 1)
            .min(bars);
            let is_whole = history.nodes().all(|node| node.state_of(vital.source).is_complete());
            let value = format!(
                "{}{}",
                if is_whole { "" } else { "at least " },
                (vital.text)(trend.latest())
            );
            Some(vec![
                Cell::muted(format!("{:27}", vital.name)),
                Cell::toned(
                    format!("{value:>14}  "),
                    if is_whole { Tone::Text } else { Tone::Unknown },
                ),
                Cell::toned(
                    sparkline(&trend.values(WINDOW, covered as u32), 0, vital.scale),
                    Tone::Info,
                ),
            ])
        };
        VITALS.iter().zip(&self.trends).filter_map(line).collect()
    }
}
