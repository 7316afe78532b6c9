//! What every kind of finding has to say of itself.

use crate::model::{Lock, ServerError, Severity, code};

pub struct Traits {
    pub topic: &'static str,
    pub manual: &'static str,
    pub breaks: Promise,
    pub scope: Scope,
    /// Its severity while nothing waits for it.
    pub least: Severity,
    pub ends: Ends,
    pub blocks: &'static [Activity],
    pub explains: &'static [Trouble],
}

/// What an operator expects of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum Promise {
    #[strum(to_string = "Writes land")]
    WritesLand,
    #[strum(to_string = "Reads answer")]
    ReadsAnswer,
    #[strum(to_string = "Nodes agree")]
    NodesAgree,
    #[strum(to_string = "Changes finish")]
    ChangesFinish,
    #[strum(to_string = "There is room")]
    ThereIsRoom,
}

/// How far a cause reaches, whichever table has felt it so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Table,
    Node,
}

/// What ends a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ends {
    Start(Lock),
    /// It can come of a node that is down or starting, and then passes by itself.
    NodeReturns,
    Mended,
}

/// What a cause can keep from happening.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Inserts,
    /// Every statement that changes the table.
    Writes,
    /// A change of columns reaching the replica.
    Alters,
    /// Pulling the replication log.
    Pulling,
    /// Running any entry of the replication queue.
    Queue,
    Merges,
    /// A Distributed table's sends.
    Sends,
    /// `ON CLUSTER` tasks.
    ClusterDdl,
    /// The DDL of a `Replicated` database.
    DatabaseDdl,
}

/// An error that comes of the server's state, and so lasts only as long as some cause does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    NoSpace,
    NoSlot,
    NoMemory,
    ReadOnly,
    TooManyParts,
    AlterPending,
    SendBacklog,
}

impl Trouble {
    pub fn of(error: &ServerError) -> Option<Self> {
        Some(match error.code {
            code::NOT_ENOUGH_SPACE => Self::NoSpace,
            code::TOO_MANY_SIMULTANEOUS_QUERIES => Self::NoSlot,
            // A query that passes its own memory limit is its own affair.
            code::OUT_OF_MEMORY if error.message.contains("(total)") => Self::NoMemory,
            code::TABLE_IS_READ_ONLY | code::KEEPER_EXCEPTION => Self::ReadOnly,
            code::TOO_MANY_PARTS if !error.message.contains("Too many partitions") => {
                Self::TooManyParts
            }
            code::CANNOT_ASSIGN_ALTER | code::TOO_MANY_MUTATIONS | code::UNFINISHED => {
                Self::AlterPending
            }
            code::DISTRIBUTED_TOO_MANY_PENDING_BYTES => Self::SendBacklog,
            _ => return None,
        })
    }
}

/// Makes `Kind` from its entries. No field has a default.
macro_rules! kinds {
    ($($topic:literal {$(
        $(#[doc = $doc:literal])+
        $kind:ident {
            scope: $scope:expr, least: $least:expr, ends: $ends:expr,
            breaks: $breaks:expr, blocks: $blocks:expr, explains: $explains:expr
        }
    )+})+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::Display, strum::EnumString)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Kind {
            $($($(#[doc = $doc])+ $kind,)+)+
        }

        impl Kind {
            pub const ALL: &[Self] = &[$($(Self::$kind,)+)+];

            pub fn traits(self) -> &'static Traits {
                match self {
                    $($(Self::$kind => &Traits {
                        topic: $topic,
                        manual: concat!($($doc),+),
                        breaks: $breaks,
                        scope: $scope,
                        least: $least,
                        ends: $ends,
                        blocks: &$blocks,
                        explains: &$explains,
                    },)+)+
                }
            }
        }
    };
}

pub(super) use kinds;
