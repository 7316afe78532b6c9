//! What the login may do.

use serde::Deserialize;

use super::{
    missing_grant,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Request, Server},
    },
};
use crate::model::Access;

pub type Output = Access;
pub const SOURCE: Declaration<Output> =
    Declaration::value("the login's grants").every(60).lane(Lane::Slow);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    #[derive(Deserialize)]
    struct Row {
        user: String,
        sees_databases: bool,
    }
    #[derive(Deserialize)]
    struct Level {
        level: u8,
    }
    let sql = "SELECT currentUser() AS user, \
        toBool(countIf(lower(name) NOT IN ('system', 'information_schema')) > 0) AS sees_databases \
        FROM system.databases";
    let (row, granted) = tokio::try_join!(
        server.select_one::<Row>(sql),
        missing_grant::is_granted(server, "SHOW TABLES ON *.*")
    )?;
    // Asked apart, because our other reads set `readonly` themselves.
    let asked = Request::Login("SELECT toUInt8(getSetting('readonly')) AS level".into());
    let readonly = server.request::<Level>(asked).await?.first().map_or(1, |row| row.level);
    Ok(Access {
        user: row.user,
        readonly,
        sees_all_tables: granted.unwrap_or(true) && row.sees_databases,
    })
}
