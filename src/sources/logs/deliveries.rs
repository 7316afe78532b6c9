//! What is gathered from the logs of asynchronous inserts and of views: the deliveries that failed, by table.

use std::{marker::PhantomData, time::Duration};

use serde::Deserialize;

use super::{
    cursor::{Digest, Stretch},
    failures::{Failures, Grouping},
};
use crate::{
    model::{FeedKind, RequestError},
    sources::support::server::{Server, exception_of},
};

pub trait DeliveryLog: Default + Send + 'static {
    const KIND: FeedKind;
    const NAME: &str;
    /// A condition on a row.
    const HAS_FAILED: &str;
    /// SQL for its table's full name, as SQL spells it.
    const TABLE: &str;
}

#[derive(Default)]
pub struct AsyncInserts;

impl DeliveryLog for AsyncInserts {
    const KIND: FeedKind = FeedKind::AsyncInserts;
    const NAME: &str = "asynchronous_insert_log";
    const HAS_FAILED: &str = "status != 'Ok'";
    const TABLE: &str =
        "concat('`', replaceAll(database, '`', '``'), '`.`', replaceAll(table, '`', '``'), '`')";
}

#[derive(Default)]
pub struct Views;

impl DeliveryLog for Views {
    const KIND: FeedKind = FeedKind::MaterializedView;
    const NAME: &str = "query_views_log";
    const HAS_FAILED: &str = "exception_code != 0";
    const TABLE: &str = "toString(view_name)";
}

#[derive(Deserialize)]
pub struct About {
    pub full_name: String,
    pub message: String,
}

#[derive(Default)]
pub struct Deliveries<Log>(pub Failures<About>, PhantomData<Log>);

impl<Log: DeliveryLog> Digest for Deliveries<Log> {
    const LOG: &str = Log::NAME;
    /// Less than that of `query_log`, which tells whether a client was told of the failure.
    const SPAN: Duration = Duration::from_secs(270);
    const HAS_FAILED: &str = Log::HAS_FAILED;

    async fn absorb(server: &Server<'_>, stretch: &Stretch) -> Result<(), RequestError> {
        let mut groups = Vec::new();
        if stretch.signs.contains(&true)
            || server.remembered(|known: &mut Self| !known.0.is_empty())
        {
            let sql = server.remembered(|known: &mut Self| known.sql(stretch));
            groups = server.select(&sql).await?;
        }
        server.remembered(|known: &mut Self| {
            if stretch.counted.is_none() {
                *known = Self::default();
            }
            known.0.absorb(groups, stretch.now, |known, new| *known = new);
        });
        Ok(())
    }
}

impl<Log: DeliveryLog> Deliveries<Log> {
    fn sql(&self, stretch: &Stretch) -> String {
        let grouping = Grouping {
            relevant: "true",
            code: &format!("toUInt8({})", Log::HAS_FAILED),
            subject: &format!("cityHash64({})", Log::TABLE),
            variant: Log::TABLE,
            also: "false",
            about: &format!(
                "_variant AS full_name, {} AS message",
                exception_of("argMaxIf(exception, _at, _failed)")
            ),
        };
        self.0.sql(&grouping, stretch)
    }
}
