//! What a mutation's command does, from the text that `system.mutations` gives.

use super::lexer::{Token, tokens};
use crate::model::Impact;

pub fn impact_of(command: &str) -> Impact {
    let tokens = tokens(command);
    let words: Vec<_> =
        tokens.iter().filter(|token| **token != Token::Symbol('(')).take(2).collect();
    let is = |index: usize, any: &[&str]| {
        words.get(index).is_some_and(|token| any.iter().any(|word| token.is_keyword(word)))
    };
    if is(0, &["MATERIALIZE", "DROP", "CLEAR"]) && is(1, &["INDEX", "PROJECTION", "STATISTICS"]) {
        Impact::Harmless
    } else if is(0, &["DELETE", "DROP", "CLEAR", "APPLY"]) || is(1, &["TTL", "_row_exists"]) {
        Impact::Removes
    } else {
        Impact::Changes
    }
}

/// The columns whose type the commands change.
pub fn retyped_columns(commands: &str) -> Vec<String> {
    let name = |three: &[Token<'_>]| match &three[2] {
        _ if !(three[0].is_keyword("MODIFY") && three[1].is_keyword("COLUMN")) => None,
        Token::Word(name) => Some(name.to_string()),
        Token::QuotedName(name) => Some(name.clone()),
        Token::Literal(_) | Token::Symbol(_) => None,
    };
    let mut tokens = tokens(commands);
    tokens.retain(|token| !token.is_keyword("IF") && !token.is_keyword("EXISTS"));
    tokens.windows(3).filter_map(name).collect()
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
