//! Pure functions from a history to findings. Nothing here reads a clock or does IO.
//!
//! Every queue entry, mutation and waiting statement is traced to its cause (`trace/`), and rules
//! look for causes that nothing waits on (`rules/`). Equal causes are filed as one (`docket`),
//! which is the only way that a finding is made.

mod docket;
mod episode;
pub mod error_codes;
mod exports;
mod facts;
mod failures;
mod filter;
mod finding;
pub mod freezes;
mod gaps;
pub mod hosts;
mod inquiry;
mod inventory;
mod kind;
mod locks;
mod promises;
mod room;
mod rules;
mod snapshot;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;

pub use episode::{Episode, Episodes};
pub use exports::{ExportReport, Phase, Problem, Stall};
pub use filter::{Filter, Ignore};
pub use finding::Finding;
pub use kind::{Activity, Ends, Kind, Scope};
pub use locks::{LockState, merge_lock, stop_on, stopped_locks};
pub use promises::{Account, PromiseState, promises};
#[cfg(feature = "harness")]
pub use snapshot::diagnose;
pub use snapshot::{DEFAULT_STUCK_AFTER, Diagnosis, Snapshot};
pub use timeline::{DEBOUNCE, Timeline};
pub use trace::{
    EntryReport, MutationReport, Verdict, WaitReport, culprit, mutation_behind, start_errors,
};
