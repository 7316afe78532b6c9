//! What keeps one kind of work from finishing on one replica.

use super::site::{Author, Site};
use crate::{
    diagnosis::{Activity, Ends, Finding, Scope, Snapshot, freezes},
    foresight::{Concern, Outlook},
    model::{EntryType, Lock, Setting, Severity, SyncMode, text::bytes},
};

const LIFT_FIRST: &str =
    "Enable merges first (START MERGES, RESET SETTING), let this finish, and then disable them.";

/// A replica with its peers, itself among them.
pub struct Shard<'s, 'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub site: &'s Site<'a>,
    pub set: Vec<&'s Site<'a>>,
}

impl<'a> Shard<'_, 'a> {
    /// For any entry of the replication log.
    pub fn to_entries(&self) -> Option<Concern> {
        self.stop(Lock::Queues)
            .or_else(|| self.stop(Lock::LogPulling))
            .or_else(|| self.read_only())
            .or_else(|| self.standing(Activity::Queue))
    }

    pub fn to_metadata(&self) -> Option<Concern> {
        self.to_entries().or_else(|| self.stuck_entry(|kind| *kind == EntryType::AlterMetadata))
    }

    pub fn to_merges(&self) -> Option<Concern> {
        let halted =
            || self.stop(Lock::Merges).or_else(|| self.everywhere(Setting::AlwaysFetchMergedPart));
        self.to_entries().or_else(|| halted().filter(|_| self.site.has_rows))
    }

    /// Parts that wait for a merge or a mutation cannot be given to another.
    pub fn to_optimize(&self) -> Option<Concern> {
        self.to_merges().or_else(|| self.stuck_entry(|kind| !kind.is_drop()))
    }

    pub fn to_mutations(&self) -> Option<Concern> {
        let unassigned = [
            Setting::MaxReplicatedMergesInQueue,
            Setting::MaxReplicatedMutationsInQueue,
            Setting::SharedMergeTreeDisableMergesAndMutationsAssignment,
        ];
        let own = || {
            (unassigned.into_iter().find_map(|setting| self.everywhere(setting)))
                .or_else(|| self.stuck_mutation())
                .or_else(|| self.stuck_entry(|kind| !kind.is_drop()))
                .or_else(|| self.no_room())
        };
        self.to_merges().or_else(|| own().filter(|_| self.site.has_rows))
    }

    pub fn to_sync(&self, mode: SyncMode) -> Option<Concern> {
        let queued = self.site.replica.is_some_and(|replica| {
            replica.fresh_entries().any(|entry| {
                mode.waits_for(&entry.kind) && self.site.stops.keys().any(|lock| lock.holds(entry))
            })
        });
        let holding = [Lock::Queues, Lock::Merges, Lock::Fetches]
            .into_iter()
            .find_map(|lock| self.stop(lock));
        let left = self
            .site
            .left_waiting
            .filter(|_| mode.waits_for(&EntryType::MutatePart))
            .and_then(|line| {
                let is_assigned = self.everywhere(Setting::MaxReplicatedMergesInQueue).is_none();
                let concern = self.to_merges().filter(|_| is_assigned)?;
                Some(Concern {
                    reason: format!("the work of line {line} waits for {}", concern.reason),
                    ..concern
                })
            });
        (self.read_only())
            .or_else(|| self.stop(Lock::LogPulling))
            .or_else(|| self.standing(Activity::Pulling))
            .or_else(|| self.stuck_entry(|kind| mode.waits_for(kind)))
            .or(holding.filter(|_| queued))
            .or(left)
    }

    /// What would hold a merge that is assigned before a sync in this mode arrives.
    pub fn to_a_coming_merge(&self, mode: SyncMode) -> Option<Concern> {
        let is_ours = |author: &Author| *author != Author::Cluster;
        let is_fresh = self.site.stops.values().chain(self.site.halts.values()).any(is_ours);
        let may_assign = is_fresh || self.everywhere(Setting::MaxReplicatedMergesInQueue).is_none();
        self.to_merges().filter(|_| may_assign && mode.waits_for(&EntryType::MergeParts))
    }

    pub fn read_only(&self) -> Option<Concern> {
        let replica = self.site.replica.filter(|replica| replica.is_seen_read_only())?;
        let cause = self.standing(Activity::Writes);
        Some(cause.unwrap_or_else(|| {
            Concern::blocked(format!("the table is read-only on {}", replica.id()))
        }))
    }

    /// A replica that Keeper lists, and that is away.
    pub fn absent_peer(&self) -> Option<Concern> {
        let away = self.site.replica?.fresh_keeper_state()?.inactive.first()?;
        Some(
            Concern::blocked(format!("replica {away} is not active"))
                .advise("Bring it back first, or do not wait for every replica."),
        )
    }

    /// A fault that the table is seen to refuse inserts for, or else one for which it may.
    pub fn to_inserts(&self) -> Option<Concern> {
        let table = self.site.replica?.name();
        let refuses = |finding: &&Finding| {
            let leaves_no_room =
                finding.scope == Scope::Node && finding.severity == Severity::Critical;
            finding.refuses_inserts_into(table)
                || (leaves_no_room && finding.kind.blocks(Activity::Inserts))
        };
        match self.faults().find(refuses) {
            Some(fault) => Some(Concern::of(fault).because(Outlook::Blocked, "it will be refused")),
            None => {
                Some(self.standing(Activity::Inserts)?.because(Outlook::Risk, "it may be refused"))
            }
        }
    }

    fn standing(&self, activity: Activity) -> Option<Concern> {
        self.faults().find(|finding| finding.kind.blocks(activity)).map(Concern::of)
    }

    /// The faults that sit on this replica, or on its whole node.
    fn faults(&self) -> impl Iterator<Item = &'a Finding> {
        let all = self.snapshot.into_iter().flat_map(|snapshot| &snapshot.diagnosis.findings);
        all.filter(|finding| {
            let is_here = self.site.replica.is_some_and(|own| finding.covers(own.id(), own.name()));
            is_here && finding.is_alarm() && !self.has_lifted(finding)
        })
    }

    fn stop(&self, lock: Lock) -> Option<Concern> {
        let stop = self.site.describe(&format!("STOP {lock}"), *self.site.stops.get(&lock)?);
        let advice = if lock == Lock::Merges {
            LIFT_FIRST.into()
        } else {
            format!("Send SYSTEM START {lock} first.")
        };
        Some(Concern::blocked(stop).advise(advice))
    }

    /// One replica without the setting does the work for all.
    fn everywhere(&self, setting: Setting) -> Option<Concern> {
        let halt = self.site.describe(&setting.to_string(), *self.site.halts.get(&setting)?);
        let is_on_all = self.set.iter().all(|peer| peer.halts.contains_key(&setting));
        is_on_all.then(|| Concern::blocked(format!("the setting {halt}")).advise(LIFT_FIRST))
    }

    fn stuck_entry(&self, is_awaited: impl Fn(&EntryType) -> bool) -> Option<Concern> {
        let mut stuck = self.snapshot?.stuck_entries(self.site.replica?);
        stuck
            .find(|(entry, finding)| is_awaited(&entry.kind) && !self.has_lifted(finding))
            .map(|(_, finding)| Concern::of(finding))
    }

    fn stuck_mutation(&self) -> Option<Concern> {
        let mut stuck = self.snapshot?.stuck_mutations(self.site.replica?);
        stuck
            .find(|(_, finding)| !self.has_lifted(finding))
            .map(|(_, finding)| Concern::of(finding))
    }

    fn no_room(&self) -> Option<Concern> {
        let replica = self.site.replica?;
        let largest = replica.parts(None).fresh_rows().iter().map(|part| part.bytes).max()?;
        let free = replica.node.disks().fresh_rows().iter().map(|disk| disk.unreserved).max()?;
        let reason = format!(
            "a part of {} does not fit into the {} free on {}",
            bytes(largest),
            bytes(free),
            replica.id()
        );
        (largest > free).then(|| Concern::blocked(reason).advise("Free some space first."))
    }

    /// Whether the statements so far have removed the cause of this finding.
    fn has_lifted(&self, finding: &Finding) -> bool {
        let Some(replica) = self.site.replica else { return true };
        let was = Site::of(replica);
        let started = |lock| was.stops.contains_key(&lock) && !self.site.stops.contains_key(&lock);
        let is_changed = started(Lock::Merges)
            || self
                .set
                .iter()
                .any(|peer| peer.replica.is_some_and(|own| Site::of(own).halts != peer.halts));
        if finding.kind.is_freeze() {
            let set: Vec<_> = self.set.iter().filter_map(|peer| peer.replica).collect();
            let is_made = freezes::queued_merges(&set)
                .all(|merge| set.iter().any(|&peer| freezes::has_result(peer, merge)));
            let can_make = |peer: &&Site<'_>| {
                !peer.halts.contains_key(&Setting::AlwaysFetchMergedPart)
                    && !peer.stops.contains_key(&Lock::Merges)
            };
            return is_changed
                && !self.site.stops.contains_key(&Lock::Merges)
                && (is_made || self.set.iter().any(can_make));
        }
        matches!(finding.kind.traits().ends, Ends::Start(lock) if started(lock))
    }
}
