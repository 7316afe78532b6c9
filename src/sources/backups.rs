//! Backups and restores that are running, and the latest that has ended.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server, exception_of, tidy},
};
use crate::model::{ServerError, text::error_code};

pub type Output = Vec<Backup>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.backups").every(10).lane(Lane::Slow);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    pub id: String,
    /// Such as `CREATING_BACKUP` or `BACKUP_FAILED`.
    pub status: String,
    pub is_running: bool,
    /// Empty unless it failed. Its `count` is of the failures since the last success.
    #[serde(flatten)]
    pub error: ServerError,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("backups").await?;
    server.unless_empty(&["system.backups"]).await?;
    let sql = format!(
        "SELECT id, state AS status, toBool(runs) AS is_running, 0 AS code, {} AS message,
            toUInt32(countIf(state = 'BACKUP_FAILED' AND began >= succeeded) OVER ()) AS count, began AS first, ended AS last
        FROM (
            SELECT id, error, toString(status) AS state, state IN ('CREATING_BACKUP', 'RESTORING') AS runs, start_time,
                toUInt32(toDateTime(start_time)) AS began, toUInt32(toDateTime(end_time)) AS ended,
                maxIf(began, state = 'BACKUP_CREATED') OVER () AS succeeded
            FROM system.backups
        ) WHERE runs OR state LIKE 'BACKUP%' ORDER BY start_time DESC LIMIT 1 BY if(runs, id, '')",
        exception_of("error"),
    );
    let mut backups = server.select_at_most::<Backup>(100, &sql).await?;
    for Backup { error, .. } in &mut backups {
        tidy(&mut error.message);
        error.code = error_code(&error.message).unwrap_or(0);
    }
    Ok(backups)
}
