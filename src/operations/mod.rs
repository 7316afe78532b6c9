//! What each statement means: one file for each, and one line here. Nothing here does IO.

mod attach_part;
mod check_part;
mod collect_rows;
mod configure;
mod create;
mod create_copy;
mod create_database;
mod disable_failpoint;
mod drop_copy;
mod drop_replica;
mod export;
mod expose_column;
mod fill_copy;
mod flush_distributed;
mod kill_export;
mod kill_mutation;
mod kill_query;
mod list_failpoints;
mod modify_column;
mod reload_dictionary;
mod restart_replica;
mod restart_unregistered;
mod restore_replica;
mod return_rows;
mod start;
mod start_view;
mod stop;
mod support;
mod sync;
#[cfg(test)]
mod tests;

pub use support::{
    at::At,
    effect::{Effect, Waiting},
    operation::{Operation, Reached, Ready, Recovery},
    wire::{Needs, Pace, Wire},
};

use crate::model::{Statement, Step};

pub fn of(statement: &Statement) -> Box<dyn Operation + '_> {
    use Statement::*;
    match statement {
        Start(table, lock) => Box::new(start::Start(table, *lock)),
        Stop(table, lock) => Box::new(stop::Stop(table, *lock)),
        Configure(table, changes) => Box::new(configure::Configure(table, changes)),
        Sync(table, mode) => Box::new(sync::SyncReplica(table, *mode)),
        KillMutation(table, id) => Box::new(kill_mutation::KillMutation(table, id)),
        KillQuery(id) => Box::new(kill_query::KillQuery(id)),
        RestartReplica(table) => Box::new(restart_replica::RestartReplica(table)),
        RestartUnregistered(table) => Box::new(restart_unregistered::RestartUnregistered(table)),
        RestoreReplica(table) => Box::new(restore_replica::RestoreReplica(table)),
        DropReplica(table, name) => Box::new(drop_replica::DropReplica(table, name)),
        CreateDatabase(name, engine) => Box::new(create_database::CreateDatabase { name, engine }),
        Create(table, text) => Box::new(create::Create { table, text }),
        ModifyColumn(table, column, to) => {
            Box::new(modify_column::ModifyColumn { table, column, to })
        }
        AttachPart(table, part, folder) => {
            Box::new(attach_part::AttachPart { table, part, folder })
        }
        CheckPart(table, part) => Box::new(check_part::CheckPart(table, part)),
        FlushDistributed(table, lifted) => {
            Box::new(flush_distributed::FlushDistributed { table, lifted })
        }
        ReloadDictionary(name) => Box::new(reload_dictionary::ReloadDictionary(name)),
        StartView(view) => Box::new(start_view::StartView(view)),
        DisableFailpoint(name) => Box::new(disable_failpoint::DisableFailpoint(name)),
        ListFailpoints => Box::new(list_failpoints::ListFailpoints),
        KillExport(task) => Box::new(kill_export::KillExport(task)),
        Export { replaces, experimental_iceberg, settings } => Box::new(export::Export {
            replaces,
            experimental_iceberg: *experimental_iceberg,
            settings,
        }),
        CreateCopy(table, copy, clauses) => {
            Box::new(create_copy::CreateCopy { table, copy, clauses })
        }
        FillCopy(table, copy, partitions) => {
            Box::new(fill_copy::FillCopy { table, copy, partitions })
        }
        ExposeColumn(copy, column, stored_type) => {
            Box::new(expose_column::ExposeColumn { copy, column, stored_type })
        }
        CollectRows(comparison, into) => Box::new(collect_rows::CollectRows { comparison, into }),
        ReturnRows(comparison, from, partitions) => {
            Box::new(return_rows::ReturnRows { comparison, from, partitions })
        }
        DropCopy(copy) => Box::new(drop_copy::DropCopy(copy)),
    }
}

/// The text that is shown is the text that is sent.
pub fn sql(statement: &Statement) -> String {
    of(statement).request().sql
}

/// The first step that nothing can take back, in a plan that has more to do after it.
pub fn point_of_no_return(steps: &[Step]) -> Option<usize> {
    let (_, before_the_last) = steps.split_last()?;
    before_the_last
        .iter()
        .position(|step| of(&step.statement).recovery(None) == Recovery::ForwardOnly)
}
