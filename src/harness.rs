//! The insides, for this crate's own tests and benchmarks. Nothing here is promised to last.

pub use crate::{
    actions::*,
    clickhouse::{ClickHouse, Connection},
    cluster::*,
    diagnosis::{error_codes::KNOWN_ERRORS, *},
    history::*,
    model::*,
    operations::sql,
    playback::*,
    recording::*,
    repairs::{Action, CopyWhen, Order, aimed_at, of_finding},
    sandbox::*,
    simulator::*,
    sources::{Answer, Lane, Reading, Scope, Shape, Source, failpoints::WITHHELD, tables::sorted},
    sql::{parse, parse_query, statements},
    ui::{Appearance, Console, Context, Demo, Effect},
    watch::*,
};
