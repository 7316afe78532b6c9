//! One line for each kind of finding, and the rule that finds and words it.
//! `docs/findings.md` describes each.

mod background;
mod backlog;
mod blocked;
mod broken_parts;
mod crowding;
mod ddl;
mod deadlock;
mod disk;
mod distributed;
mod divergence;
mod entry;
mod export;
mod failpoint;
mod frozen;
mod hung;
mod missing_part;
mod mutation;
mod overload;
mod read_only;
mod refused;
mod replica;
mod rule;
mod stopped;
mod unfinished;

use self::rule::{Rule, kinds};
use crate::model::{Lock, WorkKind};

// Rules look for causes in this order, so that a symptom can be filed under a root above it.
kinds! {
    KeeperLost => replica::KeeperLost,
    ReplicaReadOnly => read_only::ReadOnly,
    ReplicaPartsDiffer => read_only::PartsDiffer,
    ReplicaInactive => replica::Inactive,
    MergeFreezeDeadlock => deadlock::Deadlock,
    MergesStopped => stopped::Stopped(Lock::Merges),
    TtlMergesStopped => stopped::Stopped(Lock::TtlMerges),
    FetchesStopped => stopped::Stopped(Lock::Fetches),
    SendsStopped => stopped::Stopped(Lock::Sends),
    QueueStopped => stopped::Stopped(Lock::Queues),
    LogPullingStopped => stopped::Stopped(Lock::LogPulling),
    MovesStopped => stopped::Stopped(Lock::Moves),
    DistributedSendsStopped => distributed::SendsStopped,
    DistributedSendsFailing => distributed::SendsFailing,
    TableFrozen => frozen::Frozen,
    QueueIdle => entry::QueueIdle,
    LogPullingFailing => entry::LogPullingFailing,
    PartOnAbsentReplica => missing_part::OnAbsentReplica,
    PartLost => missing_part::Lost,
    SenderUnreachable => missing_part::SenderUnreachable,
    EntryFailing => entry::Failing,
    EntryStuck => entry::Stuck,
    FetchHung => hung::Hung(WorkKind::Fetch),
    MergeHung => hung::Hung(WorkKind::Merge),
    FetchBacklog => backlog::Backlog,
    MergeLimit => entry::MergeLimit,
    AlterOrphaned => entry::AlterOrphaned,
    MutationFailing => mutation::Failing,
    MutationUnassigned => mutation::Unassigned,
    DiskFull => disk::Full,
    MergeFailing => background::PartWorkFailing,
    MoveFailing => background::PartWorkFailing,
    TooManyParts => crowding::TooManyParts,
    ServerOverloaded => overload::Overloaded,
    BrokenParts => broken_parts::Broken,
    TableLoadFailed => background::LoadFailed,
    DictionaryFailing => background::DictionaryFailing,
    ViewRefreshFailing => background::RefreshFailing,
    BackupFailed => background::BackupFailed,
    StatementBlocked => blocked::Blocked,
    DdlQueueBlocked => ddl::QueueBlocked,
    DatabaseQueueStuck => ddl::DatabaseQueueStuck,
    DdlPartlyFailed => ddl::PartlyFailed,
    SchemasDiffer => divergence::SchemasDiffer,
    ReplicasUnlinked => divergence::Unlinked,
    RowsDiffer => divergence::RowsDiffer,
    FailpointEnabled => failpoint::Enabled,
    ExportPartsGone => export::Export,
    ExportPeerCanCommit => export::Export,
    ExportAtRisk => export::Export,
    ExportHeldByFailpoint => export::Export,
    ExportStalled => export::Export,
    ExportFailing => export::Export,
    ExportFailed => export::Export,
    RemedyUnfinished => unfinished::Unfinished,
    StatementStuck => blocked::Stuck,
    WritesRefused => refused::Refused,
    BackgroundFailing => background::Unexplained,
}
