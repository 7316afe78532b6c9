//! What a mutation's command does, from the text that `system.mutations` gives.

use super::{
    Change,
    intent::Command,
    lexer::{Token, tokens},
    mutation_commands,
};
use crate::model::Impact;

/// That of its worst command. One that is not known may change anything.
pub fn impact_of(commands: &str) -> Impact {
    let impacts = mutation_commands(commands).into_iter().flatten().map(|command| command.impact);
    impacts.min_by_key(|impact| impact.rank()).unwrap_or(Impact::Changes)
}

/// The columns whose type the commands change.
pub fn retyped_columns(commands: &str) -> Vec<String> {
    let retyped = |command: Command| match command.change {
        Change::Column { name, new_type: Some(_), .. } => Some(name),
        _ => None,
    };
    mutation_commands(commands).into_iter().flatten().filter_map(retyped).collect()
}

/// The names, keywords and symbols of a text, in lower case, without its literals.
pub fn words_of(text: &str) -> Vec<String> {
    let word = |token| match token {
        Token::Word(word) => Some(word.to_lowercase()),
        Token::QuotedName(name) => Some(name.to_lowercase()),
        Token::Symbol(symbol) => Some(symbol.to_string()),
        Token::Literal(_) => None,
    };
    tokens(text).into_iter().filter_map(word).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_index_work_is_harmless() {
        for (command, impact) in [
            ("(DELETE WHERE 1)", Impact::Removes),
            ("UPDATE _row_exists = 0 WHERE id = 1", Impact::Removes),
            ("(MATERIALIZE TTL)", Impact::Removes),
            ("DROP COLUMN index", Impact::Removes),
            ("UPDATE note = 'DELETE' WHERE 1", Impact::Changes),
            ("SOMETHING NEW", Impact::Changes),
            ("(MATERIALIZE INDEX by_day)", Impact::Harmless),
        ] {
            assert_eq!(impact_of(command), impact, "{command}");
        }
        assert_eq!(
            retyped_columns("(MODIFY COLUMN `a b` UInt8), (MODIFY COLUMN IF EXISTS c Int8)"),
            ["a b", "c"]
        );
    }
}
