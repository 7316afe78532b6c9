//! How the rows of a replica that was away are told from those that its peers have.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::repair::whole;
use crate::{
    history::Replica,
    model::{Comparison, CopyName, Part},
    sql::{quote, ttl_rules},
};

/// Why a row of this replica that the model lacks may be one that the model has in another form.
pub fn why_incomparable(
    replica: Replica<'_>,
    model: Replica<'_>,
) -> Result<Option<&'static str>, String> {
    if replica == model {
        return Ok(None);
    }
    let declared = |own: Replica<'_>| {
        let columns = whole(own.id(), own.node.columns(own.name().clone()))?
            .iter()
            .filter(|column| !column.declared_type.is_empty());
        Ok::<Vec<_>, String>(
            columns.map(|column| (column.name.clone(), column.declared_type.clone())).collect(),
        )
    };
    let (own, theirs) =
        (whole(replica.id(), replica.parts(None))?, whole(model.id(), model.parts(None))?);
    let is_ahead = |parts: &[Part], others: &[Part]| {
        parts.iter().any(|part| others.iter().any(|other| part.name.is_mutated_past(&other.name)))
    };
    // The parts that Keeper does not list have not been loaded, so their names are not known.
    let may_be_behind =
        !replica.is_seen_unregistered() && theirs.iter().any(|part| part.name.is_mutated());
    Ok(if declared(replica)? != declared(model)? {
        Some("its columns differ from those of its peers")
    } else if is_ahead(theirs, own)
        || is_ahead(own, theirs)
        || may_be_behind
        || theirs.iter().any(|part| part.name.is_patch())
    {
        Some(
            "a mutation has not reached every replica, and the rows that it changed or deleted would come back",
        )
    } else if whole(replica.id(), replica.node.definition(replica.name().clone()))?
        .iter()
        .any(|own| rewrites_by_ttl(&own.text))
    {
        Some("a TTL may have rewritten rows on its peers, and those would be there twice")
    } else if replica.table.family.contains("Collapsing") {
        Some("rows that its peers have cancelled would come back")
    } else {
        None
    })
}

fn rewrites_by_ttl(definition: &str) -> bool {
    let rolls_up = definition
        .rsplit(" ENGINE = ")
        .next()
        .is_some_and(|storage| storage.contains(" GROUP BY "));
    rolls_up || !ttl_rules(definition).columns.is_empty()
}

pub fn comparison(
    replica: Replica<'_>,
    model: Replica<'_>,
    copy: CopyName,
) -> Result<Comparison, String> {
    let table = replica.name();
    let (mut stored, mut unsteady) = (BTreeSet::new(), BTreeSet::new());
    let has_any_part = [replica, model].iter().any(|own| !own.parts(None).last_rows().is_empty());
    for own in [replica, model] {
        let parts = whole(own.id(), own.parts(None))?.len() as u64;
        for column in whole(own.id(), own.node.columns(table.clone()))? {
            if column.parts > 0 || !has_any_part {
                stored.insert(&column.name);
            }
            // A part that lacks a column works out its default at each read, and a merge may lay out JSON anew.
            if column.parts < parts
                || ["JSON", "Dynamic"].iter().any(|family| column.declared_type.contains(family))
            {
                unsteady.insert(&column.name);
            }
        }
    }
    let declared = whole(replica.id(), replica.node.columns(table.clone()))?
        .iter()
        .filter(|column| !column.declared_type.is_empty());
    let columns = declared
        .map(|column| column.name.clone())
        .filter(|name| stored.contains(name))
        .collect_vec();
    let mut identity = vec!["_partition_id".to_string()];
    if replica.table.folds_rows() {
        let definitions = whole(replica.id(), replica.node.definition(table.clone()))?;
        identity.extend(
            definitions.iter().map(|own| own.sorting_key.clone()).filter(|key| !key.is_empty()),
        );
    } else {
        identity.extend(
            columns
                .iter()
                .filter(|name| !unsteady.contains(name))
                .map(|name| quote::identifier(name)),
        );
    }
    Ok(Comparison {
        table: table.clone(),
        copy,
        columns,
        identity: identity.join(", "),
        counts_repeats: !replica.table.folds_rows(),
    })
}
