//! A grant, if the login lacks it.

use std::{collections::HashMap, time::Duration};

use serde::Deserialize;
use tokio::time::Instant;

use super::support::{
    declaration::Declaration,
    server::{Read, Request, Server, absent},
};
use crate::model::{Privilege, RequestError, code};

pub type Output = Option<String>;
pub const SOURCE: Declaration<Output> =
    Declaration { nothing: || Some(None), ..Declaration::value("the login's grants").on_request() };

/// The privileges that the login was lately seen to have on every table.
#[derive(Default)]
struct Global(HashMap<String, Instant>);

pub async fn read(server: &Server<'_>, Privilege(grant): &Privilege) -> Read<Output> {
    let (privilege, _) = grant.split_once(" ON ").unwrap_or((grant, ""));
    if has_everywhere(server, privilege).await? {
        return Ok(None);
    }
    match is_granted(server, grant).await? {
        Some(true) => Ok(None),
        Some(false) => Ok(Some(grant.clone())),
        None => absent("this server cannot check grants ahead of time"),
    }
}

/// Saves a plan for a thousand tables from asking a thousand times.
async fn has_everywhere(server: &Server<'_>, privilege: &str) -> Result<bool, RequestError> {
    let seen = server.remembered(|global: &mut Global| global.0.get(privilege).copied());
    if seen.is_some_and(|at| at.elapsed() < Duration::from_secs(5)) {
        return Ok(true);
    }
    let has_it = is_granted(server, &format!("{privilege} ON *.*")).await? == Some(true);
    if has_it {
        server.remembered(|global: &mut Global| global.0.insert(privilege.into(), Instant::now()));
    }
    Ok(has_it)
}

/// `None` where the server has no `CHECK GRANT`, or does not know the privilege.
pub async fn is_granted(server: &Server<'_>, grant: &str) -> Result<Option<bool>, RequestError> {
    #[derive(Deserialize)]
    struct Row {
        result: u8,
    }
    match server.request::<Row>(Request::Login(format!("CHECK GRANT {grant}"))).await {
        Ok(rows) => Ok(rows.first().map(|row| row.result == 1)),
        Err(error) if error.code() == Some(code::SYNTAX_ERROR) => Ok(None),
        Err(error) => Err(error),
    }
}
