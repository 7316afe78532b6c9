//! Finds every member from the given URLs, and follows them as they join, move and leave.
//! Each is published as soon as it is found, so a silent one holds up no other.

mod greeting;
mod locate;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::future::join_all;
use tokio::sync::watch;

use self::{
    greeting::{Greeting, Place, choose, greet, is_local_unreliable, own_port},
    locate::{Found, Search},
};
use super::{
    directory::{Directory, Key, Resident},
    endpoint::{Caller, Endpoint},
    link::Link,
    read::Reader,
};
use crate::model::{Fault, Topology, text};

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
    Failed(Fault),
    /// `--cluster` names none of these.
    NoSuchCluster(String),
}

#[derive(Default)]
pub struct State {
    pub directory: Directory,
    /// The addresses behind which more than one server has answered.
    pub balanced: BTreeSet<String>,
    /// What each entry last listed.
    rosters: BTreeMap<String, BTreeSet<Key>>,
    /// The members that are being looked for in this round.
    claimed: BTreeSet<Key>,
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

    pub async fn round(&self) {
        self.state().claimed.clear();
        let first = self.contact.borrow().is_none();
        let visits = self.entries.iter().map(|entry| async move {
            let outcome = self.visit(entry, &entry.address(), first).await;
            self.update(|state| state.directory.locating -= usize::from(first));
            outcome
        });
        let faults: Option<Vec<_>> = join_all(visits).await.into_iter().map(Result::err).collect();
        if let Some(fault) = faults.and_then(|faults| faults.into_iter().next()) {
            self.report(Contact::Failed(fault));
            self.visit_a_survivor().await;
        }
    }

    /// With every entry gone, a member that is still up can say who else there is.
    async fn visit_a_survivor(&self) {
        let survivor = self.state().directory.residents.values().find_map(|resident| {
            let reader = resident.reader.as_ref().ok()?;
            (reader.link.relay.is_none() && !reader.is_lost()).then(|| reader.link.endpoint.clone())
        });
        if let (Some(survivor), Some(entry)) = (survivor, self.entries.first()) {
            let _ = self.visit(&survivor, &entry.address(), false).await;
        }
    }

    /// Greets a server and seats everyone it lists. `roster` is whose list that replaces.
    async fn visit(&self, entry: &Arc<Endpoint>, roster: &str, first: bool) -> Result<(), Fault> {
        let greeting = match greet(entry, "1").await {
            Ok(greeting) => greeting,
            Err(fault) => {
                if !self.state().rosters.contains_key(roster) {
                    self.seat_alone(entry, None, Err(fault.clone()));
                }
                return Err(fault);
            }
        };
        let link = Link { endpoint: entry.clone(), uuid: greeting.uuid.clone(), relay: None };
        let Some(members) = self.members(&greeting, roster) else { return Ok(()) };
        let balanced = {
            let mut state = self.state();
            state.balanced.extend(greeting.balanced.then(|| entry.address()));
            state.balanced.contains(&entry.address())
        };
        if members.len() <= 1 && members.iter().all(|place| place.is_local) {
            self.enrol(roster, [Key::Given(entry.address())].into(), &members);
            // Stock configs call every lone server `localhost`.
            let listed = members.first().filter(|_| self.entries.len() == 1);
            self.seat_alone(entry, listed, Ok(link));
            self.report(Contact::Made);
            return Ok(());
        }
        self.enrol(roster, members.iter().map(Place::key).collect(), &members);
        self.update(|state| state.directory.locating += usize::from(first) * members.len());
        self.report(Contact::Made);
        let only_local = members.iter().filter(|place| place.is_local).count() == 1;
        let is_unreliable = is_local_unreliable(&members);
        let searches = members.iter().enumerate().map(|(index, place)| {
            let shares_host = members.iter().filter(|other| other.host == place.host).count() > 1;
            let search =
                Search { caller: &self.caller, entry: &link, balanced, place, index, shares_host };
            let is_certain = only_local
                && !balanced
                && (!is_unreliable || entry.url.host_str() == Some(&place.host));
            async move {
                self.seat(&search, place.is_local && is_certain).await;
                self.update(|state| state.directory.locating -= usize::from(first));
            }
        });
        join_all(searches).await;
        Ok(())
    }

    /// `None` when the greeting gives no reason to change what is known.
    fn members(&self, greeting: &Greeting, roster: &str) -> Option<Vec<Place>> {
        let places = match &greeting.places {
            Ok(places) => places,
            Err(_) if self.state().rosters.contains_key(roster) => return None,
            Err(fault) => {
                self.state().directory.doubt = Some(format!("system.clusters: {fault}"));
                return Some(Vec::new());
            }
        };
        let members = choose(places, self.cluster.as_deref());
        if members.is_empty() && self.cluster.is_some() {
            let names: BTreeSet<_> = places.iter().map(|place| &place.cluster).collect();
            self.report(Contact::NoSuchCluster(text::list(names)));
            return None;
        }
        self.state().directory.doubt = (greeting.balanced && members.len() <= 1).then(|| {
            "several servers answer at this address; name their cluster with --cluster".into()
        });
        Some(members)
    }

    /// Records who an entry lists now, and lets go of those that no entry lists any more.
    fn enrol(&self, roster: &str, keys: BTreeSet<Key>, members: &[Place]) {
        let state = &mut *self.state();
        let mut former = state.rosters.insert(roster.into(), keys).unwrap_or_default();
        former.insert(Key::Given(roster.into()));
        for key in
            former.iter().filter(|key| !state.rosters.values().any(|keys| keys.contains(key)))
        {
            state.directory.residents.remove(key);
        }
        state.directory.clusters.extend(members.first().map(|place| place.cluster.clone()));
    }

    async fn seat(&self, search: &Search<'_>, is_entry: bool) {
        let (place, entry) = (search.place, search.entry);
        let known = self.state().directory.known(&place.key());
        let is_direct = |reader: &Arc<Reader>| reader.link.relay.is_none() && !reader.is_lost();
        let unclaimed = self.state().claimed.insert(place.key());
        if known.as_ref().is_some_and(is_direct) || !(unclaimed || is_entry) {
            return;
        }
        let found =
            if is_entry { Ok(Self::with_port(entry.clone()).await) } else { search.run().await };
        let resident = Resident {
            host: place.host.clone(),
            http_port: found.as_ref().map_or(entry.endpoint.port(), |&(_, port)| port),
            shard: place.shard,
            replica: place.replica,
            reader: found.map(|(link, _)| Reader::renew(known, link)),
        };
        self.update(|state| state.directory.settle(place.key(), resident));
    }

    /// The entry may be a port-forward or a TLS terminator, with a port that is not the server's.
    async fn with_port(entry: Link) -> Found {
        let port = own_port(&entry, entry.endpoint.url.scheme()).await;
        let port = port.unwrap_or(entry.endpoint.port());
        (entry, port)
    }

    fn seat_alone(&self, entry: &Endpoint, listed: Option<&Place>, link: Result<Link, Fault>) {
        let key = Key::Given(entry.address());
        let known = self.state().directory.known(&key);
        let host = listed.map_or(entry.url.host_str().unwrap_or_default(), |place| &place.host);
        let resident = Resident {
            host: host.into(),
            http_port: entry.port(),
            shard: 1,
            replica: u32::MAX,
            reader: link.map(|link| Reader::renew(known, link)),
        };
        self.update(|state| state.directory.settle(key, resident));
    }

    fn report(&self, contact: Contact) {
        self.contact.send_if_modified(|first| first.is_none() && first.replace(contact).is_none());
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
