//! SQL as text: quoting, the statements that chtriage sends, and just enough parsing to
//! understand what servers report. Nothing here does IO.

mod engine;
mod lexer;
mod query;
pub mod quote;
mod secrets;
mod statement;

pub use engine::{setting_value, table_settings};
pub use query::{parse_query, parse_table_name};
pub use secrets::{HIDDEN, mask_secrets};
pub use statement::{grants, sql};
