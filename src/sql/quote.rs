//! Names and values as SQL. The result has no control characters, so it is also safe to show.

use crate::model::{TableName, text::is_unsafe};

pub fn identifier(name: &str) -> String {
    enclose(name, '`')
}

/// A name that is quoted only if it has to be.
pub fn word(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.into() } else { identifier(name) }
}

pub fn literal(text: &str) -> String {
    enclose(text, '\'')
}

pub fn table(name: &TableName) -> String {
    format!("{}.{}", identifier(&name.database), identifier(&name.table))
}

pub fn literals<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(literal).collect::<Vec<_>>().join(", ")
}

/// A condition on the `database` and `table` columns of a system table.
pub fn is_table(name: &TableName) -> String {
    format!("database = {} AND table = {}", literal(&name.database), literal(&name.table))
}

fn enclose(text: &str, mark: char) -> String {
    let mut quoted = String::from(mark);
    for c in text.chars() {
        if is_unsafe(c) {
            let mut bytes = [0; 4];
            quoted.extend(c.encode_utf8(&mut bytes).bytes().map(|byte| format!("\\x{byte:02X}")));
        } else {
            quoted.extend((c == mark || c == '\\').then_some('\\'));
            quoted.push(c);
        }
    }
    quoted.push(mark);
    quoted
}

/// What `(database, table) IN` may be followed by, less the brackets around it.
pub fn table_pairs<'a>(names: impl IntoIterator<Item = &'a TableName>) -> String {
    let pair = |name: &TableName| format!("({})", literals([&*name.database, &*name.table]));
    Vec::from_iter(names.into_iter().map(pair)).join(", ")
}
