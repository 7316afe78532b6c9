//! The latest answer of each source on one node.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::declaration::Gauge;
use crate::{
    model::{Moment, RequestError, Seen, Trend, Unknown},
    sources::{Reading, Source},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Read(Arc<Reading>),
    /// Rows are missing, for this reason.
    Cut(Arc<Reading>, String),
    /// The same as the last reading, which keeps recordings small.
    Same,
    Failed(RequestError),
    /// The source is no longer watched.
    Dropped,
}

impl From<Reading> for Answer {
    fn from(reading: Reading) -> Self {
        Self::Read(reading.into())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// By the source's number, for those that take no argument.
    plain: Vec<Option<Arc<Latest>>>,
    details: Arc<BTreeMap<Source, Arc<Latest>>>,
    /// When the node last failed to answer. What was read before then is stale.
    lost_at: Option<Moment>,
}

/// One source. Its last good reading stays when later reads fail.
#[derive(Clone, Debug)]
struct Latest {
    source: Source,
    reading: Option<(Moment, Arc<Reading>)>,
    cut: Option<String>,
    error: Option<(Moment, RequestError)>,
    trends: Arc<Trends>,
}

/// Sorted by key. The keys are apart, so that a search touches little memory.
#[derive(Debug, Default)]
struct Trends {
    keys: Box<[u64]>,
    trends: Box<[Trend]>,
}

impl Readings {
    #[inline]
    pub(in crate::sources) fn seen<'a, T>(
        &'a self,
        source: &Source,
        pick: impl FnOnce(&'a Reading) -> Option<T>,
    ) -> Seen<'a, T> {
        let latest = self.latest(source);
        let value = latest.and_then(Latest::reading).and_then(pick);
        // A diagnosis asks this a million times, and nearly always of a node that never failed.
        let is_sound = self.lost_at.is_none()
            && latest.is_some_and(|latest| latest.error.is_none() && latest.cut.is_none());
        match value {
            Some(value) if is_sound => Seen::Complete(value),
            value => self.qualified(source, value),
        }
    }

    #[cold]
    fn qualified<T>(&self, source: &Source, value: Option<T>) -> Seen<'_, T> {
        let unknown = |why| Unknown { what: source.terms().reads, why };
        let error = self.error(&Source::Pulse).or(self.error(source));
        match (value, error, self.latest(source).and_then(|latest| latest.cut.as_deref())) {
            (Some(value), None, _) if self.read_at(source) < self.lost_at => {
                Seen::Stale(value, unknown("it has not been read since the node was down"))
            }
            (Some(value), None, None) => Seen::Complete(value),
            (Some(value), None, Some(why)) => Seen::Cut(value, unknown(why)),
            (Some(value), Some(error), _) => Seen::Stale(value, unknown(&error.message)),
            (None, Some(error), _) => Seen::Unread(unknown(&error.message)),
            (None, None, _) => {
                Seen::Unread(unknown(self.absence(source).unwrap_or("it has not been read")))
            }
        }
    }

    /// How well a source is known, whatever its rows.
    pub fn state_of(&self, source: &Source) -> Seen<'_, ()> {
        self.seen(source, |_| Some(()))
    }

    pub fn read_at(&self, source: &Source) -> Option<Moment> {
        self.latest(source)?.reading.as_ref().map(|&(at, _)| at)
    }

    /// Why the latest read failed, if it did.
    pub fn error(&self, source: &Source) -> Option<&RequestError> {
        self.latest(source)?.error()
    }

    /// What the server said it lacks, in place of a reading.
    pub fn absence(&self, source: &Source) -> Option<&str> {
        if let Reading::Absent(why) = self.latest(source)?.reading()? { Some(why) } else { None }
    }

    pub fn has_answered(&self, source: &Source) -> bool {
        self.latest(source).is_some()
    }

    /// Every source that has answered, if only with an error.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.all().map(|latest| &latest.source)
    }

    pub fn failed_sources(&self) -> impl Iterator<Item = (&Source, &RequestError)> {
        self.all().filter_map(|latest| Some((&latest.source, latest.error()?)))
    }

    /// True only if its tables are known, and none has an engine of these names.
    pub fn has_no_table_of(&self, families: &[&str]) -> bool {
        self.tables()
            .complete()
            .is_ok_and(|all| all.iter().all(|table| !families.contains(&&*table.family)))
    }

    pub fn is_up(&self) -> bool {
        self.pulse().fresh().is_some()
    }

    /// A node that has yet to answer is neither up nor down.
    pub fn is_down(&self) -> bool {
        self.error(&Source::Pulse).is_some()
    }

    pub fn trend(&self, gauge: Gauge) -> Option<&Trend> {
        self.plain.get(gauge.source)?.as_ref()?.trends.get(gauge.key)
    }

    /// `Answer::Same` if this answer says nothing new.
    pub fn condense(&self, source: &Source, answer: Answer) -> Answer {
        let Some(latest) = self.latest(source) else { return answer };
        let (reading, cut) = match &answer {
            Answer::Read(reading) => (reading, None),
            Answer::Cut(reading, why) => (reading, Some(why)),
            Answer::Same | Answer::Failed(_) | Answer::Dropped => return answer,
        };
        if latest.reading() == Some(reading) && latest.cut.as_ref() == cut {
            Answer::Same
        } else {
            answer
        }
    }

    /// Keeps the answer. Trends cost time, so only a history that is diagnosed follows them.
    pub fn note(&mut self, at: Moment, source: &Source, answer: &Answer, with_trends: bool) {
        let unread = || Latest {
            source: source.clone(),
            reading: None,
            cut: None,
            error: None,
            trends: Arc::default(),
        };
        let mut latest = self.latest(source).map_or_else(unread, Latest::clone);
        let (reading, cut) = match (answer, &latest.reading) {
            (Answer::Read(reading), _) => (reading.clone(), None),
            (Answer::Cut(reading, why), _) => (reading.clone(), Some(why.clone())),
            (Answer::Same, Some((_, reading))) => (reading.clone(), latest.cut.clone()),
            (Answer::Same, None) => return,
            (Answer::Dropped, _) => return self.put(source, None),
            (Answer::Failed(error), _) => {
                if *source == Source::Pulse {
                    self.lost_at = Some(at);
                }
                latest.error = Some((at, error.clone()));
                return self.put(source, Some(latest));
            }
        };
        if with_trends {
            latest.trends = latest.trends.extended(at, &reading).into();
        }
        self.put(source, Some(Latest { reading: Some((at, reading)), cut, error: None, ..latest }));
    }

    /// Answers that rebuild these readings, less their trends.
    pub fn answers(&self) -> impl Iterator<Item = (Moment, &Source, Answer)> {
        self.all().flat_map(|latest| {
            let read = latest.reading.clone().map(|(at, reading)| match &latest.cut {
                Some(why) => (at, Answer::Cut(reading, why.clone())),
                None => (at, Answer::Read(reading)),
            });
            let failed = latest.error.clone().map(|(at, error)| (at, Answer::Failed(error)));
            read.into_iter().chain(failed).map(|(at, answer)| (at, &latest.source, answer))
        })
    }

    fn all(&self) -> impl Iterator<Item = &Latest> {
        self.plain.iter().flatten().chain(self.details.values()).map(Arc::as_ref)
    }

    #[inline]
    fn latest(&self, source: &Source) -> Option<&Latest> {
        match self.plain.get(source.number()) {
            Some(Some(latest)) => Some(latest),
            _ => self.details.get(source).map(Arc::as_ref),
        }
    }

    fn put(&mut self, source: &Source, latest: Option<Latest>) {
        if Source::plain().any(|plain| plain == *source) {
            self.plain.resize(Source::TERMS.len(), None);
            self.plain[source.number()] = latest.map(Arc::new);
        } else if let Some(latest) = latest {
            Arc::make_mut(&mut self.details).insert(source.clone(), latest.into());
        } else {
            Arc::make_mut(&mut self.details).remove(source);
        }
    }
}

impl Latest {
    fn reading(&self) -> Option<&Reading> {
        self.reading.as_ref().map(|(_, reading)| reading.as_ref())
    }

    fn error(&self) -> Option<&RequestError> {
        self.error.as_ref().map(|(_, error)| error)
    }
}

impl Trends {
    fn get(&self, key: u64) -> Option<&Trend> {
        self.trends.get(self.keys.binary_search(&key).ok()?)
    }

    /// A gauge that the reading no longer has is forgotten.
    fn extended(&self, at: Moment, reading: &Reading) -> Self {
        let mut all = Vec::with_capacity(self.keys.len());
        reading.gauges(&mut |gauge, value| {
            let trend = match self.get(gauge.key) {
                Some(trend) => trend.extended(at, value, gauge.kept),
                None => Trend::new(at, value),
            };
            all.push((gauge.key, trend));
        });
        all.sort_by_key(|&(key, _)| key);
        all.dedup_by_key(|&mut (key, _)| key);
        let (keys, trends): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        Self { keys: keys.into(), trends: trends.into() }
    }
}
