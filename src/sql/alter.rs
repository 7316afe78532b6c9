//! The commands of an ALTER, which are also those of a mutation.

use super::{
    cursor::Cursor,
    engine::setting_value,
    intent::{Alteration, Change, Command},
    lexer::{Token, spanned_tokens},
};
use crate::model::Impact;

/// The commands of which nothing but their weight matters. The first that fits decides.
#[rustfmt::skip]
const PLAIN: &[(&[&str], Alteration, Impact)] = &[
    (&["DROP INDEX", "DROP PROJECTION", "DROP STATISTICS", "CLEAR INDEX", "CLEAR PROJECTION", "CLEAR STATISTICS"],
        Alteration::Rewrite, Impact::Harmless),
    (&["MATERIALIZE INDEX", "MATERIALIZE PROJECTION", "MATERIALIZE STATISTICS"], Alteration::Mutation, Impact::Harmless),
    (&["UPDATE _row_exists", "MATERIALIZE TTL", "APPLY DELETED MASK", "APPLY PATCHES"], Alteration::Mutation, Impact::Removes),
    (&["UPDATE", "REWRITE PARTS"], Alteration::Mutation, Impact::Changes),
    (&["ADD INDEX", "ADD PROJECTION", "ADD CONSTRAINT", "ADD STATISTICS", "DROP CONSTRAINT", "COMMENT COLUMN",
        "REMOVE TTL", "REMOVE SAMPLE BY", "MODIFY COMMENT", "MODIFY ORDER BY", "MODIFY SAMPLE BY", "MODIFY QUERY",
        "MODIFY REFRESH", "MODIFY STATISTICS", "MODIFY SQL SECURITY", "MODIFY DEFINER"],
        Alteration::Metadata, Impact::Harmless),
    (&["ATTACH PARTITION", "ATTACH PART", "FETCH PARTITION", "FETCH PART", "FREEZE", "EXPORT PARTITION", "EXPORT PART"],
        Alteration::Partition, Impact::Harmless),
    (&["DETACH PARTITION", "DETACH PART", "MOVE PARTITION", "MOVE PART", "DROP DETACHED", "UNFREEZE", "FORGET PARTITION"],
        Alteration::Partition, Impact::Removes),
];

#[rustfmt::skip]
const OF_PARTS: [&str; 9] = [
    "ATTACH PART", "DETACH PART", "MOVE PART", "MOVE PARTITION", "FETCH", "EXPORT", "DROP DETACHED", "UNFREEZE",
    "FORGET PARTITION",
];

/// What may follow a column's type, or stand in its place.
const COLUMN_CLAUSES: [&str; 15] = [
    "DEFAULT",
    "MATERIALIZED",
    "ALIAS",
    "EPHEMERAL",
    "COMMENT",
    "CODEC",
    "TTL",
    "REMOVE",
    "FIRST",
    "AFTER",
    "STATISTICS",
    "SETTINGS",
    "MODIFY SETTING",
    "RESET SETTING",
    "PRIMARY KEY",
];

/// `Err` is the place of a command that is not known.
pub fn commands(list: Cursor<'_>) -> Result<Vec<Command>, Cursor<'_>> {
    // A comma also parts the assignments of an UPDATE, and the rules of a TTL.
    let mut pieces = Vec::<Cursor<'_>>::new();
    for item in list.until(Cursor::is_at_settings).split() {
        let mut head = item;
        let is_assignment = head.name().is_some() && head.accept_symbol('=');
        match pieces.last_mut() {
            Some(last) if takes_a_list(*last) && (is_assignment || command(item).is_none()) => {
                let start = list.rest.partition_point(|(_, span)| span.start < last.offset());
                last.rest = &list.rest[start..start + last.rest.len() + 1 + item.rest.len()];
            }
            _ => pieces.push(item),
        }
    }
    pieces.into_iter().map(|piece| command(piece).ok_or(piece)).collect()
}

/// The commands of a mutation, as `system.mutations` has them. `None` if one is not known.
pub fn mutation_commands(text: &str) -> Option<Vec<Command>> {
    let tokens: Vec<_> = spanned_tokens(text).collect();
    commands(Cursor { text, rest: &tokens }).ok()
}

fn takes_a_list(command: Cursor<'_>) -> bool {
    let openings = ["UPDATE", "MODIFY", "RESET SETTING", "ADD STATISTICS", "DROP STATISTICS"];
    command.is_at_any(&openings)
        && (!command.is_at("MODIFY COLUMN") || command.after("SETTING").is_some())
}

fn command(piece: Cursor<'_>) -> Option<Command> {
    let mut at = piece.unwrapped();
    if let Some(&(_, waits_as, impact)) = PLAIN.iter().find(|(words, ..)| at.is_at_any(words)) {
        let change = if at.is_at_any(&OF_PARTS) { Change::OfParts } else { Change::Other };
        return Some(Command { waits_as, impact, change });
    }
    let (waits_as, impact, change) = if at.accept("ADD COLUMN") {
        (Alteration::Metadata, Impact::Harmless, column(at, true)?)
    } else if at.accept_any(&["MODIFY COLUMN", "ALTER COLUMN"]) {
        let change = column(at, false)?;
        let has_ttl = at.after("TTL").is_some() && at.after("REMOVE TTL").is_none();
        if has_ttl || matches!(change, Change::Column { new_type: Some(_), .. }) {
            (Alteration::Rewrite, Impact::Changes, change)
        } else {
            (Alteration::Metadata, Impact::Harmless, change)
        }
    } else if at.accept("RENAME COLUMN") {
        let from = column_name(&mut at)?;
        let to = column_name(&mut at.after("TO")?)?;
        (Alteration::Rewrite, Impact::Changes, Change::RenameColumn { from, to })
    } else if at.accept("MATERIALIZE COLUMN") {
        (Alteration::Mutation, Impact::Changes, Change::MaterializeColumn(column_name(&mut at)?))
    } else if at.accept_any(&["DROP COLUMN", "CLEAR COLUMN"]) {
        (Alteration::Rewrite, Impact::Removes, Change::EmptyColumn(column_name(&mut at)?))
    } else if at.accept("MODIFY TTL") {
        (Alteration::Rewrite, Impact::Removes, Change::Ttl(deleting_rules(at)))
    } else if at.accept("DELETE") {
        (Alteration::Mutation, Impact::Removes, Change::Delete(at.after("WHERE")?.written().into()))
    } else if at.is_at_any(&["DROP PARTITION", "DROP PART", "REPLACE PARTITION"]) {
        at.name();
        let partition = at.until(|place| place.is_at("FROM")).written();
        (Alteration::Partition, Impact::Removes, Change::EmptyPartition(Some(partition.into())))
    } else if at.accept("MODIFY SETTING") {
        let known = |(name, value): (String, String)| {
            Some((name.parse().ok()?, Some(setting_value(&value)?)))
        };
        let changes = at.assignments().into_iter().filter_map(known).collect();
        (Alteration::Settings, Impact::Harmless, Change::Settings(changes))
    } else if at.accept("RESET SETTING") {
        let known = |mut item: Cursor<'_>| Some((item.name()?.parse().ok()?, None));
        let changes = at.split().into_iter().filter_map(known).collect();
        (Alteration::Settings, Impact::Harmless, Change::Settings(changes))
    } else {
        return None;
    };
    Some(Command { waits_as, impact, change })
}

fn column_name(at: &mut Cursor<'_>) -> Option<String> {
    at.accept_any(&["IF EXISTS", "IF NOT EXISTS"]);
    let mut name = at.name()?;
    while at.accept_symbol('.') {
        name = format!("{name}.{}", at.name()?);
    }
    Some(name)
}

fn column(mut at: Cursor<'_>, is_new: bool) -> Option<Change> {
    let name = column_name(&mut at)?;
    at.accept("TYPE");
    let up_to_a_clause = |from: Cursor<'_>| {
        let text = from.until(|place| place.is_at_any(&COLUMN_CLAUSES)).written();
        if text.is_empty() { None } else { Some(text.to_string()) }
    };
    let default = at.after("DEFAULT").or(at.after("MATERIALIZED")).and_then(up_to_a_clause);
    let expiry = at.after("TTL").and_then(up_to_a_clause).map(|due| format!("({due}) < now()"));
    Some(Change::Column { name, is_new, new_type: up_to_a_clause(at), default, expiry })
}

/// The name and type of each column that a CREATE TABLE lists with a type.
pub fn declared_columns(text: &str) -> Vec<(String, String)> {
    let tokens: Vec<_> = spanned_tokens(text).collect();
    let head = Cursor { text, rest: &tokens }.until(|at| at.is_at_any(&["ENGINE", "AS"]));
    let Some((list, _)) = head.outermost().find_map(Cursor::bracket) else { return Vec::new() };
    let mut columns = Vec::new();
    for item in list.split() {
        if !item.is_at_any(&["INDEX", "PROJECTION", "CONSTRAINT", "PRIMARY KEY"])
            && let Some(Change::Column { name, new_type: Some(kind), .. }) = column(item, true)
        {
            columns.push((name, kind));
        }
    }
    columns
}

/// For each rule of a TTL clause that does more than move or recompress, what a row that is due meets.
pub fn deleting_rules(clause: Cursor<'_>) -> Vec<String> {
    let only_moves = |mut place: Cursor<'_>| {
        let is_move = place.accept_any(&["TO DISK", "TO VOLUME"]);
        place.accept("IF EXISTS");
        (is_move && matches!(place.peek(), Some(Token::Literal(_))))
            || place.is_at("RECOMPRESS CODEC")
    };
    let mut conditions = Vec::new();
    for rule in clause.split() {
        if rule.outermost().any(only_moves) {
            continue;
        }
        let due = rule.until(|place| place.is_at_any(&["DELETE", "WHERE", "GROUP BY"])).written();
        conditions.push(match rule.after("WHERE") {
            Some(filter) => format!(
                "({due}) < now() AND ({})",
                filter.until(|place| place.is_at("GROUP BY")).written()
            ),
            None => format!("({due}) < now()"),
        });
        // The commas that follow are those of its keys and its SET.
        if rule.after("GROUP BY").is_some() {
            break;
        }
    }
    conditions
}

/// A condition on `system.parts`, from the `PARTITION …` or `PART …` of a command.
pub fn parts_condition(which: &str) -> Option<String> {
    let tokens: Vec<_> = spanned_tokens(which).collect();
    let mut at = Cursor { text: which, rest: &tokens };
    // The column has the value as text, with quotes and brackets that differ between versions.
    let bare = |value: &str| format!("replaceRegexpAll(toString({value}), '[\\'() ]', '')");
    Some(if at.accept("PARTITION ALL") {
        "1".into()
    } else if at.accept("PARTITION ID") {
        format!("partition_id = {}", at.written())
    } else if at.accept("PART") {
        format!("name = {}", at.written())
    } else if at.is_at("PARTITION tuple") && at.rest.len() == 4 {
        "partition_id = 'all'".into()
    } else if at.accept("PARTITION") {
        let value = bare(at.written());
        format!("({} = {value} OR partition_id = {value})", bare("partition"))
    } else {
        return None;
    })
}

/// The first function in an expression that gives another value each time.
pub fn unstable_function(expression: &str) -> Option<String> {
    let openings = ["rand", "generateuuid", "generateulid", "generatesnowflake", "nowinblock"];
    let clocks = ["now", "now64", "today", "yesterday", "curdate", "utctimestamp", "utc_timestamp"];
    let tokens: Vec<_> = spanned_tokens(expression).collect();
    for at in (Cursor { text: expression, rest: &tokens }).everywhere() {
        let Some(Token::Word(word)) = at.peek() else { continue };
        let name = word.to_lowercase();
        let is_unstable =
            clocks.contains(&&*name) || openings.iter().any(|opening| name.starts_with(opening));
        if (is_unstable && at.skip(1).accept_symbol('('))
            || at.is_at_any(&["current_timestamp", "current_date"])
        {
            return Some(word.to_string());
        }
    }
    None
}
