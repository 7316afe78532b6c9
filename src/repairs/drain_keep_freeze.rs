//! Emptying a frozen queue with the smallest change.

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{
        freeze::{Deadlock, maker},
        steps::{configure, once_where_shared, sync, undoable},
    },
};
use crate::{
    diagnosis::{
        Finding,
        freezes::{has_merges_queued, is_blocked_by_stop},
    },
    history::Replica,
    model::{
        ASSIGN_NO_MERGES, Finish, Lock, NodeId, Remedy, Setting, Statement, Step, SyncMode,
        text::list,
    },
    sources::Source,
};

pub struct DrainKeepFreeze;

impl Repair for DrainKeepFreeze {
    fn about(&self) -> About {
        let help = "Lets one replica make the part if none has it, starts merges where a STOP blocks one, syncs, checks that part names \
            agree across the shard, and puts everything back. Replicas that a client waits on come last";
        About::new("drain-keep-freeze", Takes::Finding, help)
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        match Deadlock::of(finding)? {
            Deadlock::Freeze | Deadlock::AllOnlyFetch => Some(Target::of(finding)),
            Deadlock::BareStop => None,
        }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let summary = "Let the queued merges finish, then disable merges again as before.";
        let mut remedy = job.remedy(summary).finish(Finish::CompareParts);
        let mut turns = Vec::new();
        for set in job.sets() {
            remedy.steps.extend(stop_assigning_merges(&set));
            let maker = maker(&set);
            let queued = set.into_iter().filter(|&replica| has_merges_queued(replica));
            turns.extend(queued.map(|replica| (replica, maker == Some(replica))));
        }
        // A waiter resumes the moment its own queue is empty, so its turn comes as late as it can.
        turns.sort_by_key(|&(replica, makes)| (!makes, replica.is_seen_awaited()));
        for &(replica, makes) in &turns {
            if makes && replica.is_halted_by(Setting::AlwaysFetchMergedPart) {
                let change = vec![(Setting::AlwaysFetchMergedPart, Some(0))];
                remedy.steps.push(
                    configure(replica, change, "let this replica make the part that nobody has")
                        .for_now(),
                );
            }
            if is_blocked_by_stop(replica) {
                let start = Statement::Start(replica.name().clone(), Lock::Merges);
                remedy.steps.push(undoable(replica, start, "let its queued merge run").for_now());
            }
            remedy.steps.push(sync(replica, SyncMode::Strict));
        }

        let awaited = list(
            turns
                .iter()
                .filter(|(replica, _)| replica.is_seen_awaited())
                .map(|(replica, _)| replica.id()),
        );
        if !awaited.is_empty() {
            remedy =
                remedy.risk(format!("The migration that waits on {awaited} will resume at once."));
        }
        if turns.iter().any(|&(replica, makes)| makes && replica.is_seen_awaited())
            && turns.len() > 1
        {
            remedy = remedy.risk("The part has to be made where a sync waits, which returns before the peers have it.");
        }
        Ok(remedy
            .risk("Merges may be disabled on purpose. The queued merge replaces its source parts."))
    }
}

/// One replica without the freeze would keep assigning merges, and deadlock the table again.
fn stop_assigning_merges(set: &[Replica<'_>]) -> Vec<Step> {
    let purpose = "keep it from assigning merges, or the deadlock returns. This setting is not put back afterwards";
    let unfrozen = once_where_shared(
        set.iter().copied().filter(|replica| !replica.is_halted_by(ASSIGN_NO_MERGES.0)),
    );
    unfrozen
        .into_iter()
        .map(|replica| configure(replica, vec![ASSIGN_NO_MERGES], purpose))
        .collect()
}
