//! A sync that is bound to hang.

use super::danger::Danger;
use crate::{
    diagnosis::{Kind, Snapshot},
    history::{History, Replica},
    model::{Approach, Remedy, Setting, Statement, Step},
};

pub fn predict(snapshot: &Snapshot, remedy: &Remedy, step: &Step) -> Option<Danger> {
    let Statement::Sync(_, mode) = step.statement else { return None };
    let replica = snapshot.history.target_of(step)?;
    let is_cured =
        |kind: Kind| kind.is_freeze() && lets_merges_run(&snapshot.history, remedy, replica);
    let (blocker, finding) = match snapshot.sync_blockers(replica, mode) {
        Ok(blockers) => blockers.into_iter().find(|(_, finding)| !is_cured(finding.kind))?,
        // A sync is bounded and changes nothing, but the operator should know that it may hang.
        Err(unknown) => {
            return Some(Danger::unknown("Whether a sync would hang", &step.node, unknown));
        }
    };
    let instead = match finding.recommended() {
        Some(remedy) => format!("Run `chtriage fix {}` ({remedy}) instead.", finding.id),
        None => "Deal with that first; `chtriage check` says how.".into(),
    };
    Some(Danger::new(format!(
        "A {mode} sync on {} is certain to hang: {blocker}. {instead}",
        step.node
    )))
}

/// Whether the remedy's earlier steps end a freeze for long enough.
fn lets_merges_run(history: &History, remedy: &Remedy, replica: Replica<'_>) -> bool {
    match remedy.approach {
        Approach::Drain | Approach::Restore(_) => true,
        Approach::Plain | Approach::Keep(_) => false,
        Approach::Lift => {
            // A RESET leads back to the server's config, which may forbid merging too.
            let config_only_fetches = |peer: &Replica<'_>| {
                peer.server_default(Setting::AlwaysFetchMergedPart).is_some_and(|value| value != 0)
            };
            let sets_a_value = |step: &Step| matches!(&step.statement, Statement::Configure(_, changes) if changes.iter().any(|(_, value)| value.is_some()));
            remedy.steps.iter().any(sets_a_value)
                || !history.replica_set(replica).iter().all(config_only_fetches)
        }
    }
}
