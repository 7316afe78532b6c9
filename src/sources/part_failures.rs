//! Merges and moves that failed several times lately, with no success in their partition since.

use std::{cmp::Reverse, collections::HashSet, time::Duration};

use super::{
    logs::{
        cursor::advance,
        parts::{Event, Parts},
        queries::PERIOD_SECONDS,
    },
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, tidy},
    },
};
use crate::model::Failure;

pub type Output = Vec<Failure>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.part_log").every(PERIOD_SECONDS).lane(Lane::Slow);

const REPEATS: u64 = 3;
const LATELY: Duration = Duration::from_secs(300);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let covered = advance::<Parts>(server).await?;
    covered.admit_if_short_of(LATELY, server);
    let horizon = covered.now.minus(LATELY).into();
    let mut failures = Vec::new();
    server.remembered(|Parts(known): &mut Parts| {
        known.admit_if_overflowed(server);
        for group in known.groups() {
            let verb = match group.about.event {
                Event::MergeParts => "merge",
                Event::MovePart => "move",
                Event::NewPart => continue,
            };
            let run = group.failures_after(group.succeeded.max(horizon));
            let Some(mut error) = run.filter(|run| run.count >= REPEATS) else { continue };
            error.message.clone_from(&group.about.message);
            tidy(&mut error.message);
            let what = format!("{verb} {}", group.about.part);
            failures.push((verb, Failure { table: group.about.table(), what, error }));
        }
    });
    // The worst partition speaks for its table.
    failures.sort_by_key(|(_, failure)| Reverse(failure.error.count));
    let (mut told, mut worst) = (HashSet::new(), Vec::new());
    for (verb, failure) in failures {
        if told.insert((verb, failure.table.clone())) {
            worst.push(failure);
        }
    }
    Ok(worst)
}
