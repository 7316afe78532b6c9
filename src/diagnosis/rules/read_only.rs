//! A replica that is read-only while its node still has Keeper.

use super::{Kind, rule::Rule};
use crate::{
    diagnosis::{
        cure::Cure,
        docket::{Docket, MOST_SHOWN},
        facts::Detail,
        finding::Finding,
        inquiry::Inquiry,
        trace::{read_only_cause, start_errors},
    },
    history::Replica,
    model::{
        NodeId, Process, QueryKind, Severity,
        text::{brief, list},
    },
    sources::Source,
    sql::quote,
};

const STARTING_SECONDS: u32 = 10;

pub struct ReadOnly;

impl Rule for ReadOnly {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            let troubled = node
                .replicas()
                .fresh_rows()
                .iter()
                .filter(|state| state.read_only || state.session_expired);
            for cause in troubled.filter_map(|state| read_only_cause(node.replica(&state.table)?)) {
                // A table is read-only for a moment while it is created, dropped or loaded.
                let is_starting = cause.kind == Kind::ReplicaReadOnly
                    && node.pulse().fresh().is_some_and(|pulse| pulse.uptime < STARTING_SECONDS);
                if is_starting {
                    inquiry.defer(node);
                } else if !cause.replica.is_some_and(|replica| is_being_changed(inquiry, replica)) {
                    docket.file(&cause);
                }
            }
        }
    }

    fn severity(&self, _: &Finding) -> Severity {
        Severity::Critical
    }

    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let peers =
            |replica: Replica<'_>| (replica.id().clone(), Source::Peers(replica.name().clone()));
        finding.replicas().into_iter().take(MOST_SHOWN).map(peers).collect()
    }

    fn summary(&self, finding: &Finding) -> String {
        if has_lost_metadata(finding) {
            "read-only: its metadata is gone from Keeper"
        } else {
            "read-only: inserts and DDL fail on it"
        }
        .into()
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let answer = |replica: Replica<'_>| {
            let state = replica.fresh_keeper_state().filter(|state| !state.exception.is_empty())?;
            Some(format!("Keeper answers {}: {}", replica.id(), brief(&state.exception, 300)))
        };
        finding
            .details()
            .into_iter()
            .chain(finding.replicas().into_iter().take(MOST_SHOWN).filter_map(answer))
            .chain(errors_naming_it(finding))
            .collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let restore = format!(
            "SYSTEM RESTORE REPLICA {}",
            finding.table.as_ref().map(quote::table).unwrap_or_default()
        );
        vec![if has_lost_metadata(finding) {
            format!("Run by hand on {}: {restore}", list(finding.nodes.iter()))
        } else {
            format!(
                "A replica is read-only while it starts. If this lasts, the server's log says why; \
             if its Keeper metadata is gone, run by hand: {restore}"
            )
        }]
    }

    fn cures<'a>(&self, finding: &'a Finding) -> Vec<Cure<'a>> {
        // With an error on record, starting again would only meet it again.
        if has_lost_metadata(finding) || !errors_naming_it(finding).is_empty() {
            Vec::new()
        } else {
            vec![Cure::RestartReplica(finding.replicas())]
        }
    }
}

fn has_lost_metadata(finding: &Finding) -> bool {
    finding.replicas().into_iter().any(|replica| {
        let Some(state) = replica.fresh_keeper_state() else { return false };
        let is_listed = replica
            .replica_name()
            .is_some_and(|name| state.active.contains(name) || state.inactive.contains(name));
        state.exception.contains("No node") || (!is_listed && !state.active.is_empty())
    })
}

fn errors_naming_it(finding: &Finding) -> Vec<String> {
    let errors = |replica: Replica<'_>| {
        let own = start_errors(replica)
            .map(|error| Detail::error("starting the table", error).text(replica.id()));
        own.collect::<Vec<_>>()
    };
    finding.replicas().into_iter().take(MOST_SHOWN).flat_map(errors).collect()
}

fn is_being_changed(inquiry: &Inquiry<'_>, replica: Replica<'_>) -> bool {
    let changes_it = |process: &Process| {
        let is_ddl =
            matches!(process.query.kind, QueryKind::Reload | QueryKind::Drop | QueryKind::Other);
        is_ddl
            && process.age() < inquiry.grace()
            && process.query.text.contains(&*replica.name().table)
    };
    replica.node.processes().fresh_rows().iter().any(changes_it)
}

/// The replica will not start, because its parts are too far from what Keeper lists.
pub struct PartsDiffer;

impl Rule for PartsDiffer {
    fn severity(&self, _: &Finding) -> Severity {
        Severity::Critical
    }

    fn summary(&self, _: &Finding) -> String {
        "read-only: its parts on disk differ too much from those that Keeper lists".into()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let Some(&replica) = finding.replicas().first() else { return Vec::new() };
        let (table, name) = (
            quote::table(replica.name()),
            quote::literal(replica.replica_name().map_or("", |name| name)),
        );
        vec![
            "First check that this node has the right disk and the right {shard} macro: the server refuses to start so that a mix-up destroys nothing.".into(),
            format!(
                "To register it again, run on a peer SYSTEM DROP REPLICA {name} FROM TABLE {table}, then on {} SYSTEM RESTART REPLICA {table} and \
                 SYSTEM RESTORE REPLICA {table}. It then fetches the peers' parts, and its own stay detached until you attach them.",
                replica.id()
            ),
            "Or create the file flags/force_restore_data and restart the server. That detaches the unexpected parts of every table, \
             and rows that only they hold go missing.".into(),
        ]
    }
}
