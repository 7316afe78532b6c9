//! The safety copy: a table that shares the files of another's parts, and in which nothing merges or expires.

use itertools::Itertools;

use super::steps::step;
use crate::{
    history::Replica,
    model::{CopyName, Disk, Engine, NodeId, Privilege, RunId, Statement, Step, Unknown},
    operations,
    sources::Source,
    sql::{HIDDEN, Likeness, likeness},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum CopyWhen {
    /// Before a forced step, and before a repair's point of no return
    #[default]
    Auto,
    /// Before any change to a table
    Always,
    Never,
}

const NO_MERGES: [(&str, &str); 2] =
    [("max_bytes_to_merge_at_max_space_in_pool", "0"), ("min_age_to_force_merge_seconds", "0")];

pub fn reads(replica: Replica<'_>, run: &RunId) -> Vec<(NodeId, Source)> {
    let table = || replica.name().clone();
    let mut sources = vec![
        Source::Definition(table()),
        Source::Columns(table()),
        replica.parts_source(None),
        Source::Disks,
    ];
    sources.extend(grants(replica, run).map(Source::Grant));
    sources.into_iter().map(|source| (replica.id().clone(), source)).collect()
}

/// The steps that keep the table as it is then. `Err` says why no copy can be made.
pub fn steps(replica: Replica<'_>, name: &CopyName) -> Result<Vec<Step>, String> {
    let mut steps = create(replica, name, "create the safety copy")?;
    steps.push(fill(replica, name));
    for column in replica
        .node
        .columns(replica.name().clone())
        .complete()
        .map_err(|unknown| unknown.to_string())?
    {
        let [stored] = &column.stored_types[..] else { continue };
        // The server refuses to take a column's NULLs away, and such a one reads as it is.
        if column.declared_type.starts_with("Nullable") && !stored.starts_with("Nullable") {
            continue;
        }
        let expose = Statement::ExposeColumn(name.clone(), column.name.clone(), stored.clone());
        steps.push(Step::new(
            replica.id(),
            expose,
            format!("let the copy read column {} as its parts hold it", column.name),
        ));
    }
    Ok(steps)
}

/// The steps that make an empty table for this one's parts.
pub fn create(replica: Replica<'_>, name: &CopyName, purpose: &str) -> Result<Vec<Step>, String> {
    let Likeness { keys, mut settings } =
        possible(replica, &name.run()).map_err(|unknown| unknown.to_string())??;
    settings.retain(|(name, _)| NO_MERGES.iter().all(|(ours, _)| ours != name));
    let settings = settings.into_iter().map(|(_, assignment)| assignment);
    let settings =
        settings.chain(NO_MERGES.map(|(name, value)| format!("{name} = {value}"))).join(", ");
    let create = Statement::CreateCopy(
        replica.name().clone(),
        name.clone(),
        format!("{keys} SETTINGS {settings}"),
    );
    Ok(vec![database(replica), step(replica, create, purpose)])
}

/// Each node needs the database only once.
pub fn without_repeats(steps: Vec<Step>) -> Vec<Step> {
    let mut kept = Vec::<Step>::new();
    for step in steps {
        if !matches!(step.statement, Statement::CreateDatabase(..)) || !kept.contains(&step) {
            kept.push(step);
        }
    }
    kept
}

fn database(replica: Replica<'_>) -> Step {
    let create = Statement::CreateDatabase(CopyName::DATABASE.into(), "Atomic".into());
    Step::new(replica.id(), create, "create the database of safety copies")
}

fn fill(replica: Replica<'_>, name: &CopyName) -> Step {
    step(
        replica,
        Statement::FillCopy(replica.name().clone(), name.clone(), None),
        "keep the table as it is, by hard links",
    )
}

fn grants(replica: Replica<'_>, run: &RunId) -> impl Iterator<Item = Privilege> {
    let name = CopyName::new(run, replica.name(), "");
    let create = Statement::CreateCopy(replica.name().clone(), name.clone(), String::new());
    let statements = [database(replica).statement, create, fill(replica, &name).statement];
    statements.into_iter().flat_map(|statement| operations::of(&statement).request().grants)
}

fn possible<'a>(
    replica: Replica<'a>,
    run: &RunId,
) -> Result<Result<Likeness, String>, Unknown<'a>> {
    let (node, no) = (replica.node, |why: &str| Ok(Err(why.to_string())));
    if !matches!(replica.table.engine, Engine::Plain | Engine::Replicated) {
        return no("its engine has no parts of its own to link");
    }
    for grant in grants(replica, run) {
        if let Some(Some(missing)) = node.missing_grant(grant).last_known() {
            return no(&format!("the login lacks a grant: GRANT {missing}"));
        }
    }
    let Some(definition) = node.definition(replica.name().clone()).complete()?.first() else {
        return no("the server does not show its definition");
    };
    if definition.is_zero_copy {
        return no(
            "with zero-copy replication, its peers could delete the objects that the copy shares",
        );
    }
    if replica.parts(None).complete()?.iter().any(|part| part.name.is_patch()) {
        return no("it has patch parts, which cannot be linked");
    }
    if node.disks().fresh_rows().iter().any(Disk::is_full) {
        return no("a disk is full");
    }
    match likeness(&definition.text) {
        Some(likeness) if likeness.settings.iter().any(|(_, set)| set.contains(HIDDEN)) => {
            no("its disk is defined with a secret")
        }
        Some(likeness) => Ok(Ok(likeness)),
        None => no("its definition has the old syntax, with no ORDER BY"),
    }
}
