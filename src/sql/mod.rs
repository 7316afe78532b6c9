//! SQL as text: quoting, and just enough parsing to
//! understand what servers report. Nothing here does IO.

mod alter;
mod cursor;
mod definition;
mod engine;
mod grammar;
mod intent;
mod lexer;
mod links;
mod mutation;
mod query;
pub mod quote;
mod script;
mod secrets;

mod whole;

pub use alter::mutation_commands;
pub use definition::{Likeness, dependencies, likeness, replica_argument, with_uuid};
pub use engine::{distributed_target, setting_value, table_settings, ttl_rules};
pub use intent::{Alteration, Change, Deed, Intent, NotUnderstood};
pub use links::links;
pub use mutation::{impact_of, retyped_columns, words_of};
pub use query::{parse_query, parse_table_name, tables_used};
pub use script::statements;
pub use secrets::{HIDDEN, mask_secrets};
pub use whole::parse;
