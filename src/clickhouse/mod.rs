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

/// The server's error codes that change what chtriage does.
mod code {
    pub const UNKNOWN_TABLE: u32 = 60;
    pub const SYNTAX_ERROR: u32 = 62;
    pub const NO_ELEMENTS_IN_CONFIG: u32 = 139;
    pub const READONLY: u32 = 164;
    pub const REQUIRED_PASSWORD: u32 = 194;
    pub const SESSION_NOT_FOUND: u32 = 372;
    pub const SESSION_IS_LOCKED: u32 = 373;
    pub const THROW_IF: u32 = 395;
    pub const SETTING_CONSTRAINT: u32 = 452;
    pub const ACCESS_DENIED: u32 = 497;
    pub const AUTHENTICATION_FAILED: u32 = 516;
}

/// Whether the server turned the login away.
pub fn is_login_refused(fault: &crate::model::Fault) -> bool {
    matches!(fault.code(), Some(code::AUTHENTICATION_FAILED | code::REQUIRED_PASSWORD))
}
