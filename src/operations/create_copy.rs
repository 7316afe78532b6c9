//! The empty table that is to hold a safety copy.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{CopyName, NodeId, Reply, TableName, Unknown},
    sources::Source,
    sql::quote,
};

pub struct CreateCopy<'s> {
    pub table: &'s TableName,
    pub copy: &'s CopyName,
    pub clauses: &'s str,
}

impl Operation for CreateCopy<'_> {
    fn request(&self) -> Wire {
        let copy = self.copy.table();
        let sql = format!(
            "CREATE TABLE {} AS {} ENGINE = MergeTree {}",
            quote::table(&copy),
            quote::table(self.table),
            self.clauses
        );
        Wire::new(sql, Pace::Prompt, Needs::Table)
            .granted("CREATE TABLE", &copy)
            .granted("SHOW COLUMNS", self.table)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Definition(self.copy.table())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.exists(at)?, "it exists"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(self.exists(now)?, "it exists", "it is not listed"))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl CreateCopy<'_> {
    fn exists<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        Ok(!at.node()?.definition(self.copy.table()).complete()?.is_empty())
    }
}
