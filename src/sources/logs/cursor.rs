//! A place in one of the server's logs, from which each pass reads on.
//!
//! Rows reach a log table late, by as much as its flush interval, but nearly in the order of their
//! times. So the place follows the newest row that was seen, and never the clock.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    model::{RequestError, RequestErrorKind, ServerTime, code},
    sources::{
        pulse,
        support::server::{Read, Server, absent},
    },
};

/// How far a row may be out of order: while watching, and for a reading that somebody waits for.
const DISORDER: Duration = Duration::from_secs(4);
const WORST_DISORDER: Duration = Duration::from_secs(120);
/// How far a row may be ahead of a clock that was read a moment ago.
pub const CLOCK_SLACK: Duration = Duration::from_secs(10);
/// A stretch that is too much for the server is tried again this many times shorter.
pub const SHORTENING: u32 = 8;
const SHORTEST_STRETCH: Duration = Duration::from_secs(5);

/// SQL for a row's time, as [`Microseconds`].
pub const ROW_TIME: &str = "toFloat64(toUnixTimestamp64Micro(event_time_microseconds))";

/// A point on a server's clock, fine enough to order the rows of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Microseconds(pub u64);

impl Microseconds {
    pub fn time(self) -> ServerTime {
        ServerTime((self.0 / 1_000_000).try_into().unwrap_or(u32::MAX))
    }
}

impl From<ServerTime> for Microseconds {
    fn from(time: ServerTime) -> Self {
        Self(u64::from(time.0) * 1_000_000)
    }
}

/// What is gathered from one log. It lives in the server's memo.
pub trait Digest: Default + Send + 'static {
    const LOG: &str;
    /// How far back the first pass reads.
    const SPAN: Duration;
    /// A condition on narrow columns. A first pass gathers nothing unless some row meets it.
    const HAS_FAILED: &str;
    /// A pass first asks which of these any new row meets.
    const SIGNS: &[&str] = &[Self::HAS_FAILED];

    /// Reads what it needs of the stretch, which overlaps the last one. On an error it changes nothing.
    fn absorb(
        server: &Server<'_>,
        stretch: &Stretch,
    ) -> impl Future<Output = Result<(), RequestError>> + Send;
}

/// The rows of one pass.
pub struct Stretch {
    /// What follows FROM, ending in a condition.
    pub rows: String,
    /// Rows up to here were in an earlier pass. `None` if what was gathered before has to go.
    pub counted: Option<Microseconds>,
    /// For each of the digest's signs, whether a row has it.
    pub signs: Vec<bool>,
    /// The time of its newest row.
    pub end: ServerTime,
    pub now: ServerTime,
}

/// The time that a digest covers.
#[derive(Clone, Copy)]
pub struct Covered {
    pub start: ServerTime,
    pub now: ServerTime,
}

#[derive(Clone, Copy)]
struct Place {
    /// Nothing is skipped from here on.
    start: ServerTime,
    newest: Microseconds,
    /// How many rows the last pass had.
    rows: u64,
}

#[derive(Default)]
struct Cursor {
    place: Option<Place>,
    /// When the last pass began, and how it ended.
    last_pass: Option<(Instant, Result<Covered, RequestError>)>,
}

#[derive(Default)]
struct Shared<D>(Arc<Mutex<Cursor>>, PhantomData<D>);

/// Brings the digest up to date. Sources that are read together share one pass.
pub async fn advance<D: Digest>(server: &Server<'_>) -> Read<Covered> {
    if !server.offers(D::LOG).await? {
        return absent(&format!("this server keeps no {}", D::LOG));
    }
    let now = pulse::recent(server).await?.now;
    let cursor = server.remembered(|shared: &mut Shared<D>| shared.0.clone());
    let mut cursor = cursor.lock().await;
    let outcome = match &cursor.last_pass {
        Some((began, outcome)) if *began >= server.began => outcome.clone(),
        _ => {
            let began = Instant::now();
            let outcome = cursor.read_on::<D>(server, now).await;
            cursor.last_pass = Some((began, outcome.clone()));
            outcome
        }
    };
    Ok(outcome?)
}

impl Cursor {
    async fn read_on<D: Digest>(
        &mut self,
        server: &Server<'_>,
        now: ServerTime,
    ) -> Result<Covered, RequestError> {
        // A clock that was set back writes its new rows behind the place.
        let mut place = self.place.filter(|place| place.newest.time().since(now) <= CLOCK_SLACK);
        let disorder = if server.is_skim() { DISORDER } else { WORST_DISORDER };
        let mut from = match place {
            Some(place) => place.newest.time().minus(disorder).max(place.start),
            None => now.minus(D::SPAN),
        };
        loop {
            let error = match pass::<D>(server, place, from, now).await {
                Ok(place) => {
                    self.place = Some(place);
                    return Ok(Covered { start: place.start, now });
                }
                Err(error) => error,
            };
            let shorter = now.since(from) / SHORTENING;
            if !is_too_much(&error) || shorter < SHORTEST_STRETCH {
                return Err(error);
            }
            from = now.minus(shorter);
            place = place.filter(|place| from <= place.newest.time());
        }
    }
}

async fn pass<D: Digest>(
    server: &Server<'_>,
    place: Option<Place>,
    from: ServerTime,
    now: ServerTime,
) -> Result<Place, RequestError> {
    #[derive(Deserialize)]
    struct Survey {
        total: u64,
        newest: Microseconds,
        signs: Vec<u8>,
    }
    let rows = rows_since(D::LOG, from);
    let last = place.unwrap_or(Place { start: from, newest: from.into(), rows: 0 });
    // A launch waits for this, and a sign costs half as much. The next pass surveys the same rows.
    if place.is_none()
        && server.is_skim()
        && !server.has_row(&format!("{rows} AND {}", D::HAS_FAILED)).await?
    {
        server.remembered(|known: &mut D| *known = D::default());
        return Ok(last);
    }
    let signs: Vec<_> = D::SIGNS.iter().map(|sign| format!("countIf({sign}) > 0")).collect();
    let survey = format!(
        "SELECT toFloat64(count()) AS total, max({ROW_TIME}) AS newest, [{}] AS signs
        FROM {rows} AND event_time <= now()",
        signs.join(", ")
    );
    let Survey { total, newest, signs } = server.select_one(&survey).await?;
    let newest = newest.max(last.newest);
    if place.is_none() || (newest, total) != (last.newest, last.rows) {
        let stretch = Stretch {
            rows: format!("{rows} AND {ROW_TIME} <= {}", newest.0),
            counted: place.map(|place| place.newest),
            signs: signs.into_iter().map(|sign| sign != 0).collect(),
            end: newest.time(),
            now,
        };
        D::absorb(server, &stretch).await?;
    }
    Ok(Place { start: last.start, newest, rows: total })
}

impl Covered {
    /// Marks the reading as cut, unless the last `span` is covered.
    pub fn admit_if_short_of(self, span: Duration, server: &Server<'_>) {
        if self.start > self.now.minus(span) {
            admit_reach(server, self.start);
        }
    }
}

pub fn admit_reach(server: &Server<'_>, start: ServerTime) {
    server.mark_cut(format!(
        "it is too large for one query of this login, and was read only back to {}",
        start.date_and_time()
    ));
}

/// What `read` selects from the last `span` of a log, or from as much of it as the server will scan.
/// It is for a question that is asked once, and is given what follows FROM.
pub async fn look_back<T, Answer: Future<Output = Result<T, RequestError>>>(
    server: &Server<'_>,
    log: &str,
    span: Duration,
    read: impl Fn(String) -> Answer,
) -> Read<T> {
    let now = pulse::recent(server).await?.now;
    let mut tried = span;
    loop {
        match read(rows_since(log, now.minus(tried))).await {
            Ok(answer) => {
                Covered { start: now.minus(tried), now }.admit_if_short_of(span, server);
                return Ok(answer);
            }
            Err(error) if is_too_much(&error) && tried / SHORTENING >= SHORTEST_STRETCH => {
                tried /= SHORTENING
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Whether a shorter stretch may succeed.
pub fn is_too_much(error: &RequestError) -> bool {
    let limits =
        [code::TIMEOUT_EXCEEDED, code::TOO_MANY_ROWS, code::TOO_MANY_BYTES, code::OUT_OF_MEMORY];
    error.kind == RequestErrorKind::Lost || error.code().is_some_and(|code| limits.contains(&code))
}

/// What follows FROM. The date is a day early, whatever the server's time zone.
pub fn rows_since(log: &str, from: ServerTime) -> String {
    let day = (from.0 / 86_400).saturating_sub(1);
    format!("system.{log} WHERE event_date >= toDate({day}) AND event_time >= {}", from.0)
}
