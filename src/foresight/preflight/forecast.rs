//! Judges the statements in turn, and carries the effect of each to the next.

use std::collections::{BTreeMap, HashMap};

use super::{
    Line, Prediction,
    site::{Author, Site},
};
use crate::{
    diagnosis::Snapshot,
    foresight::{Concern, Outlook, unseen_nodes},
    history::NodeHistory,
    model::{Engine, SyncMode, TableName, text::bytes},
    sql::{Alteration, Change, Deed, Intent, NotUnderstood},
};

pub struct Forecast<'a> {
    /// `None` offline, where one node stands for all.
    pub snapshot: Option<&'a Snapshot>,
    /// The position of the node that the file is sent to.
    entry: usize,
    pub tables: BTreeMap<TableName, Vec<Site<'a>>>,
    session: HashMap<String, String>,
    /// The tables that the file has detached.
    detached: BTreeMap<TableName, Vec<Site<'a>>>,
    /// Each STOP or START that named no table, with its node, or `None` for all nodes.
    server_wide: Vec<(Intent, Option<usize>, usize)>,
}

impl<'a> Forecast<'a> {
    pub fn new(snapshot: Option<&'a Snapshot>, entry: usize) -> Self {
        let login = snapshot.and_then(|snapshot| snapshot.history.node_at(entry));
        let session =
            login.into_iter().flat_map(|node| node.wait_settings().fresh_rows()).cloned().collect();
        Self {
            snapshot,
            entry,
            tables: BTreeMap::new(),
            session,
            detached: BTreeMap::new(),
            server_wide: Vec::new(),
        }
    }

    pub fn run(mut self, lines: &[Line]) -> Vec<Prediction> {
        lines.iter().map(|line| self.predict(line)).collect()
    }

    fn predict(&mut self, line: &Line) -> Prediction {
        if let Some(NotUnderstood { lines_in, why, .. }) = &line.doubt {
            let reason = format!("line {}: {why}", line.number + lines_in);
            return Prediction::new(line, Some(vec![Concern::new(Outlook::Unknown, reason)]), None);
        }
        let mut concerns = self.form(line);
        concerns.extend(self.ddl_queue(line));
        if line.intent.deed == Deed::Other {
            return Prediction::new(line, Some(concerns).filter(|all| !all.is_empty()), None);
        }
        concerns.extend(self.snapshot.and_then(unseen_nodes));

        if let Some(table) = &line.table {
            self.load(table, line);
            concerns.extend(self.unread(line, table));
            concerns.extend(self.names(line, table));
            concerns.extend(self.waits(line, table));
        }
        let mut prediction = Prediction::new(line, Some(concerns), self.cost(line));
        prediction.holders = self.holders(line);
        prediction.is_awaited = self.wait_level(line, "alter_sync", 1) > 0;
        self.apply(line, prediction.outlook != Some(Outlook::Clear));
        prediction
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a NodeHistory> + use<'a> {
        self.snapshot.into_iter().flat_map(|snapshot| snapshot.history.nodes())
    }

    pub fn is_offline(&self) -> bool {
        self.snapshot.is_none()
    }

    fn load(&mut self, table: &TableName, line: &Line) {
        let names = if let Deed::Rename(moves) = &line.intent.deed {
            moves.iter().flat_map(|(from, to)| [from, to]).collect()
        } else {
            vec![table]
        };
        for name in names {
            if self.tables.contains_key(name) {
                continue;
            }
            let mut sites: Vec<_> = match self.is_offline() {
                true if matches!(line.intent.deed, Deed::Create { .. }) => Vec::new(),
                true => vec![Site::new(self.entry, Engine::Replicated, true)],
                false => self.nodes().filter_map(|node| node.replica(name)).map(Site::of).collect(),
            };
            for (intent, node, number) in &self.server_wide {
                sites
                    .iter_mut()
                    .filter(|site| node.is_none_or(|node| node == site.node))
                    .for_each(|site| change(site, intent, *number));
            }
            self.tables.insert(name.clone(), sites);
        }
    }

    pub fn setting(&self, line: &Line, name: &str) -> Option<String> {
        let own = line.intent.settings.iter().find(|(set, _)| real_name(set) == name);
        own.map(|(_, value)| value).or(self.session.get(name)).cloned()
    }

    /// 0 waits for nothing, 1 for the replica that runs it, and 2 for all.
    pub fn wait_level(&self, line: &Line, name: &str, usual: u8) -> u8 {
        self.setting(line, name).and_then(|value| value.parse().ok()).unwrap_or(usual)
    }

    pub fn in_replicated_database(&self, line: &Line) -> bool {
        let is_ddl = !matches!(
            line.intent.deed,
            Deed::Sync(_)
                | Deed::Stop(_)
                | Deed::Start(_)
                | Deed::Insert
                | Deed::Optimize { .. }
                | Deed::Alter(Alteration::Partition)
        );
        let mut tables = self.nodes().flat_map(|node| node.tables().last_rows());
        is_ddl
            && line.table.as_ref().is_some_and(|name| {
                tables.any(|table| {
                    table.in_replicated_database && table.name.database == name.database
                })
            })
    }

    pub fn runs_everywhere(&self, line: &Line) -> bool {
        line.intent.cluster.is_some() || self.in_replicated_database(line)
    }

    /// The positions of the nodes that run it.
    pub fn runners(&self, line: &Line) -> Vec<usize> {
        if self.runs_everywhere(line) && !self.is_offline() {
            self.nodes().filter(|node| node.is_up()).map(|node| node.position).collect()
        } else {
            vec![self.entry]
        }
    }

    fn cost(&self, line: &Line) -> Option<String> {
        let is_heavy = matches!(
            line.intent.deed,
            Deed::Alter(Alteration::Mutation | Alteration::Rewrite)
                | Deed::Optimize { is_final: true, .. }
        );
        let replicas = self
            .tables
            .get(line.table.as_ref().filter(|_| is_heavy)?)?
            .iter()
            .filter_map(|site| site.replica);
        let sizes = replicas.map(|replica| {
            (
                replica.parts(None).fresh_rows().iter().map(|part| part.bytes).sum::<u64>(),
                replica.node,
            )
        });
        let (size, node) = sizes.max_by_key(|&(size, _)| size).filter(|&(size, _)| size > 0)?;
        let free = node.disks().fresh()?.iter().map(|disk| disk.unreserved).max()?;
        Some(format!(
            "rewrites up to {} on {}, which has {} free",
            bytes(size),
            node.id,
            bytes(free)
        ))
    }

    fn apply(&mut self, line: &Line, is_held_up: bool) {
        let (runners, deed) = (self.runners(line), &line.intent.deed);
        let is_unawaited = self.wait_level(line, "alter_sync", 1) == 0;
        let Some(table) = &line.table else {
            if *deed == Deed::Set {
                self.session.extend(
                    line.intent
                        .settings
                        .iter()
                        .map(|(name, value)| (real_name(name).into(), value.clone())),
                );
            } else if matches!(deed, Deed::Stop(_) | Deed::Start(_)) {
                let node = line.intent.cluster.is_none().then_some(self.entry);
                let sites = self.tables.values_mut().flatten();
                sites
                    .filter(|site| node.is_none_or(|node| node == site.node))
                    .for_each(|site| change(site, &line.intent, line.number));
                self.server_wide.push((line.intent.clone(), node, line.number));
            } else if let Deed::EmptyDatabase(database) = deed
                && line.intent.commands.is_empty()
            {
                for name in self.tables_in(database) {
                    self.load(&name, line);
                    let sites = self.tables.entry(name).or_default();
                    sites.retain(|site| !runners.contains(&site.node));
                }
            }
            return;
        };
        let is_here = |site: &mut Site<'_>| runners.contains(&site.node);
        if let Deed::Rename(moves) = deed {
            let mut take = |name| {
                self.tables.get_mut(name).map_or(Vec::new(), |sites| {
                    sites.extract_if(.., |site| is_here(site)).collect()
                })
            };
            let moved: Vec<_> = moves.iter().map(|(from, to)| (to, take(from))).collect();
            for (to, sites) in moved {
                let there = self.tables.entry(to.clone()).or_default();
                there.retain_mut(|site| !is_here(site));
                there.extend(sites);
            }
            return;
        }
        let sites = self.tables.entry(table.clone()).or_default();
        if matches!(deed, Deed::Drop { .. } | Deed::Create { replaces: true, .. }) {
            let gone = sites.extract_if(.., |site| is_here(site)).collect();
            self.detached.insert(table.clone(), gone);
        }
        if *deed == Deed::Attach {
            let known = self.detached.remove(table).unwrap_or_default();
            for &node in &runners {
                if sites.iter().all(|site| site.node != node) {
                    let earlier = known.iter().find(|site| site.node == node).cloned();
                    sites
                        .push(earlier.unwrap_or_else(|| Site::new(node, Engine::Replicated, true)));
                }
            }
        }
        if let Deed::Create { engine, settings, is_filled, .. } = deed {
            for &node in &runners {
                if sites.iter().all(|site| site.node != node) {
                    let mut site =
                        Site::new(node, engine.unwrap_or(Engine::Replicated), *is_filled);
                    settings.iter().for_each(|(&setting, &value)| {
                        site.configure(setting, Some(value), line.number)
                    });
                    sites.push(site);
                }
            }
        }
        for site in sites {
            if is_here(site) {
                change(site, &line.intent, line.number);
            }
            // These reach the other replicas through the log.
            match deed {
                Deed::Insert => site.has_rows = true,
                Deed::Alter(Alteration::Mutation | Alteration::LightweightDelete)
                | Deed::Optimize { .. }
                    if is_held_up =>
                {
                    site.left_waiting = Some(line.number)
                }
                Deed::Alter(Alteration::Metadata | Alteration::Rewrite) => {
                    site.unawaited_alter =
                        (is_unawaited && site.engine.is_replicated()).then_some(line.number);
                }
                _ => {}
            }
        }
    }
}

fn change(site: &mut Site<'_>, intent: &Intent, line: usize) {
    match intent.deed {
        Deed::Stop(lock) if lock.applies_to(site.engine) => {
            site.stops.insert(lock, Author::Line(line));
        }
        Deed::Start(lock) => _ = site.stops.remove(&lock),
        Deed::Attach | Deed::RestartReplica => site.stops.clear(),
        Deed::Sync(SyncMode::Default | SyncMode::Strict) => site.unawaited_alter = None,
        _ => {}
    }
    for command in &intent.commands {
        let Change::Settings(changes) = &command.change else { continue };
        for &(setting, value) in changes {
            site.configure(setting, value, line);
        }
    }
}

fn real_name(setting: &str) -> &str {
    if setting == "replication_alter_partitions_sync" { "alter_sync" } else { setting }
}
