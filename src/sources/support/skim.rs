//! Cheap signs that spare a read. Planning a query costs a server far more than scanning an empty table.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use serde::de::IgnoredAny;
use tokio::time::Instant;

use super::server::{Limit, NoRows, Read, Request, Server};
use crate::{
    model::RequestError,
    sources::{Lane, Reading, Source},
};

/// After a sign, this many reads go without asking for one, so that a busy node is seldom asked twice.
const READS_AFTER_A_SIGN: u32 = 10;
/// A sign that fails takes its whole request with it, though the source itself may be readable.
const READS_AFTER_A_FAILURE: u32 = 150;
const LONGEST_KEPT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// A source may ask for a sign first. A verdict rests on that for the sources that are read seldom.
    #[default]
    Skim,
    /// For a reading that somebody waits for: the rows themselves.
    Full,
}

/// How many more reads of each source go without a sign.
#[derive(Default)]
struct Busy(HashMap<Source, u32>);

/// The last reading of each source that asked for it to be kept.
#[derive(Default)]
struct Shelf(HashMap<Source, Kept>);

#[derive(Clone)]
struct Kept {
    reading: Arc<Reading>,
    at: Instant,
    stamp: Option<u64>,
}

impl Server<'_> {
    pub fn is_skim(&self) -> bool {
        self.depth == Depth::Skim
    }

    /// Ends a skim with nothing to show, unless the read may have rows.
    pub async fn unless_empty(&self, signs: &[&str]) -> Read<()> {
        if self.may_have(signs).await? {
            Ok(())
        } else {
            Err(NoRows::Known(self.source.nothing().into()))
        }
    }

    /// False only in a skim, when no sign has a row. A sign is what follows `SELECT 1 FROM`,
    /// and one of them has to have a row whenever the read would.
    pub async fn may_have(&self, signs: &[&str]) -> Result<bool, RequestError> {
        let is_busy = |busy: &mut Busy| match busy.0.get_mut(self.source) {
            Some(left @ 1..) => {
                *left -= 1;
                true
            }
            _ => false,
        };
        if !self.is_skim() || self.remembered(is_busy) {
            return Ok(true);
        }
        let answer = try_join_all(signs.iter().map(|sign| self.has_row(sign))).await;
        let reads = match &answer {
            Ok(shown) if !shown.contains(&true) => return Ok(false),
            Ok(_) => READS_AFTER_A_SIGN,
            Err(_) => READS_AFTER_A_FAILURE,
        };
        self.remembered(|busy: &mut Busy| busy.0.insert(self.source.clone(), reads));
        answer.map(|_| true)
    }

    pub async fn has_row(&self, sign: &str) -> Result<bool, RequestError> {
        let limit =
            if self.source.terms().lane == Lane::Remote { Limit::Long } else { Limit::Usual };
        Ok(!self.request::<IgnoredAny>(Request::Sign(sign.into(), limit)).await?.is_empty())
    }

    /// Ends a skim with the kept reading, if `sql` selects that reading's stamp as `value`.
    pub async fn unless_unchanged(&self, sql: &str) -> Read<()> {
        let Some(Kept { reading, at, stamp: Some(stamp) }) = self.young(self.source) else {
            return Ok(());
        };
        // A restart can change what no stamp covers, such as a macro.
        let sql = format!("SELECT value FROM ({sql}) WHERE uptime() > {}", at.elapsed().as_secs());
        if self.values::<u64>(&sql).await? == [stamp] {
            Err(NoRows::Known(reading))
        } else {
            Ok(())
        }
    }

    /// Asks for this reading to be kept. A stamp is a number that changes whenever the reading would.
    pub fn mark_kept(&self, stamp: Option<u64>) {
        let _ = self.stamp.set(stamp);
    }

    /// Another source's kept reading, in a skim.
    pub fn kept(&self, source: &Source) -> Option<Arc<Reading>> {
        self.young(source).map(|kept| kept.reading)
    }

    fn young(&self, source: &Source) -> Option<Kept> {
        let kept = self.remembered(|shelf: &mut Shelf| shelf.0.get(source).cloned());
        kept.filter(|kept| self.is_skim() && kept.at.elapsed() < LONGEST_KEPT)
    }

    /// Of two equal readings it keeps the first, which the history has too.
    pub(super) fn keep_if_marked(&self, reading: Reading) -> Arc<Reading> {
        let Some(&stamp) = self.stamp.get() else { return reading.into() };
        self.remembered(|shelf: &mut Shelf| {
            let last = shelf.0.remove(self.source).map(|kept| kept.reading);
            let reading = last.filter(|last| **last == reading).unwrap_or_else(|| reading.into());
            shelf.0.insert(
                self.source.clone(),
                Kept { reading: reading.clone(), at: Instant::now(), stamp },
            );
            reading
        })
    }
}
