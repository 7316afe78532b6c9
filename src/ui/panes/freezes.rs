//! Table by replica: what holds merges back, and who set it.

use std::collections::BTreeMap;

use super::pane::{
    Column,
    Fit::{Fill, Left},
    Pane, Row, Rows, columns,
};
use crate::{
    diagnosis::{Finding, Kind, LockState, merge_lock},
    history::{NodeHistory, Replica},
    model::{Effective, Member, Origin, Setting, TableName},
    report::Doc,
    sources::Source,
    ui::{cell::Cell, scene::Scene, theme::Tone},
};

/// With more nodes than this, values are counted instead.
const MOST_NODE_COLUMNS: usize = 8;

pub struct Freezes;

/// A line of the matrix: the inferred STOP, or a setting.
type Aspect = Option<Setting>;

impl Pane for Freezes {
    fn tab(&self) -> &'static str {
        "Freezes"
    }

    fn title(&self) -> &'static str {
        "Merge freezes"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Tables, Source::Defaults, Source::QueryLog]
    }

    fn columns(&self, scene: &Scene) -> Vec<Column> {
        let mut all = columns([("Table", 0, Left)]);
        all.extend(shown_nodes(scene).zip(1..).map(|(node, spare)| Column {
            title: scene.short(&node.id).into(),
            spare,
            fit: Left,
        }));
        all.extend(columns([("Replicas", if all.len() > 1 { 20 } else { 0 }, Fill(15))]));
        all
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(scene.diagnosis.freezes.iter().enumerate().map(|(index, table)| {
            let mut row = Row::new(
                index,
                table.to_string(),
                vec![Cell::toned(table.to_string(), Tone::Title)],
            );
            row.lines.extend(matrix(scene, table, true));
            let is_about_it = |finding: &&Finding| {
                finding.table.as_ref() == Some(table)
                    && [
                        Kind::MergeFreezeDeadlock,
                        Kind::TableFrozen,
                        Kind::MergesStopped,
                        Kind::MutationUnassigned,
                    ]
                    .contains(&finding.kind)
            };
            let finding =
                scene.diagnosis.findings.iter().find(is_about_it).map(|finding| finding.id.clone());
            Row { finding, table: Some(table.clone()), ..row }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let table = scene.diagnosis.freezes.get(index)?;
        let mut doc = Doc::default();
        for replica in scene.history.tables_named(table) {
            let setting = |setting| {
                let Effective { value, origin } = replica.setting(setting)?;
                Some(format!("{setting} = {value}, set by the {origin}"))
            };
            let lock = match merge_lock(replica) {
                LockState::Stopped(stop) => stop.evidence(),
                LockState::Merging => vec!["no STOP MERGES: a merge is running".into()],
                LockState::Started(order) => vec![format!(
                    "no STOP MERGES: user {} sent START MERGES at {}",
                    order.user,
                    order.at.date_and_time()
                )],
                LockState::Unknown => vec![
                    "STOP MERGES is unknown: no table shows one, and nothing here betrays one"
                        .into(),
                ],
            };
            let settings = aspects(&[replica]).into_iter().flatten().filter_map(setting);
            doc.section(&format!("{table} on {}", replica.id()), lock.into_iter().chain(settings));
        }
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No table is known to be frozen.".into()
    }

    fn glance(&self, scene: &Scene) -> Vec<Vec<Cell>> {
        let lines = |table: &TableName| {
            let labels_of = |shard: &[Member]| {
                (1..=shard.len())
                    .map(|replica| format!("{}·{replica}", shard[0].shard))
                    .collect::<Vec<_>>()
            };
            let labels = scene
                .history
                .topology
                .shards()
                .flat_map(labels_of)
                .take(shown_nodes(scene).count());
            let head = [Cell::toned(format!("{table:18}", table = table.to_string()), Tone::Title)]
                .into_iter();
            let head =
                head.chain(labels.map(|labels_of| Cell::toned(labels_of, Tone::Muted))).collect();
            let padded = matrix(scene, table, false).map(|line| {
                let widths = [18].into_iter().chain(std::iter::repeat(3));
                let shown = line.len() - usize::from(line.len() > 2);
                line.into_iter()
                    .take(shown)
                    .zip(widths)
                    .map(|(cell, width)| Cell { text: format!("{:width$}", cell.text), ..cell })
                    .collect()
            });
            [head].into_iter().chain(padded).collect::<Vec<_>>()
        };
        scene.diagnosis.freezes.iter().take(5).flat_map(lines).collect()
    }
}

fn shown_nodes(scene: &Scene) -> impl Iterator<Item = &NodeHistory> {
    scene.history.nodes().filter(|_| scene.history.topology.members.len() <= MOST_NODE_COLUMNS)
}

/// The STOP and the settings that apply to these tables' engine, and any other that halts them.
fn aspects(replicas: &[Replica<'_>]) -> Vec<Aspect> {
    let applies = |setting: Setting, replica: &Replica<'_>| {
        let can_freeze = Setting::FREEZE.contains(&setting)
            && [0, 1].into_iter().any(|value| setting.halts(value, replica.table.engine));
        can_freeze
            || replica.is_halted_by(setting)
            || (Setting::FREEZE.contains(&setting)
                && replica.table.overrides.contains_key(&setting))
    };
    let settings = <Setting as strum::IntoEnumIterator>::iter()
        .filter(|&setting| replicas.iter().any(|replica| applies(setting, replica)));
    [None].into_iter().chain(settings.map(Some)).collect()
}

fn matrix<'a>(
    scene: &'a Scene,
    table: &'a TableName,
    with_origin: bool,
) -> impl Iterator<Item = Vec<Cell>> + 'a {
    let replicas = scene.history.tables_named(table);
    aspects(&replicas).into_iter().map(move |aspect| {
        let values: Vec<_> = replicas.iter().map(|&replica| value(replica, aspect)).collect();
        let mut tally = BTreeMap::<&str, usize>::new();
        values
            .iter()
            .filter(|value| value.0 != "?")
            .for_each(|value| *tally.entry(&value.0).or_default() += 1);
        let usual = tally.iter().max_by_key(|&(_, count)| count).map(|(&text, _)| text);
        let cell = |node: &NodeHistory| {
            let Some((text, origin, halts)) = replicas
                .iter()
                .position(|replica| *replica.id() == node.id)
                .map(|index| &values[index])
            else {
                return Cell::toned(if node.is_up() { "-" } else { "?" }, Tone::Muted);
            };
            let origin = origin
                .filter(|_| with_origin)
                .map(|origin| format!(" {origin}"))
                .unwrap_or_default();
            match usual {
                Some(usual) if text != "?" && text != usual => {
                    Cell::toned(format!("≠{text}{origin}"), Tone::Critical)
                }
                _ => Cell::toned(
                    format!("{text}{origin}"),
                    if *halts { Tone::Warning } else { Tone::Muted },
                ),
            }
        };
        let counts = tally
            .iter()
            .map(|(text, count)| format!("{text} on {count}"))
            .collect::<Vec<_>>()
            .join(", ");
        let summary = if tally.len() > 1 {
            Cell::toned(format!("≠ {counts}"), Tone::Critical)
        } else {
            Cell::toned(counts, Tone::Muted)
        };
        [Cell::from(format!(" {}", name(aspect)))]
            .into_iter()
            .chain(shown_nodes(scene).map(cell))
            .chain([summary])
            .collect()
    })
}

/// The value, who set it, and whether it holds merges back.
fn value(replica: Replica<'_>, aspect: Aspect) -> (String, Option<Origin>, bool) {
    let Some(setting) = aspect else {
        return match merge_lock(replica) {
            LockState::Stopped(_) => ("yes".into(), None, true),
            LockState::Merging | LockState::Started(_) => ("no".into(), None, false),
            LockState::Unknown => ("?".into(), None, false),
        };
    };
    let set = replica.setting(setting);
    (
        set.map_or("?".into(), |set| set.value.to_string()),
        set.map(|set| set.origin),
        replica.is_halted_by(setting),
    )
}

fn name(aspect: Aspect) -> &'static str {
    match aspect {
        None => "STOP MERGES",
        Some(Setting::MaxReplicatedMergesInQueue) => "merges in queue",
        Some(Setting::AlwaysFetchMergedPart) => "always fetch",
        Some(Setting::SharedMergeTreeDisableMergesAndMutationsAssignment) => "no assignment",
        Some(other) => other.into(),
    }
}
