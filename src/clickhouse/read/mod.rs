//! Every read. Replies are aggregated and truncated on the server, and sorted here.
//!
//! 64-bit numbers are selected as `Float64`: JSON would quote them or not by a setting that a
//! `readonly = 1` login cannot choose.

mod activity;
pub mod exports;
mod log;
mod queue;
mod server;
mod tables;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{sync::Mutex, time::Instant};

use super::{catalog::Catalog, code, explain, link::Link};
use crate::{
    model::{Reading, RequestError, Source},
    sql::mask_secrets,
};

type Read = Result<Reading, RequestError>;

/// Tables appear while a server runs: `query_log` does at its first flush.
const CATALOG_LIFETIME: Duration = Duration::from_secs(15);

/// Reads one server, and remembers what makes the next read cheaper.
pub struct Reader {
    pub link: Link,
    catalog: Mutex<Option<(Instant, Arc<Catalog>)>>,
    log: Mutex<log::Tail>,
    lost: AtomicBool,
    misrouted: AtomicBool,
}

impl Reader {
    /// The known reader if the link leads where its own does, or else a new one.
    pub fn renew(known: Option<Arc<Self>>, link: Link) -> Arc<Self> {
        let same = |known: &Arc<Self>| {
            let old = &known.link;
            (&old.endpoint.url, &old.uuid, &old.relay)
                == (&link.endpoint.url, &link.uuid, &link.relay)
                && !known.is_misrouted()
        };
        known.filter(same).unwrap_or_else(|| {
            let (catalog, log, lost, misrouted) = Default::default();
            Arc::new(Self { link, catalog, log, lost, misrouted })
        })
    }

    /// Whether the link has stopped working, so that discovery should look for another.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed) || self.is_misrouted()
    }

    /// Whether the link has ever led to the wrong server.
    pub fn is_misrouted(&self) -> bool {
        self.misrouted.load(Ordering::Relaxed)
    }

    pub fn set_lost(&self, lost: bool, misrouted: bool) {
        self.lost.store(lost, Ordering::Relaxed);
        self.misrouted.fetch_or(misrouted, Ordering::Relaxed);
    }

    pub async fn read(&self, source: &Source) -> Read {
        let answer = self.dispatch(source).await;
        if answer.as_ref().is_err_and(|error| error.code() == Some(code::UNKNOWN_TABLE)) {
            // A restart took a table away. That is an absence, which a new catalog shows.
            *self.catalog.lock().await = None;
            return self.dispatch(source).await;
        }
        answer
    }

    async fn dispatch(&self, source: &Source) -> Read {
        match source {
            Source::Pulse => self.pulse().await.map(Reading::Pulse),
            Source::Access => self.access().await,
            Source::Grant(statement) => self.missing_grant(statement).await,
            Source::Disks => self.disks().await,
            Source::Failpoints => self.failpoints(false).await,
            Source::FailpointsOnRequest => self.failpoints(true).await,
            Source::Tables => self.tables().await,
            Source::Defaults => self.defaults().await,
            Source::Replicas => self.replicas().await,
            Source::Keeper => self.keeper(None).await,
            Source::Peers(table) => self.keeper(Some(table)).await,
            Source::Crowding => self.crowding().await,
            Source::Parts(table, partition) => self.parts(table, partition.as_ref()).await,
            Source::ExpiredParts(table) => self.expired_parts(table).await,
            Source::Queue => self.queue().await,
            Source::Entries(table) => self.entries(table).await,
            Source::Work => self.work().await,
            Source::Processes => self.processes().await,
            Source::Mutations => self.mutations().await,
            Source::DdlQueue => self.ddl_queue().await,
            Source::QueryLog => self.query_log().await,
            Source::PartReads(table) => self.part_reads(table).await,
            Source::Exports => self.exports().await,
            Source::Uploads => self.uploads().await,
            Source::ExportDetail(task) => self.export_detail(task).await,
            Source::ExportCommit(task) => self.export_commit(task).await,
        }
    }

    async fn catalog(&self) -> Result<Arc<Catalog>, RequestError> {
        let mut cached = self.catalog.lock().await;
        match &*cached {
            Some((at, catalog)) if at.elapsed() < CATALOG_LIFETIME => Ok(catalog.clone()),
            _ => {
                let catalog = Arc::new(Catalog::probe(&self.link).await?);
                Ok(cached.insert((Instant::now(), catalog)).1.clone())
            }
        }
    }
}

/// SQL for an exception column without its stack trace.
fn cut(column: &str) -> String {
    format!("substring(splitByString(', Stack trace', toString({column}))[1], 1, 1200)")
}

/// Makes an exception text fit to keep.
fn tidy(exception: &mut String) {
    if !exception.is_empty() {
        *exception = mask_secrets(&explain::exception(exception));
    }
}

fn absent(why: &str) -> Read {
    Ok(Reading::Absent(why.into()))
}
