//! One value of a row, with its style and its place in a sort.

use super::theme::Tone;

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// Sorts before the text does.
    pub rank: f64,
}

impl Cell {
    pub fn toned(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone, rank: 0.0 }
    }

    pub fn number(value: u64) -> Self {
        Self::from(value.to_string()).ranked(value as f64)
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
