//! What the login may do.

use serde::Deserialize;

use super::{
    missing_grant,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Request, Server},
    },
};
use crate::model::{Access, RequestError};

pub type Output = Access;
pub const SOURCE: Declaration<Output> =
    Declaration::value("the login's grants").every(60).lane(Lane::Slow);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    #[derive(Deserialize)]
    struct Row {
        user: String,
        sees_databases: bool,
    }
    let sql = "SELECT currentUser() AS user, \
        toBool(max(name NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA'))) AS sees_databases \
        FROM system.databases";
    let (row, granted, shows_all) = tokio::try_join!(
        server.select_one::<Row>(sql),
        missing_grant::is_granted(server, "SHOW TABLES ON *.*"),
        missing_grant::is_granted(server, "SHOW COLUMNS, SHOW DICTIONARIES ON *.*"),
    )?;
    let lacks = async |grant| match shows_all {
        Some(false) => {
            Ok::<_, RequestError>(missing_grant::is_granted(server, grant).await? == Some(false))
        }
        Some(true) | None => Ok(false),
    };
    let readonly = server.request(Request::Readonly).await?.pop().unwrap_or(1);
    Ok(Access {
        user: row.user,
        readonly,
        sees_all_tables: granted.unwrap_or(true) && row.sees_databases,
        hides_columns: lacks("SHOW COLUMNS ON *.*").await?,
        hides_dictionaries: lacks("SHOW DICTIONARIES ON *.*").await?,
    })
}
