//! Two kinds of time that must never be compared: ours, and each server's.

use std::{ops::Add, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// A point on the observer's clock, in Unix milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(pub i64);

impl Moment {
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    pub fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    pub fn time_of_day(self) -> String {
        self.utc().format("%H:%M:%S").to_string()
    }

    pub fn date_and_time(self) -> String {
        self.utc().format("%Y-%m-%d %H:%M:%S UTC").to_string()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

fn millis(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A point on one server's clock, in Unix seconds. ClickHouse uses 0 for "never".
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct ServerTime(pub u32);

impl ServerTime {
    pub fn is_set(self) -> bool {
        self.0 > 0
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_secs(self.0.saturating_sub(earlier.0).into())
    }

    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_secs().try_into().unwrap_or(u32::MAX)))
    }

    pub fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_secs().try_into().unwrap_or(u32::MAX)))
    }

    pub fn date_and_time(self) -> String {
        Moment(i64::from(self.0) * 1000).date_and_time()
    }
}

/// Fractional seconds as a server reports them, which may be negative or absurd.
pub fn seconds(value: f64) -> Duration {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    Duration::try_from_secs_f64(value.clamp(0.0, CENTURY)).unwrap_or_default()
}
