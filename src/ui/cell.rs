//! A piece of text with its style, and the pieces that recur all over the console.

use std::time::Duration;

use super::theme::Tone;
use crate::{
    diagnosis::Verdict,
    model::{Severity, Trend, text::span},
};

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// Sorts before the text does.
    pub rank: f64,
}

pub type Line = Vec<Cell>;

impl Cell {
    pub fn toned(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone, rank: 0.0 }
    }

    pub fn muted(text: impl Into<String>) -> Self {
        Self::toned(text, Tone::Muted)
    }

    pub fn unknown() -> Self {
        Self::toned("?", Tone::Unknown)
    }

    pub fn number(value: u64) -> Self {
        let mut text = value.to_string();
        (1..text.len()).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
        Self::from(text).ranked(value as f64)
    }

    pub fn age(age: Duration) -> Self {
        Self::from(span(age)).ranked(age.as_secs_f64())
    }

    pub fn verdict(verdict: Verdict) -> Self {
        let (mark, tone) = match verdict {
            Verdict::Stuck => ("✖", Tone::Critical),
            Verdict::Slow(_) => ("▲", Tone::Warning),
            Verdict::Harmless => ("·", Tone::Muted),
            Verdict::Unknown => ("?", Tone::Unknown),
        };
        Self::toned(format!("{mark} {}", verdict.word()), tone).ranked(verdict.rank())
    }

    pub fn severe(severity: Severity, text: impl std::fmt::Display) -> Self {
        let (mark, tone) = match severity {
            Severity::Critical => ("✖", Tone::Critical),
            Severity::Warning => ("▲", Tone::Warning),
            Severity::Info => ("○", Tone::Info),
        };
        Self::toned(format!("{mark} {text}"), tone)
    }

    pub fn ranked(self, rank: impl Into<f64>) -> Self {
        Self { rank: rank.into(), ..self }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::toned(text, Tone::Text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::toned(text, Tone::Text)
    }
}

/// The reason, with the pace where the wait is only slow.
pub fn with_pace(why: &str, verdict: Verdict) -> String {
    match verdict {
        Verdict::Slow(pace) => format!("{why}; {pace}"),
        Verdict::Stuck | Verdict::Harmless | Verdict::Unknown => why.into(),
    }
}

/// How a counter has climbed, from its lowest value in the window.
pub fn climb(trend: Option<&Trend>, window: Duration) -> String {
    let values = trend.map(|trend| trend.values(window, 6)).unwrap_or_default();
    sparkline(&values, values.iter().min().copied().unwrap_or(0), 1)
}

/// The lowest bar stands for `floor`, and the highest for at least `least_range` more.
pub fn sparkline(values: &[u64], floor: u64, least_range: u64) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let range = values.iter().map(|value| value - floor).max().unwrap_or(0).max(least_range);
    let bar = |value: &u64| BARS[(u128::from(value - floor) * 7 / u128::from(range)) as usize];
    values.iter().map(bar).collect()
}

pub fn progress_bar(progress: f64) -> String {
    let filled = (progress.clamp(0.0, 1.0) * 10.0) as usize;
    format!("{}{} {:3.0}%", "█".repeat(filled), "·".repeat(10 - filled), progress * 100.0)
}
