//! What stops a statement before it reaches its table's work: its form, the DDL queue, its names.

use super::{Line, forecast::Forecast};
use crate::{
    diagnosis::{Activity, Finding, Verdict},
    foresight::{Concern, Outlook},
    history::NodeHistory,
    model::{TableName, text::list},
    sources::Source,
    sql::Deed,
};

impl Forecast<'_> {
    pub fn form(&self, line: &Line) -> Vec<Concern> {
        let intent = &line.intent;
        let is_system = matches!(intent.deed, Deed::Sync(_) | Deed::Stop(_) | Deed::Start(_));
        match (&intent.deed, &intent.table) {
            (Deed::Stop(lock), None) => {
                vec![
                    Concern::risk(format!("it stops {lock} for every table of the server"))
                        .advise("Name the table."),
                ]
            }
            _ if is_system && intent.cluster.is_some() && line.is_unqualified => {
                vec![
                    Concern::risk("each host looks for the table in its own default database")
                        .advise("Write DATABASE.TABLE."),
                ]
            }
            _ => Vec::new(),
        }
    }

    pub fn ddl_queue(&self, line: &Line) -> Vec<Concern> {
        let Some(snapshot) = self.snapshot.filter(|_| self.runs_everywhere(line)) else {
            return Vec::new();
        };
        let (diagnosis, mut concerns) = (&snapshot.diagnosis, Vec::new());
        let watched = snapshot.history.topology.cluster.as_deref().unwrap_or_default();
        if let Some(named) =
            line.intent.cluster.as_deref().filter(|named| {
                !named.contains('{') && !watched.split(", ").any(|name| name == *named)
            })
        {
            let reason = format!("cluster {named} is not the one that is being watched");
            concerns.push(
                Concern::new(Outlook::Unknown, reason).advise(format!("Add --cluster {named}.")),
            );
        }
        let own_queue = if self.in_replicated_database(line) {
            Activity::DatabaseDdl
        } else {
            Activity::ClusterDdl
        };
        let holds_a_worker = |finding: &Finding| {
            own_queue == Activity::ClusterDdl
                && diagnosis.waits.iter().any(|wait| {
                    wait.verdict == Verdict::Stuck
                        && wait.process.query.task.is_some()
                        && wait.findings.contains(&finding.id)
                })
        };
        let blocking = diagnosis
            .findings
            .iter()
            .filter(|finding| finding.kind.blocks(own_queue) || holds_a_worker(finding));
        let mut obstacles: Vec<_> = blocking.map(Concern::of).collect();
        let skips_dead_hosts = self
            .setting(line, "distributed_ddl_output_mode")
            .is_some_and(|mode| mode.ends_with("only_active"));
        for node in self.nodes().filter(|node| !node.is_up()) {
            let down = Concern::blocked(format!("{} does not answer", node.id))
                .advise("Bring it back first.");
            if skips_dead_hosts {
                concerns.push(down.because(Outlook::Risk, "it runs there only later"));
            } else {
                obstacles.push(down);
            }
        }
        let (outlook, effect) = match self.setting(line, "distributed_ddl_task_timeout").as_deref()
        {
            Some("0") => (Outlook::Risk, "it returns, and stays in the DDL queue"),
            _ => (Outlook::Blocked, "it will hang in the DDL queue"),
        };
        concerns.extend(obstacles.into_iter().map(|obstacle| obstacle.because(outlook, effect)));
        concerns
    }

    pub fn unread(&self, line: &Line, table: &TableName) -> Vec<Concern> {
        let (runners, mut concerns) = (self.runners(line), Vec::new());
        for node in self.nodes().filter(|node| runners.contains(&node.position)) {
            let mut states = vec![
                node.tables().map(drop),
                node.wait_settings().map(drop),
                node.processes().map(drop),
            ];

            let sites = self.tables[table].iter().filter(|site| site.node == node.position);
            for replica in sites.filter_map(|site| site.replica) {
                states.extend([
                    replica.queue().map(drop),
                    replica.mutations().map(drop),
                    replica.state().map(drop),
                ]);
            }
            // Without the log, a STOP that holds nothing yet cannot be seen. Its absence has a note.
            let log = || match node.absence(&Source::QueryLog) {
                Some(_) => None,
                None => Concern::of_log(&node.id, node.query_log().map(drop)),
            };
            concerns.extend(Concern::first_unread(&node.id, states).or_else(log));
        }
        concerns
    }

    /// Tables that are missing, or in the way.
    pub fn names(&self, line: &Line, table: &TableName) -> Vec<Concern> {
        if self.is_offline() || table.is_system() {
            return Vec::new();
        }
        let runners = self.runners(line);
        let refuse = |name: &TableName, exists: bool, what: &str| {
            let has_it = |node: &NodeHistory| {
                self.tables[name].iter().any(|site| site.node == node.position)
            };
            let is_wrong = |node: &&NodeHistory| {
                runners.contains(&node.position)
                    && node.tables().is_complete()
                    && has_it(node) == exists
            };
            let nodes = list(self.nodes().filter(is_wrong).map(|node| &node.id));
            (!nodes.is_empty())
                .then(|| Concern::blocked(format!("it will be refused: {name} {what} on {nodes}")))
        };
        let missing = |name| {
            refuse(name, false, "does not exist")
                .map(|concern| concern.advise("Check its name, and --database."))
        };
        let taken = |name| {
            refuse(name, true, "exists already")
                .map(|concern| concern.advise("Use another name, or IF NOT EXISTS."))
        };
        match &line.intent.deed {
            _ if line.intent.is_lenient => Vec::new(),
            // These pass over a table that is not there.
            Deed::Create { replaces: true, .. } | Deed::Stop(_) | Deed::Start(_) => Vec::new(),
            Deed::Create { .. } | Deed::Attach => taken(table).into_iter().collect(),
            Deed::Rename(moves) => {
                let is_freed = |name: &TableName| moves.iter().any(|(from, _)| from == name);
                let targets = moves.iter().map(|(_, to)| to).filter(|to| !is_freed(to));
                moves
                    .iter()
                    .filter_map(|(from, _)| missing(from))
                    .chain(targets.filter_map(taken))
                    .collect()
            }
            Deed::Set
            | Deed::Use(_)
            | Deed::Drop { .. }
            | Deed::Insert
            | Deed::Alter(_)
            | Deed::Select
            | Deed::RestartReplica
            | Deed::EmptyDatabase(_)
            | Deed::Optimize { .. }
            | Deed::Sync(_)
            | Deed::Light
            | Deed::Other => missing(table).into_iter().collect(),
        }
    }
}
