//! The kinds of finding that check a promise as a whole, whatever breaks it.

/// Makes `Kind` from these entries and the ones that it is given.
macro_rules! with_promises { ($($others:tt)*) => { kinds! {
    "Writes land" {
        /// A Kafka, S3Queue or Buffer table, asynchronous inserts or a view has work or errors, and
        /// delivers nothing. So does a view or Buffer table whose source or target is gone.
        /// Evidence: its last delivery, its backlog and its last error.
        /// What to do: fix what the error names, or attach what is gone.
        FeedStalled { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// A refreshable view does not refresh, after STOP VIEW or PAUSE VIEW. A warning once a
        /// refresh is due.
        /// Evidence: `system.view_refreshes`.
        /// What to do: `start-view`.
        ViewStopped { scope: Table, least: Info, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// A materialized view selects a column that its target lacks, so its values are dropped. A
        /// warning if the target has a column of that type that gets no value and has no default.
        /// Evidence: `system.columns`.
        /// What to do: give the column one name in both.
        ViewMismatch { scope: Table, least: Info, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }

        /// An INSERT returned Ok and wrote nothing: it repeats a block from before a DELETE. A
        /// plain retry does not count.
        /// Evidence: error 389 in `part_log`, and `system.mutations`.
        /// What to do: send it again with a new `insert_deduplication_token`.
        InsertDeduplicated { scope: Table, least: Warning, ends: Mended,
            breaks: WritesLand, blocks: [], explains: [] }
    }

    "Reads answer" {
        /// A read, a merge or a mutation fails on one replica's copy of a part. It stands while
        /// that copy does. Critical while reads keep failing.
        /// Evidence: the error in `query_log` or `part_log`, which names the part.
        /// What to do: `check-part`; without a replica, a backup.
        PartDamaged { scope: Table, least: Warning, ends: Mended,
            breaks: ReadsAnswer, blocks: [Merges], explains: [] }

        /// A query keeps failing, and it used to succeed, succeeds on a peer, or fails on a disk or
        /// another server. One that never worked is its author's typo.
        /// Evidence: `query_log`, a day back.
        /// What to do: fix what the error names.
        ReadsFailing { scope: Table, least: Warning, ends: Mended,
            breaks: ReadsAnswer, blocks: [], explains: [] }

        /// No replica had a part, and the server put an empty one in its place. A warning for a
        /// week.
        /// Evidence: `lost_part_count`, and its time in Keeper.
        /// What to do: look in `detached` and in backups.
        RowsLost { scope: Table, least: Info, ends: Mended,
            breaks: ReadsAnswer, blocks: [], explains: [] }
    }

    "Nodes agree" {
        /// A node lacks a table, view or dictionary that others have. A warning if that costs a
        /// copy, rows or queries. A plain table on a single node does not count.
        /// Evidence: `system.tables`; SHOW CREATE tells detached from missing.
        /// What to do: attach it, or `create-missing-table`.
        TableMissing { scope: Table, least: Info, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// Nodes define a table, view or dictionary in different ways. A warning if the engines
        /// differ, or rows pass through it.
        /// Evidence: the words that differ. Keeper paths, MergeTree settings and comments may.
        /// What to do: send the missing migration.
        DefinitionsDiffer { scope: Table, least: Info, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// A Distributed table's columns differ from its target's, or its target or cluster is
        /// gone. A warning once a statement fails for it, or if its shards are not its target's
        /// replica sets.
        /// Evidence: `system.columns`, `system.clusters` and the Keeper paths.
        /// What to do: send the missing ALTER, or correct `remote_servers`.
        DistributedMismatch { scope: Table, least: Info, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }

        /// Two replicas hold different rows, or one is behind Keeper's metadata, and nothing is
        /// queued.
        /// Evidence: the rows of a partition at rest; the parts that Keeper does not list;
        /// `metadata_version`.
        /// What to do: copy out what only one has, then SYSTEM RESTART REPLICA.
        ReplicaDiverged { scope: Table, least: Warning, ends: Mended,
            breaks: NodesAgree, blocks: [], explains: [] }
    }

    "Changes finish" {
        /// A DROP was refused for its size, or a CREATE for what Keeper holds. It counts from the
        /// first time, for a day or until the state is right.
        /// Evidence: codes 359, 253, 122 and 342 in `query_log`.
        /// What to do: fix what the error names.
        ChangeRefused { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// A migration runner's ledger marks a migration as begun, and no DDL runs.
        /// Evidence: the ledger, if the login may read it, and the statement that failed.
        /// What to do: finish or undo it by hand, then clear the mark.
        MigrationDirty { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// Whole parts expired over a day ago, and are still there.
        /// Evidence: `delete_ttl_info_max` in `system.parts`; where that was never worked out, the
        /// partition's date.
        /// What to do: MATERIALIZE TTL.
        TtlOverdue { scope: Table, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [] }

        /// A node has lost its Keeper session three times in an hour, the last time within 15
        /// minutes.
        /// Evidence: `ZooKeeperInit` in `system.events`, and `zookeeper_connection_log`.
        /// What to do: look at Keeper if it is on every node, and otherwise at the network.
        KeeperSessionsExpiring { scope: Node, least: Warning, ends: Mended,
            breaks: ChangesFinish, blocks: [], explains: [ReadOnly] }

        /// A `Replicated` database is read-only on a node that has Keeper.
        /// Evidence: `system.database_replicas`, which 24.8 and 25.8 lack.
        /// What to do: SYSTEM RESTORE DATABASE REPLICA, on the replica with the newest tables
        /// first.
        DatabaseReadOnly { scope: Node, least: Critical, ends: Mended,
            breaks: ChangesFinish, blocks: [DatabaseDdl], explains: [] }
    }

    $($others)*
} } }

pub(super) use with_promises;
