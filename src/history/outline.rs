//! What rules ask of a node's whole list of tables. It is worked out once for each list, since on a
//! large cluster every walk over all of them takes milliseconds.

use std::hash::{BuildHasher, Hash, Hasher};

use strum::IntoEnumIterator;

use crate::model::{Runner, Table};

/// The lists hold positions. The server's own tables count only among those with settings.
#[derive(Debug, Default)]
pub struct Outline {
    /// Views, Buffer tables and Distributed tables.
    pub linked: Vec<usize>,
    /// Those with a value of their own for a setting that can hold work back.
    pub with_settings: Vec<usize>,
    /// Those with a migration ledger's usual name.
    pub ledgers: Vec<usize>,
    /// A hash of the names and their digests.
    pub definitions: u64,
    /// A hash of the names and their Keeper paths.
    pub keeper_paths: u64,
}

impl Outline {
    pub fn of(tables: &[Table]) -> Self {
        let mut outline = Self::default();
        let [mut definitions, mut keeper_paths] =
            [(); 2].map(|()| foldhash::quality::FixedState::default().build_hasher());
        for (position, table) in tables.iter().enumerate() {
            if !table.overrides.is_empty() {
                outline.with_settings.push(position);
            }
            if table.name.is_system() {
                continue;
            }
            if table.links.is_some() {
                outline.linked.push(position);
            }
            if Runner::iter().any(|runner| *table.name.table == *runner.ledger_name()) {
                outline.ledgers.push(position);
            }
            (&table.name, table.digest).hash(&mut definitions);
            (&table.name, table.registration.as_ref().map(|own| &own.path)).hash(&mut keeper_paths);
        }
        Self { definitions: definitions.finish(), keeper_paths: keeper_paths.finish(), ..outline }
    }
}
