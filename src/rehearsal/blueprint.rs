//! The cluster that a rehearsal needs, and its config. Every address in it is the rehearsal's own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use quick_xml::escape::escape;
use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::{
    foresight::preflight::Line,
    model::{NodeId, Runner, TableName},
    sandbox::Server,
    sql::{ConfigNames, created_database, macros_in, quote, without_data},
};

#[derive(Default)]
pub struct Blueprint {
    /// The target's. `None` offline.
    pub version: Option<String>,
    /// The statements go to the first.
    pub nodes: Vec<Node>,
    /// The members of each shard, as indexes of `nodes`.
    pub clusters: BTreeMap<String, Vec<Vec<usize>>>,
    /// Those that hold none of the nodes.
    pub foreign_clusters: HashSet<String>,
    pub own_addresses: HashSet<String>,
    pub engines: Vec<String>,
    pub disks: BTreeSet<String>,
    pub volumes: Vec<Volume>,
    /// The login's.
    pub settings: Vec<(String, String)>,
    pub server_settings: Vec<(String, String)>,
    pub merge_tree_settings: Vec<(String, String)>,
    /// What the real cluster has and the rehearsal cannot: each name, and why.
    pub lacking: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Node {
    /// The node that it stands for.
    pub id: Option<NodeId>,
    pub macros: BTreeMap<String, String>,
    pub definitions: Vec<Definition>,
}

pub struct Definition {
    pub object: Object,
    pub text: String,
}

#[derive(Clone, PartialEq)]
pub enum Object {
    Database(String),
    Function(String),
    Table(TableName),
}

#[derive(Deserialize)]
pub struct Volume {
    pub policy: String,
    pub name: String,
    pub disks: Vec<String>,
}

impl Blueprint {
    /// One node, with whatever clusters, macros and disks the statements name.
    pub fn made_up(lines: &[Line], database: &str) -> Self {
        let mut names = ConfigNames::default();
        lines.iter().for_each(|line| names.add(without_data(&line.text)));
        let mut node = Node::default();
        for name in names.macros.iter().map(String::as_str).chain(["shard", "replica"]) {
            node.macros.insert(name.into(), format!("{name}_1"));
        }
        let mut clusters = BTreeMap::new();
        for written in &names.clusters {
            let fill = |text: String, name: String| {
                text.replace(&format!("{{{name}}}"), &node.macros[&name])
            };
            clusters
                .insert(macros_in(written).into_iter().fold(written.clone(), fill), vec![vec![0]]);
        }
        // A runner connects to a database that is there, unless the files make it.
        let makes_it = |line: &Line| created_database(&line.text).as_deref() == Some(database);
        if database != "default" && !lines.iter().any(makes_it) {
            let text = format!("CREATE DATABASE {}", quote::identifier(database));
            node.definitions.push(Definition { object: Object::Database(database.into()), text });
        }
        let ledger =
            |runner: Runner| (runner.ledger_name().into(), "is the runner's own table".into());
        let mut blueprint = Self {
            nodes: vec![node],
            clusters,
            lacking: Runner::iter().map(ledger).collect(),
            ..Self::default()
        };
        blueprint.make_up_storage(names);
        blueprint
    }

    /// Every policy gets every volume and disk, since the files do not say which belong together.
    fn make_up_storage(&mut self, names: ConfigNames) {
        let ConfigNames { mut policies, mut volumes, mut disks, .. } = names;
        if policies.is_empty() && volumes.is_empty() && disks.is_empty() {
            return;
        }
        policies.insert("default".into());
        volumes.remove("default");
        disks.remove("default");
        let mut layout = vec![("default".to_string(), vec!["default".to_string()])];
        layout[0].1.extend(disks.iter().cloned());
        for volume in volumes {
            disks.insert(format!("disk_of_{volume}"));
            layout.push((volume.clone(), vec![format!("disk_of_{volume}")]));
        }
        for policy in policies {
            for (name, disks) in layout.clone() {
                self.volumes.push(Volume { policy: policy.clone(), name, disks });
            }
        }
        self.disks = disks;
    }

    pub fn config(&self, own: &Server, all: &[Server]) -> String {
        let index = all.iter().position(|server| server.name == own.name).unwrap_or(0);
        let mut clusters = String::new();
        for (name, shards) in &self.clusters {
            let replica = |&index: &usize| {
                let Server { host, native, .. } = &all[index];
                format!("<replica><host>{host}</host><port>{native}</port></replica>")
            };
            let shard = |members: &Vec<usize>| {
                let replicas: String = members.iter().map(replica).collect();
                format!(
                    "<shard><internal_replication>true</internal_replication>{replicas}</shard>"
                )
            };
            clusters.push_str(&element(name, &shards.iter().map(shard).collect::<String>()));
        }
        // Should anything get past the stand-ins, the server itself refuses every other address.
        format!(
            "<macros>{}</macros>
            <remote_servers>{clusters}</remote_servers>
            <remote_url_allow_hosts><host>{}:{}</host></remote_url_allow_hosts>
            <send_crash_reports><enabled>false</enabled></send_crash_reports>
            {}{}",
            elements(&self.nodes[index].macros),
            own.host,
            own.native,
            elements(self.server_settings.iter().map(|(name, value)| (name, value))),
            self.storage(own),
        )
    }

    /// Each disk is a folder, whatever it is on the real cluster.
    fn storage(&self, own: &Server) -> String {
        if self.disks.is_empty() && self.volumes.is_empty() {
            return String::new();
        }
        let mut disks = String::new();
        for (number, name) in self.disks.iter().enumerate() {
            let folder = own.data_folder().with_file_name(format!("disk{number}"));
            disks.push_str(&element(
                name,
                &format!("<path>{}/</path>", escape(folder.to_string_lossy())),
            ));
        }
        let mut policies = String::new();
        for policy in self.volumes.chunk_by(|a, b| a.policy == b.policy) {
            let mut volumes = String::new();
            for Volume { name, disks, .. } in policy {
                let disks = disks.iter().filter(|disk| is_a_key(disk));
                let disks: String = disks.map(|disk| element("disk", disk)).collect();
                if !disks.is_empty() {
                    volumes.push_str(&element(name, &disks));
                }
            }
            policies.push_str(&element(&policy[0].policy, &element("volumes", &volumes)));
        }
        format!(
            "<storage_configuration><disks>{disks}</disks><policies>{policies}</policies></storage_configuration>"
        )
    }
}

impl Object {
    /// The word by which a statement names it.
    pub fn word(&self) -> &str {
        match self {
            Self::Database(name) | Self::Function(name) => name,
            Self::Table(name) => &name.table,
        }
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Database(name) => write!(f, "database {name}"),
            Self::Function(name) => write!(f, "function {name}"),
            Self::Table(name) => name.fmt(f),
        }
    }
}

pub fn elements<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    pairs.into_iter().map(|(name, value)| element(name, &escape(value))).collect()
}

/// A name that no config can have is left out, and the server then refuses it.
fn element(name: &str, inside: &str) -> String {
    if is_a_key(name) { format!("<{name}>{inside}</{name}>") } else { String::new() }
}

fn is_a_key(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
