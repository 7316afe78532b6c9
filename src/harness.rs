//! The insides, for this crate's own tests and benchmarks. Nothing here is promised to last.

pub use crate::{
    actions::*,
    clickhouse::{ClickHouse, Connection},
    cluster::*,
    diagnosis::{error_codes::KNOWN_ERRORS, *},
    history::*,
    model::*,
    playback::*,
    recording::*,
    remedies::of_finding,
    sandbox::*,
    simulator::*,
    sources::{Answer, Lane, Reading, Scope, Shape, Source, failpoints::WITHHELD, tables::sorted},
    sql::{parse, parse_query, sql, statements},
    ui::{Appearance, Console, Context, Demo, Effect},
    watch::*,
};
