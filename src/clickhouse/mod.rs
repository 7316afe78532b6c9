//! Real servers: discovery, capability probing, every SQL text, and decoding.

mod catalog;
mod cluster;
mod directory;
mod discovery;
mod endpoint;
mod explain;
mod link;
mod quote;
mod read;
mod syntax;
mod transport;
mod write;

pub use cluster::{ClickHouse, Connection};
pub use read::exports::commit_query;
pub use syntax::{mask_secrets, parse_query, parse_table_name};
pub use transport::TlsFiles;
pub use write::sql;

use crate::model::code;

/// Whether the server turned the login away.
pub fn is_login_refused(fault: &crate::model::Fault) -> bool {
    matches!(fault.code(), Some(code::AUTHENTICATION_FAILED | code::REQUIRED_PASSWORD))
}
