//! Finds the runners' ledgers in a cluster, and tells from them which files have run.

use std::{collections::HashMap, path::Path};

use super::{
    Account, Remark,
    name::{Role, Version},
    script::Script,
    sections::Section,
};
use crate::{
    foresight::{Concern, Outlook},
    history::{History, NodeHistory},
    model::{
        Ledger, NodeId, Record, Runner, Standing, TableName,
        text::{count, list},
    },
    sources::Source,
};

/// How Liquibase records a file that has no changesets of its own.
const WHOLE_FILE: &str = "includeAll:raw";

/// Where to look for ledgers.
pub struct Whereabouts<'a> {
    pub runners: Vec<Runner>,
    pub database: &'a str,
    /// In place of the runners' usual names.
    pub named: Option<TableName>,
}

pub struct Ledgers {
    found: Vec<Found>,
    /// Why a runner has none.
    lacks: Vec<(Runner, String)>,
}

struct Found {
    table: TableName,
    node: NodeId,
    ledger: Ledger,
}

impl Whereabouts<'_> {
    pub fn wanted(&self, history: &History) -> Vec<(NodeId, Source)> {
        let mut wanted = Vec::new();
        for &runner in &self.runners {
            let holders = self.holders(runner, history);
            wanted.extend(
                holders.into_iter().map(|(node, table)| (node.id.clone(), Source::Ledger(table))),
            );
        }
        wanted
    }

    /// A ledger is often on one node only. That of `entry`, where the migration is sent, comes first.
    pub fn read(&self, history: &History, entry: Option<&NodeId>) -> Ledgers {
        let mut ledgers = Ledgers { found: Vec::new(), lacks: Vec::new() };
        for &runner in &self.runners {
            match self.read_one(runner, history, entry) {
                Ok(found) => ledgers.found.push(found),
                Err(lack) => ledgers.lacks.push((runner, lack)),
            }
        }
        ledgers
    }

    fn holders<'h>(
        &self,
        runner: Runner,
        history: &'h History,
    ) -> Vec<(&'h NodeHistory, TableName)> {
        let usual = runner.ledger_name();
        let mut names = vec![TableName::new(self.database, usual)];
        if let Some(named) = &self.named {
            names = vec![named.clone()];
        } else if runner == Runner::Atlas {
            // Where its URL names no database, it makes one for the ledger.
            names.push(TableName::new(usual, usual));
        }
        let mut holders = Vec::new();
        for node in history.nodes().filter(|node| node.is_up()) {
            if let Some(name) = names.iter().find(|name| node.replica(name).is_some()) {
                holders.push((node, name.clone()));
            }
        }
        holders
    }

    fn read_one(
        &self,
        runner: Runner,
        history: &History,
        entry: Option<&NodeId>,
    ) -> Result<Found, String> {
        let note = |why: &str| format!("every file is judged, since {why}");
        let mut holders = self.holders(runner, history);
        holders.sort_by_key(|(node, _)| Some(&node.id) != entry);
        let Some((node, table)) = holders.into_iter().next() else {
            return Err(note(&self.why_none(runner, history)));
        };
        if let Some(why) = node.absence(&Source::Ledger(table.clone())) {
            return Err(note(why));
        }
        match node.ledger(table.clone()).complete() {
            Ok(ledger) if ledger.runner == runner => {
                Ok(Found { node: node.id.clone(), ledger: ledger.clone(), table })
            }
            Ok(other) => Err(note(&format!(
                "{table} is the ledger of {}, and not of {runner}",
                other.runner
            ))),
            Err(unknown) => {
                Err(note(&format!("{table} cannot be read on {}: {}", node.id, unknown.why)))
            }
        }
    }

    /// A ledger in another database may be another project's, so it is only pointed out.
    fn why_none(&self, runner: Runner, history: &History) -> String {
        if let Some(named) = &self.named {
            return format!("there is no {named}; check --ledger");
        }
        let usual = runner.ledger_name();
        let mut tables = history.nodes().flat_map(NodeHistory::user_tables);
        let mut why = format!("{runner} has no ledger at {}.{usual}", self.database);
        if let Some(other) = tables.find(|one| &*one.name().table == usual) {
            why.push_str(&format!("; if it is {0}, add --ledger {0}", other.name()));
        }
        why
    }
}

impl Ledgers {
    pub(super) fn has_records(&self) -> bool {
        self.found.iter().any(|found| !found.ledger.records.is_empty())
    }

    /// Of ledgers that are missing or dirty.
    pub(super) fn tell(&self, scripts: &[Script], account: &mut Account) {
        for (runner, lack) in &self.lacks {
            if scripts.iter().any(|script| script.runner == Some(*runner)) {
                account.notes.push(lack.clone());
            }
        }
        for Found { table, node, ledger } in &self.found {
            for record in ledger.dirty() {
                let version = Version::parse(&record.key);
                let is_its_file = |script: &&Script| {
                    (version.is_some() && script.version == version)
                        || is_same_name(&script.path, &record.file)
                };
                let reason = format!(
                    "{table} on {node} is dirty: {} began {} and did not finish it",
                    ledger.runner,
                    record.name()
                );
                account.remarks.push(Remark {
                    file: scripts.iter().find(is_its_file).map(|script| script.file.clone()),
                    line: 1,
                    concern: Concern::new(Outlook::Blocked, reason).advise(ledger.runner.way_out()),
                });
            }
        }
    }

    pub(super) fn skip_applied(&self, scripts: &mut Vec<Script>, account: &mut Account) {
        for Found { table, node, ledger } in &self.found {
            let (applied, mut pending) = (Applied::new(ledger), Vec::new());
            let (mut files, mut in_part) = (0, Vec::new());
            for mut script in scripts.drain(..) {
                let sections = script.sections.len();
                if script.role == Role::Down || !script.possible_runners().contains(&ledger.runner)
                {
                    pending.push(script);
                } else if applied.takes_all_of(&mut script) {
                    files += 1;
                } else {
                    if script.sections.len() < sections {
                        in_part.push(script.file.clone());
                    }
                    pending.push(script);
                }
            }
            *scripts = pending;
            account.applied_files += files;
            if files > 0 {
                let skipped = count(files, "applied file");
                account.notes.push(format!(
                    "skipped {skipped}, by {table} on {node}; --all judges them too"
                ));
            }
            if !in_part.is_empty() {
                account.notes.push(format!("skipped the applied changesets of {}", list(in_part)));
            }
        }
    }
}

/// A ledger, for looking files up.
struct Applied<'a> {
    runner: Runner,
    by_key: HashMap<&'a str, Vec<&'a Record>>,
    /// Sorted.
    versions: Vec<Version>,
    /// Every version before this one counts as applied.
    floor: Option<Version>,
}

impl<'a> Applied<'a> {
    fn new(ledger: &'a Ledger) -> Self {
        let mut applied = Self {
            runner: ledger.runner,
            by_key: HashMap::new(),
            versions: Vec::new(),
            floor: None,
        };
        for record in &ledger.records {
            let version = Version::parse(&record.key);
            // golang-migrate keeps only where it has come to, even when that is dirty.
            if record.standing == Standing::AppliedUpTo || ledger.runner == Runner::GolangMigrate {
                applied.floor = applied.floor.max(version.clone());
            }
            if matches!(record.standing, Standing::Applied | Standing::AppliedUpTo) {
                applied.by_key.entry(&record.key).or_default().push(record);
                applied.versions.extend(version);
            }
        }
        applied.versions.sort();
        applied
    }

    fn records(&self, key: &str) -> impl Iterator<Item = &'a Record> {
        self.by_key.get(key).into_iter().flatten().copied()
    }

    /// Takes out the sections that have run, and tells whether that was the whole file.
    fn takes_all_of(&self, script: &mut Script) -> bool {
        if self.runner == Runner::Liquibase {
            return self.takes_all_changesets_of(script);
        }
        let Some(version) = &script.version else {
            let is_unchanged = |record: &Record| {
                is_same_name(&script.path, &record.file) && record.checksum == Some(script.checksum)
            };
            return self.records("").any(is_unchanged);
        };
        // A file that is not known to be this runner's needs a record of its own.
        let is_below_floor =
            script.runner.is_some() && self.floor.as_ref().is_some_and(|floor| version < floor);
        is_below_floor || self.versions.binary_search(version).is_ok()
    }

    fn takes_all_changesets_of(&self, script: &mut Script) -> bool {
        let path = &script.path;
        if script.sections.iter().all(|section| section.changeset.is_none()) {
            return self.records(WHOLE_FILE).any(|record| is_same_name(path, &record.file));
        }
        let has_run = |section: &Section| {
            let Some(changeset) = &section.changeset else { return false };
            let path = changeset.logical_file.as_ref().map_or(path.as_path(), Path::new);
            !changeset.recurs
                && self.records(&changeset.key).any(|record| is_same_name(path, &record.file))
        };
        script.sections.retain(|section| !has_run(section));
        script.sections.iter().all(|section| section.changeset.is_none())
    }
}

/// A ledger has the path that the runner saw, on another machine.
fn is_same_name(path: &Path, recorded: &str) -> bool {
    path.file_name().is_some_and(|name| Some(name) == Path::new(recorded).file_name())
}
