//! ALTER TABLE … ATTACH PART. It adds the rows under a new name, whether or not the table has them.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::{History, Replica},
    model::{Danger, NodeId, Outcome, PartName, Reply, TableName, Unknown, text::count},
    sources::Source,
    sql::quote,
};

pub struct AttachPart<'s> {
    pub table: &'s TableName,
    pub part: &'s PartName,
    pub folder: &'s str,
}

impl Operation for AttachPart<'_> {
    fn request(&self) -> Wire {
        let mut sql = format!(
            "ALTER TABLE {} ATTACH PART {}",
            quote::table(self.table),
            quote::literal(self.part)
        );
        if self.folder != &**self.part {
            sql += &format!(" FROM {}", quote::literal(self.folder));
        }
        Wire::new(sql, Pace::Long, Needs::WritableTable).granted("INSERT", self.table)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(own) = at.last_known() else { return Vec::new() };
        let mut effects = vec![Effect::Stakes(own)];
        let mut needs = vec![own.reading(Source::DetachedParts), own.reading(Source::Peers)];
        for replica in at.history.replica_set(own) {
            needs.extend([
                (replica.id().clone(), replica.parts_source(None)),
                replica.reading(Source::Entries),
            ]);
        }
        effects.extend(needs.into_iter().map(Effect::Needs));
        match self.doubling(at.history, own) {
            Ok(doubling) => effects.extend(doubling),
            Err(unknown) => {
                let question =
                    format!("Whether {} has the rows of {} already", self.table, self.part);
                effects.push(Effect::Danger(Danger::unknown(&question, own.id(), unknown)));
            }
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::DetachedParts(self.table.clone()), Source::TableSize(self.table.clone())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(!self.is_detached(at)?, "it is no longer in detached"))
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        reply: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        if !self.is_detached(now)? {
            let (then, now) = (before.rows_of(self.table)?, now.rows_of(self.table)?);
            return Ok(Reached::done(format!(
                "the table has {}, and had {then}",
                count(now, "row")
            )));
        }
        Ok(match reply {
            Some(_) => Reached::Final(Outcome::NoEffect(
                "the server took it for a block that it has, and left it detached".into(),
            )),
            None => Reached::not_yet("it is still in detached"),
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl AttachPart<'_> {
    fn is_detached<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        let detached = at.node()?.detached_parts(self.table.clone()).complete()?;
        Ok(detached.iter().any(|part| part.folder == self.folder))
    }

    /// `None` only where something shows that the table lacks these rows.
    fn doubling<'a>(
        &self,
        history: &'a History,
        own: Replica<'a>,
    ) -> Result<Option<Effect<'a>>, Unknown<'a>> {
        let Self { table, part, folder } = *self;
        let all = own.node.detached_parts(table.clone()).complete()?;
        let Some(detached) = all.iter().find(|detached| detached.folder == folder) else {
            return Ok(None);
        };
        let may_double = |sign: String| {
            let text = format!("Attaching {folder} may double rows of {table}: {sign}.");
            Some(Effect::Danger(
                Danger::new(text).keyed(format!("doubling of {folder} in {table}")),
            ))
        };

        let mut held = Vec::new();
        for replica in history.replica_set(own) {
            if replica
                .node
                .entries(table.clone())
                .complete()?
                .iter()
                .any(|entry| entry.kind.is_fetch() && entry.part == *part)
            {
                let id = replica.id();
                return Ok(Some(Effect::Refusal(format!(
                    "{id} is still trying to fetch {part}. If it does, the rows are there twice."
                ))));
            }
            let parts = replica.parts(None).complete()?.iter();
            held.extend(
                parts.filter(|other| other.rows > 0 && other.name.partition() == part.partition()),
            );
        }
        if held.is_empty() {
            return Ok(None);
        }
        if held.iter().any(|other| other.name == *part) {
            return Ok(Some(Effect::Refusal(format!(
                "{table} has part {part}, so attaching {folder} would double its rows."
            ))));
        }
        if let Some(merged) =
            held.iter().find(|other| other.name.spans(part) || part.spans(&other.name))
        {
            return Ok(may_double(format!(
                "part {} covers its blocks, and its name does not tell whether it has its rows",
                merged.name
            )));
        }
        if let Some(twin) = held
            .iter()
            .find(|other| other.bytes == detached.bytes && other.name.is_newer_than(part))
        {
            return Ok(may_double(format!(
                "the newer part {} has its very size, as if a copy had been attached",
                twin.name
            )));
        }
        let is_known_lost = match own.table.registration {
            Some(_) => {
                own.node.peers(table.clone()).complete()?.iter().any(|keeper| keeper.lost_parts > 0)
            }
            None => detached.reason.starts_with("broken"),
        };
        if is_known_lost {
            return Ok(None);
        }
        Ok(may_double(
            "the server has given no part up for lost, so they may have been inserted again".into(),
        ))
    }
}
