//! `query_log`: the only record of who stopped what, and of syncs that gave up. Oldest first.

use std::time::Duration;

use super::{
    logs::{
        cursor::{CLOCK_SLACK, Covered, SHORTENING, admit_reach, advance, is_too_much, rows_since},
        orders::{self, FAILED_SYNCS_FOR, MOST_ROWS},
        queries::{PERIOD_SECONDS, Queries, stretch},
    },
    pulse,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
};
use crate::model::{Logged, RequestError, ServerTime};

pub type Output = Vec<Logged>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.query_log").every(PERIOD_SECONDS).stretched(stretch).lane(Lane::Slow);

const LONGEST_LOOK_BACK: Duration = Duration::from_secs(30 * 86_400);
const SHORTEST_WINDOW: Duration = Duration::from_secs(60);
/// One read stops trying shorter windows after this long. The next goes on.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let Covered { start, now } = advance::<Queries>(server).await?;
    // No lock outlives a restart, so nothing before one matters but the failed syncs.
    let started = pulse::recent(server).await?.started();
    let oldest = started.min(now.minus(FAILED_SYNCS_FOR)).max(now.minus(LONGEST_LOOK_BACK));
    let reach = server.remembered(|known: &mut Queries| known.orders.reach);
    let mut reach = reach.unwrap_or(now.plus(CLOCK_SLACK));
    if reach > oldest {
        reach = reach_further(server, reach, oldest).await?;
    }
    // However long the past takes, what the cursor could cover is not left for a later read.
    if reach > start {
        match gather(server, &rows_between(start, reach)).await {
            Ok(()) => reach = start,
            Err(error) if is_too_much(&error) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let (logged, overflowed) = server.remembered(|Queries { orders, .. }: &mut Queries| {
        let logged = orders.distil(now);
        orders.reach = Some(reach);
        orders.is_blank = logged.is_empty() && reach <= oldest;
        (logged, orders.overflowed)
    });
    if reach > oldest {
        admit_reach(server, reach);
    } else if overflowed {
        server.mark_cut(format!("only its latest {MOST_ROWS} SYSTEM statements were read"));
    }
    Ok(logged)
}

/// Reads as much of the past before `reach` as one query may, and returns the new reach.
async fn reach_further(
    server: &Server<'_>,
    reach: ServerTime,
    oldest: ServerTime,
) -> Result<ServerTime, RequestError> {
    loop {
        let window = server.remembered(|known: &mut Queries| known.orders.window);
        let from = window.map_or(oldest, |window| reach.minus(window).max(oldest));
        let rows = rows_between(from, reach);
        let found = async {
            // A CREATE or RENAME matters only after a STOP, which may yet be found further back.
            if from == oldest && !server.may_have(&[&orders::sign(&rows)]).await? {
                return Ok(());
            }
            gather(server, &rows).await
        };
        match found.await {
            Ok(()) => return Ok(from),
            Err(error) if is_too_much(&error) => {
                let shorter = (reach.since(from) / SHORTENING).max(SHORTEST_WINDOW);
                server.remembered(|known: &mut Queries| known.orders.window = Some(shorter));
                if window == Some(shorter) || server.began.elapsed() > PATIENCE {
                    return Ok(reach);
                }
            }
            Err(error) => return Err(error),
        }
    }
}

async fn gather(server: &Server<'_>, rows: &str) -> Result<(), RequestError> {
    let found = orders::among(server, rows).await?;
    server.remembered(|known: &mut Queries| known.orders.extend(found));
    Ok(())
}

fn rows_between(from: ServerTime, to: ServerTime) -> String {
    format!("{} AND event_time <= {}", rows_since("query_log", from), to.0)
}
