//! Puts the rows of a safety copy that its table lacks into a second copy. Part names cannot tell
//! which those are, so the rows themselves are compared. Sending it again adds none twice.

use itertools::Itertools;

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{Comparison, CopyName, NodeId, Outcome, Reply, Unknown, text::count},
    sources::{
        Source,
        lacking_rows::{MOST_COMPARED, differing_partitions, places},
    },
    sql::quote,
};

pub struct CollectRows<'s> {
    pub comparison: &'s Comparison,
    pub into: &'s CopyName,
}

impl Operation for CollectRows<'_> {
    fn request(&self) -> Wire {
        let Comparison { table, copy, columns, .. } = self.comparison;
        let columns = columns.iter().map(|column| quote::identifier(column)).join(", ");
        let sql = format!(
            "INSERT INTO {} ({columns}) {} SELECT {columns} FROM {} WHERE (toString(_part), _part_offset) IN ({}) \
             SETTINGS insert_allow_materialized_columns = 1, max_partitions_per_insert_block = 0",
            quote::table(&self.into.table()),
            differing_partitions(self.comparison),
            quote::table(&copy.table()),
            places(self.comparison, Some(self.into)),
        );
        Wire::new(sql, Pace::Long, Needs::Table)
            .granted("SELECT", table)
            .granted("SELECT", &copy.table())
            .granted("INSERT", &self.into.table())
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([
            Source::LackingRows(self.comparison.clone().into()),
            Source::TableSize(self.into.table()),
        ])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(match lacking(self.comparison, at)? {
            Some(rows) => Ready::unless(rows == 0, "the table has every row that this replica had"),
            None => Ready::LeftUndone(format!(
                "More than {MOST_COMPARED} rows would have to be compared, so any that only {} had stay in {} there.",
                at.step.node,
                self.comparison.copy.table()
            )),
        })
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let collected = now.rows_of(&self.into.table())?;
        let found = format!("it has found {} that only this replica had", count(collected, "row"));
        if Some(collected) == lacking(self.comparison, before)?
            || Some(collected) == lacking(self.comparison, now)?
        {
            return Ok(Reached::done(found));
        }
        Ok(Reached::Final(Outcome::NoEffect(format!(
            "{found}, and the table lacks another number"
        ))))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

/// `None` where that would cost too much to find out.
pub fn lacking<'a>(comparison: &Comparison, at: At<'a>) -> Result<Option<u64>, Unknown<'a>> {
    at.node()?.lacking_rows(comparison.clone().into()).complete().copied()
}
