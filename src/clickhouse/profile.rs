//! The settings of a login that can shorten a reply, or age it, and report no error.

use serde::Deserialize;

use super::link::IDENTITY;
use crate::model::ServerUuid;

const OVERFLOW_MODES: [&str; 9] = [
    "read_overflow_mode",
    "read_overflow_mode_leaf",
    "group_by_overflow_mode",
    "sort_overflow_mode",
    "timeout_overflow_mode",
    "set_overflow_mode",
    "join_overflow_mode",
    "transfer_overflow_mode",
    "distinct_overflow_mode",
];

/// `limit` and `result_overflow_mode` need no care: every reply is one row.
#[derive(Clone, Deserialize)]
pub struct Profile {
    /// The server that answered.
    pub uuid: ServerUuid,
    /// Its `readonly`.
    pub level: u8,
    /// The value of each of `OVERFLOW_MODES`.
    modes: Vec<String>,
}

impl Profile {
    pub fn columns() -> String {
        let modes = OVERFLOW_MODES.map(|name| format!("getSetting('{name}')")).join(", ");
        format!("{IDENTITY}, toUInt8(getSetting('readonly')) AS level, [{modes}] AS modes")
    }

    /// What each of our reads sets, where the login may.
    pub fn overrides(&self) -> Vec<(&'static str, &'static str)> {
        let mut settings = vec![("use_query_cache", "0")];
        settings.extend(self.silent_modes().map(|(name, _)| (name, "throw")));
        settings.extend((self.level == 0).then_some(("readonly", "2")));
        settings
    }

    pub fn silent_cut(&self) -> Option<String> {
        let (name, value) = self.silent_modes().next()?;
        Some(format!(
            "the login's profile has {name} = '{value}', which drops rows with no error; use a login without it, or with readonly = 2"
        ))
    }

    fn silent_modes(&self) -> impl Iterator<Item = (&'static str, &String)> {
        OVERFLOW_MODES.into_iter().zip(&self.modes).filter(|(_, value)| *value != "throw")
    }
}
