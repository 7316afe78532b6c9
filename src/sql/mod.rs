//! SQL as text: quoting, and just enough parsing to
//! understand what servers report. Nothing here does IO.

mod alter;
mod cursor;
mod definition;
mod edits;
mod engine;
mod grammar;
mod intent;
mod lexer;
mod links;
mod mentions;
mod mutation;
mod query;
pub mod quote;
mod reach;
mod script;
mod secrets;
mod stand_in;
mod view;
mod whole;

pub use alter::{declared_columns, mutation_commands, parts_condition, unstable_function};
pub use definition::{Likeness, dependencies, likeness, replica_argument, with_uuid};
pub use engine::{created_database, distributed_target, setting_value, table_settings, ttl_rules};
pub use intent::{Alteration, Change, Deed, Intent, NotUnderstood};
pub use links::links;
pub use mentions::{ConfigNames, Mentions, macros_in};
pub use mutation::{impact_of, retyped_columns, words_of};
pub use query::{parse_query, parse_table_name, tables_used};
pub use reach::{Reach, is_plain_setting};
pub use script::{comments, statements};
pub use secrets::{HIDDEN, mask_secrets, without_secrets};
pub use stand_in::{Confined, Confinement};
pub use view::{ViewQuery, as_stored};
pub use whole::{parse, without_data};
