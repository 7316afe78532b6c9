//! When a shape of query last succeeded on this node, for any user. It looks back a day.

use std::time::Duration;

use super::{
    logs::{
        cursor::{Covered, Microseconds, ROW_TIME, advance, look_back},
        queries::{Followed, PERIOD_SECONDS, Queries, Shape, stretch},
    },
    support::{
        declaration::Declaration,
        server::{Read, Server},
    },
};
use crate::model::ServerTime;

pub type Output = Option<ServerTime>;
pub const SOURCE: Declaration<Output> = Declaration {
    nothing: || Some(None),
    ..Declaration::value("system.query_log").detail(PERIOD_SECONDS).stretched(stretch)
};

const LOOK_BACK: Duration = Duration::from_secs(86_400);

/// Only the first read scans the past. From then on the cursor follows the shape.
pub async fn read(server: &Server<'_>, shape: &Shape) -> Read<Output> {
    let Covered { now, .. } = advance::<Queries>(server).await?;
    let followed = server.remembered(|known: &mut Queries| {
        known.followed.get(shape).map(|followed| (followed.succeeded, followed.cut.clone()))
    });
    let succeeded = match followed {
        Some((succeeded, cut)) => {
            if let Some(why) = cut {
                server.mark_cut(why);
            }
            succeeded
        }
        None => in_the_past(server, shape).await?,
    };
    let followed = Followed { asked: now, succeeded, cut: server.why_cut() };
    server.remembered(|known: &mut Queries| known.followed.insert(shape.clone(), followed));
    Ok(Some(succeeded.time()).filter(|at| at.is_set()))
}

async fn in_the_past(server: &Server<'_>, shape: &Shape) -> Read<Microseconds> {
    let latest = look_back(server, "query_log", LOOK_BACK, |rows| async move {
        let sql = format!(
            "SELECT max({ROW_TIME}) AS value FROM {rows} AND type = 'QueryFinish' AND {}",
            shape.condition()
        );
        server.values(&sql).await
    });
    Ok(latest.await?.pop().unwrap_or_default())
}
