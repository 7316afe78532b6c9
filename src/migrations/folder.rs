//! A folder's migrations, as its runner would find and order them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use color_eyre::eyre::{Result, WrapErr, bail};
use strum::IntoEnumIterator;

use super::{
    Account, Remark, changelog,
    name::{Name, Role},
    script::{Reader, Script},
};
use crate::{
    foresight::{Concern, Outlook},
    model::{Runner, text::list},
};

pub fn read(folder: &Path, reader: &mut Reader, account: &mut Account) -> Result<Vec<Script>> {
    let paths = files_under(folder)?;
    let is_on_top = |path: &Path| path.parent() == Some(folder.components().as_path());
    let changelogs: Vec<_> =
        paths.iter().filter(|path| is_on_top(path) && changelog::is_one(path)).collect();
    match changelogs[..] {
        [] => {}
        [only] => return changelog::read(only, reader, account),
        _ => bail!(
            "{} holds several Liquibase changelogs; name the one that includes the others: {}",
            folder.display(),
            list(changelogs.iter().map(|path| path.display()))
        ),
    }
    let (top, deeper): (Vec<_>, Vec<_>) =
        paths.iter().filter(|path| is_up_file(path)).partition(|path| is_on_top(path));
    let mut scripts = top.iter().map(|path| reader.script(path)).collect::<Result<Vec<_>>>()?;
    // Only these two look into subfolders.
    let goes_deep = |runner| matches!(runner, Some(Runner::Flyway | Runner::Liquibase));
    if scripts.is_empty() || goes_deep(runner_of(&scripts)) {
        let more = deeper.iter().map(|path| reader.script(path)).collect::<Result<Vec<_>>>()?;
        if !scripts.is_empty() || goes_deep(runner_of(&more)) {
            scripts.extend(more);
        }
    } else if !deeper.is_empty() {
        account.notes.push(format!("not read, as subfolders: {}", parents(&deeper)));
    }
    if scripts.is_empty() && deeper.is_empty() {
        bail!(
            "{} holds no .sql file that migrates up; name the folder of the migrations",
            folder.display()
        );
    } else if scripts.is_empty() {
        bail!(
            "{} holds no .sql file of its own; name one of {}",
            folder.display(),
            parents(&deeper)
        );
    }
    let runner = runner_of(&scripts);
    if let Some(runner) = runner {
        keep_those_of(runner, &mut scripts, account);
    }
    order(runner, &mut scripts);
    if let Some(runner @ (Runner::GolangMigrate | Runner::Goose | Runner::Flyway)) = runner {
        account.remarks.extend(twins(runner, &scripts));
    }
    Ok(scripts)
}

/// Sorted by path. Hidden entries and links to folders are passed over.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_path_buf()]);
    while let Some(folder) = folders.pop() {
        let failure = || format!("cannot read {}", folder.display());
        for entry in folder.read_dir().wrap_err_with(failure)? {
            let entry = entry.wrap_err_with(failure)?;
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type().wrap_err_with(failure)?.is_dir() {
                folders.push(entry.path());
            } else {
                files.push(entry.path());
            }
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

pub fn is_up_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.to_lowercase().ends_with(".sql") && Name::of(&name).role != Role::Down
}

fn parents(paths: &[&PathBuf]) -> String {
    let folders: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
    list(folders.into_iter().map(Path::display))
}

/// The one that most of the files are written for.
fn runner_of(scripts: &[Script]) -> Option<Runner> {
    let share = |runner: &Runner| scripts.iter().filter(|one| one.runner == Some(*runner)).count();
    Runner::iter().filter(|runner| share(runner) > 0).max_by_key(share)
}

/// A schema dump or a seed often lies beside the migrations.
fn keep_those_of(runner: Runner, scripts: &mut Vec<Script>, account: &mut Account) {
    let is_taken = |script: &Script| match runner {
        Runner::GolangMigrate | Runner::Flyway => script.runner == Some(runner),
        Runner::Goose | Runner::Dbmate => script.version.is_some() || script.runner == Some(runner),
        Runner::Atlas | Runner::Liquibase => true,
    };
    let others: Vec<_> = scripts.extract_if(.., |script| !is_taken(script)).collect();
    if !others.is_empty() {
        let names = list(others.iter().map(|script| &script.file));
        account
            .notes
            .push(format!("left out, as {runner} takes no such name for a migration: {names}"));
    }
    for script in scripts {
        script.runner = Some(runner);
    }
}

fn order(runner: Option<Runner>, scripts: &mut [Script]) {
    match runner {
        Some(Runner::Dbmate | Runner::Atlas | Runner::Liquibase) => {
            scripts.sort_by(|a, b| a.file.cmp(&b.file))
        }
        Some(Runner::GolangMigrate | Runner::Goose | Runner::Flyway) | None => {
            scripts.sort_by_cached_key(|script| {
                // Flyway orders its repeatable files by description, in which an underscore is a blank.
                let name =
                    script.path.file_stem().unwrap_or_default().to_string_lossy().replace('_', " ");
                (script.version.is_none(), script.version.clone(), script.role, name)
            });
        }
    }
}

/// Two branches that each took the next number.
fn twins(runner: Runner, scripts: &[Script]) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for (first, second) in scripts.iter().zip(scripts.iter().skip(1)) {
        if first.version.is_some() && first.version == second.version && first.role == second.role {
            let reason =
                format!("{runner} will refuse the folder: {} has the same version", first.file);
            let concern = Concern::new(Outlook::Blocked, reason)
                .advise("Renumber the one that has not run yet.");
            remarks.push(Remark { file: Some(second.file.clone()), line: 1, concern });
        }
    }
    remarks
}
