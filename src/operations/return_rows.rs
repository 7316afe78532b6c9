//! Gives a table the rows that were collected for it. As parts, they pass through no materialized view.

use itertools::Itertools;

use super::{
    At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire, collect_rows::lacking,
};
use crate::{
    history::Replica,
    model::{
        Comparison, CopyName, NodeId, Outcome, Partitions, Reply, Statement, Unknown, text::count,
    },
    sources::Source,
    sql::quote,
};

pub struct ReturnRows<'s> {
    pub comparison: &'s Comparison,
    pub from: &'s CopyName,
    pub partitions: &'s Partitions,
}

impl Operation for ReturnRows<'_> {
    fn request(&self) -> Wire {
        let (table, from) = (&self.comparison.table, quote::table(&self.from.table()));
        let commands = match self.partitions {
            None => format!("ATTACH PARTITION ALL FROM {from}"),
            Some(ids) => ids
                .iter()
                .map(|id| format!("ATTACH PARTITION ID {} FROM {from}", quote::literal(id)))
                .join(", "),
        };
        Wire::new(
            format!("ALTER TABLE {} {commands}", quote::table(table)),
            Pace::Long,
            Needs::WritableTable,
        )
        .granted("INSERT", table)
        .granted("ALTER DELETE", table)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        let from = || self.from.table();
        at.here([
            Source::LackingRows(self.comparison.clone().into()),
            Source::TableSize(from()),
            Source::Parts(from(), None),
        ])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let from = self.from.table();
        let (collected, lacking) = (at.rows_of(&from)?, lacking(self.comparison, at)?);
        if collected == 0 || lacking == Some(0) {
            return Ok(Ready::Needless("no row is to be returned".into()));
        }
        if lacking != Some(collected) {
            return Ok(Ready::Refused(format!(
                "the table may have some of these rows by now, and would have them twice. They stay in {from}"
            )));
        }
        Ok(Ready::Instead(Statement::ReturnRows(
            self.comparison.clone(),
            self.from.clone(),
            at.partitions_to_name(&from)?,
        )))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(match lacking(self.comparison, now)? {
            Some(0) => Reached::done("the table has every row that this replica had"),
            Some(rows) => Reached::Final(Outcome::NoEffect(format!(
                "the table still lacks {}",
                count(rows, "row")
            ))),
            None => Reached::unverifiable("the table has grown too large to be compared again"),
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}
