//! The families of `postpone_reason`, in old and new wordings.

use serde::{Deserialize, Serialize};

use super::Lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    Backoff,
    Stopped(Lock),
    /// Another entry is making this part, an overlapping one, or one of its sources.
    AwaitsPart,
    AwaitsDrop,
    /// Another replica was picked to do the merge.
    AwaitsPeer,
    AwaitsPatch,
    /// An earlier ALTER must finish first.
    AwaitsAlter,
    AwaitsMetadata,
    FetchPoolFull,
    FetchThrottled,
    BelowFetchLevel,
    BrokenPart,
    DatabaseBusy,
    TtlPoolFull,
    TooLarge,
    Unknown,
}

/// A `postpone_reason` as the server wrote it, classed once as it is read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct ReasonText {
    text: Box<str>,
    /// `None` for no reason at all.
    family: Option<Reason>,
}

impl ReasonText {
    pub fn family(&self) -> Option<Reason> {
        self.family
    }
}

impl From<String> for ReasonText {
    fn from(text: String) -> Self {
        Self { family: (!text.is_empty()).then(|| Reason::of(&text)), text: text.into() }
    }
}

impl From<ReasonText> for String {
    fn from(reason: ReasonText) -> Self {
        reason.text.into()
    }
}

impl std::ops::Deref for ReasonText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Reason {
    /// The first fragment that a reason contains decides its family.
    pub const FRAGMENTS: &[(&str, Self)] = &[
        ("exponential backoff policy", Self::Backoff),
        ("replicated fetches are cancelled now", Self::Stopped(Lock::Fetches)),
        ("merges and mutations are cancelled now", Self::Stopped(Lock::Merges)),
        ("merges with TTL are cancelled now", Self::Stopped(Lock::TtlMerges)),
        ("for the same part", Self::AwaitsPart),
        ("is not disjoint with part", Self::AwaitsPart),
        ("is covered by part", Self::AwaitsPart),
        ("lightweight update with data version", Self::AwaitsPatch),
        ("patch part", Self::AwaitsPatch),
        ("is not ready yet", Self::AwaitsPart),
        ("drop or replace intent", Self::AwaitsDrop),
        ("DROP_PART affecting entry", Self::AwaitsDrop),
        ("going to be dropped by", Self::AwaitsDrop),
        ("another DROP_RANGE or REPLACE_RANGE", Self::AwaitsDrop),
        ("probably depends on", Self::AwaitsDrop),
        ("fetches already executing", Self::FetchPoolFull),
        ("already throttled", Self::FetchThrottled),
        ("broken part with that name", Self::BrokenPart),
        ("replicated_fetches_min_part_level", Self::BelowFetchLevel),
        ("will fetch after", Self::AwaitsPeer),
        ("to execute merge", Self::AwaitsPeer),
        ("merges with TTL already executing", Self::TtlPoolFull),
        ("greater than the current maximum", Self::TooLarge),
        ("cannot process metadata alters now", Self::DatabaseBusy),
        ("metadata still not altered", Self::AwaitsMetadata),
        ("newer than the table metadata version", Self::AwaitsMetadata),
        ("another alter", Self::AwaitsAlter),
    ];

    fn of(text: &str) -> Self {
        let known = Self::FRAGMENTS.iter().find(|(fragment, _)| text.contains(fragment));
        known.map_or(Self::Unknown, |&(_, reason)| reason)
    }

    /// `None` for an unknown reason, which is shown as the server wrote it.
    pub fn plain_words(self) -> Option<&'static str> {
        Some(match self {
            Self::Backoff => "backing off after a failure",
            Self::Stopped(Lock::Fetches) => "fetches are stopped",
            Self::Stopped(Lock::TtlMerges) => "TTL merges are stopped",
            Self::Stopped(_) => "merges are stopped",
            Self::AwaitsPart => "waits for another entry's part",
            Self::AwaitsDrop => "waits for a drop or replace",
            Self::AwaitsPeer => "waits for another replica to merge",
            Self::AwaitsPatch => "waits for a patch part",
            Self::AwaitsAlter => "waits for an earlier ALTER",
            Self::AwaitsMetadata => "waits for a schema change",
            Self::FetchPoolFull => "the fetch pool is full",
            Self::FetchThrottled => "fetches are at their bandwidth cap",
            Self::BelowFetchLevel => "the part's level is too low to fetch",
            Self::BrokenPart => "waits for a broken part's clean-up",
            Self::DatabaseBusy => "the database refuses ALTERs for now",
            Self::TtlPoolFull => "TTL merges are at their cap",
            Self::TooLarge => "too large to merge now",
            Self::Unknown => return None,
        })
    }
}
