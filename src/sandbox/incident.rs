//! The incidents that `demo --real` and the live tests stage. Each has a table of its own.

use color_eyre::eyre::Result;
use strum::{Display, EnumIter, EnumMessage, EnumString};

use super::{
    Layout, Sandbox,
    faults::{queries, replication, storage, writes},
    migration,
    server::Background,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Incident {
    MergeFreezeDeadlock,
    MergeFreezeNobodyHasPart,
    MergeFreezeAfterRestart,
    Healthy,
    /// A forgotten STOP MERGES makes a plain MergeTree table refuse inserts
    TooManyParts,
    /// A mutation can never succeed, and a later one waits behind it
    MutationFailing,
    /// A mutation never starts, and the queue stays empty
    MutationUnassigned,
    /// A replica falls behind with an empty queue
    LogPullingStopped,
    /// A replica falls behind, because its fetches are stopped
    FetchesStopped,
    /// A replica falls behind, while every counter stays flat
    QueueStopped,
    /// A replica is read-only, because its Keeper metadata is gone
    ReplicaReadOnly,
    /// Keeper has lost a replica that alone has a row, and its peer has merged since
    RestoreReplica,
    /// The only replica that has a part is down
    PartOnAbsentReplica,
    /// An entry goes on failing after its failpoint has disarmed itself
    EntryFailing,
    /// Keeper hangs, and every replica turns read-only
    KeeperLost,
    /// A disk has no room left, and every insert is refused
    DiskFull,
    /// A mutation never starts on a full disk, and the server blames its thread pool
    NoRoomForMutation,
    /// A merge of a very wide table runs out of memory, again and again
    MergeOutOfMemory,
    /// Inserts into a Distributed table succeed, and pile up behind a rejected one
    DistributedBatchRejected,
    /// Rows wait on their sender, because its Distributed sends are stopped
    DistributedSendsStopped,
    /// A DROP hangs, because a slow SELECT still reads its table
    DropWaitsForSelect,
    /// Slow reports take every query slot, and all else is refused
    QuerySlotsExhausted,
    /// A replica restarts read-only, with other parts than Keeper lists for it
    LocalPartsDiffer,
    /// Inserts are refused for too many parts, each in a partition of its own
    PartitionKeyTooFine,
    /// A materialized view fails on a batch that its writer sends over and over
    ViewRejectsInserts,
    /// A sync hangs on a frozen merge, among hundreds of older queues
    #[strum(serialize = "deadlock-behind-300-queues")]
    DeadlockBehind300Queues,
}

/// The client that an incident keeps waiting, if it has one.
pub type Client = Option<Background>;

impl Incident {
    /// Its table, in the database `app`.
    pub fn table(self) -> String {
        let name = self.to_string();
        if name.starts_with("merge-freeze") {
            "observations".into()
        } else {
            name.replace('-', "_")
        }
    }

    /// The cluster on which it is shown. One that has replicas needs only its first shard.
    pub fn layout(self) -> Layout {
        match self {
            Self::MergeFreezeDeadlock => Layout::on_one_host(2, 2),
            Self::MergeFreezeNobodyHasPart
            | Self::MergeFreezeAfterRestart
            | Self::Healthy
            | Self::TooManyParts
            | Self::MutationFailing
            | Self::MutationUnassigned
            | Self::LogPullingStopped
            | Self::FetchesStopped
            | Self::QueueStopped
            | Self::ReplicaReadOnly
            | Self::PartOnAbsentReplica
            | Self::EntryFailing
            | Self::KeeperLost => Layout::new(2, 2),
            Self::DropWaitsForSelect
            | Self::QuerySlotsExhausted
            | Self::LocalPartsDiffer
            | Self::RestoreReplica
            | Self::DeadlockBehind300Queues => Layout::new(1, 2),
            Self::DistributedBatchRejected | Self::DistributedSendsStopped => Layout::new(2, 1),
            Self::DiskFull
            | Self::NoRoomForMutation
            | Self::MergeOutOfMemory
            | Self::PartitionKeyTooFine
            | Self::ViewRejectsInserts => Layout::new(1, 1),
        }
    }

    pub async fn stage(self, sandbox: &mut Sandbox) -> Result<Client> {
        let name = &self.table();
        let mut client = None;
        match self {
            Self::MergeFreezeDeadlock => {
                client = Some(migration::peer_has_part(sandbox, name).await?)
            }
            Self::MergeFreezeNobodyHasPart => {
                client = Some(migration::nobody_has_part(sandbox, name).await?)
            }
            Self::MergeFreezeAfterRestart => {
                client = Some(migration::after_restart(sandbox, name).await?)
            }
            Self::DeadlockBehind300Queues => {
                client = Some(migration::behind_many_queues(sandbox, name).await?)
            }
            Self::Healthy => replication::healthy(sandbox, name).await?,
            Self::MutationFailing => replication::mutation_failing(sandbox, name).await?,
            Self::MutationUnassigned => replication::mutation_unassigned(sandbox, name).await?,
            Self::LogPullingStopped => replication::log_pulling_stopped(sandbox, name).await?,
            Self::FetchesStopped => replication::fetches_stopped(sandbox, name).await?,
            Self::QueueStopped => replication::queue_stopped(sandbox, name).await?,
            Self::ReplicaReadOnly => replication::metadata_gone(sandbox, name).await?,
            Self::RestoreReplica => sandbox.strand_behind_a_merge(name).await?,
            Self::PartOnAbsentReplica => replication::part_on_absent_replica(sandbox, name).await?,
            Self::EntryFailing => replication::entry_failing(sandbox, name).await?,
            Self::KeeperLost => replication::keeper_lost(sandbox, name).await?,
            Self::LocalPartsDiffer => replication::local_parts_differ(sandbox, name).await?,
            Self::TooManyParts => storage::merges_stopped(sandbox, name).await?,
            Self::PartitionKeyTooFine => storage::partition_key_too_fine(sandbox, name).await?,
            Self::DiskFull => storage::disk_full(sandbox, name).await?,
            Self::NoRoomForMutation => storage::no_room_for_mutation(sandbox, name).await?,
            Self::MergeOutOfMemory => storage::merge_out_of_memory(sandbox, name).await?,
            Self::DistributedBatchRejected => writes::batch_rejected(sandbox, name).await?,
            Self::DistributedSendsStopped => writes::sends_stopped(sandbox, name).await?,
            Self::ViewRejectsInserts => {
                client = Some(writes::view_rejects_inserts(sandbox, name).await?)
            }
            Self::DropWaitsForSelect => {
                client = Some(queries::drop_waits_for_select(sandbox, name).await?)
            }
            Self::QuerySlotsExhausted => queries::slots_exhausted(sandbox).await?,
        }
        sandbox.flush_logs().await;
        Ok(client)
    }
}
