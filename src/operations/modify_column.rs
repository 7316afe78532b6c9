//! ALTER TABLE … MODIFY COLUMN, to another type. It is done once every part on every replica has that type.

use crate::{
    history::Replica,
    model::{
        Mutation, NodeId, Reply, TableName, Unknown,
        text::{brief, count},
    },
    operations::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire},
    sources::{Source, columns::Column},
    sql::{quote, retyped_columns},
};

pub struct ModifyColumn<'s> {
    pub table: &'s TableName,
    pub column: &'s str,
    pub to: &'s str,
}

impl Operation for ModifyColumn<'_> {
    fn request(&self) -> Wire {
        let (table, column) = (quote::table(self.table), quote::identifier(self.column));
        let sql = format!(
            "ALTER TABLE {table} MODIFY COLUMN {column} {} SETTINGS alter_sync = 0, mutations_sync = 0",
            self.to
        );
        Wire::new(sql, Pace::Long, Needs::WritableTable)
            .granted("ALTER MODIFY COLUMN", self.table)
            .queued_as_ddl()
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        self.replicas(at).into_iter().map(Effect::Stakes).collect()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        let of = |replica: Replica<'_>| {
            [replica.reading(Source::Columns), replica.reading(Source::TableMutations)]
        };
        self.replicas(at).into_iter().flat_map(of).collect()
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(
            self.column_on(at.replica()?)?.declared_type == self.to,
            "it has that type",
        ))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        now.replica()?;
        for replica in self.replicas(now) {
            let column = self.column_on(replica)?;
            let mutations = replica.node.table_mutations(replica.name().clone()).complete()?;
            let converts =
                |mutation: &&Mutation| retyped_columns(&mutation.command).contains(&column.name);
            let id = replica.id();
            match mutations.iter().find(converts) {
                Some(Mutation { failure, .. }) if !failure.is_empty() => {
                    return Ok(Reached::not_yet(format!(
                        "the conversion fails on {id}: {}",
                        brief(failure, 200)
                    )));
                }
                Some(mutation) => {
                    return Ok(Reached::running(format!(
                        "{id} has {} to convert",
                        count(mutation.parts_to_do, "part")
                    )));
                }
                None if column.declared_type != self.to || column.has_two_types() => {
                    return Ok(Reached::running(format!("{id} still has the other type")));
                }
                None => {}
            }
        }
        Ok(Reached::done(format!("every part has it as {}", self.to)))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}

impl ModifyColumn<'_> {
    fn replicas<'a>(&self, at: At<'a>) -> Vec<Replica<'a>> {
        let mut reached =
            at.last_known().map(|own| at.history.reached_by_alter(own)).unwrap_or_default();
        reached.retain(|replica| replica.node.is_up());
        reached
    }

    fn column_on<'a>(&self, replica: Replica<'a>) -> Result<&'a Column, Unknown<'a>> {
        let columns = replica.node.columns(replica.name().clone()).complete()?;
        columns
            .iter()
            .find(|column| column.name == self.column)
            .ok_or(Unknown { what: "the column", why: "it is gone" })
    }
}
