//! A statement as it is sent.

use crate::{
    model::{Privilege, TableName},
    sql::quote,
};

pub struct Wire {
    pub sql: String,
    pub pace: Pace,
    pub needs: Needs,
    pub grants: Vec<Privilege>,
    /// The setting that ends its wait on the server. It gets the statement's time limit.
    pub bound_by: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// It returns at once, and its effect shows at once.
    Prompt,
    /// It returns at once, and the table that shows its effect may lag by a minute.
    Lagging,
    /// It, or the work that it begins, may take all of `--wait`.
    Long,
    /// It changes nothing, and only waits.
    Waits,
}

/// What its node must have.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Table,
    WritableTable,
}

impl Wire {
    pub fn new(sql: String, pace: Pace, needs: Needs) -> Self {
        Self { sql, pace, needs, grants: Vec::new(), bound_by: None }
    }

    pub fn granted(self, privilege: &str, table: &TableName) -> Self {
        self.granted_on(privilege, &quote::table(table))
    }

    pub fn granted_on(mut self, privilege: &str, scope: &str) -> Self {
        self.grants.push(Privilege(format!("{privilege} ON {scope}")));
        self
    }

    pub fn bound_by(self, setting: &'static str) -> Self {
        Self { bound_by: Some(setting), ..self }
    }

    /// In a Replicated database an ALTER is queued first, and runs whatever its client is told.
    pub fn queued_as_ddl(self) -> Self {
        self.bound_by(DDL_TIMEOUT)
    }

    pub fn is_queued_as_ddl(&self) -> bool {
        self.bound_by == Some(DDL_TIMEOUT)
    }
}

const DDL_TIMEOUT: &str = "distributed_ddl_task_timeout";
