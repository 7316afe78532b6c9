//! Real servers: finding them, and the requests that reach them.

mod cluster;
mod directory;
mod discovery;
mod echo;
mod endpoint;
mod explain;
mod link;

mod lease;
mod profile;
mod reader;
mod writer;

mod transport;

pub use cluster::{ClickHouse, Connection};

pub use explain::failure;
pub use transport::TlsFiles;

use crate::model::code;

/// Whether the server turned the login away.
pub fn is_login_refused(error: &crate::model::RequestError) -> bool {
    matches!(error.code(), Some(code::AUTHENTICATION_FAILED | code::REQUIRED_PASSWORD))
}
