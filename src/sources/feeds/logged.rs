//! The feeds that only a log tells of, and only those on which a delivery has failed lately.

use super::error;
use crate::{
    model::Feed,
    sources::{
        logs::{
            cursor::{Digest, Microseconds, advance},
            deliveries::{Deliveries, DeliveryLog},
        },
        support::server::{Read, Server},
    },
    sql::parse_table_name,
};

pub async fn read<Log: DeliveryLog>(server: &Server<'_>) -> Read<Vec<Feed>> {
    let covered = advance::<Deliveries<Log>>(server).await?;
    let mut feeds = Vec::new();
    server.remembered(|known: &mut Deliveries<Log>| {
        known.0.trim(covered.now, Deliveries::<Log>::SPAN);
        for group in known.0.groups() {
            let Some(all) = group.failures_after(Microseconds::default()) else { continue };
            let Some(table) = parse_table_name(&group.about.full_name) else { continue };
            feeds.push(Feed {
                delivered: group.succeeded.time(),
                error: Some(error(group.about.message.clone(), all.count, all.first, all.last)),
                // Nothing tries these rows again, so later deliveries do not make up for them.
                is_failing: true,
                ..Feed::new(table, Log::KIND)
            });
        }
    });
    Ok(feeds)
}
