//! Just enough SQL parsing to understand what servers report about themselves.

mod engine;
mod lexer;
mod query;
mod secrets;

pub use engine::{setting_value, table_settings};
pub use query::{parse_query, parse_table_name};
pub use secrets::{HIDDEN, mask_secrets};
