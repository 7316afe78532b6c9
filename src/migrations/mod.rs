//! Migrations as projects keep them: which text runs, in which order, and what has run already.

mod changelog;
mod folder;
mod ledgers;
mod name;
mod script;
mod sections;
#[cfg(test)]
mod tests;
mod variables;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use color_eyre::eyre::{Result, ensure};
pub use ledgers::{Ledgers, Whereabouts};
use serde::Serialize;
pub use variables::Variable;

use self::{
    name::Role,
    script::{Reader, Script},
    variables::Values,
};
use crate::{
    foresight::{
        Concern, Outlook,
        preflight::{Line, Prediction},
    },
    model::{
        Runner,
        text::{count, list},
    },
    sql,
};

/// Judging one takes about a kilobyte, however short it is.
const MOST_STATEMENTS: usize = 100_000;

/// Whole statements that will run, with their placeholders filled.
#[derive(Debug, PartialEq)]
pub struct Piece {
    pub file: String,
    /// The line of the file on which `text` begins.
    pub line: usize,
    pub text: String,
}

/// What there is to say beside the verdicts on statements.
#[derive(Default, Serialize)]
pub struct Account {
    #[serde(rename = "concerns")]
    pub remarks: Vec<Remark>,
    pub notes: Vec<String>,
    /// How many files were skipped, because a ledger has all of them.
    pub applied_files: usize,
    /// The version of the server on which the statements were rehearsed.
    pub rehearsed_on: Option<String>,
    /// The placeholders that have no value, each with its text.
    #[serde(skip)]
    unfilled: Vec<(Remark, String)>,
}

#[derive(Serialize)]
pub struct Remark {
    /// `None` for a ledger's record that has no file.
    pub file: Option<String>,
    pub line: usize,
    #[serde(flatten)]
    pub concern: Concern,
}

/// The files, in the order in which they run.
#[derive(Default)]
pub struct Migrations {
    scripts: Vec<Script>,
    account: Account,
}

impl Migrations {
    /// A folder is put in its runner's order. Files keep the order in which they are named; `-` is standard input.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut all, mut reader) = (Self::default(), Reader::default());
        for path in paths {
            if path.is_dir() {
                all.scripts.extend(folder::read(path, &mut reader, &mut all.account)?);
            } else if changelog::is_one(path) {
                all.scripts.extend(changelog::read(path, &mut reader, &mut all.account)?);
            } else {
                all.scripts.push(reader.script(path)?);
            }
        }
        // A down file is judged only when nothing else is named, since `*.sql` names them all.
        if all.scripts.iter().any(|script| script.role != Role::Down) {
            all.scripts.retain(|script| script.role != Role::Down);
        }
        Ok(all)
    }

    pub fn add_text(&mut self, name: &str, text: &str) {
        self.scripts.push(Script::new(Path::new(name), name.into(), text));
    }

    /// The runners whose ledgers could tell of these files.
    pub fn runners(&self) -> Vec<Runner> {
        let mut runners = Vec::new();
        for runner in self.scripts.iter().flat_map(Script::possible_runners) {
            if !runners.contains(&runner) {
                runners.push(runner);
            }
        }
        runners
    }

    /// What the runner would send now, or with `all`, to an empty database. Offline there are no `ledgers`.
    pub fn pending(
        self,
        ledgers: Option<&Ledgers>,
        all: bool,
        variables: &[Variable],
    ) -> Result<(Vec<Piece>, Account)> {
        let Self { mut scripts, mut account } = self;
        let mut is_fresh = true;
        if let Some(ledgers) = ledgers {
            ledgers.tell(&scripts, &mut account);
            if !all {
                is_fresh = !ledgers.has_records();
                ledgers.skip_applied(&mut scripts, &mut account);
            }
        }
        choose_checkpoint(&mut scripts, is_fresh, &mut account);

        let (mut pieces, mut statements) = (Vec::new(), 0);
        let mut values = Values::new(variables);
        for script in scripts {
            values.add_defaults(&script.properties);
            for section in script.sections {
                let filled = values.fill(&section.text)?;
                statements += sql::statements(&filled.text).len();
                ensure!(
                    statements <= MOST_STATEMENTS,
                    "{} takes the migration over the limit of {MOST_STATEMENTS} statements; judge it in parts",
                    script.file
                );
                for (lines_down, placeholder) in filled.unfilled {
                    let concern = Concern::new(
                        Outlook::Unknown,
                        format!("{} has no value", placeholder.text),
                    )
                    .advise(format!("Give it one with --var {}=VALUE.", placeholder.name));
                    let (file, line) = (Some(script.file.clone()), section.line + lines_down);
                    account.unfilled.push((Remark { file, line, concern }, placeholder.text));
                }
                pieces.push(Piece {
                    file: script.file.clone(),
                    line: section.line,
                    text: filled.text,
                });
            }
        }
        Ok((pieces, account))
    }
}

impl Account {
    /// A statement with a placeholder in it is not the one that will be sent.
    pub fn doubt_unfilled(&self, lines: &[Line], predictions: &mut [Prediction]) {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for (remark, text) in &self.unfilled {
            by_place.entry((remark.file.as_deref(), remark.line)).or_default().push((remark, text));
        }
        for (line, prediction) in lines.iter().zip(predictions) {
            let file = Some(line.file.as_str());
            let on_its_lines = by_place.range((file, line.number)..=(file, line.last_number()));
            for (remark, text) in on_its_lines.flat_map(|(_, all)| all) {
                if line.text.contains(*text) {
                    prediction.has_placeholder = true;
                    prediction.add(remark.concern.clone());
                }
            }
        }
    }
}

/// An empty database gets the last checkpoint in place of all before it. Any other gets no checkpoint.
fn choose_checkpoint(scripts: &mut Vec<Script>, is_fresh: bool, account: &mut Account) {
    let Some(last) = scripts.iter().rposition(|script| script.role == Role::Checkpoint) else {
        return;
    };
    if is_fresh {
        let runner = scripts[last].runner;
        let name = scripts[last].file.clone();
        let replaced = scripts.extract_if(..last, |script| script.runner == runner).count();
        if replaced > 0 {
            account
                .notes
                .push(format!("{name} takes the place of {}", count(replaced, "earlier file")));
        }
    } else {
        let unused: Vec<_> =
            scripts.extract_if(.., |script| script.role == Role::Checkpoint).collect();
        let names = list(unused.iter().map(|script| &script.file));
        account.notes.push(format!("left out, as only for an empty database: {names}"));
    }
}
