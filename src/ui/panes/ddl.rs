//! The `ON CLUSTER` queue. Unfinished tasks come first, from the head on, and then the latest others.

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::{Finding, Kind, mutation_behind},
    history::NodeHistory,
    model::{
        Mutation, NodeId, Severity,
        text::{brief, list, span},
    },
    report::{Doc, Role},
    sources::{
        Source,
        ddl_tasks::{DdlTask, TaskHost},
    },
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left, Right},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
        theme::Tone,
    },
};

pub struct DdlQueue;

/// The queue is the same from every node, so one is asked.
fn reader(scene: &Scene) -> Option<&NodeHistory> {
    let up = || scene.history.nodes().filter(|node| node.is_up());
    up().find(|node| node.ddl_queue().fresh().is_some()).or_else(|| up().next())
}

fn tasks(node: &NodeHistory) -> &[DdlTask] {
    node.ddl_tasks().last_rows()
}

/// Where one host is with one task.
enum Progress<'a> {
    Finished,
    Failed,
    /// With the mutation that an ALTER waits for.
    Running(Option<&'a Mutation>),
    /// It has finished a later task, and will never run this one.
    Skipped,
    Down,
    Behind(&'a DdlTask),
    NotStarted,
}

impl Pane for DdlQueue {
    fn tab(&self) -> &'static str {
        "DDL"
    }

    fn title(&self) -> &'static str {
        "DDL queue of ON CLUSTER tasks"
    }

    fn wants(&self, scene: &Scene) -> Option<(NodeId, Source)> {
        Some((reader(scene)?.id.clone(), Source::DdlTasks))
    }

    fn matters(&self, scene: &Scene) -> bool {
        let heads = reader(scene).and_then(|node| node.ddl_queue().last_known());
        heads.is_some_and(|heads| !heads.is_empty() || scene.history.topology.members.len() > 1)
    }

    fn is_urgent(&self, scene: &Scene) -> bool {
        scene.alarms().any(is_about_the_queue)
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Task", 1, Left),
            ("Age", 0, Right),
            ("Done", 0, Right),
            ("Statement, and what it waits for", 0, Fill(32)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let Some(node) = reader(scene) else { return Vec::new() };
        let all = tasks(node);
        let is_wanted =
            |&index: &usize| about.table.is_none() || about.table == all[index].query.table;
        let (finished, mut open): (Vec<_>, Vec<_>) =
            (0..all.len()).filter(is_wanted).partition(|&index| all[index].is_finished());
        open.reverse();
        open.into_iter().chain(finished).map(|index| Item::on_node(node, index)).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, task) = item.find(scene, tasks)?;
        let finding = finding_of(scene, task);
        let hosts: Vec<_> = task
            .hosts
            .iter()
            .map(|host| (host, progress(scene, tasks(node), task, host)))
            .collect();
        let failed = hosts.iter().find(|(_, progress)| matches!(progress, Progress::Failed));
        let open = hosts.iter().filter(|(host, _)| !is_finished(host));
        let state = match finding {
            Some(finding) if !task.is_finished() => Cell::severe(finding.severity, "stuck"),
            _ if failed.is_some() => Cell::severe(Severity::Warning, "failed"),
            _ if task.is_finished() => Cell::toned("✔ done", Tone::Ok),
            _ if open.clone().all(|(_, own)| matches!(own, Progress::Skipped)) => {
                Cell::severe(Severity::Info, "skipped")
            }
            _ if open.clone().any(|(_, own)| matches!(own, Progress::Running(_))) => {
                Cell::muted("· running")
            }
            _ => Cell::severe(Severity::Info, "waits"),
        };
        let mut why = Vec::new();
        for (host, progress) in failed.into_iter().chain(open) {
            why.push(format!("{} {}", address(host), progress.words(host)));
        }
        let mut why = list(why);
        if let Some(finding) =
            finding.filter(|finding| finding.kind != Kind::DdlQueueBlocked && !task.is_finished())
        {
            why += &format!("; {}", finding.summary());
        }
        let done = task.hosts.iter().filter(|host| is_finished(host)).count();
        let cells = vec![
            state,
            task.name.to_string().into(),
            Cell::age(node.age(task.created)),
            format!("{done}/{}", task.hosts.len()).into(),
            brief(&task.query.text, 200).into(),
        ];
        let focus = Focus {
            finding: finding.map(|finding| finding.id.clone()),
            ..About { table: task.query.table.clone(), node: None }.into()
        };
        let mut below = vec![Cell::default(); cells.len() - 1];
        let tone = cells[0].tone;
        let mut row = Row::new(task.name.to_string(), cells, focus);
        if !why.is_empty() {
            below.push(Cell::toned(format!("└ {why}"), tone));
            row.lines.push(below);
        }
        Some(Row { wants: self.wants(scene), ..row })
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, task) = item.find(scene, tasks)?;
        let mut doc = Doc::default();
        doc.heading(format!("Task {}, queued {} ago", task.name, span(node.age(task.created))));
        doc.code(&task.query.text);
        let mut hosts = Vec::from_iter(&task.hosts);
        hosts.sort_by_key(|host| is_finished(host) && host.error.is_empty());
        for host in hosts {
            let progress = progress(scene, tasks(node), task, host);
            let (role, status) = match progress {
                Progress::Finished => (Role::Success, String::new()),
                Progress::Failed => (Role::Failure, String::new()),
                _ => (Role::Warning, format!(" (status {})", host.status)),
            };
            doc.line(role, format!("{} {}{status}", address(host), progress.words(host)));
        }
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "The queue holds no task.".into()
    }
}

pub fn is_about_the_queue(finding: &Finding) -> bool {
    [Kind::DdlQueueBlocked, Kind::DdlPartlyFailed].contains(&finding.kind)
        || finding.victims().iter().any(|victim| victim.harm.is_tasks())
}

/// The finding whose chain or evidence names the task.
fn finding_of<'a>(scene: &'a Scene, task: &DdlTask) -> Option<&'a Finding> {
    scene.alarms().filter(|finding| is_about_the_queue(finding)).find(|finding| {
        let mut hops = finding.victims().iter().flat_map(|victim| &victim.path);
        hops.any(|hop| hop.text.contains(&*task.name))
            || finding.evidence().iter().any(|line| line.contains(&*task.name))
    })
}

fn is_finished(host: &TaskHost) -> bool {
    host.status == "Finished"
}

fn address(host: &TaskHost) -> String {
    format!("{}:{}", host.host, host.port)
}

/// `all` has the latest task first.
fn progress<'a>(
    scene: &'a Scene,
    all: &'a [DdlTask],
    task: &DdlTask,
    host: &TaskHost,
) -> Progress<'a> {
    match &*host.status {
        "Finished" if host.error.is_empty() => return Progress::Finished,
        "Finished" => return Progress::Failed,
        _ => {}
    }
    let has_finished = |other: &DdlTask| {
        let own = other.hosts.iter().find(|own| own.host == host.host && own.port == host.port);
        own.map(is_finished)
    };
    // A host runs its tasks in order, so those that it still has to run follow its last finished one.
    let mut to_run = all.iter().take_while(|other| has_finished(other) != Some(true));
    let head = to_run.by_ref().filter(|other| has_finished(other).is_some()).last();
    match head {
        _ if is_down(scene, host) => Progress::Down,
        _ if host.status == "Active" => Progress::Running(awaited(scene, task, host)),
        Some(head) if head.name == task.name => Progress::NotStarted,
        Some(head) if head.name < task.name => Progress::Behind(head),
        _ => Progress::Skipped,
    }
}

/// A node that has never answered has not told its port, and may be any on its host.
fn may_be(node: &NodeHistory, host: &TaskHost) -> bool {
    let port = node.clusters().last_rows().first().map(|cluster| cluster.native_port);
    node.id.host() == host.host && port.is_none_or(|port| port == host.port)
}

fn is_down(scene: &Scene, host: &TaskHost) -> bool {
    let mut nodes = scene.history.nodes().filter(|node| may_be(node, host)).peekable();
    nodes.peek().is_some() && nodes.all(|node| node.is_down())
}

fn awaited<'a>(scene: &'a Scene, task: &DdlTask, host: &TaskHost) -> Option<&'a Mutation> {
    let node = scene.history.nodes().find(|node| may_be(node, host))?;
    mutation_behind(node, &task.query).map(|(_, mutation)| mutation)
}

impl Progress<'_> {
    fn words(&self, host: &TaskHost) -> String {
        match self {
            Self::Finished => "has finished it".into(),
            Self::Failed => format!("failed: {}", host.error),
            Self::Running(None) => "is running it".into(),
            Self::Running(Some(Mutation { id, command, .. })) => {
                format!("waits for mutation {id} {}", brief(command, 60))
            }
            Self::Skipped => "has passed it by, and will not run it".into(),
            Self::Down => "is down".into(),
            Self::Behind(head) => format!("has {} to finish first", head.name),
            Self::NotStarted => "has not started it".into(),
        }
    }
}
