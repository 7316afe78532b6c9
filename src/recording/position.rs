//! A point in a recording, as `--at` takes it.

use std::str::FromStr;

use chrono::{DateTime, Days, NaiveDateTime, NaiveTime};

use super::Recording;
use crate::model::Moment;

#[derive(Clone, Copy, Debug)]
pub enum Position {
    Exact(Moment),
    /// The last time that the recording passed it, in UTC.
    TimeOfDay(NaiveTime),
    AfterStart(std::time::Duration),
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_end_matches("UTC").trim();
        let with_zone = DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc());
        let in_utc = ["%F %T", "%FT%T", "%F %R", "%FT%R"]
            .iter()
            .find_map(|format| Some(NaiveDateTime::parse_from_str(text, format).ok()?.and_utc()));
        if let Some(time) = with_zone.or(in_utc) {
            return Ok(Self::Exact(Moment(time.timestamp_millis())));
        }
        if let Some(Ok(offset)) = text.strip_prefix('+').map(humantime::parse_duration) {
            return Ok(Self::AfterStart(offset));
        }
        text.parse().map(Self::TimeOfDay).or(Err(
            "write 03:12:45 or \"2026-06-30 03:12:45\" in UTC, or +10m from the recording's start",
        ))
    }
}

impl Position {
    pub fn within(self, recording: &Recording) -> Result<Moment, String> {
        let (start, end) = (recording.start(), recording.end());
        let moment = match self {
            Self::Exact(moment) => moment,
            Self::AfterStart(offset) => start + offset,
            Self::TimeOfDay(time) => {
                let last_day = end.utc().date_naive().and_time(time).and_utc();
                let day_before = last_day.checked_sub_days(Days::new(1));
                let passed = day_before.filter(|_| last_day > end.utc()).unwrap_or(last_day);
                Moment(passed.timestamp_millis())
            }
        };
        // Times are shown in whole seconds, so the first one that is shown has to be taken.
        if moment > end || start.since(moment).as_secs() > 0 {
            return Err(format!(
                "--at is outside the recording; give a time from {} to {}",
                start.date_and_time(),
                end.date_and_time()
            ));
        }
        Ok(moment.max(start))
    }
}
