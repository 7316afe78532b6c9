//! What has failed lately in a log, and when the same work last succeeded.
//!
//! The server groups the rows. It sends successes only for a subject that has failures.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Deserialize;

use super::cursor::{Microseconds, ROW_TIME, Stretch};
use crate::{
    model::{ServerError, ServerTime},
    sources::support::server::Server,
};

/// How many groups a pass reads, and how many are kept.
const MOST_READ: usize = 2000;
const MOST_KEPT: usize = 500;
/// Of a group's failures, the latest are known by their times. The others are only counted.
const MOST_TIMES: usize = 100;

/// How one log's rows are grouped. Each is SQL.
pub struct Grouping<'a> {
    /// Which rows count at all.
    pub relevant: &'a str,
    /// The column that is 0 for a success.
    pub code: &'a str,
    /// A number for what the work is done on. A success on a subject is told to all its groups.
    pub subject: &'a str,
    /// What tells the groups of one subject apart.
    pub variant: &'a str,
    /// Further rows whose successes are wanted.
    pub also: &'a str,
    /// The columns of `About`, as aggregates. They may use `_failed` and `_at`.
    pub about: &'a str,
}

#[derive(Deserialize)]
pub struct Group<About> {
    subject: String,
    variant: String,
    /// Its latest success.
    pub succeeded: Microseconds,
    times: BTreeSet<Microseconds>,
    /// How many failures there were since `first`. In a new group, those that no earlier pass had.
    total: u64,
    first: Microseconds,
    pub code: u32,
    /// Of its latest failure.
    #[serde(flatten)]
    pub about: About,
}

pub struct Failures<About> {
    groups: BTreeMap<(String, String), Group<About>>,
    /// The latest success of each subject that has a group.
    succeeded: BTreeMap<String, Microseconds>,
    /// When groups last had to be left out.
    overflowed: Option<ServerTime>,
}

impl<About> Default for Failures<About> {
    fn default() -> Self {
        Self { groups: BTreeMap::new(), succeeded: BTreeMap::new(), overflowed: None }
    }
}

impl<About> Failures<About> {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// The query for the groups of a stretch.
    pub fn sql(&self, grouping: &Grouping<'_>, stretch: &Stretch) -> String {
        let Grouping { relevant, code, subject, variant, also, about } = grouping;
        let (all, rows) = (&stretch.rows, format!("{} AND {relevant}", stretch.rows));
        let known: Vec<_> = self.succeeded.keys().map(String::as_str).chain(["0"]).collect();
        let counted = stretch.counted.unwrap_or_default().0;
        format!(
            "WITH {code} != 0 AS _failed, {ROW_TIME} AS _at, {subject} AS _subject, {variant} AS _variant
            SELECT toString(_subject) AS subject, toString(_variant) AS variant, maxIf(_at, NOT _failed) AS succeeded,
                arraySlice(arrayReverseSort(groupArrayIf(_at, _failed)), 1, {MOST_TIMES}) AS times,
                toFloat64(countIf(_failed AND _at > {counted})) AS total, minIf(_at, _failed) AS first,
                toUInt32(argMaxIf({code}, _at, _failed)) AS code, {about}
            FROM {rows} AND (_failed OR {also} OR _subject IN ({})
                OR _subject IN (SELECT {subject} FROM {all} AND {code} != 0))
            GROUP BY _subject, _variant ORDER BY total DESC LIMIT {MOST_READ}",
            known.join(", ")
        )
    }

    /// Adds the groups of a pass. `merge` is given what is known of a group, and what is new.
    pub fn absorb(
        &mut self,
        groups: Vec<Group<About>>,
        now: ServerTime,
        merge: impl Fn(&mut About, About),
    ) {
        if groups.len() >= MOST_READ {
            self.overflowed = Some(now);
        }
        for mut new in groups {
            let succeeded = self.succeeded.entry(new.subject.clone()).or_default();
            *succeeded = new.succeeded.max(*succeeded);
            let key = (new.subject.clone(), new.variant.clone());
            let Some(known) = self.groups.get_mut(&key) else {
                if !new.times.is_empty() {
                    self.groups.insert(key, new);
                }
                continue;
            };
            known.succeeded = known.succeeded.max(new.succeeded);
            if !new.times.is_empty() {
                known.times.append(&mut new.times);
                known.total += new.total;
                known.code = new.code;
                merge(&mut known.about, new.about);
            }
        }
    }

    /// Forgets the failures that are older than `span`, and the rarest if there are too many.
    pub fn trim(&mut self, now: ServerTime, span: Duration) {
        let horizon = now.minus(span);
        for group in self.groups.values_mut() {
            let latest = group.times.iter().rev().take(MOST_TIMES);
            group.times = latest.copied().filter(|at| at.time() > horizon).collect();
            if group.times.len() < MOST_TIMES {
                group.total = group.times.len() as u64;
                group.first = group.times.first().copied().unwrap_or_default();
            }
        }
        self.groups.retain(|_, group| !group.times.is_empty());
        if self.groups.len() > MOST_KEPT {
            let mut all: Vec<_> = std::mem::take(&mut self.groups).into_iter().collect();
            all.sort_by_key(|(_, group)| Reverse((group.total, group.last())));
            self.groups = all.into_iter().take(MOST_KEPT).collect();
            self.overflowed = Some(now);
        }
        let subjects: BTreeSet<_> = self.groups.keys().map(|(subject, _)| subject).collect();
        self.succeeded.retain(|subject, _| subjects.contains(subject));
        self.overflowed = self.overflowed.filter(|&at| at > horizon);
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group<About>> {
        self.groups.values()
    }

    /// The groups of each subject, with the subject's latest success.
    pub fn by_subject(&self) -> Vec<(Microseconds, Vec<&Group<About>>)> {
        let mut subjects = BTreeMap::<_, Vec<_>>::new();
        for group in self.groups.values() {
            subjects.entry(&group.subject).or_default().push(group);
        }
        let succeeded = |subject| self.succeeded.get(subject).copied().unwrap_or_default();
        subjects.into_iter().map(|(subject, groups)| (succeeded(subject), groups)).collect()
    }

    pub fn admit_if_overflowed(&self, server: &Server<'_>) {
        if self.overflowed.is_some() {
            server.mark_cut(format!("only its {MOST_KEPT} commonest failures were read"));
        }
    }
}

impl<About> Group<About> {
    pub fn last(&self) -> Microseconds {
        self.times.last().copied().unwrap_or_default()
    }

    /// Its failures after a moment, with no message. Of a great many, it may count only the latest.
    pub fn failures_after(&self, moment: Microseconds) -> Option<ServerError> {
        let later: Vec<_> = self.times.iter().filter(|&&at| at > moment).collect();
        let (count, first) = if self.first > moment {
            (self.total.max(later.len() as u64), self.first)
        } else {
            (later.len() as u64, **later.first()?)
        };
        Some(ServerError {
            code: self.code,
            message: String::new(),
            count,
            first: first.time(),
            last: self.last().time(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPAN: Duration = Duration::from_secs(300);

    fn at(second: u32) -> Microseconds {
        ServerTime(second).into()
    }

    fn group(variant: &str, failed: &[u32], new: u64, succeeded: u32) -> Group<()> {
        Group {
            subject: "1".into(),
            variant: variant.into(),
            succeeded: at(succeeded),
            times: failed.iter().rev().take(MOST_TIMES).copied().map(at).collect(),
            total: new,
            first: at(failed.first().copied().unwrap_or(0)),
            code: 60,
            about: (),
        }
    }

    /// The failures of the first group since its subject's last success, after each pass.
    fn counts(passes: Vec<(u32, Group<()>)>) -> Vec<u64> {
        let mut failures = Failures::default();
        let mut counts = Vec::new();
        for (now, group) in passes {
            failures.absorb(vec![group], ServerTime(now), |(), ()| {});
            failures.trim(ServerTime(now), SPAN);
            let error = failures
                .by_subject()
                .first()
                .and_then(|(succeeded, groups)| groups[0].failures_after(*succeeded));
            counts.push(error.map_or(0, |error| error.count));
        }
        counts
    }

    #[test]
    fn passes_that_overlap_count_each_failure_once_and_a_late_one_too() {
        let passes = vec![
            (1010, group("a", &[1001, 1005], 2, 0)),
            (1020, group("a", &[1003, 1005, 1015], 1, 0)),
        ];
        assert_eq!(counts(passes), [2, 4]);
    }

    #[test]
    fn a_success_of_another_variant_ends_the_run_and_old_failures_are_forgotten() {
        let passes = vec![
            (1010, group("a", &[1001, 1002, 1009], 3, 0)),
            (1020, group("b", &[], 0, 1005)),
            (1400, group("b", &[], 0, 1005)),
        ];
        assert_eq!(counts(passes), [3, 1, 0]);
    }

    #[test]
    fn a_flood_is_counted_beyond_the_times_that_are_kept() {
        let (early, late) = (Vec::from_iter(1001..=1150), Vec::from_iter(1141..=1270));
        let passes = vec![(1150, group("a", &early, 150, 0)), (1270, group("a", &late, 120, 0))];
        assert_eq!(counts(passes), [150, 270]);
    }
}
