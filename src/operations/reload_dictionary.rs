//! SYSTEM RELOAD DICTIONARY. Its status says LOADED whatever happens, so its rows have to tell.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{
        NodeId, Outcome, Reply, TableName, Unknown,
        text::{brief, count},
    },
    sources::Source,
    sql::quote,
};

pub struct ReloadDictionary<'s>(pub &'s TableName);

impl Operation for ReloadDictionary<'_> {
    fn request(&self) -> Wire {
        Wire::new(
            format!("SYSTEM RELOAD DICTIONARY {}", quote::table(self.0)),
            Pace::Long,
            Needs::Nothing,
        )
        .granted_on("SYSTEM RELOAD DICTIONARY", "*.*")
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        vec![Effect::Risk("The dictionary takes what its source has now, also if that is nothing. Its old rows are not kept.".into())]
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Dictionary(self.0.clone()), Source::Dictionaries])
    }

    fn precondition<'a>(&self, _: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::Send)
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let state = |at: At<'a>| at.node()?.dictionary(self.0.clone()).complete();
        let (old, new) = (state(before)?, state(now)?);
        Ok(if !new.exception.is_empty() {
            Reached::Final(Outcome::NoEffect(format!(
                "it did not load: {}",
                brief(&new.exception, 300)
            )))
        } else if new.elements == 0 && old.elements > 0 && !new.loads_on_demand {
            Reached::failed(format!(
                "it is empty now, and had {}. Look at its source",
                count(old.elements, "row")
            ))
        } else {
            Reached::done(format!(
                "it has {}, and had {}",
                count(new.elements, "row"),
                old.elements
            ))
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}
