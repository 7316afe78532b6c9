//! Time that is not the wall's, and can be steered: a simulation's, or a recording's.

use std::{fmt, sync::Arc, time::Duration};

use crate::model::{Moment, Severity};

pub trait Playback: Send + Sync {
    /// What the header shows, so that nobody takes it for a real cluster.
    fn label(&self) -> String;
    fn steer(&self, steering: Steering);

    /// What happened at this point of a recording.
    fn caption(&self) -> Option<String> {
        None
    }

    /// Only a recording knows its whole span.
    fn track(&self) -> Option<Track> {
        None
    }
}

pub struct Track {
    pub start: Moment,
    pub end: Moment,
    pub at: Moment,
    pub marks: Arc<[Mark]>,
}

/// Something that happened in a recording.
#[derive(Clone, Debug)]
pub struct Mark {
    pub at: Moment,
    pub kind: MarkKind,
    pub text: String,
}

/// Where marks share a column, the greatest is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    Gap,
    Cleared,
    Action,
    Fault(Severity),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steering {
    TogglePause,
    Faster,
    Slower,
    /// Seconds forward, or back where that is possible.
    Jump(i64),
    NextMark,
    PreviousMark,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tempo {
    gear: usize,
    paused: bool,
}

impl Tempo {
    const SPEEDS: [u32; 5] = [1, 10, 60, 600, 3600];

    pub fn is_paused(self) -> bool {
        self.paused
    }

    pub fn pause(&mut self) {
        self.paused = true;
    }

    pub fn scale(self, real: Duration) -> Duration {
        if self.paused { Duration::ZERO } else { real * Self::SPEEDS[self.gear] }
    }

    pub fn steer(&mut self, steering: Steering) {
        match steering {
            Steering::TogglePause => self.paused = !self.paused,
            Steering::Faster => self.gear = (self.gear + 1).min(Self::SPEEDS.len() - 1),
            Steering::Slower => self.gear = self.gear.saturating_sub(1),
            Steering::Jump(_) | Steering::NextMark | Steering::PreviousMark => {}
        }
    }
}

/// A suffix for a label, which is empty at normal speed.
impl fmt::Display for Tempo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::SPEEDS[self.gear] {
            _ if self.paused => f.write_str(" PAUSED"),
            1 => Ok(()),
            speed => write!(f, " ×{speed}"),
        }
    }
}
