//! The kinds of finding, with those in `promises.rs`. A doc comment is that kind's entry in the manual and in `chtriage explain`.

use super::{
    promises::with_promises,
    traits::{Activity::*, Ends::*, Promise::*, Scope::*, Traits, Trouble::*, kinds},
};
use crate::model::{Lock, Severity::*};

with_promises! {
    "Disabled merges and other STOPs" {
        /// A queued merge can never run, so default and strict syncs hang.
        /// Evidence: the entry is postponed by STOP MERGES, or every replica has
        /// `always_fetch_merged_part = 1` and none has the part.
        /// What to do: `drain-keep-freeze` or `lift-freeze`; `start-merges` for a bare STOP;
        /// `let-one-replica-merge` when only that setting is to blame. A migration should sync
        /// first, and only then disable merges.
        MergeFreezeDeadlock { scope: Table, least: Warning, ends: Start(Lock::Merges),
            breaks: ChangesFinish, blocks: [Merges], explains: [TooManyParts, AlterPending] }

        /// Settings disable merges, and nothing is queued.
        /// Evidence: the settings, and who sets them.
        /// What to do: leave it if a migration needs it; otherwise `lift-freeze`.
        TableFrozen { scope: Table, least: Info, ends: Start(Lock::Merges),
            breaks: ChangesFinish, blocks: [Merges], explains: [TooManyParts] }

        /// STOP MERGES on plain MergeTree, with no merge queued, or server-wide over several
        /// tables.
        /// Evidence: `query_log`; parts or mutations that pile up.
        /// What to do: `start-merges`.
        MergesStopped { scope: Table, least: Info, ends: Start(Lock::Merges),
            breaks: ChangesFinish, blocks: [Merges], explains: [TooManyParts, AlterPending] }

        /// STOP TTL MERGES.
        /// Evidence: the reason, or `query_log`.
        /// What to do: `start-ttl-merges`.
        TtlMergesStopped { scope: Table, least: Info, ends: Start(Lock::TtlMerges),
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// STOP FETCHES.
        /// Evidence: the reason, or `query_log`.
        /// What to do: `start-fetches`.
        FetchesStopped { scope: Table, least: Info, ends: Start(Lock::Fetches),
            breaks: NodesAgree, blocks: [], explains: [] }

        /// STOP REPLICATED SENDS on the sender.
        /// Evidence: the receivers' errors, or `query_log`.
        /// What to do: `start-replicated-sends`, on the sender.
        SendsStopped { scope: Table, least: Info, ends: Start(Lock::Sends),
            breaks: NodesAgree, blocks: [], explains: [] }

        /// STOP REPLICATION QUEUES.
        /// Evidence: `query_log`, and entries that are never tried.
        /// What to do: `start-replication-queues`.
        QueueStopped { scope: Table, least: Info, ends: Start(Lock::Queues),
            breaks: NodesAgree, blocks: [Alters, Queue, Merges], explains: [TooManyParts, AlterPending] }

        /// STOP PULLING REPLICATION LOG; the queue and the delay show nothing.
        /// Evidence: "Log pulling is cancelled", confirmed by Keeper or `query_log`.
        /// What to do: `start-pulling-replication-log`.
        LogPullingStopped { scope: Table, least: Info, ends: Start(Lock::LogPulling),
            breaks: NodesAgree, blocks: [Alters, Pulling, Queue, Merges], explains: [TooManyParts] }

        /// STOP MOVES.
        /// Evidence: `query_log`.
        /// What to do: `start-moves`.
        MovesStopped { scope: Table, least: Info, ends: Start(Lock::Moves),
            breaks: ChangesFinish, blocks: [], explains: [] }
    }

    "Replicas and their queues" {
        /// Nodes have no Keeper session.
        /// Evidence: expired sessions.
        /// What to do: repair Keeper, or the network to it.
        KeeperLost { scope: Node, least: Critical, ends: NodeReturns,
            breaks: WritesLand, blocks: [Inserts, Writes, Alters, Pulling, Queue, Merges, ClusterDdl, DatabaseDdl], explains: [ReadOnly] }

        /// A table is read-only on a node that has Keeper.
        /// Evidence: `is_readonly`, and Keeper's answer.
        /// What to do: `restore-replica` if its metadata is gone;
        /// otherwise `restart-replica`.
        ReplicaReadOnly { scope: Table, least: Critical, ends: NodeReturns,
            breaks: WritesLand, blocks: [Inserts, Writes, Alters, Pulling, Queue, Merges], explains: [ReadOnly] }

        /// A table is read-only because its parts on disk differ too much from Keeper's list.
        /// Evidence: the error in `system.errors`.
        /// What to do: check its disk and its macros, then `restore-replica`. A restart does not
        /// help.
        ReplicaPartsDiffer { scope: Table, least: Critical, ends: Mended,
            breaks: WritesLand, blocks: [Inserts, Writes, Alters, Pulling, Queue, Merges], explains: [ReadOnly] }

        /// Keeper lists a replica as inactive.
        /// Evidence: `replica_is_active`.
        /// What to do: bring it back or ATTACH its table; else `drop-replica`.
        ReplicaInactive { scope: Table, least: Warning, ends: NodeReturns,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// Only a replica that is not active has the part.
        /// Evidence: code 234, and no live replica holds it.
        /// What to do: bring it back; `drop-replica` loses the rows.
        PartOnAbsentReplica { scope: Table, least: Warning, ends: NodeReturns,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// Every replica answers, and none has the part.
        /// Evidence: code 234, and each replica's parts.
        /// What to do: `attach-part` if a copy is in `detached`; otherwise a backup.
        PartLost { scope: Table, least: Warning, ends: Mended,
            breaks: ReadsAnswer, blocks: [], explains: [] }

        /// The address that a replica published is wrong or closed.
        /// Evidence: codes 198 and 221, or lasting network errors, on its peers.
        /// What to do: fix the sender's `interserver_http_host`.
        SenderUnreachable { scope: Table, least: Warning, ends: NodeReturns,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// An entry fails on every try.
        /// Evidence: its exception, repeated for 20 s.
        /// What to do: fix the error; for code 710, `restart-replica`.
        EntryFailing { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [Merges], explains: [TooManyParts] }

        /// An entry makes no progress, for no known cause.
        /// Evidence: its reason as the server wrote it.
        /// What to do: the server's log; `restart-replica`.
        EntryStuck { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// Either an unlogged STOP REPLICATION QUEUES or a queue that is never scheduled.
        /// Evidence: no tries, no postponements, no reason.
        /// What to do: `start-replication-queues` tells them apart; then `restart-replica`.
        QueueIdle { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [Alters, Queue, Merges], explains: [] }

        /// A replica cannot pull the log.
        /// Evidence: its error, and 20 or more entries not pulled.
        /// What to do: look at Keeper; `restart-replica`.
        LogPullingFailing { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [Alters, Pulling, Queue, Merges], explains: [] }

        /// A fetch runs and moves no data.
        /// Evidence: `system.replicated_fetches`.
        /// What to do: look at the sender and the network; `restart-replica`.
        FetchHung { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// A merge runs and moves no data.
        /// Evidence: `system.merges`.
        /// What to do: look at the storage; `restart-replica`.
        MergeHung { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// A replica is catching up. A warning from 1,000 fetches, or 100 old ones.
        /// Evidence: how fast it shrinks, and the time left.
        /// What to do: wait, or enlarge the fetch pool.
        FetchBacklog { scope: Node, least: Info, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// A limit rules out merges even in an idle pool.
        /// Evidence: the reason, and the setting.
        /// What to do: raise the limit.
        MergeLimit { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [Merges], explains: [TooManyParts] }

        /// An ALTER waits for an earlier one that no longer exists.
        /// Evidence: no such entry or mutation.
        /// What to do: `restart-replica`.
        AlterOrphaned { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [Alters], explains: [AlterPending] }
    }

    "Mutations, parts and the server" {
        /// A mutation cannot succeed; later ones and ALTERs wait for it.
        /// Evidence: `latest_fail_reason`.
        /// What to do: `revert-column-type` for a change of type, and otherwise `kill-mutation`.
        /// If the error fits several mutations, you choose.
        MutationFailing { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [AlterPending] }

        /// A change of type was killed halfway, and reads of the column fail.
        /// Evidence: two types in `system.parts_columns`, and a trial read. The 20 tables that
        /// were altered last are looked at.
        /// What to do: `revert-column-type`.
        ColumnUnreadable { scope: Table, least: Critical, ends: Mended,
            breaks: ReadsAnswer, blocks: [], explains: [] }

        /// A mutation never starts, and the queue stays empty.
        /// Evidence: a setting on every replica, or no progress.
        /// What to do: `lift-freeze`, `start-merges` on plain MergeTree, or `kill-mutation`.
        MutationUnassigned { scope: Table, least: Warning, ends: Start(Lock::Merges),
            breaks: ChangesFinish, blocks: [], explains: [AlterPending] }

        /// A table is past `parts_to_delay_insert` or 80% of a refusal limit, and no STOP or
        /// failing merge is to blame.
        /// Evidence: part and partition counts.
        /// What to do: larger inserts, or a coarser partition key. The finding says which.
        TooManyParts { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [Inserts], explains: [TooManyParts] }

        /// A disk is full, is too small for the next merge or mutation, or will fill within two
        /// hours.
        /// Evidence: `system.disks`, code 243, or the server's reason; the largest holders, and the
        /// share that nothing accounts for.
        /// What to do: free or add space. The advice follows the largest holders.
        DiskFull { scope: Node, least: Warning, ends: Mended,
            breaks: ThereIsRoom, blocks: [Inserts], explains: [NoSpace, TooManyParts] }

        /// Merges of a plain MergeTree table keep failing.
        /// Evidence: `part_log`.
        /// What to do: fix what the error names.
        MergeFailing { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [Merges], explains: [TooManyParts, NoMemory] }

        /// Moves to another disk keep failing.
        /// Evidence: `part_log`.
        /// What to do: fix what the error names.
        MoveFailing { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// Parts were detached as broken or unexpected. A warning while recent and without a
        /// replica.
        /// Evidence: `system.detached_parts`; `ignored_` parts do not count.
        /// What to do: keep the parts until the table has their rows; see `attach-part`.
        BrokenParts { scope: Table, least: Info, ends: Mended,
            breaks: ReadsAnswer, blocks: [], explains: [] }

        /// A table could not be loaded.
        /// Evidence: `system.asynchronous_loader`.
        /// What to do: fix what the error names.
        TableLoadFailed { scope: Table, least: Critical, ends: Mended,
            breaks: ReadsAnswer, blocks: [Inserts, Writes, Alters], explains: [] }

        /// The server is up, and has no query slot or memory left.
        /// Evidence: code 202, or 241 for the whole server; the queries, merges, dictionaries, tables
        /// and caches that hold them, and the share that nothing accounts for.
        /// What to do: `act kill-query`, where queries hold them.
        ServerOverloaded { scope: Node, least: Critical, ends: Mended,
            breaks: ThereIsRoom, blocks: [Inserts], explains: [NoSlot, NoMemory] }

        /// A failpoint is enabled.
        /// Evidence: `system.fail_points`.
        /// What to do: `disable-failpoint`.
        FailpointEnabled { scope: Node, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// A run left changes that it meant to take back, or stopped past its point of no return.
        /// Evidence: the journal.
        /// What to do: `resume` past that point, and `restore` before it; or `keep`.
        RemedyUnfinished { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// A run has kept a table as it was, in the database `chtriage_safety`.
        /// Evidence: each copy's rows, and the space that it alone holds.
        /// What to do: `drop-safety-copy`, once the table is right.
        SafetyCopy { scope: Node, least: Info, ends: Mended,
            breaks: ThereIsRoom, blocks: [], explains: [] }
    }

    "Statements and background work" {
        /// A DROP, DETACH, TRUNCATE, RENAME or ALTER waits for a query that holds its table.
        /// Evidence: that query's id, user and age.
        /// What to do: `kill-query`, offered only if there is one holder.
        StatementBlocked { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// A statement other than a read or an insert waits, for no cause that can be seen.
        /// Evidence: no progress for `--stuck-after`.
        /// What to do: `system.stack_trace`.
        StatementStuck { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// One user's writes or DDL on a table failed three times in five minutes, and have not
        /// succeeded since. Critical while they keep coming. Info for a mistake that nobody is still
        /// repeating, and for a CREATE of what exists.
        /// Evidence: `query_log`, with the views that they went through.
        /// What to do: fix what the error names.
        WritesRefused { scope: Table, least: Info, ends: Mended,
            breaks: WritesLand, blocks: [Inserts], explains: [] }

        /// STOP DISTRIBUTED SENDS. Info while no file waits.
        /// Evidence: `system.distribution_queue`.
        /// What to do: `start-distributed-sends`.
        DistributedSendsStopped { scope: Table, least: Info, ends: Start(Lock::DistributedSends),
            breaks: WritesLand, blocks: [Sends], explains: [SendBacklog] }

        /// The target rejects the files or cannot be reached, the backlog does not drain, or files
        /// were set aside as broken.
        /// Evidence: files, bytes, the target and its error.
        /// What to do: fix what the error names; `flush-distributed` if that is a limit.
        DistributedSendsFailing { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [Sends], explains: [SendBacklog] }

        /// A refreshable view's latest refresh failed.
        /// Evidence: `system.view_refreshes`.
        /// What to do: fix what the error names.
        ViewRefreshFailing { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// A dictionary's latest load failed, or its next is ten minutes late.
        /// Evidence: `system.dictionaries`.
        /// What to do: fix the error, then `reload-dictionary`.
        DictionaryFailing { scope: Table, least: Warning, ends: Mended,
            breaks: ReadsAnswer, blocks: [], explains: [] }

        /// The latest backup failed in the last day. Info for a single failure.
        /// Evidence: `system.backups`.
        /// What to do: fix what the error names.
        BackupFailed { scope: Node, least: Info, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// One error keeps coming from no query. A warning if it names a table, or comes of a disk
        /// or another server; otherwise it may be a client with a bad setting in its URL.
        /// Evidence: `system.errors`, on servers where it has `query_id`; the count must rise while
        /// it is watched.
        /// What to do: the server's log names the table.
        BackgroundFailing { scope: Node, least: Info, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }
    }

    "Migrations" {
        /// A host does not get past an `ON CLUSTER` task: it is down, does not find itself in the
        /// cluster, or waits for a mutation.
        /// Evidence: the head task and those behind it; `is_local` in `system.clusters`.
        /// What to do: bring the host back, correct `remote_servers`, or end that task.
        DdlQueueBlocked { scope: Node, least: Warning, ends: NodeReturns,
            breaks: ChangesFinish, blocks: [Alters, ClusterDdl], explains: [] }

        /// An `ON CLUSTER` task of the last hour failed on some hosts only.
        /// Evidence: `system.distributed_ddl_queue`.
        /// What to do: fix the error, and send it again: a CREATE as the queue has it, with its
        /// UUID.
        DdlPartlyFailed { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [Alters], explains: [] }

        /// A replica of a `Replicated` database does not get past a DDL entry.
        /// Evidence: `system.database_replicas`, which 24.8 and 25.8 lack.
        /// What to do: remove what makes the entry fail there.
        DatabaseQueueStuck { scope: Node, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [Alters, DatabaseDdl], explains: [] }

        /// A replicated table's columns differ between nodes, and no ALTER is under way.
        /// Evidence: the first column that differs.
        /// What to do: send the missing ALTER.
        SchemasDiffer { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// The replicas of a shard each have a Keeper path of their own for a table.
        /// Evidence: the two paths.
        /// What to do: create it again with one path.
        ReplicasUnlinked { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// The row counts of a plain table differ by over a tenth within a shard. A warning
        /// if a Distributed table reads it, or its database is `Replicated`.
        /// Evidence: `total_rows`.
        /// What to do: replicate the table.
        RowsDiffer { scope: Table, least: Info, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }
    }

    "Exports" {
        /// The commit needs a source part, and no replica holds one. Critical.
        /// Evidence: the error, and each replica's parts; "not certain" if one could not be read.
        /// What to do: `kill-then-re-export`.
        ExportPartsGone { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// The same error, but a replica still holds a part.
        /// Evidence: which one.
        /// What to do: wait, and do not restart it.
        ExportPeerCanCommit { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// The parts survive only as outdated ones.
        /// Evidence: each replica's parts.
        /// What to do: do not restart until it commits.
        ExportAtRisk { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// A failpoint fails the task. Critical once the parts are gone too.
        /// Evidence: its name in the latest exception.
        /// What to do: `disable-failpoint` on each replica.
        ExportHeldByFailpoint { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// No progress and no error.
        /// Evidence: STOP MOVES, a missing destination or parts, or uploads that move no rows.
        /// What to do: `start-moves`, or as the finding says.
        ExportStalled { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// A real error is being retried.
        /// Evidence: the latest exception.
        /// What to do: fix it, or `kill-export`.
        ExportFailing { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// It failed or timed out in the last day; info if someone killed it.
        /// Evidence: its exceptions and orphaned files.
        /// What to do: `kill-then-re-export`.
        ExportFailed { scope: Table, least: Info, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }
    }
}
