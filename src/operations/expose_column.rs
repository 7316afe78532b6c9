//! Gives a safety copy a column as its parts hold it. While a RENAME COLUMN or a change of type is
//! unfinished, the table declares another, and the copy would read that as empty or not at all.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{CopyName, NodeId, Reply, Unknown},
    sources::Source,
    sql::quote,
};

pub struct ExposeColumn<'s> {
    pub copy: &'s CopyName,
    pub column: &'s str,
    pub stored_type: &'s str,
}

impl Operation for ExposeColumn<'_> {
    fn request(&self) -> Wire {
        let (copy, column) =
            (self.copy.table(), format!("{} {}", quote::identifier(self.column), self.stored_type));
        let sql = format!(
            "ALTER TABLE {} ADD COLUMN IF NOT EXISTS {column}, MODIFY COLUMN {column} SETTINGS alter_sync = 0",
            quote::table(&copy)
        );
        Wire::new(sql, Pace::Prompt, Needs::Nothing).granted("ALTER COLUMN", &copy)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Columns(self.copy.table())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.is_declared(at)?, "the copy has it"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(self.is_declared(now)?, "the copy has it", "the copy lacks it"))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl ExposeColumn<'_> {
    fn is_declared<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        let columns = at.node()?.columns(self.copy.table()).complete()?;
        Ok(columns
            .iter()
            .any(|column| column.name == self.column && column.declared_type == self.stored_type))
    }
}
