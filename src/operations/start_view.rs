//! SYSTEM START VIEW. It answers Ok whatever becomes of the refresh, so the rows have to tell.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{
        Danger, NodeId, Reply, TableName, Unknown,
        text::{brief, count},
    },
    sources::{Source, refreshes::Refresh},
    sql::{dependencies, quote},
};

pub struct StartView<'s>(pub &'s TableName);

impl Operation for StartView<'_> {
    fn request(&self) -> Wire {
        Wire::new(format!("SYSTEM START VIEW {}", quote::table(self.0)), Pace::Long, Needs::Table)
            .granted("SYSTEM VIEWS", self.0)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(view) = at.last_known() else { return Vec::new() };
        let mut effects = vec![Effect::Needs(view.reading(Source::Definition))];
        match self.target(at) {
            Ok(target) => effects.extend(view.node.replica(&target).map(Effect::Stakes)),
            Err(unknown) => effects.push(Effect::Danger(Danger::unknown(
                &format!("Which table {} replaces", self.0),
                view.id(),
                unknown,
            ))),
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        let size = self.target(at).ok().map(Source::TableSize);
        at.here([Source::Refreshes, Source::Definition(self.0.clone())].into_iter().chain(size))
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(!self.refresh(at)?.is_stopped(), "it is not stopped"))
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let (old, new, target) = (self.refresh(before)?, self.refresh(now)?, self.target(now)?);
        let (had, has) = (before.rows_of(&target)?, now.rows_of(&target)?);
        let is_due = new.due.is_set() && new.due <= now.node()?.clock();
        Ok(if new.is_stopped() {
            Reached::not_yet("it is still stopped")
        } else if new.succeeded > old.succeeded && has == 0 && had > 0 {
            Reached::failed(format!(
                "its refresh has left {target} empty, which had {}. Look at its source",
                count(had, "row")
            ))
        } else if new.succeeded > old.succeeded {
            Reached::done(format!(
                "it has refreshed: {target} has {}, and had {had}",
                count(has, "row")
            ))
        } else if new.is_running() || is_due {
            Reached::running("its refresh has not ended")
        } else if !new.error.is_empty() && !new.error.contains("ancelled") {
            Reached::failed(format!(
                "it is started, and its refresh fails: {}",
                brief(&new.error, 300)
            ))
        } else {
            Reached::unverifiable(format!(
                "it is started, and its next refresh is not due until {}",
                new.due.date_and_time()
            ))
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl StartView<'_> {
    fn refresh<'a>(&self, at: At<'a>) -> Result<&'a Refresh, Unknown<'a>> {
        let mut all = at.node()?.refreshes().complete()?.iter();
        all.find(|refresh| refresh.view == *self.0)
            .ok_or(Unknown { what: "its schedule", why: "it is no refreshable view" })
    }

    fn target<'a>(&self, at: At<'a>) -> Result<TableName, Unknown<'a>> {
        let view = at.replica()?;
        let definitions = view.node.definition(self.0.clone()).complete()?;
        let named = definitions.first().and_then(|own| dependencies(&own.text, &self.0.database).1);
        Ok(named.unwrap_or_else(|| view.table.inner_table()))
    }
}
