//! Which mutation an error belongs to. Pending mutations run together, and all record it.

use crate::{
    history::Replica,
    model::{Mutation, WorkKind, code, text::error_code},
    sql::words_of,
};

/// A missing part and a cancelled attempt are explained by the queue.
const NOT_ITS_OWN: [u32; 2] = [code::NO_REPLICA_HAS_PART, code::ABORTED];
/// What a command writes for the functions that an error calls by another name.
const SPELLINGS: [(&str, &str); 6] = [
    ("modulo", "%"),
    ("divide", "/"),
    ("intdiv", "div"),
    ("_cast", "modify"),
    ("_cast", "update"),
    ("cast", ":"),
];
/// The functions behind operators, which a command does not spell out.
const OPERATORS: [&str; 16] = [
    "plus",
    "minus",
    "multiply",
    "divide",
    "modulo",
    "intdiv",
    "negate",
    "concat",
    "equals",
    "notequals",
    "less",
    "greater",
    "lessorequals",
    "greaterorequals",
    "arrayelement",
    "tupleelement",
];
/// A command this long was cut, and may hold anything.
const CUT_AT: usize = 1000;

/// The mutations that could have caused the error on record: one, where the error singles it out.
pub fn suspects(replica: Replica<'_>) -> Vec<&Mutation> {
    let failing = failing(replica);
    let fitting = fitting(&failing);
    if !fitting.is_empty() {
        return fitting;
    }
    // The error outlives the mutation that caused it. One that runs on after it is sound.
    let runs_on = replica.fresh_work().any(|work| work.kind == WorkKind::Mutation);
    if runs_on && failing.iter().all(|mutation| thrower(&mutation.failure).is_some()) {
        Vec::new()
    } else {
        failing
    }
}

/// The mutation to kill, if the evidence leaves no other. Killing the wrong one cannot be undone.
pub fn culprit(replica: Replica<'_>) -> Option<&Mutation> {
    replica.mutations().complete().ok()?;
    match suspects(replica)[..] {
        [only] if thrower(&only.failure).is_none() || !fitting(&[only]).is_empty() => Some(only),
        _ => None,
    }
}

fn failing(replica: Replica<'_>) -> Vec<&Mutation> {
    let is_own = |failure: &str| {
        !failure.is_empty() && error_code(failure).is_none_or(|code| !NOT_ITS_OWN.contains(&code))
    };
    replica.mutations().fresh_rows().iter().filter(|mutation| is_own(&mutation.failure)).collect()
}

/// Those that call the function that threw. Of several, those that also name a column it was given.
fn fitting<'a>(failing: &[&'a Mutation]) -> Vec<&'a Mutation> {
    let (mut calling, mut with_column) = (Vec::new(), Vec::new());
    for &mutation in failing {
        let Some((function, arguments)) = thrower(&mutation.failure) else { continue };
        let (function, words) = (function.to_lowercase(), words_of(&mutation.command));
        let has =
            |word: &str| mutation.command.len() >= CUT_AT || words.iter().any(|own| own == word);
        if function == "if" && has("update") {
            // The server runs an UPDATE as `if(condition, new value, column)`, and names only that call.
            if written_names(arguments).iter().all(|name| has(name)) {
                calling.push(mutation);
                with_column.push(mutation);
            }
        } else if has(&function)
            || SPELLINGS.iter().any(|&(name, spelling)| name == function && has(spelling))
        {
            calling.push(mutation);
            if first_argument_names(arguments).iter().any(|name| has(name)) {
                with_column.push(mutation);
            }
        }
    }
    if with_column.is_empty() { calling } else { with_column }
}

/// The function in `while executing 'FUNCTION name(…)'`, and the text from its arguments on.
fn thrower(failure: &str) -> Option<(&str, &str)> {
    failure.split_once("FUNCTION ")?.1.split_once('(')
}

/// The columns in a call's first argument, which the server ends with ` :: N`.
fn first_argument_names(arguments: &str) -> Vec<String> {
    let words = words_of(arguments.split(" :").next().unwrap_or_default());
    let is_name = |index: usize| {
        words[index].starts_with(|c: char| c.is_alphabetic() || c == '_')
            && words.get(index + 1).is_none_or(|next| next != "(" && next != ".")
    };
    (0..words.len()).filter(|&index| is_name(index)).map(|index| words[index].clone()).collect()
}

/// The columns and functions of a whole call that its command has to name.
fn written_names(arguments: &str) -> Vec<String> {
    let mut words = words_of(arguments.split(" -> ").next().unwrap_or_default());
    words.retain(|word| word.starts_with(char::is_alphabetic) && !OPERATORS.contains(&&**word));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_is_known_by_all_that_its_call_names() {
        let failure = "Code: 6. Cannot parse string 'n/a' as Int64: while executing 'FUNCTION if(1_UInt8 :: 2, \
            _CAST(toString(multiply(toInt64(amount), 100_UInt8)), 'String'_String) :: 6, amount :: 1) -> if(1_UInt8";
        let [sound, guilty] = ["amount = trim(amount)", "amount = toString(toInt64(amount) * 100)"]
            .map(|change| Mutation {
                command: format!("(UPDATE {change} WHERE 1)"),
                failure: failure.into(),
                ..Mutation::default()
            });
        assert_eq!(fitting(&[&sound, &guilty]), [&guilty]);
        assert!(fitting(&[&sound]).is_empty());
    }
}
