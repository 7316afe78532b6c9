//! The entries of a table's replication log that this replica has not pulled, other than inserts.

use super::support::{
    declaration::{Declaration, Lane},
    keeper::Place,
    server::{Read, Server},
};
use crate::model::{Entry, EntryName, EntryType, TableName};

pub type Output = Vec<Entry>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.zookeeper").on_request().lane(Lane::Remote);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let Some(place) = Place::of(server, table).await? else { return Ok(Vec::new()) };
    let entries = place
        .unpulled(server, r"(NOT match(value, '\\n(get|attach)\\n') OR match(value, '\\npatch-'))")
        .await?;
    Ok(entries.into_iter().map(|entry| parse(entry.name.into(), &entry.text)).collect())
}

/// An entry is `key: value` lines, then its type on a line of its own, then its parts.
pub(super) fn parse(name: EntryName, text: &str) -> Entry {
    let lines: Vec<_> = text.lines().skip_while(|line| line.contains(':')).collect();
    let after = |marker: &str| lines.iter().skip_while(|line| **line != marker).nth(1).copied();
    let (kind, part) = match lines.first().copied().unwrap_or_default() {
        "get" | "attach" => (EntryType::GetPart, lines.get(1).copied()),
        "merge" => (EntryType::MergeParts, after("into")),
        "mutate" => (EntryType::MutatePart, after("to")),
        "drop" | "detach" | "drop_part" | "detach_part" => {
            (EntryType::DropRange, lines.get(1).copied())
        }
        "REPLACE_RANGE" => (
            EntryType::ReplaceRange,
            lines.iter().find_map(|line| line.strip_prefix("drop_range_name: ")),
        ),
        "alter" => (EntryType::AlterMetadata, None),
        other => (EntryType::Other(other.into()), None),
    };
    Entry { name, kind, part: part.unwrap_or_default().into(), ..Entry::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_of_entry_gives_the_part_that_it_makes_or_removes() {
        let head =
            "format version: 4\ncreate_time: 2026-07-01 14:02:11\nsource replica: r1\nblock_id: \n";
        for (body, kind, part) in [
            (
                "merge\na_0_0_0\na_1_1_0\ninto\na_0_1_1\ndeduplicate: 0",
                EntryType::MergeParts,
                "a_0_1_1",
            ),
            ("mutate\na_0_0_0\nto\na_0_0_0_2", EntryType::MutatePart, "a_0_0_0_2"),
            ("drop\na_0_3_999999999_999999999", EntryType::DropRange, "a_0_3_999999999_999999999"),
            (
                "REPLACE_RANGE\ndrop_range_name: a_0_3_9\nfrom_database: d",
                EntryType::ReplaceRange,
                "a_0_3_9",
            ),
            ("novelty\nx", EntryType::Other("novelty".into()), ""),
        ] {
            let entry = parse("log-1".into(), &format!("{head}{body}"));
            assert_eq!((entry.kind, &*entry.part), (kind, part));
        }
    }
}
