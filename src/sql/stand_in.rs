//! Rewrites a statement for a rehearsal. An engine, a source or a disk stays only if it is known
//! to stay inside the server; any other gets a stand-in.

use std::collections::HashSet;

use super::{
    cursor::Cursor,
    edits::Edits,
    lexer::{Token, spanned_tokens},
    quote,
    reach::Reach,
};

#[rustfmt::skip]
const TABLE_ENGINES: [&str; 13] = [
    "Memory", "Log", "TinyLog", "StripeLog", "Null", "Set", "Join", "Buffer", "Merge", "Distributed", "Dictionary",
    "GenerateRandom", "Alias",
];
const DATABASE_ENGINES: [&str; 4] = ["Atomic", "Ordinary", "Memory", "Replicated"];
const USUAL_ADDRESSES: [&str; 5] = ["localhost", "127.0.0.1", "::1", "9000", "9440"];
/// What views read from queues and files, beside the columns that a table declares.
const VIRTUAL_COLUMNS: [(&str, &str); 12] = [
    ("_topic", "LowCardinality(String)"),
    ("_key", "String"),
    ("_offset", "UInt64"),
    ("_partition", "UInt64"),
    ("_timestamp", "Nullable(DateTime)"),
    ("_timestamp_ms", "Nullable(DateTime64(3))"),
    ("_headers.name", "Array(String)"),
    ("_headers.value", "Array(String)"),
    ("_raw_message", "String"),
    ("_error", "String"),
    ("_path", "LowCardinality(String)"),
    ("_file", "LowCardinality(String)"),
];

pub struct Confinement {
    pub reach: Reach,
    /// Of tables and databases. A misspelt one is left for the server to refuse.
    pub real_engines: HashSet<String>,
    /// The hosts and the ports of the cluster that is rehearsed.
    pub own_addresses: HashSet<String>,
    /// Clusters of other servers, whose tables the rehearsal lacks.
    pub foreign_clusters: HashSet<String>,
}

#[derive(Debug)]
pub struct Confined {
    pub text: String,
    /// What got a stand-in, such as `the engine Kafka`.
    pub stands_in_for: Option<String>,
}

impl Confinement {
    /// `text` is as a server formats it, and `port` the native one of the server that will run it.
    /// `Err` names what leads outside and has no stand-in.
    pub fn confine(&self, text: &str, port: u16) -> Result<Confined, String> {
        let tokens: Vec<_> = spanned_tokens(text).collect();
        let all = Cursor { text, rest: &tokens };
        let (mut edits, mut stands_in_for) = (Edits::default(), None);
        if all.is_at_any(&["CREATE", "REPLACE", "ATTACH"]) {
            stands_in_for = self.engine(all, &mut edits)?.or(self.source(all, port, &mut edits)?);
        }
        replace_what_the_config_holds(all, &mut edits);
        let text = edits.apply(text);
        match self.reach.way_out(&text) {
            Some(way_out) => Err(way_out),
            None => Ok(Confined { text, stands_in_for }),
        }
    }

    fn engine(&self, all: Cursor<'_>, edits: &mut Edits) -> Result<Option<String>, String> {
        let head = all.until(Cursor::is_at_a_query);
        let clause = |mut at: Cursor<'_>| at.accept("ENGINE") && at.accept_symbol('=');
        let function =
            |mut at: Cursor<'_>| at.accept("AS") && at.name().is_some() && at.accept_symbol('(');
        let is_table = all.is_at_any(&["CREATE TABLE", "CREATE OR REPLACE TABLE", "REPLACE TABLE"]);
        for place in head.outermost().filter(|&at| clause(at) || (is_table && function(at))) {
            let mut at = place.skip(if clause(place) { 2 } else { 1 });
            let name = at.name().unwrap_or_default();
            let tail = place.offset()..all.text.len();
            let what = if !clause(place) {
                let Some(call) = self.reach.way_out(place.written()) else { continue };
                call
            } else if let Some(cluster) = self.foreign_cluster(&name, at) {
                format!("the cluster {cluster}")
            } else if stays_inside(&name, all.is_at("CREATE DATABASE")) {
                continue;
            } else if self.real_engines.contains(&name.to_lowercase()) {
                format!("the engine {name}")
            } else {
                let arguments = at.bracket().map_or(at.offset()..at.offset(), |inside| inside.1);
                edits.replace(arguments, "");
                continue;
            };
            let before = all.until(|other| other.offset() == place.offset());
            let columns = before.outermost().find_map(Cursor::bracket);
            if !is_table || (columns.is_none() && before.after("AS").is_none()) {
                return Err(what);
            }
            if let Some((list, span)) = columns {
                edits.replace(span.end - 1..span.end - 1, virtual_columns(list));
            }
            edits.replace(tail, "ENGINE = Null");
            return Ok(Some(what));
        }
        Ok(None)
    }

    fn foreign_cluster(&self, engine: &str, arguments: Cursor<'_>) -> Option<&String> {
        let first = arguments.bracket()?.0.name()?;
        if engine == "Distributed" { self.foreign_clusters.get(&first) } else { None }
    }

    /// A dictionary over the cluster's own table reads the copy. Any other is empty.
    fn source(
        &self,
        all: Cursor<'_>,
        port: u16,
        edits: &mut Edits,
    ) -> Result<Option<String>, String> {
        if !all.rest.iter().take(4).any(|(token, _)| token.is_keyword("DICTIONARY")) {
            return Ok(None);
        }
        let mut stands_in_for = None;
        for place in all.outermost() {
            let Some((mut inside, span)) = place.skip(1).bracket() else { continue };
            if place.is_at("LAYOUT") && inside.written().contains("SSD_CACHE") {
                return Err("a cache in a file".into());
            }
            if !place.is_at("SOURCE") {
                continue;
            }
            let kind = inside.name().unwrap_or_default().to_uppercase();
            let kept = match inside.bracket() {
                Some((pairs, _)) if kind == "CLICKHOUSE" => self.own_table(pairs),
                _ => None,
            };
            if let Some(kept) = kept {
                edits.replace(span, format!("(CLICKHOUSE(HOST '127.0.0.1' PORT {port}{kept}))"));
            } else if kind != "NULL" {
                edits.replace(span, "(NULL())");
                stands_in_for = Some(format!("the source {kind}"));
            }
        }
        Ok(stands_in_for)
    }

    /// The pairs that say what to read, without the login. `None` if it is not the cluster's own.
    fn own_table(&self, mut pairs: Cursor<'_>) -> Option<String> {
        let mut kept = String::new();
        while let Some(key) = pairs.name() {
            let value = pairs.name()?;
            match key.to_uppercase().as_str() {
                "HOST" | "PORT"
                    if USUAL_ADDRESSES.contains(&&*value)
                        || self.own_addresses.contains(&value) => {}
                "USER" | "PASSWORD" | "SECURE" | "INVALIDATE_QUERY" => {}
                "DB" | "DATABASE" | "TABLE" | "WHERE" | "QUERY" | "UPDATE_FIELD" | "UPDATE_LAG"
                    if self.reach.way_out(&value).is_none() =>
                {
                    kept.push_str(&format!(" {key} {}", quote::literal(&value)));
                }
                _ => return None,
            }
        }
        if pairs.rest.is_empty() { Some(kept) } else { None }
    }
}

fn stays_inside(engine: &str, is_of_a_database: bool) -> bool {
    if is_of_a_database {
        return DATABASE_ENGINES.contains(&engine);
    }
    let families = [
        "",
        "Replacing",
        "Summing",
        "Aggregating",
        "Collapsing",
        "VersionedCollapsing",
        "Coalescing",
    ];
    let family = engine.trim_start_matches("Replicated").strip_suffix("MergeTree");
    TABLE_ENGINES.contains(&engine) || family.is_some_and(|family| families.contains(&family))
}

fn virtual_columns(declared: Cursor<'_>) -> String {
    let taken: Vec<_> = declared.split().into_iter().filter_map(|mut one| one.name()).collect();
    let mut columns = String::new();
    for (name, kind) in VIRTUAL_COLUMNS {
        if !taken.iter().any(|own| own == name) {
            columns.push_str(&format!(
                ", `{name}` {kind} MATERIALIZED defaultValueOfTypeName('{kind}')"
            ));
        }
    }
    columns
}

/// Disks, users and further Keepers, and the settings that would hide a host's refusal.
fn replace_what_the_config_holds(all: Cursor<'_>, edits: &mut Edits) {
    for at in all.everywhere() {
        let [(Token::Word(word), _), (Token::Symbol(mark), _), (value, span), ..] = at.rest else {
            continue;
        };
        match (*word, mark, value) {
            ("DEFINER", '=', _) => edits.replace(span.clone(), "CURRENT_USER"),
            ("distributed_ddl_task_timeout", '=', _) => edits.replace(span.clone(), "180"),
            ("distributed_ddl_output_mode", '=', _) => edits.replace(span.clone(), "'throw'"),
            ("disk", '=', Token::Word(function)) if function.starts_with("disk") => {
                if let Some((_, arguments)) = at.skip(3).bracket() {
                    edits.replace(span.start..arguments.end, "'default'");
                }
            }
            (engine, '(', Token::Literal(path)) if engine.starts_with("Replicated") => {
                if let Some((keeper, path)) = path.split_once(":/") {
                    edits.replace(span.clone(), quote::literal(&format!("/{keeper}/{path}")));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn confine(text: &str) -> Result<String, String> {
        let set = |names: &[&str]| names.iter().map(ToString::to_string).collect::<HashSet<_>>();
        let confinement = Confinement {
            reach: Reach::beyond_own_tables(set(&["s3", "mysql", "remote", "numbers"])),
            real_engines: set(&["kafka", "mysql", "s3", "oftomorrow"]),
            own_addresses: set(&["ch-1"]),
            foreign_clusters: set(&["abroad"]),
        };
        confinement.confine(text, 9).map(|confined| confined.text)
    }

    #[test]
    fn no_address_and_no_secret_is_left() {
        for text in [
            "CREATE TABLE t (`a` Int8) ENGINE = Kafka SETTINGS kafka_broker_list = 'ZZ'",
            "CREATE TABLE t (`a` Int8) ENGINE = OfTomorrow('ZZ')",
            "CREATE TABLE t (`a` Int8) ENGINE = Misspelt('ZZ')",
            "CREATE TABLE t AS u ENGINE = MySQL('ZZ')",
            "CREATE TABLE t (`a` Int8) AS remote('ZZ', a.t)",
            "CREATE TABLE t (`a` Int8) ENGINE = MergeTree SETTINGS disk = disk(disk = disk(endpoint = 'ZZ'))",
            "CREATE DICTIONARY d (`a` Int8) SOURCE(MYSQL(HOST 'ZZ' REPLICA (HOST 'ZZ'))) LAYOUT(FLAT())",
            "CREATE DICTIONARY d (`a` Int8) SOURCE(CLICKHOUSE(HOST 'ZZ' TABLE 't'))",
            "CREATE DICTIONARY d (`a` Int8) SOURCE(CLICKHOUSE(NAME ZZ))",
            "CREATE DICTIONARY d (`a` Int8) SOURCE(CLICKHOUSE(HOST 'ch-1' PASSWORD 'ZZ' TABLE 't'))",
            "CREATE DICTIONARY d (`a` Int8) SOURCE(CLICKHOUSE(TABLE 't' WHERE 'a IN remote(ZZ)'))",
            "CREATE VIEW v DEFINER = ZZ SQL SECURITY DEFINER AS SELECT 1",
        ] {
            assert!(!confine(text).unwrap().contains("ZZ"), "{text}");
        }
    }

    #[test]
    fn what_has_no_stand_in_is_named() {
        for (text, what) in [
            ("CREATE TABLE t ENGINE = S3('h')", "the engine S3"),
            ("CREATE TABLE t AS s3('h')", "s3()"),
            ("CREATE DATABASE d ENGINE = MySQL('h')", "the engine MySQL"),
            ("CREATE MATERIALIZED VIEW v ENGINE = Kafka AS SELECT 1", "the engine Kafka"),
            ("CREATE TABLE t (`a` Int8) ENGINE = Log AS SELECT * FROM s3('h')", "s3()"),
        ] {
            assert_eq!(confine(text), Err(what.into()));
        }
    }

    #[test]
    fn what_stays_inside_is_untouched() {
        for text in [
            "CREATE TABLE t (`a` Int8) ENGINE = ReplicatedReplacingMergeTree('/t', 'r') ORDER BY a",
            "CREATE TABLE t AS u ENGINE = Distributed('home', a, u)",
            "CREATE TABLE t AS numbers(3)",
            "CREATE VIEW v AS SELECT source(a) FROM t WHERE ENGINE = Kafka",
        ] {
            assert_eq!(confine(text), Ok(text.into()));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_keeps_an_outside_engine(rest in crate::testing::awkward_text()) {
            let confined = confine(&format!("CREATE TABLE t (`a` Int8) ENGINE = Kafka {rest}"));
            prop_assert!(confined.is_ok_and(|text| text.ends_with("ENGINE = Null")));
        }
    }
}
