//! CREATE DATABASE.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{NodeId, Reply, Unknown},
    sources::Source,
    sql::quote,
};

pub struct CreateDatabase<'s> {
    pub name: &'s str,
    pub engine: &'s str,
}

impl Operation for CreateDatabase<'_> {
    fn request(&self) -> Wire {
        let name = quote::identifier(self.name);
        Wire::new(
            format!("CREATE DATABASE IF NOT EXISTS {name} ENGINE = {}", self.engine),
            Pace::Prompt,
            Needs::Nothing,
        )
        .granted_on("CREATE DATABASE", &format!("{name}.*"))
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Databases])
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

impl CreateDatabase<'_> {
    fn exists<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        Ok(at.node()?.databases().complete()?.iter().any(|name| name == self.name))
    }
}
