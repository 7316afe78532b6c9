//! The login's values of the settings that say how long a statement waits.

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};

pub type Output = Vec<(String, String)>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.settings").on_request();

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = "SELECT pair AS value FROM (SELECT (toString(name), system.settings.value) AS pair FROM system.settings
        WHERE name IN ('alter_sync', 'mutations_sync', 'lightweight_deletes_sync', 'distributed_ddl_task_timeout',
            'distributed_ddl_output_mode', 'database_atomic_wait_for_drop_and_detach_synchronously'))";
    Ok(server.values(sql).await?)
}
