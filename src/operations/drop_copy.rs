//! DROP TABLE of a safety copy. It is the only DROP that chtriage sends.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{CopyName, NodeId, Reply, Unknown},
    sources::Source,
    sql::quote,
};

pub struct DropCopy<'s>(pub &'s CopyName);

impl Operation for DropCopy<'_> {
    fn request(&self) -> Wire {
        let copy = self.0.table();
        let sql = format!(
            "DROP TABLE IF EXISTS {} SYNC SETTINGS max_table_size_to_drop = 0",
            quote::table(&copy)
        );
        Wire::new(sql, Pace::Long, Needs::Nothing).granted("DROP TABLE", &copy)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        vec![Effect::Risk("Rows that only the copy has are then gone for good.".into())]
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::SafetyCopies])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.is_gone(at)?, "it is gone"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(self.is_gone(now)?, "it is gone", "it is still there"))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl DropCopy<'_> {
    fn is_gone<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        Ok(at.node()?.safety_copies().complete()?.iter().all(|copy| copy.name != *self.0))
    }
}
