//! KILL MUTATION. It undoes nothing, and frees the mutations that it held up.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    diagnosis::{culprit, stop_on},
    history::Replica,
    model::{Danger, Lock, Mutation, MutationId, NodeId, Reply, Statement, TableName, Unknown},
    sources::Source,
    sql::{Change, mutation_commands, quote},
};

pub struct KillMutation<'s>(pub &'s TableName, pub &'s MutationId);

impl Operation for KillMutation<'_> {
    fn request(&self) -> Wire {
        let sql = format!(
            "KILL MUTATION WHERE {} AND mutation_id = {}",
            quote::is_table(self.0),
            quote::literal(self.1)
        );
        // It takes the grants that the mutation itself took, which only the server knows.
        Wire::new(sql, Pace::Prompt, Needs::WritableTable)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(replica) = at.last_known() else { return Vec::new() };
        let set = at.history.replica_set(replica);
        let mut effects = vec![
            Effect::Needs(replica.reading(Source::TableMutations)),
            Effect::Releases(replica, &[]),
        ];
        let mut dangers = Vec::new();

        let listed = replica.node.table_mutations(self.0.clone());
        if let Err(unknown) = listed.complete() {
            dangers.push(Danger::unknown(
                &format!("What the kill releases in {}", self.0),
                replica.id(),
                unknown,
            ));
        }
        // Pending mutations run together, so one that fails holds up the earlier ones too.
        let is_culprit = culprit(replica).is_some_and(|failing| failing.id == *self.1);
        let is_stopped = set.iter().all(|&peer| stop_on(peer, Lock::Merges).is_some());
        for mutation in listed.last_rows() {
            let is_later = (mutation.id.len(), &mutation.id) > (self.1.len(), self.1);
            if mutation.id == *self.1 {
                dangers.extend(half_applied(at, mutation));
            } else if is_stopped {
                let command = mutation.command_in_brief(200);
                effects.push(Effect::Risk(format!(
                    "Mutation {} stays behind STOP MERGES: {command}.",
                    mutation.id
                )));
            } else if is_later || is_culprit {
                effects.extend(set.iter().map(|&peer| Effect::RunsMutation(peer, mutation)));
            }
        }
        for danger in dangers {
            effects.extend(
                set.iter()
                    .map(|peer| Effect::Danger(danger.clone().staking(peer.id(), peer.name()))),
            );
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::TableMutations(self.0.clone())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.is_gone(at)?, "the mutation has ended"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(
            self.is_gone(now)?,
            "the mutation is gone",
            "the mutation is still there",
        ))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}

impl KillMutation<'_> {
    fn is_gone<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        let unfinished = at.node()?.table_mutations(at.replica()?.name().clone()).complete()?;
        Ok(unfinished.iter().all(|mutation| mutation.id != *self.1))
    }
}

/// The table has its new columns already, and only the mutation brings the parts into line.
fn half_applied(at: At<'_>, mutation: &Mutation) -> Vec<Danger> {
    let Mutation { table, id, .. } = mutation;
    let Some(commands) = mutation_commands(&mutation.command) else {
        return vec![Danger::new(format!(
            "chtriage does not know what mutation {id} of {table} leaves behind when it is killed: {}.",
            mutation.command_in_brief(200)
        ))];
    };
    let mut dangers = Vec::new();
    for command in commands {
        match command.change {
            Change::RenameColumn { from: column, .. } => dangers.push(
                Danger::new(format!(
                    "Mutation {id} of {table} is halfway through renaming column {column}. Once it is killed, the column's values \
                     are lost in every part that it has not reached. Let the rename finish instead."
                ))
                .removing_data(),
            ),
            Change::Column { name, new_type: Some(_), .. } if !puts_type_back(at, &name) => {
                dangers.push(Danger::new(format!(
                    "{table} keeps the new type of column {name}, so reads fail wherever a value cannot be converted. \
                     This also puts the old type back: chtriage act revert-column-type {table}/{name}"
                )));
            }
            _ => {}
        }
    }
    dangers
}

fn puts_type_back(at: At<'_>, column: &str) -> bool {
    at.plan_has(
        |step| matches!(&step.statement, Statement::ModifyColumn(_, own, _) if own == column),
    )
}
