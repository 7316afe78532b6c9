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
};

pub const WINDOW: Duration = Duration::from_secs(600);
/// One for each refresh in the window.
const CHANGES_KEPT: usize = 300;
const WIDEST_TREND: usize = 60;

struct Vital {
    name: &'static str,
    /// `None` where it is not known.
    on_node: fn(&NodeHistory) -> Option<u64>,
    of_cluster: fn(u64, u64) -> u64,
    text: fn(u64) -> String,
    /// The highest bar stands for at least this, so that a little noise looks calm.
    scale: u64,
}

const fn total(name: &'static str, on_node: fn(&NodeHistory) -> Option<u64>) -> Vital {
    Vital {
        name,
        on_node,
        of_cluster: u64::saturating_add,
        text: |value| value.to_string(),
        scale: 20,
    }
}

const VITALS: [Vital; 7] = [
    total("Queue entries", |node| Some(node.load().fresh()?.queue_size)),
    Vital {
        of_cluster: u64::max,
        text: |seconds| span(Duration::from_secs(seconds)),
        scale: 60,
        ..total("Largest replica delay", |node| Some(node.load().fresh()?.delay.into()))
    },
    total("Running merges and fetches", |node| Some(node.work().fresh()?.len() as u64)),
    total("Unfinished mutations", |node| Some(node.mutations().fresh()?.len() as u64)),
    total("Errors per minute", |node| {
        node.errors().fresh().map(|_| errors_a_minute(node).round() as u64)
    }),
    Vital {
        of_cluster: u64::max,
        scale: 100,
        ..total("Most parts in a partition", |node| {
            node.crowding().fresh()?.iter().map(|table| table.parts).max()
        })
    },
    Vital {
        of_cluster: u64::max,
        text: |percent| format!("{percent}%"),
        scale: 100,
        ..total("Fullest disk", |node| {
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

    /// One for each number that is known.
    pub fn lines(&self, width: usize) -> Vec<Line> {
        let bars = width.saturating_sub(38).clamp(2, WIDEST_TREND);
        let line = |(vital, trend): (&Vital, &Option<Trend>)| {
            let trend = trend.as_ref()?;
            // Each bar is the same stretch of time, so the line grows until it covers the window.
            let covered = (trend.watched().as_secs() as usize * bars / WINDOW.as_secs() as usize
                + 1)
            .min(bars);
            Some(vec![
                Cell::muted(format!("{:27}", vital.name)),
                format!("{:>8}  ", (vital.text)(trend.latest())).into(),
                Cell::toned(
                    sparkline(&trend.values(WINDOW, covered as u32), 0, vital.scale),
                    Tone::Info,
                ),
            ])
        };
        VITALS.iter().zip(&self.trends).filter_map(line).collect()
    }
}
