//! A real cluster behind the `Cluster` trait.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::{sync::watch, task::JoinHandle, time::Instant};
use url::Url;

use super::{
    discovery::{Contact, Discovery},
    endpoint::Caller,
    transport,
    transport::{TlsError, TlsFiles},
    writer::ClickHouseWriter,
};
use crate::{
    cluster::{Cluster, Queries, Writer},
    model::{Moment, NodeId, RequestError, RequestErrorKind, Topology},
    sources::{Answer, Depth, Source},
};

const REDISCOVER_EVERY: Duration = Duration::from_secs(30);
const SEARCH_AGAIN_EVERY: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Connection {
    pub urls: Vec<Url>,
    pub user: String,
    pub password: Option<SecretString>,
    pub cluster: Option<String>,
    pub tls: TlsFiles,
    /// Bounds one read.
    pub timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the server has no cluster of that name; give --cluster one of: {0}")]
    NoSuchCluster(String),
}

pub struct ClickHouse {
    discovery: Arc<Discovery>,
    discovering: JoinHandle<()>,
    /// Time is counted from here, so that a step of the system clock distorts no rate.
    epoch: (Moment, Instant),
}

impl ClickHouse {
    /// Returns once one URL has answered, or all have failed. Discovery goes on behind it.
    pub async fn connect(connection: &Connection) -> Result<Self, ConnectError> {
        let discovery = Arc::new(Discovery::new(
            caller(connection)?,
            &connection.urls,
            connection.cluster.clone(),
        ));
        let mut contact = discovery.contact.subscribe();
        let epoch = (Moment(chrono::Utc::now().timestamp_millis()), Instant::now());
        let cluster = Self {
            discovering: tokio::spawn(keep_discovering(discovery.clone())),
            discovery,
            epoch,
        };
        match contact.wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Contact::NoSuchCluster(known))) => {
                Err(ConnectError::NoSuchCluster(known.clone()))
            }
            _ => Ok(cluster),
        }
    }

    /// Why the first URL failed, if none of them answered at the start.
    pub fn unreachable(&self) -> Option<RequestError> {
        match &*self.discovery.contact.borrow() {
            Some(Contact::Failed(error)) => Some(error.clone()),
            _ => None,
        }
    }

    /// The means to change the cluster. Watching never asks for it.
    pub fn writer(&self) -> Arc<dyn Writer> {
        Arc::new(ClickHouseWriter(self.discovery.clone()))
    }

    async fn read_at(&self, depth: Depth, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        let reader = match self.discovery.reader(node) {
            Ok(reader) => reader,
            Err(error) => return vec![Answer::Failed(error); sources.len()],
        };
        let answers = reader.read(sources, depth).await;
        if reader.is_misrouted() && reader.link.relay.is_none() {
            self.discovery.state().balanced.insert(reader.link.endpoint.address());
        }
        answers
    }
}

impl Drop for ClickHouse {
    fn drop(&mut self) {
        self.discovering.abort();
    }
}

#[async_trait]
impl Cluster for ClickHouse {
    fn now(&self) -> Moment {
        self.epoch.0 + self.epoch.1.elapsed()
    }

    fn topology(&self) -> watch::Receiver<Arc<Topology>> {
        self.discovery.topology.subscribe()
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        self.read_at(Depth::Full, node, sources).await
    }

    async fn skim(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        self.read_at(Depth::Skim, node, sources).await
    }

    fn queries(&self) -> Option<&dyn Queries> {
        Some(self)
    }
}

#[async_trait]
impl Queries for ClickHouse {
    async fn select(&self, node: &NodeId, sql: &str) -> Result<Vec<Value>, RequestError> {
        let reader = self.discovery.reader(node)?;
        let rows = reader.link.select(sql).await?;
        match reader.link.endpoint.silent_cut().await {
            Some(why) => Err(RequestError::new(RequestErrorKind::Garbled, why)),
            None => Ok(rows),
        }
    }

    fn timeout(&self, node: &NodeId) -> Duration {
        self.discovery.reader(node).map_or(Duration::ZERO, |reader| reader.link.endpoint.timeout())
    }
}

fn caller(connection: &Connection) -> Result<Caller, TlsError> {
    let secure = connection.urls.iter().any(|url| url.scheme() == "https");
    let client = transport::client(&connection.tls, secure, connection.timeout)?
        .with_product_info(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    let password = connection.password.clone().unwrap_or_default();
    let is_certificate_login = connection.password.is_none()
        && connection.tls.identity.is_some()
        && connection.user != "default";
    let client = if is_certificate_login {
        client.with_user(&connection.user).with_header("X-ClickHouse-SSL-Certificate-Auth", "on")
    } else {
        transport::with_login(client, &connection.user, password.expose_secret())
    };
    Ok(Caller { client, password, timeout: connection.timeout, budgets: Arc::default() })
}

async fn keep_discovering(discovery: Arc<Discovery>) {
    loop {
        discovery.round().await;
        let finished = Instant::now();
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let due = |server: &super::directory::KnownServer| match &server.reader {
                Ok(reader) if reader.is_misrouted() => Duration::ZERO,
                Ok(reader) if !reader.is_lost() => REDISCOVER_EVERY,
                _ => SEARCH_AGAIN_EVERY,
            };
            let pause = discovery.state().directory.servers.values().map(due).min();
            if finished.elapsed() >= pause.unwrap_or(SEARCH_AGAIN_EVERY) {
                break;
            }
        }
    }
}
