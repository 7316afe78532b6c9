//! A frozen table with nothing queued. That may be just what a migration needs, so it is no alarm.

use super::Kind;
use crate::{
    diagnosis::{
        docket::{Case, Cause, Docket},
        freezes::halting_settings,
        inquiry::Inquiry,
        locks::stop_on,
        remedies,
    },
    model::{Finding, Lock, Replica, TableName, text::count},
};

pub fn detect<'a>(inquiry: &Inquiry<'a>, freezes: &[TableName], docket: &mut Docket<'a>) {
    for table in freezes {
        for replica in inquiry.history.tables_named(table) {
            if docket.on_table(Kind::MergeFreezeDeadlock, replica).is_none()
                && let Some(cause) = cause(replica)
            {
                docket.file(cause, None);
            }
        }
    }
}

pub fn cause(replica: Replica<'_>) -> Option<Cause<'_>> {
    let settings = halting_settings(replica);
    let cause = Cause::of_table(
        Kind::TableFrozen,
        replica,
        format!("{} has {}", replica.id(), settings.join(", ")),
    );
    let is_own = replica.table.overrides.keys().any(|&setting| replica.is_halted_by(setting));
    // The server's config freezes all of its tables alike: that is one finding.
    (!settings.is_empty()).then(|| if is_own { cause } else { cause.about("server config") })
}

pub fn describe<'a>(inquiry: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let replicas = case.replicas();
    finding.evidence = super::details(case);
    finding.summary = match &finding.table {
        _ if !case.victims.is_empty() => {
            format!("{}: merges are frozen by settings", case.worst_effect())
        }
        Some(_) => {
            format!("merges are frozen on {}; nothing is stuck", count(replicas.len(), "replica"))
        }
        None => {
            format!("the server config holds merges back on {}", count(finding.nodes.len(), "node"))
        }
    };
    let stops = replicas
        .iter()
        .take(super::MOST_SHOWN)
        .filter_map(|&replica| stop_on(replica, Lock::Merges));
    finding.evidence.extend(stops.flat_map(|stop| stop.evidence()));
    finding.advice.push(
        "If a migration still needs the freeze, leave it. Parts pile up while it lasts.".into(),
    );
    if let Some(table) = &finding.table {
        finding.remedies.extend(remedies::lift_own_freeze(inquiry.history, table));
    }
}
