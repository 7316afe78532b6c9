//! What `fix`, `act` and the menu offer: one file for each, and one line here. Nothing here does IO.

mod attach_part;
mod check_part;
mod create_missing_table;
mod disable_failpoint;
mod drain_keep_freeze;
mod drop_replica;
mod drop_safety_copy;
mod flush_distributed;
mod keep;
mod kill_export;
mod kill_mutation;
mod kill_query;
mod let_one_replica_merge;
mod lift_freeze;
mod list_failpoints;
mod re_export;
mod reload_dictionary;
mod reset_settings;
mod restart_replica;
mod restore;
mod restore_replica;
mod resume;
mod revert_column_type;
mod start;
mod start_view;
mod support;
mod sync;

pub use restore::drain_before_freezing;
pub use support::{
    action::{Action, Order, table_called},
    copy::{self as safety_copy, CopyWhen},
    repair::{About, Fit, Job, Repair, Takes, Target, Terms},
};

use crate::{
    diagnosis::Finding,
    model::{Lock, NodeId, Remedy, SyncMode},
    sources::Source,
};

/// Of two that fit one finding, the earlier is recommended.
const ALL: &[Action] = &[
    Action(&let_one_replica_merge::LetOneReplicaMerge),
    Action(&drain_keep_freeze::DrainKeepFreeze),
    Action(&lift_freeze::LiftFreeze),
    Action(&start::Start(Lock::Merges)),
    Action(&start::Start(Lock::TtlMerges)),
    Action(&start::Start(Lock::Fetches)),
    Action(&start::Start(Lock::Sends)),
    Action(&start::Start(Lock::Queues)),
    Action(&start::Start(Lock::LogPulling)),
    START_MOVES,
    Action(&start::Start(Lock::DistributedSends)),
    Action(&reset_settings::ResetSettings),
    Action(&sync::SyncReplica(SyncMode::Strict)),
    Action(&sync::SyncReplica(SyncMode::Lightweight)),
    Action(&restore_replica::RestoreReplica),
    Action(&restart_replica::RestartReplica),
    Action(&create_missing_table::CreateMissingTable),
    Action(&drop_replica::DropReplica),
    Action(&revert_column_type::RevertColumnType),
    Action(&attach_part::AttachPart),
    Action(&check_part::CheckPart),
    Action(&flush_distributed::FlushDistributed),
    Action(&reload_dictionary::ReloadDictionary),
    Action(&start_view::StartView),
    KILL_MUTATION,
    KILL_QUERY,
    DISABLE_FAILPOINT,
    LIST_FAILPOINTS,
    Action(&re_export::ReExport),
    KILL_EXPORT,
    RESUME,
    RESTORE,
    Action(&keep::Keep),
    Action(&drop_safety_copy::DropSafetyCopy),
];

// Those that a row of the console leads to.
pub const START_MOVES: Action = Action(&start::Start(Lock::Moves));
pub const KILL_MUTATION: Action = Action(&kill_mutation::KillMutation);
pub const KILL_QUERY: Action = Action(&kill_query::KillQuery);
pub const DISABLE_FAILPOINT: Action = Action(&disable_failpoint::DisableFailpoint);
pub const LIST_FAILPOINTS: Action = Action(&list_failpoints::ListFailpoints);
pub const KILL_EXPORT: Action = Action(&kill_export::KillExport);
pub const RESUME: Action = Action(&resume::Resume);
pub const RESTORE: Action = Action(&restore::Restore);

/// The repairs that the evidence says will work, the recommended one first.
pub fn aimed_at(finding: &Finding) -> impl Iterator<Item = (Action, Target<'_>)> {
    ALL.iter().filter_map(|&action| Some((action, action.aim(finding)?)))
}

/// The one that `fix` runs by default.
pub fn recommended(finding: &Finding) -> Option<Action> {
    aimed_at(finding).next().map(|(action, _)| action)
}

/// A finding's remedies as far as its own history tells, before any guard has seen them.
pub fn of_finding(finding: &Finding) -> Vec<Remedy> {
    let draft = |(action, target): (Action, Target<'_>)| {
        action.remedy(&Job::draft(finding, target)).unwrap_or_else(|why| Remedy {
            name: action.to_string(),
            refusals: vec![why],
            ..Remedy::new(finding.title(), format!("{}.", action.about().help))
        })
    };
    aimed_at(finding).map(draft).collect()
}

/// What those remedies are drafted from.
pub fn details_wanted(finding: &Finding) -> Vec<(NodeId, Source)> {
    aimed_at(finding)
        .flat_map(|(action, target)| action.reads(&Job::draft(finding, target)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_action() {
        let mut text = "\n| Name | Target | What it does |\n|---|---|---|\n".to_string();
        for About { name, takes, help } in ALL.iter().map(|action| action.about()) {
            let target = takes
                .syntax()
                .map_or("Only as a finding's remedy".into(), |syntax| format!("`{syntax}`"));
            text += &format!("| `{name}` | {} | {help} |\n", target.replace('|', "\\|"));
        }
        crate::testing::assert_generated("docs/actions.md", &text);
    }
}
