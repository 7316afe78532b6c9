//! What Keeper's troubles leave behind: sessions that keep expiring, and a database that it no longer knows.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, Subject},
        finding::Finding,
        inquiry::Inquiry,
    },
    history::NodeHistory,
    model::{
        code,
        text::{brief, count, span, spelt},
    },
    sources::{database_replicas, sessions},
    sql::quote,
};

const HOUR: Duration = Duration::from_secs(3600);
/// A rolling restart of Keeper ends a session once or twice.
const OFTEN: u64 = 3;
const CALM: Duration = Duration::from_secs(900);

pub struct SessionsExpiring;

impl Rule for SessionsExpiring {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            let Some(own) = node.sessions().fresh_rows().first() else { continue };
            if node.age(own.began) > CALM || own.renewed < OFTEN || has_lost_keeper(docket, node) {
                continue;
            }
            let uptime = node.pulse().fresh().map_or(0, |pulse| u64::from(pulse.uptime));
            let on_average = own.renewed * HOUR.as_secs() / uptime.max(HOUR.as_secs());
            let watched = node.trend(sessions::renewals()).map_or(0, |trend| {
                trend.latest().saturating_sub(trend.values(HOUR, 2).first().copied().unwrap_or(0))
            });
            // Writes that fail for Keeper, with others getting through in between.
            let failed = node.failed_queries().fresh_rows().iter();
            let felt = failed.filter(|own| own.error.code == code::KEEPER_EXCEPTION).any(|own| {
                own.error.count >= OFTEN
                    && own.error.last.since(own.error.first) > Duration::from_secs(60)
            });
            if on_average.max(watched).max(own.logged) >= OFTEN || felt {
                let detail = format!(
                    "{} has opened {} in the {} since it started, the last at {}",
                    node.id,
                    count(own.renewed, "new session"),
                    span(Duration::from_secs(uptime)),
                    own.began.date_and_time()
                );
                docket.file(&Cause::on_node(Kind::KeeperSessionsExpiring, node, detail).about(""));
            }
        }
    }
}

fn has_lost_keeper(docket: &Docket<'_>, node: &NodeHistory) -> bool {
    docket
        .case(Kind::KeeperLost, Subject::Other("".into()))
        .is_some_and(|case| case.sits_on(&node.id))
}

impl Wording for SessionsExpiring {
    fn summary(&self, _: &Finding) -> String {
        "Keeper sessions keep expiring, and writes fail each time".into()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let is_everywhere =
            finding.history().nodes().all(|node| !node.is_up() || finding.nodes.contains(&node.id));
        vec![if is_everywhere {
            "It happens on every node, so look at Keeper itself: its elections, the latency of its disk, and pauses for memory."
        } else {
            "Other nodes keep their sessions, so look at the network of these nodes, and for pauses of their processes."
        }
        .into()]
    }
}

pub struct DatabaseReadOnly;

/// A database is read-only while it is created or loaded.
const STARTING: Duration = Duration::from_secs(3);

impl Rule for DatabaseReadOnly {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for replica in node.database_replicas().fresh_rows().iter().filter(|own| own.read_only)
            {
                let trend = node.trend(database_replicas::position(replica));
                if has_lost_keeper(docket, node) {
                    continue;
                }
                if trend.is_none_or(|trend| trend.quiet() < STARTING) {
                    inquiry.defer(node);
                    inquiry.watch_longer();
                    continue;
                }
                let detail = format!(
                    "system.database_replicas has is_readonly = 1 on {} {}",
                    node.id,
                    brief(&replica.exception, 300)
                );
                docket.file(
                    &Cause::on_node(Kind::DatabaseReadOnly, node, detail.trim_end())
                        .about(replica.database.as_str()),
                );
            }
        }
    }
}

impl Wording for DatabaseReadOnly {
    fn summary(&self, finding: &Finding) -> String {
        format!("database {} is read-only, so all its DDL fails", spelt(&finding.facts.subject))
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![format!(
            "If its nodes are gone from Keeper, restore it, first on the replica with the newest tables. \
             The others set aside the tables that the first one lacks: SYSTEM RESTORE DATABASE REPLICA {}",
            quote::identifier(&finding.facts.subject)
        )]
    }
}
