//! A node's definitions, and which of them a migration needs.

use std::collections::HashSet;

use serde::Deserialize;

use super::blueprint::{Definition, Object};
use crate::{
    cluster::Queries,
    foresight::preflight::Line,
    model::{NodeId, RequestError, TableName},
    sources::tables::LOCAL_DATABASES,
    sql::{Deed, Mentions, quote, with_uuid, without_data, without_secrets},
};

pub struct Schema {
    databases: Vec<Database>,
    tables: Vec<Table>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Database {
    name: String,
    uuid: String,
    engine: String,
    engine_full: String,
}

#[derive(Deserialize)]
struct Table {
    #[serde(flatten)]
    name: TableName,
    uuid: uuid::Uuid,
    engine: String,
    text: String,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    /// Empty for one that runs a program.
    text: String,
}

impl Schema {
    pub async fn read(queries: &dyn Queries, id: &NodeId) -> Result<Self, RequestError> {
        let databases = "SELECT name, uuid, engine, engine_full FROM system.databases
            WHERE lower(name) NOT IN ('system', 'information_schema')
                AND (name != 'default' OR engine = 'Replicated')";
        let tables = format!(
            "SELECT database, name AS table, uuid, engine, create_table_query AS text FROM system.tables
            WHERE {LOCAL_DATABASES} AND database != 'system' AND NOT startsWith(name, '.')"
        );
        let functions =
            "SELECT name, create_query AS text FROM system.functions WHERE origin != 'System'";
        Ok(Self {
            databases: queries.rows(id, databases).await?,
            tables: queries.rows(id, &tables).await?,
            functions: queries.rows(id, functions).await?,
        })
    }

    /// Their tables come through Keeper, from the node that has made them.
    pub fn leave_replicated_databases_empty(&mut self) {
        let tables = std::mem::take(&mut self.tables);
        self.tables =
            tables.into_iter().filter(|table| !self.is_replicated(&table.name.database)).collect();
    }

    pub fn programs(&self) -> impl Iterator<Item = (String, String)> {
        let programs = self.functions.iter().filter(|function| function.text.is_empty());
        programs.map(|function| (function.name.clone(), "runs a program".into()))
    }

    /// What the statements change, all that depends on it, and all that any of these needs.
    pub fn needed_by(&self, lines: &[Line]) -> Vec<Definition> {
        let of_lines: Vec<_> = lines
            .iter()
            .map(|line| Mentions::of(without_data(&line.text), &line.database))
            .collect();
        let of_tables: Vec<_> = self
            .tables
            .iter()
            .map(|table| Mentions::of(&table.text, &table.name.database))
            .collect();
        let indexes = || 0..self.tables.len();

        let subjects: HashSet<_> = lines.iter().flat_map(Line::subjects).collect();
        let emptied = |name: &TableName| {
            lines.iter().any(|line| matches!(&line.intent.deed, Deed::EmptyDatabase(own) if **own == *name.database))
        };
        let mut chosen: Vec<_> = indexes()
            .filter(|&index| {
                subjects.contains(&self.tables[index].name) || emptied(&self.tables[index].name)
            })
            .collect();
        spread(&mut chosen, indexes(), |known, other| {
            of_tables[other].has(&self.tables[known].name)
        });

        // A table in the way of a Keeper path has to be there, to be in the way.
        let paths: HashSet<_> =
            of_lines.iter().flat_map(|mentions| &mentions.keeper_paths).collect();
        for index in indexes() {
            let is_named = of_lines.iter().any(|mentions| mentions.has(&self.tables[index].name));
            let shares_a_path =
                of_tables[index].keeper_paths.iter().any(|path| paths.contains(path));
            if (is_named || shares_a_path) && !chosen.contains(&index) {
                chosen.push(index);
            }
        }
        spread(&mut chosen, indexes(), |known, other| {
            of_tables[known].has(&self.tables[other].name)
        });
        // What is made of others comes after them.
        chosen.sort_by_key(|&index| match self.tables[index].engine.as_str() {
            "Dictionary" | "Distributed" => 1,
            "View" => 2,
            "MaterializedView" => 3,
            _ => 0,
        });

        let is_named = |word: &str| {
            of_lines
                .iter()
                .chain(chosen.iter().map(|&index| &of_tables[index]))
                .any(|one| one.has_word(word))
        };
        let databases = self.databases.iter().filter(|database| is_named(&database.name));
        let mut definitions: Vec<_> = databases.map(Database::definition).collect();
        definitions.extend(self.functions_named(is_named));
        definitions.extend(chosen.iter().map(|&index| self.definition(&self.tables[index])));
        definitions
    }

    fn functions_named(&self, is_named: impl Fn(&str) -> bool) -> Vec<Definition> {
        let all: Vec<_> =
            self.functions.iter().filter(|function| !function.text.is_empty()).collect();
        let mentions: Vec<_> =
            all.iter().map(|function| Mentions::of(&function.text, "")).collect();
        let mut chosen = (0..all.len()).filter(|&index| is_named(&all[index].name)).collect();
        spread(&mut chosen, 0..all.len(), |known, other| {
            mentions[known].has_word(&all[other].name)
        });
        let definition = |index: usize| Definition {
            object: Object::Function(all[index].name.clone()),
            text: without_secrets(&all[index].text),
        };
        chosen.into_iter().map(definition).collect()
    }

    fn definition(&self, table: &Table) -> Definition {
        let mut text = without_secrets(&table.text);
        // Replicas find each other by it. A Replicated database hands out its own.
        if text.contains("{uuid}") && !self.is_replicated(&table.name.database) {
            text = match table.engine.as_str() {
                "MaterializedView" => text.replace("{uuid}", &table.uuid.to_string()),
                _ => with_uuid(&text, table.uuid).unwrap_or(text),
            };
        }
        Definition { object: Object::Table(table.name.clone()), text }
    }

    fn is_replicated(&self, database: &str) -> bool {
        self.databases.iter().any(|own| own.name == database && own.engine == "Replicated")
    }
}

impl Database {
    fn definition(&self) -> Definition {
        let engine = without_secrets(&self.engine_full).replace("{uuid}", &self.uuid);
        let text = format!("CREATE DATABASE {} ENGINE = {engine}", quote::identifier(&self.name));
        Definition { object: Object::Database(self.name.clone()), text }
    }
}

/// Adds each of `all` that is linked to one of `chosen`, for as long as there is any.
pub fn spread(
    chosen: &mut Vec<usize>,
    all: std::ops::Range<usize>,
    is_linked: impl Fn(usize, usize) -> bool,
) {
    let taken: HashSet<_> = chosen.iter().copied().collect();
    let mut left: Vec<_> = all.filter(|index| !taken.contains(index)).collect();
    let mut next = 0;
    while let Some(&known) = chosen.get(next) {
        chosen.extend(left.extract_if(.., |&mut other| is_linked(known, other)));
        next += 1;
    }
}
