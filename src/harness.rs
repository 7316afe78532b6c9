//! The insides, for this crate's own tests and benchmarks. Nothing here is promised to last.

pub use crate::{
    actions::*,
    clickhouse::{ClickHouse, Connection},
    diagnosis::*,
    model::*,
    recording::*,
    sandbox::*,
    simulator::*,
    sql::{parse_query, sql},
    ui::{Appearance, Console, Effect},
    watch::*,
};
