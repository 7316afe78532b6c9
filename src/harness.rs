//! The insides, for this crate's own tests and benchmarks. Nothing here is promised to last.

pub use crate::{
    actions::*,
    clickhouse::{ClickHouse, Connection, parse_query, sql},
    diagnosis::*,
    model::*,
    recording::*,
    sandbox::*,
    simulator::*,
    ui::{Console, Effect, Look},
    watch::*,
};
