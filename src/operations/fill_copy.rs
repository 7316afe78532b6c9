//! Links a table's parts into its safety copy. The two share their files.

use itertools::Itertools;

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{
        CopyName, NodeId, Outcome, Partitions, Reply, Statement, TableName, Unknown, text::count,
    },
    sources::Source,
    sql::quote,
};

pub struct FillCopy<'s> {
    pub table: &'s TableName,
    pub copy: &'s CopyName,
    pub partitions: &'s Partitions,
}

impl Operation for FillCopy<'_> {
    fn request(&self) -> Wire {
        let (copy, from) = (self.copy.table(), quote::table(self.table));
        let commands = match self.partitions {
            None => format!("ATTACH PARTITION ALL FROM {from}"),
            // Unlike ATTACH, this can be sent again after it has stopped halfway.
            Some(ids) => ids
                .iter()
                .map(|id| format!("REPLACE PARTITION ID {} FROM {from}", quote::literal(id)))
                .join(", "),
        };
        Wire::new(
            format!("ALTER TABLE {} {commands}", quote::table(&copy)),
            Pace::Long,
            Needs::Table,
        )
        .granted("SELECT", self.table)
        .granted("INSERT", &copy)
        .granted("ALTER DELETE", &copy)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        let table = || self.table.clone();
        at.here([
            Source::TableSize(table()),
            Source::TableSize(self.copy.table()),
            Source::Parts(table(), None),
            Source::SafetyCopies,
        ])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        if at.rows_of(self.table)? == 0 {
            return Ok(Ready::Needless("the table has no rows".into()));
        }
        if let Some(ids) = at.partitions_to_name(self.table)? {
            return Ok(Ready::Instead(Statement::FillCopy(
                self.table.clone(),
                self.copy.clone(),
                Some(ids),
            )));
        }
        Ok(Ready::unless(at.rows_of(&self.copy.table())? > 0, "the copy has its rows"))
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let kept = now.rows_of(&self.copy.table())?;
        // Inserts and merges go on meanwhile.
        let least = if now.replica()?.table.folds_rows() {
            1
        } else {
            before.rows_of(self.table)?.min(now.rows_of(self.table)?)
        };
        let has = format!("the copy has {}", count(kept, "row"));
        Ok(if kept >= least {
            Reached::done(has)
        } else {
            Reached::Final(Outcome::NoEffect(format!("{has}, of {least}")))
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}
