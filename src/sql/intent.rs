//! What a statement will do. Its expressions and types are kept as text, and are not checked.

use crate::model::{Engine, Impact, Lock, Setting, Settings, SyncMode, TableName};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intent {
    pub deed: Deed,
    /// Its database is empty where the statement names none.
    pub table: Option<TableName>,
    pub cluster: Option<String>,
    /// `IF EXISTS` or `IF NOT EXISTS`.
    pub is_lenient: bool,
    /// Those of a SET, or of a SETTINGS clause.
    pub settings: Vec<(String, String)>,
    /// Those of an ALTER, or the one that a DELETE, an UPDATE or a TRUNCATE stands for.
    pub commands: Vec<Command>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Deed {
    Set,
    Use(String),
    /// The engine is `None` where it is that of another table, or the default.
    Create {
        engine: Option<Engine>,
        settings: Settings,
        replaces: bool,
        is_filled: bool,
    },
    /// ATTACH or UNDROP.
    Attach,
    Drop {
        is_synchronous: bool,
        keeps_data: bool,
    },
    /// DROP DATABASE, or TRUNCATE of one. Where its tables stay, it has their TRUNCATE as a command.
    EmptyDatabase(String),
    /// Each name before, and after.
    Rename(Vec<(TableName, TableName)>),
    Insert,
    Select,
    /// With the heaviest of its commands.
    Alter(Alteration),
    Optimize {
        is_final: bool,
        removes_rows: bool,
    },
    Sync(SyncMode),
    Stop(Lock),
    Start(Lock),
    RestartReplica,
    /// It touches no table's rows, and waits for nothing but the DDL queue.
    Light,
    /// A statement of ClickHouse's whose effects chtriage does not know, such as RESTORE.
    #[default]
    Other,
}

/// What a command waits for, lightest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alteration {
    /// It changes this replica alone.
    Settings,
    Partition,
    Metadata,
    Mutation,
    LightweightDelete,
    /// A change of metadata that also rewrites parts.
    Rewrite,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub waits_as: Alteration,
    pub impact: Impact,
    pub change: Change,
}

/// The changes whose details something asks about.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// `None` resets a setting. Those that hold no work back are left out.
    Settings(Vec<(Setting, Option<u64>)>),
    Column {
        name: String,
        is_new: bool,
        new_type: Option<String>,
        default: Option<String>,
        /// What a row meets whose value a new TTL clears.
        expiry: Option<String>,
    },
    RenameColumn {
        from: String,
        to: String,
    },
    MaterializeColumn(String),
    /// It names a part, or needs a partition's parts to be there.
    OfParts,
    /// DROP or CLEAR.
    EmptyColumn(String),
    /// With the condition of each rule that deletes rows.
    Ttl(Vec<String>),
    /// DROP or REPLACE of the `PARTITION …` or `PART …` in this text. `None` for the whole table.
    EmptyPartition(Option<String>),
    /// With its condition.
    Delete(String),
    Other,
}

impl Intent {
    /// Whether it is on the short list of statements that lose no row and change no value.
    pub fn is_harmless(&self) -> bool {
        match self.deed {
            Deed::Set
            | Deed::Use(_)
            | Deed::Attach
            | Deed::Rename(_)
            | Deed::Insert
            | Deed::Select
            | Deed::Sync(_)
            | Deed::Stop(_)
            | Deed::Light => true,
            Deed::Create { replaces, .. } => !replaces,
            Deed::Drop { keeps_data, .. } => keeps_data,
            Deed::Optimize { removes_rows, .. } => !removes_rows,
            Deed::Alter(_) => {
                self.commands.iter().all(|command| command.impact == Impact::Harmless)
            }
            Deed::EmptyDatabase(_) | Deed::Start(_) | Deed::RestartReplica | Deed::Other => false,
        }
    }

    /// Gives this database to each name that has none.
    pub fn qualified(mut self, database: &str) -> Self {
        let mut names: Vec<_> = self.table.iter_mut().collect();
        if let Deed::Rename(moves) = &mut self.deed {
            names.extend(moves.iter_mut().flat_map(|(from, to)| [from, to]));
        }
        for name in names.into_iter().filter(|name| name.database.is_empty()) {
            *name = TableName::new(database, &name.table);
        }
        self
    }
}

/// Why a text is not taken for one whole statement.
#[derive(Clone, Debug, PartialEq)]
pub struct NotUnderstood {
    /// How many lines of the statement come before the place.
    pub lines_in: usize,
    pub why: String,
    /// A runner may fill it, so that a server gets another text.
    pub is_placeholder: bool,
}

impl NotUnderstood {
    pub(super) fn at(text: &str, offset: usize, why: impl Into<String>) -> Self {
        Self {
            lines_in: text[..offset].matches('\n').count(),
            why: why.into(),
            is_placeholder: false,
        }
    }
}
