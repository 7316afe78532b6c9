//! A frozen table with nothing queued. That may be just what a migration needs, so it is no alarm.

use std::collections::HashSet;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Case, Cause, Docket, MOST_SHOWN},
        finding::Finding,
        freezes::halting_settings,
        inquiry::Inquiry,
        locks::stop_on,
    },
    history::Replica,
    model::{Lock, Severity, text::count},
};

pub struct Frozen;

impl Rule for Frozen {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        // Where the freeze holds something up, that finding tells of it.
        let tells =
            |case: &&Case<'_>| case.kind.is_freeze() && case.kind.traits().least > Severity::Info;
        let told: HashSet<_> =
            docket.cases().iter().filter(tells).filter_map(|case| case.cause.table).collect();
        for table in inquiry.freezes.iter().filter(|table| !told.contains(table)) {
            for cause in inquiry.history.tables_named(table).into_iter().filter_map(cause) {
                docket.file(&cause);
            }
        }
    }
}

impl Wording for Frozen {
    fn summary(&self, finding: &Finding) -> String {
        match &finding.table {
            _ if !finding.victims().is_empty() => {
                finding.because("merges are disabled by settings")
            }
            Some(_) => format!(
                "merges are disabled on {}; nothing is stuck",
                count(finding.replicas().len(), "replica")
            ),
            None => format!(
                "the server config holds merges back on {}",
                count(finding.nodes.len(), "node")
            ),
        }
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let stops = finding
            .replicas()
            .into_iter()
            .take(MOST_SHOWN)
            .filter_map(|replica| stop_on(replica, Lock::Merges));
        finding.details().into_iter().chain(stops.flat_map(|stop| stop.evidence())).collect()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "If a migration still needs merges to be disabled, leave it so. Parts pile up meanwhile.".into(),
        ]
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
