//! The rules that look for causes, and the wording of each kind of finding.

mod background;
mod backlog;
mod blocked;
mod broken_parts;
mod crowding;
mod damaged_part;
mod ddl;
mod deadlock;
mod definitions;
mod dictionary;
mod dirty_ledger;
mod disk;
mod distributed;
mod diverged;
mod divergence;
mod dropped_inserts;
mod entry;
mod export;
mod failing_reads;
mod failpoint;
mod feed;
mod forwarding;
mod frozen;
mod hung;
mod keeper_history;
mod lasting_refusal;
mod lost_rows;
mod missing_part;
mod missing_table;
mod mutation;
mod overdue_rows;
mod overload;
mod read_only;
mod refused;
mod replica;
mod rule;
mod stopped;
mod stopped_view;
mod unfinished;
mod unreadable_column;
mod view_columns;

use self::rule::Rule;
use crate::{
    diagnosis::{finding::Wording, kind::Kind},
    model::{Lock, WorkKind},
};

/// They run in this order, so that a symptom can be filed under a cause above it.
pub const RULES: &[&dyn Rule] = &[
    &read_only::ReadOnly,
    &stopped::Stopped(Lock::Merges),
    &stopped::Stopped(Lock::TtlMerges),
    &stopped::Stopped(Lock::Fetches),
    &stopped::Stopped(Lock::Sends),
    &stopped::Stopped(Lock::Queues),
    &stopped::Stopped(Lock::LogPulling),
    &stopped::Stopped(Lock::Moves),
    &distributed::SendsStopped,
    &distributed::SendsFailing,
    &frozen::Frozen,
    &entry::LogPullingFailing,
    &disk::Full,
    &damaged_part::Damaged,
    &background::PartWorkFailing,
    &crowding::TooManyParts,
    &overload::Overloaded,
    &broken_parts::Broken,
    &lost_rows::RowsLost,
    &stopped_view::ViewStopped,
    &background::LoadFailed,
    &dictionary::Failing,
    &background::RefreshFailing,
    &background::BackupFailed,
    &keeper_history::SessionsExpiring,
    &keeper_history::DatabaseReadOnly,
    &ddl::DatabaseQueueStuck,
    &ddl::PartlyFailed,
    &missing_table::Missing,
    &replica::Inactive,
    &divergence::SchemasDiffer,
    &definitions::DefinitionsDiffer,
    &divergence::Unlinked,
    &divergence::RowsDiffer,
    &forwarding::Misfit,
    &view_columns::Misfit,
    &diverged::Diverged,
    &overdue_rows::Overdue,
    &dropped_inserts::Deduplicated,
    &dirty_ledger::Dirty,
    &lasting_refusal::ChangeRefused,
    &failpoint::Enabled,
    &unfinished::Unfinished,
    &unfinished::SafetyCopies,
    &unreadable_column::Unreadable,
    &blocked::Stuck,
    &feed::Stalled,
    &refused::Refused,
    &failing_reads::ReadsFailing,
    &background::Unexplained,
];

pub fn wording(kind: Kind) -> &'static dyn Wording {
    match kind {
        Kind::KeeperLost => &replica::KeeperLost,
        Kind::ReplicaReadOnly => &read_only::ReadOnly,
        Kind::ReplicaPartsDiffer => &read_only::PartsDiffer,
        Kind::ReplicaInactive => &replica::Inactive,
        Kind::MergeFreezeDeadlock => &deadlock::Deadlock,
        Kind::MergesStopped => &stopped::Stopped(Lock::Merges),
        Kind::TtlMergesStopped => &stopped::Stopped(Lock::TtlMerges),
        Kind::FetchesStopped => &stopped::Stopped(Lock::Fetches),
        Kind::SendsStopped => &stopped::Stopped(Lock::Sends),
        Kind::QueueStopped => &stopped::Stopped(Lock::Queues),
        Kind::LogPullingStopped => &stopped::Stopped(Lock::LogPulling),
        Kind::MovesStopped => &stopped::Stopped(Lock::Moves),
        Kind::DistributedSendsStopped => &distributed::SendsStopped,
        Kind::DistributedSendsFailing => &distributed::SendsFailing,
        Kind::TableFrozen => &frozen::Frozen,
        Kind::QueueIdle => &entry::QueueIdle,
        Kind::LogPullingFailing => &entry::LogPullingFailing,
        Kind::PartOnAbsentReplica => &missing_part::OnAbsentReplica,
        Kind::PartLost => &missing_part::Lost,
        Kind::SenderUnreachable => &missing_part::SenderUnreachable,
        Kind::EntryFailing => &entry::Failing,
        Kind::EntryStuck => &entry::Stuck,
        Kind::FetchHung => &hung::Hung(WorkKind::Fetch),
        Kind::MergeHung => &hung::Hung(WorkKind::Merge),
        Kind::FetchBacklog => &backlog::Backlog,
        Kind::MergeLimit => &entry::MergeLimit,
        Kind::AlterOrphaned => &entry::AlterOrphaned,
        Kind::MutationFailing => &mutation::Failing,
        Kind::MutationUnassigned => &mutation::Unassigned,
        Kind::DiskFull => &disk::Full,
        Kind::MergeFailing | Kind::MoveFailing => &background::PartWorkFailing,
        Kind::TooManyParts => &crowding::TooManyParts,
        Kind::ServerOverloaded => &overload::Overloaded,
        Kind::BrokenParts => &broken_parts::Broken,
        Kind::TableLoadFailed => &background::LoadFailed,
        Kind::DictionaryFailing => &dictionary::Failing,
        Kind::ViewRefreshFailing => &background::RefreshFailing,
        Kind::BackupFailed => &background::BackupFailed,
        Kind::StatementBlocked => &blocked::Blocked,
        Kind::DdlQueueBlocked => &ddl::QueueBlocked,
        Kind::DatabaseQueueStuck => &ddl::DatabaseQueueStuck,
        Kind::DdlPartlyFailed => &ddl::PartlyFailed,
        Kind::SchemasDiffer => &divergence::SchemasDiffer,
        Kind::ReplicasUnlinked => &divergence::Unlinked,
        Kind::TableMissing => &missing_table::Missing,
        Kind::DefinitionsDiffer => &definitions::DefinitionsDiffer,
        Kind::FeedStalled => &feed::Stalled,
        Kind::PartDamaged => &damaged_part::Damaged,
        Kind::ReadsFailing => &failing_reads::ReadsFailing,
        Kind::InsertDeduplicated => &dropped_inserts::Deduplicated,
        Kind::DistributedMismatch => &forwarding::Misfit,
        Kind::ViewMismatch => &view_columns::Misfit,
        Kind::ReplicaDiverged => &diverged::Diverged,
        Kind::ChangeRefused => &lasting_refusal::ChangeRefused,
        Kind::MigrationDirty => &dirty_ledger::Dirty,
        Kind::TtlOverdue => &overdue_rows::Overdue,
        Kind::KeeperSessionsExpiring => &keeper_history::SessionsExpiring,
        Kind::DatabaseReadOnly => &keeper_history::DatabaseReadOnly,
        Kind::RowsLost => &lost_rows::RowsLost,
        Kind::ViewStopped => &stopped_view::ViewStopped,
        Kind::RowsDiffer => &divergence::RowsDiffer,
        Kind::FailpointEnabled => &failpoint::Enabled,
        Kind::ExportPartsGone
        | Kind::ExportPeerCanCommit
        | Kind::ExportAtRisk
        | Kind::ExportHeldByFailpoint
        | Kind::ExportStalled
        | Kind::ExportFailing
        | Kind::ExportFailed => &export::Export,
        Kind::RemedyUnfinished => &unfinished::Unfinished,
        Kind::SafetyCopy => &unfinished::SafetyCopies,
        Kind::ColumnUnreadable => &unreadable_column::Unreadable,
        Kind::StatementStuck => &blocked::Stuck,
        Kind::WritesRefused => &refused::Refused,
        Kind::BackgroundFailing => &background::Unexplained,
    }
}
