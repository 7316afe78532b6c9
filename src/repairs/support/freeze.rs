//! What the repairs of a freeze have in common.

use super::steps::{configure, once_where_shared};
use crate::{
    diagnosis::{Finding, Kind, freezes::*},
    history::Replica,
    model::{ASSIGN_NO_MERGES, Remedy, Setting, text::list},
    repairs::Target,
};

/// How a deadlock is held.
#[derive(PartialEq)]
pub enum Deadlock {
    /// One replica that only fetches is an ordinary layout, and no freeze.
    BareStop,
    /// Merges are still assigned, so this is no freeze, but a setting that nobody should have everywhere.
    AllOnlyFetch,
    Freeze,
}

impl Deadlock {
    pub fn of(finding: &Finding) -> Option<Self> {
        let sets = finding
            .history()
            .replica_sets(&Target::of_kind(Kind::MergeFreezeDeadlock, finding)?.replicas);
        let all = sets.concat();
        let can_merge =
            |set: &Vec<Replica<'_>>| set.iter().any(|replica| !replica.has_freeze_settings());
        Some(if all.iter().any(|replica| replica.is_halted_by(ASSIGN_NO_MERGES.0)) {
            Self::Freeze
        } else if sets.iter().all(can_merge) {
            Self::BareStop
        } else if all.into_iter().any(is_blocked_by_stop) {
            Self::Freeze
        } else {
            Self::AllOnlyFetch
        })
    }
}

/// The finding's table in every shard, if any replica has a freeze setting of its own.
pub fn frozen_by_itself(finding: &Finding) -> Option<Vec<Replica<'_>>> {
    let everywhere = finding.history().tables_named(finding.table.as_ref()?);
    if everywhere.iter().all(|&replica| own_freeze(replica).is_empty()) {
        return None;
    }
    Some(everywhere)
}

/// Resets the table's own settings that disable merges.
pub fn with_resets(mut remedy: Remedy, replicas: &[Replica<'_>]) -> Remedy {
    let frozen = replicas.iter().copied().filter(|&replica| !own_freeze(replica).is_empty());
    for replica in once_where_shared(frozen) {
        let changes = own_freeze(replica).into_iter().map(|setting| (setting, None)).collect();
        remedy.steps.push(configure(replica, changes, "go back to the server's own values"));
    }
    remedy = remedy
        .risk("Merges may be disabled on purpose. Once they run, parts merge and get new names.");
    for setting in Setting::FREEZE {
        let halts = |replica: &&Replica<'_>| {
            replica
                .server_default(setting)
                .is_some_and(|value| setting.halts(value, replica.table.engine))
        };
        let nodes = list(replicas.iter().filter(halts).map(|replica| replica.id()));
        if !nodes.is_empty() {
            remedy = remedy.risk(format!(
                "The server config of {nodes} sets {setting} too, so merges stay disabled."
            ));
        }
    }
    if replicas.iter().any(|replica| replica.table.shares_settings()) {
        remedy = remedy.risk("Here one ALTER reaches every replica, so it is sent once.");
    }
    remedy
}

/// The replica that is to make the parts that nobody has, if there are any.
pub fn maker<'a>(set: &[Replica<'a>]) -> Option<Replica<'a>> {
    let unmade: Vec<_> = queued_merges(set)
        .filter(|merge| !set.iter().any(|&replica| has_result(replica, merge)))
        .collect();
    // Entries beyond the sample may be unmade too.
    let hides_merges = |replica: &Replica<'_>| {
        has_unlisted_merges(*replica) && set.iter().all(|&peer| has_merges_queued(peer))
    };
    if unmade.is_empty() && !set.iter().any(hides_merges) {
        return None;
    }
    let lacks_sources = |replica: Replica<'_>| {
        unmade
            .iter()
            .flat_map(|merge| &merge.source_parts)
            .any(|source| replica.has_part(source) == Some(false))
    };
    let candidates = set.iter().copied().filter(|&replica| has_merges_queued(replica));
    candidates.min_by_key(|&replica| {
        (
            lacks_sources(replica),
            replica.is_seen_awaited(),
            replica.is_halted_by(Setting::AlwaysFetchMergedPart),
        )
    })
}
