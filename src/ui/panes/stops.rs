//! Table by replica: the STOP and the settings that disable merges.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::{
    pane::{Item, Pane, Row},
    search::{mentions, mentions_table},
};
use crate::{
    diagnosis::{Finding, LockState, merge_lock},
    history::{NodeHistory, Replica},
    model::{Effective, Origin, Setting, TableName, text::list},
    report::Doc,
    sources::Source,
    ui::{
        cell::{Cell, Line},
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name},
            columns,
        },
        place::{About, Focus, Place},
        scene::Scene,
        theme::Tone,
    },
};

/// With more nodes than this, values are only counted.
const MOST_NODE_COLUMNS: usize = 8;

pub struct Stops;

/// A line of the matrix.
#[derive(Clone, Copy)]
enum Aspect {
    StopMerges,
    Setting(Setting),
}

struct Value {
    text: String,
    is_from_config: bool,
    disables_merges: bool,
}

impl Pane for Stops {
    fn tab(&self) -> &'static str {
        "Stops"
    }

    fn title(&self) -> &'static str {
        "Stops and settings that disable merges"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Tables, Source::Defaults, Source::QueryLog]
    }

    fn matters(&self, scene: &Scene) -> bool {
        self.has_rows(scene)
    }

    fn columns(&self, scene: &Scene) -> Vec<Column> {
        matrix_columns(scene, &few(scene.history.nodes()))
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        Item::all(&scene.diagnosis.freezes, |table| about.admits(None, Some(table)))
    }

    fn matches(&self, scene: &Scene, item: Item, filter: &str) -> bool {
        let names = Setting::FREEZE.map(<&str>::from);
        scene.diagnosis.freezes.get(item.index()).is_some_and(|table| mentions_table(table, filter))
            || names
                .into_iter()
                .chain([Aspect::StopMerges.name()])
                .any(|name| mentions(name, filter))
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let table = scene.diagnosis.freezes.get(item.index())?;
        let is_about_it =
            |finding: &&Finding| finding.table.as_ref() == Some(table) && finding.kind.is_freeze();
        let finding =
            scene.diagnosis.findings.iter().find(is_about_it).map(|finding| finding.id.clone());
        let title = vec![Cell::toned(table.to_string(), Tone::Title)];
        let mut row =
            Row::new(table.to_string(), title, Focus { finding, ..About::table(table).into() });
        row.lines.extend(matrix_lines(scene, table, &few(scene.history.nodes())));
        Some(row.leading_to(Place::Table(table.clone())))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let table = scene.diagnosis.freezes.get(item.index())?;
        let mut doc = Doc::default();
        for replica in scene.history.tables_named(table) {
            let lock = match merge_lock(replica) {
                LockState::Stopped(stop) => stop.evidence(),
                LockState::Merging => vec!["no STOP MERGES: a merge is running".into()],
                LockState::Started(order) => vec![format!(
                    "no STOP MERGES: user {} sent START MERGES at {}",
                    order.user,
                    order.at.date_and_time()
                )],
                LockState::Unknown => vec![
                    "no sign of a STOP MERGES, but ClickHouse does not show one directly".into(),
                ],
            };
            let setting = |setting| {
                let Effective { value, origin } = replica.setting(setting)?;
                Some(format!("{setting} = {value}, set by the {origin}"))
            };
            let settings = settings(&[replica]).into_iter().filter_map(setting);
            doc.section(&format!("{table} on {}", replica.id()), lock.into_iter().chain(settings));
        }
        Some(doc)
    }

    fn in_brief(&self, scene: &Scene, item: Item) -> Option<String> {
        let table = scene.diagnosis.freezes.get(item.index())?;
        let replicas = scene.history.tables_named(table);
        let in_force = aspects(&replicas).filter_map(|aspect| {
            let mut values = replicas
                .iter()
                .filter_map(|&replica| aspect.value(replica))
                .filter(|value| value.disables_merges);
            let (first, others) = (values.next()?, values.count());
            let value = if let Aspect::Setting(_) = aspect {
                format!(" = {}", first.text)
            } else {
                String::new()
            };
            let some = if others + 1 < replicas.len() {
                format!(" (on {} of {})", others + 1, replicas.len())
            } else {
                String::new()
            };
            Some(format!("{}{value}{some}", aspect.name()))
        });
        let in_force = list(in_force);
        Some(format!(
            "{table}: {}",
            if in_force.is_empty() { "its own merge settings disable nothing" } else { &in_force }
        ))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No table is known to have its merges disabled.".into()
    }
}

/// One table's matrix, with a column for each node that has it.
pub fn matrix(scene: &Scene, table: &TableName) -> (Vec<Column>, Vec<Line>) {
    let nodes = few(scene.history.tables_named(table).into_iter().map(|replica| replica.node));
    (matrix_columns(scene, &nodes), matrix_lines(scene, table, &nodes))
}

fn matrix_columns(scene: &Scene, nodes: &[&NodeHistory]) -> Vec<Column> {
    let mut all = columns([("Setting", 0, Name)]);
    all.extend(nodes.iter().map(|node| Column {
        title: scene.short(&node.id).into(),
        spare: 1,
        fit: Left,
    }));
    all.extend(columns([("In total", if nodes.is_empty() { 0 } else { 2 }, Fill(20))]));
    all
}

/// A line for the STOP, and one for each setting.
fn matrix_lines(scene: &Scene, table: &TableName, nodes: &[&NodeHistory]) -> Vec<Line> {
    let replicas = scene.history.tables_named(table);
    let unread = scene.unread_nodes();
    let line = |aspect: Aspect| {
        let values: Vec<_> = replicas.iter().map(|&replica| aspect.value(replica)).collect();
        let mut tally = BTreeMap::<&str, usize>::new();
        values.iter().flatten().for_each(|value| *tally.entry(&value.text).or_default() += 1);
        let usual = tally.iter().max_by_key(|&(_, count)| count).map(|(&text, _)| text);
        let cell =
            |node: &NodeHistory| match replicas.iter().position(|replica| *replica.id() == node.id)
            {
                Some(index) => values[index].as_ref().map_or_else(
                    || Cell::muted(if node.is_up() { aspect.when_unknown() } else { "?" }),
                    |value| value.cell(usual),
                ),
                None => Cell::muted(if node.is_up() { "no table" } else { "?" }),
            };
        let unknown = [
            (aspect.when_unknown(), values.iter().filter(|value| value.is_none()).count()),
            ("not read", unread),
        ];
        let counts = tally
            .iter()
            .map(|(&text, &count)| (text, count))
            .chain(unknown)
            .filter(|&(_, count)| count > 0);
        let counts = list(
            counts.map(|(text, count)| format!("{text} on {count} of {}", replicas.len() + unread)),
        );
        let summary = match tally.len() {
            2.. => {
                let differs = |(_, value): &(_, &Option<Value>)| {
                    value.as_ref().is_some_and(|value| usual != Some(&value.text))
                };
                let odd = replicas
                    .iter()
                    .zip(&values)
                    .filter(differs)
                    .map(|(replica, _)| scene.short(replica.id()));
                Cell::toned(format!("≠ on {}: {counts}", list(odd)), Tone::Critical)
            }
            _ if values.iter().flatten().any(|value| value.disables_merges) => {
                Cell::toned(counts, Tone::Warning)
            }
            _ => Cell::muted(counts),
        };
        let name = Cell::from(format!(" {}", aspect.name()));
        [name].into_iter().chain(nodes.iter().copied().map(cell)).chain([summary]).collect()
    };
    aspects(&replicas).map(line).collect()
}

/// The nodes, or none if they are too many for a column each.
fn few<'a>(nodes: impl Iterator<Item = &'a NodeHistory>) -> Vec<&'a NodeHistory> {
    Some(nodes.collect::<Vec<_>>()).filter(|all| all.len() <= MOST_NODE_COLUMNS).unwrap_or_default()
}

fn aspects(replicas: &[Replica<'_>]) -> impl Iterator<Item = Aspect> {
    [Aspect::StopMerges].into_iter().chain(settings(replicas).into_iter().map(Aspect::Setting))
}

/// Those that can disable merges for these tables' engine, and any other that does.
fn settings(replicas: &[Replica<'_>]) -> Vec<Setting> {
    let applies = |setting: Setting, replica: &Replica<'_>| {
        let can_halt = [0, 1].into_iter().any(|value| setting.halts(value, replica.table.engine));
        if Setting::FREEZE.contains(&setting) {
            can_halt || replica.table.overrides.contains_key(&setting)
        } else {
            can_halt && replica.is_halted_by(setting)
        }
    };
    Setting::iter()
        .filter(|&setting| replicas.iter().any(|replica| applies(setting, replica)))
        .collect()
}

impl Aspect {
    fn name(self) -> &'static str {
        match self {
            Self::StopMerges => "STOP MERGES",
            Self::Setting(setting) => setting.into(),
        }
    }

    /// ClickHouse does not show a STOP, so there is only the lack of a sign of one.
    fn when_unknown(self) -> &'static str {
        match self {
            Self::StopMerges => "no sign",
            Self::Setting(_) => "?",
        }
    }

    /// `None` where it is not known.
    fn value(self, replica: Replica<'_>) -> Option<Value> {
        let lock = |text: &str, disables_merges| {
            Some(Value { text: text.into(), is_from_config: false, disables_merges })
        };
        match self {
            Self::StopMerges => match merge_lock(replica) {
                LockState::Stopped(_) => lock("yes", true),
                LockState::Merging | LockState::Started(_) => lock("no", false),
                LockState::Unknown => None,
            },
            Self::Setting(setting) => {
                replica.setting(setting).map(|Effective { value, origin }| Value {
                    text: value.to_string(),
                    is_from_config: origin == Origin::Server,
                    disables_merges: setting.halts(value, replica.table.engine),
                })
            }
        }
    }
}

impl Value {
    fn cell(&self, usual: Option<&str>) -> Cell {
        let origin = if self.is_from_config && self.disables_merges { " (config)" } else { "" };
        if usual != Some(&self.text) {
            return Cell::toned(format!("≠ {}{origin}", self.text), Tone::Critical);
        }
        Cell::toned(
            format!("{}{origin}", self.text),
            if self.disables_merges { Tone::Warning } else { Tone::Muted },
        )
    }
}
