//! Every `SYSTEM STOP …`, whether or not something waits behind it yet.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind, Scope,
        docket::{Cause, Docket, MOST_SHOWN},
        finding::Finding,
        freezes::logged_targets,
        inquiry::Inquiry,
        locks::stop_on,
        trace::lock_cause,
    },
    history::Replica,
    model::{Lock, Severity, text::count},
};

pub struct Stopped(pub Lock);

impl Rule for Stopped {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let lock = self.0;
        let targets = inquiry.history.nodes().flat_map(|node| logged_targets(node, lock));
        for stop in targets.filter_map(|replica| stop_on(replica, lock)) {
            let replica = stop.replica;
            let is_part_of_freeze = lock == Lock::Merges
                && (replica.has_freeze_settings()
                    || replica.fresh_entries().any(|entry| lock.holds(entry))
                    || docket.on_table(Kind::MergeFreezeDeadlock, replica.name()).is_some());
            let stalls_export = lock == Lock::Moves
                && inquiry.exports.iter().any(|export| export.is_stalled_on(replica.name()));
            if !is_part_of_freeze && !stalls_export {
                let age = stop.logged.map(|logged| replica.node.age(logged.at));
                let cause = lock_cause(stop);
                let has_victims = docket.case(cause.kind, cause.subject.clone()).is_some();
                docket.file(&Cause { age: age.filter(|_| !has_victims), ..cause });
            }
        }
    }
}

impl Wording for Stopped {
    fn severity(&self, finding: &Finding) -> Severity {
        let least = if self.cancelled_pulls(finding).is_empty() {
            Severity::Info
        } else {
            Severity::Warning
        };
        finding.felt_severity().max(least)
    }

    fn summary(&self, finding: &Finding) -> String {
        let behind = self.cancelled_pulls(finding).iter().map(|replica| replica.unpulled()).max();
        let effect = match behind.filter(|_| finding.victims().is_empty()) {
            Some(0) => ", so the replica falls behind".into(),
            Some(behind) => format!(", with {} not pulled", count(behind, "log entry")),
            None if finding.victims().is_empty() => "; nothing waits yet".into(),
            None => format!(", so {}", finding.worst_effect()),
        };
        let is_server_wide = finding.scope == Scope::Node;
        format!(
            "{}STOP {} is in force{effect}",
            if is_server_wide { "a server-wide " } else { "" },
            self.0
        )
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let cancelled = |replica: &Replica<'_>| {
            format!(
                "{} reports \"Log pulling is cancelled\"; its queue and delay show nothing",
                replica.id()
            )
        };
        let mut lines: Vec<_> =
            self.cancelled_pulls(finding).iter().take(MOST_SHOWN).map(cancelled).collect();
        for replica in finding.replicas().into_iter().take(MOST_SHOWN) {
            match stop_on(replica, self.0) {
                Some(stop) => lines.extend(stop.evidence()),
                None => lines.push(format!(
                    "STOP {} on {} is inferred from its effect",
                    self.0,
                    replica.id()
                )),
            }
        }
        lines
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "Ask why it was stopped before you start it. A restart of the server also ends a STOP."
                .into(),
        ]
    }
}

impl Stopped {
    fn cancelled_pulls<'a>(&self, finding: &'a Finding) -> Vec<Replica<'a>> {
        let mut replicas = if self.0 == Lock::LogPulling { finding.replicas() } else { Vec::new() };
        replicas.retain(|replica| {
            replica.fresh_state().is_some_and(|state| !state.pull_exception.is_empty())
        });
        replicas
    }
}
