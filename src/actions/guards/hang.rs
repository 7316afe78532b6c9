//! A step that is bound to hang.

use super::{effects, lets_merge};
use crate::{
    diagnosis::Snapshot,
    history::Replica,
    model::{Danger, Finish, Remedy, Setting, SyncMode},
    operations,
    operations::{At, Effect, Recovery},
    repairs,
};

pub fn predict(snapshot: &Snapshot, remedy: &Remedy) -> Vec<Danger> {
    let history = &snapshot.history;
    let (mut dangers, mut lets_merges_run) =
        (Vec::new(), matches!(remedy.finish, Finish::TakeBack(_) | Finish::CompareParts));
    for step in &remedy.steps {
        // From here on, today's queues say nothing.
        if operations::of(&step.statement).recovery(None) == Recovery::ForwardOnly {
            break;
        }
        let at = At { history, step, remedy, undoing: None };
        lets_merges_run |= lets_merge(at).into_iter().any(|replica| can_merge(at, replica));
        for effect in effects(at) {
            if let Effect::Awaits(replica, mode) = effect {
                dangers.extend(blocked(snapshot, replica, mode, lets_merges_run));
            }
        }
    }
    dangers
}

fn blocked(
    snapshot: &Snapshot,
    replica: Replica<'_>,
    mode: SyncMode,
    lets_merges_run: bool,
) -> Option<Danger> {
    let blockers = match snapshot.sync_blockers(replica, mode) {
        Ok(blockers) => blockers,
        // A sync is bounded and changes nothing, but the operator should know that it may hang.
        Err(unknown) => {
            return Some(Danger::unknown("Whether a sync would hang", replica.id(), unknown));
        }
    };
    let (blocker, finding) =
        blockers.into_iter().find(|(_, finding)| !(lets_merges_run && finding.kind.is_freeze()))?;
    let instead = match repairs::recommended(finding) {
        Some(remedy) => format!("Run `chtriage fix {}` ({remedy}) instead.", finding.id),
        None => "Deal with that first; `chtriage check` says how.".into(),
    };
    Some(Danger::new(format!(
        "A {mode} sync on {} is certain to hang: {blocker}. {instead}",
        replica.id()
    )))
}

/// A RESET leads back to the server's config, which may forbid merging too.
fn can_merge(at: At<'_>, replica: Replica<'_>) -> bool {
    const ONLY_FETCH: Setting = Setting::AlwaysFetchMergedPart;
    let config_lets_it =
        |peer: &Replica<'_>| peer.server_default(ONLY_FETCH).is_none_or(|value| value == 0);
    at.step.sets(ONLY_FETCH) == Some(Some(0))
        || at.history.replica_set(replica).iter().any(config_lets_it)
}
