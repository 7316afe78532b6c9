//! Which mutation an error belongs to. Pending mutations run together, and all record it.

use crate::model::{Mutation, Replica, WorkKind, code, text::error_code};

/// A missing part and a cancelled attempt are explained by the queue.
const NOT_ITS_OWN: [u32; 2] = [code::NO_REPLICA_HAS_PART, code::ABORTED];

/// What a command writes for the functions that an error calls by another name.
const SPELLINGS: [(&str, &str); 5] = [
    ("modulo", "%"),
    ("divide", "/"),
    ("intDiv", "DIV"),
    ("_CAST", "MODIFY COLUMN"),
    ("CAST", "::"),
];

/// The one mutation to blame, or all that could be where the error does not tell.
pub fn suspects(replica: Replica<'_>) -> Vec<&Mutation> {
    let is_own = |failure: &str| {
        !failure.is_empty() && error_code(failure).is_none_or(|code| !NOT_ITS_OWN.contains(&code))
    };
    let failing: Vec<_> =
        replica.mutations().iter().filter(|mutation| is_own(&mutation.failure)).collect();
    match failing.iter().find(|mutation| is_named(mutation)) {
        Some(&named) => vec![named],
        // The error outlives the mutation that caused it. One that runs on after it is sound.
        None if failing.iter().all(|mutation| thrower(&mutation.failure).is_some())
            && replica.work().any(|work| work.kind == WorkKind::Mutation) =>
        {
            Vec::new()
        }
        None => failing,
    }
}

pub fn culprit(replica: Replica<'_>) -> Option<&Mutation> {
    match suspects(replica)[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// The function in `while executing 'FUNCTION name(…)'`.
fn thrower(failure: &str) -> Option<&str> {
    Some(failure.split_once("FUNCTION ")?.1.split_once('(')?.0)
}

fn is_named(Mutation { command, failure, .. }: &Mutation) -> bool {
    thrower(failure).is_some_and(|name| {
        command.contains(&format!("{name}("))
            || SPELLINGS
                .iter()
                .any(|&(function, spelling)| function == name && command.contains(spelling))
    })
}
