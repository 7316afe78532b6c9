//! Finds every member from the given URLs, and follows them as they join, move and leave.
//! Each is published as soon as it is found, so a silent one holds up no other.

mod choice;
mod locate;
mod probe;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::future::join_all;
use tokio::sync::watch;

use self::{
    choice::{choose, is_local_unreliable, possible_homes},
    locate::{Found, Search},
    probe::{ClusterRow, Probe, own_port, probe_server},
};
use super::{
    directory::{Directory, KnownServer, ServerKey},
    endpoint::{Caller, Endpoint},
    link::Link,
    reader::Reader,
};
use crate::model::{NodeId, RequestError, RequestErrorKind, Topology, text};

pub struct Discovery {
    caller: Caller,
    cluster: Option<String>,
    entries: Vec<Arc<Endpoint>>,
    state: Mutex<State>,
    pub topology: watch::Sender<Arc<Topology>>,
    pub contact: watch::Sender<Option<Contact>>,
}

/// How the first approach went.
#[derive(Clone)]
pub enum Contact {
    Made,
    Failed(RequestError),
    /// `--cluster` names none of these.
    NoSuchCluster(String),
}

#[derive(Default)]
pub struct State {
    pub directory: Directory,
    /// The addresses behind which more than one server has answered.
    pub balanced: BTreeSet<String>,
    /// What each entry last listed.
    rosters: BTreeMap<String, BTreeSet<ServerKey>>,
    /// Why an entry's list may be incomplete.
    doubts: BTreeMap<String, String>,
    /// The members that are being looked for in this round.
    claimed: BTreeSet<ServerKey>,
}

impl State {
    /// Kept for each entry, so that one which has no doubt does not clear another's.
    fn set_doubt(&mut self, roster: &str, doubt: Option<String>) {
        match doubt {
            Some(doubt) => self.doubts.insert(roster.into(), doubt),
            None => self.doubts.remove(roster),
        };
        self.directory.doubt = self.doubts.values().next().cloned();
    }
}

impl Discovery {
    pub fn new(caller: Caller, urls: &[url::Url], cluster: Option<String>) -> Self {
        let entries =
            urls.iter().map(|url| Arc::new(Endpoint::new(url.clone(), &caller))).collect();
        let discovery = Self {
            caller,
            cluster,
            entries,
            state: Mutex::default(),
            topology: watch::Sender::default(),
            contact: watch::Sender::default(),
        };
        discovery.update(|state| state.directory.locating = urls.len());
        discovery
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn reader(&self, node: &NodeId) -> Result<Arc<Reader>, RequestError> {
        let reader = self.state().directory.reader(node);
        reader.unwrap_or_else(|| {
            Err(RequestError::new(RequestErrorKind::Unreachable, "it has left the cluster"))
        })
    }

    pub async fn round(&self) {
        self.state().claimed.clear();
        let first = self.contact.borrow().is_none();
        let visits = self.entries.iter().map(|entry| async move {
            let outcome = self.visit(entry, &entry.address(), first).await;
            self.update(|state| state.directory.locating -= usize::from(first));
            outcome
        });
        let errors: Option<Vec<_>> = join_all(visits).await.into_iter().map(Result::err).collect();
        if let Some(error) = errors.and_then(|errors| errors.into_iter().next()) {
            self.report(Contact::Failed(error));
            self.visit_a_survivor().await;
        }
    }

    /// With every entry gone, a member that is still up can say who else there is.
    async fn visit_a_survivor(&self) {
        let survivor = self.state().directory.servers.values().find_map(|server| {
            let reader = server.reader.as_ref().ok()?;
            (reader.link.relay.is_none() && !reader.is_lost()).then(|| reader.link.endpoint.clone())
        });
        if let (Some(survivor), Some(entry)) = (survivor, self.entries.first()) {
            let _ = self.visit(&survivor, &entry.address(), false).await;
        }
    }

    /// Greets a server and seats everyone it lists. `roster` is whose list that replaces.
    async fn visit(
        &self,
        entry: &Arc<Endpoint>,
        roster: &str,
        first: bool,
    ) -> Result<(), RequestError> {
        let probe = match probe_server(entry, "1").await {
            Ok(probe) => probe,
            Err(error) => {
                if !self.state().rosters.contains_key(roster) {
                    self.add_lone_server(entry, Err(error.clone()));
                }
                return Err(error);
            }
        };
        let link = Link { endpoint: entry.clone(), uuid: probe.uuid.clone(), relay: None };
        let Some(members) = self.members(&probe, roster) else { return Ok(()) };
        let balanced = {
            let mut state = self.state();
            state.balanced.extend(probe.balanced.then(|| entry.address()));
            state.balanced.contains(&entry.address())
        };
        if members.len() <= 1 && members.iter().all(|row| row.is_local) {
            self.enrol(roster, [ServerKey::Given(entry.address())].into(), &members);
            self.add_lone_server(entry, Ok(link));
            self.report(Contact::Made);
            return Ok(());
        }
        self.enrol(roster, members.iter().map(ClusterRow::key).collect(), &members);
        self.update(|state| state.directory.locating += usize::from(first) * members.len());
        self.report(Contact::Made);
        let only_local = members.iter().filter(|row| row.is_local).count() == 1;
        let is_unreliable = is_local_unreliable(&members);
        let searches = members.iter().enumerate().map(|(index, row)| {
            let shares_host = members.iter().filter(|other| other.host == row.host).count() > 1;
            let search =
                Search { caller: &self.caller, entry: &link, balanced, row, index, shares_host };
            let is_certain = only_local
                && !balanced
                && (!is_unreliable || entry.url.host_str() == Some(&row.host));
            async move {
                self.add_member(&search, row.is_local && is_certain).await;
                self.update(|state| state.directory.locating -= usize::from(first));
            }
        });
        join_all(searches).await;
        Ok(())
    }

    /// `None` when the greeting gives no reason to change what is known.
    fn members(&self, probe: &Probe, roster: &str) -> Option<Vec<ClusterRow>> {
        let rows = match &probe.rows {
            Ok(rows) => rows,
            Err(_) if self.state().rosters.contains_key(roster) => return None,
            Err(error) => {
                self.state().set_doubt(roster, Some(format!("system.clusters: {error}")));
                return Some(Vec::new());
            }
        };
        let members = choose(rows, self.cluster.as_deref());
        if members.is_empty() && self.cluster.is_some() {
            let names: BTreeSet<_> = rows.iter().map(|row| &row.cluster).collect();
            self.report(Contact::NoSuchCluster(text::list(names)));
            return None;
        }
        let doubt = if members.len() <= 1 { self.doubt_alone(probe, rows) } else { None };
        self.state().set_doubt(roster, doubt);
        Some(members)
    }

    /// Why a server that seems to be alone may not be.
    fn doubt_alone(&self, probe: &Probe, rows: &[ClusterRow]) -> Option<String> {
        if probe.balanced {
            return Some(
                "several servers answer at this address; name their cluster with --cluster".into(),
            );
        }
        let homes = possible_homes(rows, &probe.names);
        if homes.is_empty() || self.cluster.is_some() {
            return None;
        }
        Some(format!(
            "this server seems alone, but may be listed under another address in {}; \
             name its cluster with --cluster",
            text::list(homes)
        ))
    }

    /// Records who an entry lists now, and lets go of those that no entry lists any more.
    fn enrol(&self, roster: &str, keys: BTreeSet<ServerKey>, members: &[ClusterRow]) {
        let state = &mut *self.state();
        let mut former = state.rosters.insert(roster.into(), keys).unwrap_or_default();
        former.insert(ServerKey::Given(roster.into()));
        for key in
            former.iter().filter(|key| !state.rosters.values().any(|keys| keys.contains(key)))
        {
            state.directory.servers.remove(key);
        }
        state.directory.clusters.extend(members.first().map(|row| row.cluster.clone()));
    }

    async fn add_member(&self, search: &Search<'_>, is_entry: bool) {
        let (row, entry) = (search.row, search.entry);
        let known = self.state().directory.known(&row.key());
        let is_direct = |reader: &Arc<Reader>| reader.link.relay.is_none() && !reader.is_lost();
        let unclaimed = self.state().claimed.insert(row.key());
        if known.as_ref().is_some_and(is_direct) || !(unclaimed || is_entry) {
            return;
        }
        let found =
            if is_entry { Ok(Self::with_port(entry.clone()).await) } else { search.run().await };
        let server = KnownServer {
            host: row.host.clone(),
            http_port: found.as_ref().map_or(entry.endpoint.port(), |&(_, port)| port),
            shard: row.shard,
            replica: row.replica,
            reader: found.map(|(link, _)| Reader::renew(known, link)),
        };
        self.update(|state| state.directory.insert(row.key(), server));
    }

    /// The entry may be a port-forward or a TLS terminator, with a port that is not the server's.
    async fn with_port(entry: Link) -> Found {
        let port = own_port(&entry, entry.endpoint.url.scheme()).await;
        let port = port.unwrap_or(entry.endpoint.port());
        (entry, port)
    }

    /// Named as in its URL, because stock configs call every lone server `localhost`.
    fn add_lone_server(&self, entry: &Endpoint, link: Result<Link, RequestError>) {
        let key = ServerKey::Given(entry.address());
        let known = self.state().directory.known(&key);
        let server = KnownServer {
            host: entry.url.host_str().unwrap_or_default().into(),
            http_port: entry.port(),
            shard: 1,
            replica: u32::MAX,
            reader: link.map(|link| Reader::renew(known, link)),
        };
        self.update(|state| state.directory.insert(key, server));
    }

    /// Only the first report counts.
    fn report(&self, contact: Contact) {
        self.contact.send_if_modified(|reported| {
            if reported.is_some() {
                return false;
            }
            *reported = Some(contact);
            true
        });
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let topology = state.directory.topology();
        self.topology.send_if_modified(|published| {
            let differs = **published != topology;
            *published = Arc::new(topology);
            differs
        });
    }
}
