//! Finding the way to one member of a cluster.

use std::{sync::Arc, time::Duration};

use futures_util::future::{Either, join, select};

use super::probe::{ClusterRow, own_port, probe_server};
use crate::{
    clickhouse::{
        directory::url_host,
        endpoint::{Caller, Endpoint},
        is_login_refused,
        link::{IDENTITY, Identity, Link, Relay},
    },
    model::{RequestError, RequestErrorKind, ServerUuid, text::brief},
    sql::quote,
};

/// The guess is usually right, and then the entry need not be troubled.
const HEAD_START: Duration = Duration::from_millis(80);

const PORT_UNKNOWN: &str = "its HTTP port is not known";

pub struct Search<'a> {
    pub caller: &'a Caller,
    /// The server that listed the place.
    pub entry: &'a Link,
    /// More than one server answers at the entry's address.
    pub balanced: bool,
    pub row: &'a ClusterRow,
    pub index: usize,
    /// Another member has the same host, so an answer from that host proves nothing.
    pub shares_host: bool,
}

/// A link, and the server's HTTP port.
pub type Found = (Link, u16);

impl Search<'_> {
    /// Tries the entry's own port on the member's host, and meanwhile asks the entry.
    pub async fn run(&self) -> Result<Found, RequestError> {
        let guess = Box::pin(self.direct(self.entry.endpoint.port(), None));
        let asked = async {
            tokio::time::sleep(HEAD_START).await;
            self.ask_entry().await
        };
        match select(guess, Box::pin(asked)).await {
            Either::Left((Ok(found), _)) => Ok(found),
            Either::Left((Err(error), asked)) => {
                asked.await.map_err(|relay| self.neither(error, &relay))
            }
            Either::Right((Ok(found), _)) if found.0.relay.is_none() => Ok(found),
            Either::Right((asked, guess)) => match guess.await {
                Ok(found) => Ok(found),
                Err(error) => asked.map_err(|relay| self.neither(error, &relay)),
            },
        }
    }

    /// Reaches the member through the entry, then directly if the port it reports is open to us.
    async fn ask_entry(&self) -> Result<Found, RequestError> {
        let relay = Relay { cluster: self.row.cluster.clone(), index: self.index };
        let mut link = Link { relay: Some(relay), ..self.entry.clone() };
        let (entry, identity) = (&self.entry.endpoint, format!("SELECT {IDENTITY}"));
        let (identity, port) =
            join(link.select_one::<Identity>(&identity), own_port(&link, entry.url.scheme())).await;
        link.uuid = identity?.uuid;
        let port = port.unwrap_or(entry.port());
        let direct = self.direct(port, Some(&link.uuid)).await;
        let is_entry = link.uuid == self.entry.uuid && !self.balanced;
        Ok(direct.unwrap_or((if is_entry { self.entry.clone() } else { link }, port)))
    }

    /// Always with the entry's scheme: discovery never leaves TLS.
    async fn direct(
        &self,
        port: u16,
        expected: Option<&ServerUuid>,
    ) -> Result<Found, RequestError> {
        let unreachable = |message: &str| RequestError::new(RequestErrorKind::Unreachable, message);
        let address =
            format!("{}://{}:{port}", self.entry.endpoint.url.scheme(), url_host(&self.row.host));
        let url =
            address.parse().map_err(|_| unreachable("its host name is not valid in a URL"))?;
        let endpoint = Arc::new(Endpoint::new(url, self.caller));
        let filter = format!("is_local OR host_name = {}", quote::literal(&self.row.host));
        let probe = probe_server(&endpoint, &filter).await?;
        let mut local = probe.rows.unwrap_or_default();
        local.retain(|row| row.is_local);
        let confirmed = match expected {
            Some(uuid) => *uuid == probe.uuid,
            None if local.is_empty() => !self.shares_host && probe.uuid != self.entry.uuid,
            None => local.iter().any(|row| row.key() == self.row.key()),
        };
        if confirmed && !probe.balanced {
            Ok((Link { endpoint, uuid: probe.uuid, relay: None }, port))
        } else {
            Err(unreachable(PORT_UNKNOWN))
        }
    }

    fn neither(&self, direct: RequestError, relayed: &RequestError) -> RequestError {
        let entry = self.entry.endpoint.address();
        let relayed = relay_failure(relayed, &self.row.cluster);
        let message = if direct.message == PORT_UNKNOWN {
            format!(
                "no answer on its native port {}, so {PORT_UNKNOWN}. Through {entry}: {relayed}",
                self.row.native_port
            )
        } else {
            format!("{direct}. Through {entry}: {relayed}")
        };
        RequestError::new(direct.kind, message)
    }
}

/// The entry has accepted our login, so a refused one is the cluster's own.
fn relay_failure(error: &RequestError, cluster: &str) -> String {
    // It may come wrapped in the error that all connection tries failed.
    if is_login_refused(error) || error.message.contains("Authentication failed") {
        return format!(
            "the node refused the login that cluster {cluster} uses between servers; \
             name one that has a secret or a password with --cluster"
        );
    }
    brief(&error.message, 160)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relays_refused_login_names_the_cluster_flag() {
        let said = |code, message: &str| {
            relay_failure(&RequestError::new(RequestErrorKind::Refused(code), message), "all")
        };
        assert!(said(516, "check --user").ends_with("--cluster"));
        assert!(said(279, "Log: Code: 516. default: Authentication failed").ends_with("--cluster"));
        assert_eq!(said(279, "Connection refused"), "Connection refused");
    }
}
