//! What the login may do.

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
    let own_databases =
        "system.databases WHERE name NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')";
    let (mut users, sees_databases, shows_all) = tokio::try_join!(
        server.values::<String>("SELECT currentUser() AS value"),
        server.has_row(own_databases),
        missing_grant::is_granted(server, "SHOW TABLES, SHOW COLUMNS, SHOW DICTIONARIES ON *.*"),
    )?;
    let lacks = async |grant| match shows_all {
        Some(false) => {
            Ok::<_, RequestError>(missing_grant::is_granted(server, grant).await? == Some(false))
        }
        Some(true) | None => Ok(false),
    };
    // A server that cannot check a list of privileges may still check one.
    let shows_tables = shows_all == Some(true)
        || missing_grant::is_granted(server, "SHOW TABLES ON *.*").await? != Some(false);
    let readonly = server.request(Request::Readonly).await?.pop().unwrap_or(1);
    Ok(Access {
        user: users.pop().unwrap_or_default(),
        readonly,
        sees_all_tables: shows_tables && sees_databases,
        hides_columns: lacks("SHOW COLUMNS ON *.*").await?,
        hides_dictionaries: lacks("SHOW DICTIONARIES ON *.*").await?,
    })
}
