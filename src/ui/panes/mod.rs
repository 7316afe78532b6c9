//! One file for each pane. A pane only says what its rows are; listing and drawing are shared.

mod ddl;
mod errors;
mod exports;
mod failpoints;
mod feeds;
mod findings;
mod help;
mod journal;
mod mutations;
mod nodes;
mod pane;
mod queue;
mod replicas;
mod search;
mod statements;
mod stops;
mod storage;
mod work;

pub use ddl::is_about_the_queue;
pub use errors::errors_a_minute;
pub use pane::{Item, MOST_ROWS, Pane, Row, Selection};
pub use search::mentions;
pub use stops::matrix;

use super::place::{About, PaneId, Place};
use crate::model::Referent;

impl PaneId {
    pub fn pane(self) -> &'static dyn Pane {
        match self {
            Self::Overview => &findings::Findings,
            Self::Queue => &queue::Queue,
            Self::Stops => &stops::Stops,
            Self::Exports => &exports::Exports,
            Self::Statements => &statements::Statements,
            Self::Failpoints => &failpoints::Failpoints,
            Self::Journal => &journal::Journal,
            Self::Mutations => &mutations::Mutations,
            Self::Nodes => &nodes::Nodes,
            Self::Merges => &work::RunningWork,
            Self::Errors => &errors::Errors,
            Self::Feeds => &feeds::Feeds,
            Self::Replicas => &replicas::Replicas,
            Self::Ddl => &ddl::DdlQueue,
            Self::Storage => &storage::Storage,
            Self::Keys => &help::Help,
        }
    }
}

impl From<&Referent> for Place {
    fn from(referent: &Referent) -> Self {
        match referent {
            Referent::Node(node) => Self::Node(node.clone()),
            Referent::Table(table) => Self::Table(table.clone()),
            Referent::Statement(node, id) => {
                Self::Row(PaneId::Statements, About::node(node), statements::key(node, id))
            }
            Referent::Entry(node, table, name) => {
                Self::Row(PaneId::Queue, About::replica(node, table), queue::key(node, table, name))
            }
            Referent::Mutation(node, table, id) => Self::Row(
                PaneId::Mutations,
                About::replica(node, table),
                mutations::key(node, table, id),
            ),
            Referent::Export(shard, id) => {
                Self::Row(PaneId::Exports, About::default(), exports::key(*shard, id))
            }
        }
    }
}
