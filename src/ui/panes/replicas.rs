//! Each table on each node: its size, its lag, and what is stopped there.

use std::time::Duration;

use super::{
    pane::{Item, Pane, Row},
    search::Search,
};
use crate::{
    diagnosis::stopped_locks,
    history::Replica,
    model::{
        ReplicaState,
        text::{bytes, list},
    },
    report::Doc,
    sources::{Source, table_size::TableSize},
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Name, Right},
            columns,
        },
        place::{About, Place},
        scene::Scene,
        theme::Tone,
    },
};

pub struct Replicas;

impl Pane for Replicas {
    fn tab(&self) -> &'static str {
        "Replicas"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Tables, Source::Replicas]
    }

    /// The findings tell of whatever it marks.
    fn is_urgent(&self, _: &Scene) -> bool {
        false
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Table", 0, Name),
            ("Node", 0, Name),
            ("Replica", 1, Name),
            ("Shard", 3, Right),
            ("Rows", 0, Right),
            ("Parts", 0, Right),
            ("Size", 2, Right),
            ("Delay", 0, Right),
            ("Queue", 0, Right),
            ("State", 0, Fill(17)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        listed(scene, about, |_| true)
    }

    fn matching(&self, scene: &Scene, about: &About, filter: &str) -> Vec<Item> {
        let mut search = Search::new(filter);
        listed(scene, about, |replica| {
            search.finds_table(replica.name())
                || search.finds_in(replica.id())
                || replica.replica_name().is_some_and(|name| search.finds_in(name))
        })
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let replica = find(scene, item)?;
        let (node, table, engine) = (replica.node, replica.name(), replica.table.engine);
        let size = |cell: fn(&TableSize) -> Cell| match node.table_size(table.clone()).fresh() {
            _ if !engine.is_merge_tree() => Cell::default(),
            size => size.map_or_else(Cell::unknown, cell),
        };
        let lag = |cell: fn(&ReplicaState) -> Cell| match replica.state().last_known() {
            _ if !engine.is_replicated() => Cell::default(),
            Some(state) => cell(state.unwrap_or(&ReplicaState::default())),
            None => Cell::unknown(),
        };
        let cells = vec![
            table.to_string().into(),
            scene.node_cell(&node.id),
            replica.replica_name().map_or("", |name| name).into(),
            Cell::number(node.shard.into()),
            size(|size| Cell::number(size.row_count)),
            size(|size| Cell::number(size.part_count)),
            size(|size| Cell::from(bytes(size.byte_count)).ranked(size.byte_count as f64)),
            lag(|state| Cell::age(Duration::from_secs(state.delay.into()))),
            lag(|state| Cell::number(state.queue_size.into())),
            state(replica),
        ];
        let row = Row::new(format!("{} {table}", node.id), cells, About::replica(&node.id, table));
        let wants =
            engine.is_merge_tree().then(|| (node.id.clone(), Source::TableSize(table.clone())));
        Some(Row { wants, ..row.leading_to(Place::Table(table.clone())) })
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let replica = find(scene, item)?;
        let mut doc = Doc::default();
        doc.heading(format!("{} on {}", replica.name(), replica.id()));
        if let Some(registration) = &replica.table.registration {
            doc.field("zookeeper_path", &registration.path)
                .field("replica_name", &registration.replica);
        }
        doc.field("State", state(replica).text);
        replica
            .table
            .overrides
            .iter()
            .for_each(|(setting, value)| _ = doc.field(setting.into(), value));
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "There is no table.".into()
    }
}

/// Those that lag or are read-only come first.
fn listed<'a>(
    scene: &'a Scene,
    about: &About,
    mut is_wanted: impl FnMut(Replica<'a>) -> bool,
) -> Vec<Item> {
    let (mut busy, mut idle) = (Vec::new(), Vec::new());
    for node in about.nodes(&scene.history) {
        let mut add = |replica: Replica<'a>| {
            if is_wanted(replica) {
                let is_busy = replica.state().last_known().flatten().is_some();
                if is_busy { &mut busy } else { &mut idle }
                    .push(Item::on_node(node, replica.index));
            }
        };
        match &about.table {
            Some(table) => node.replica(table).into_iter().for_each(add),
            None => node.user_tables().for_each(&mut add),
        }
    }
    busy.append(&mut idle);
    busy
}

fn find(scene: &Scene, item: Item) -> Option<Replica<'_>> {
    item.node(scene)?.replica_at(item.index())
}

fn state(replica: Replica<'_>) -> Cell {
    let stops = list(stopped_locks(replica).iter().map(|lock| format!("STOP {lock}")));
    match replica.state().fresh() {
        None => Cell::toned("not known", Tone::Unknown),
        _ if replica.is_seen_read_only() => {
            Cell::toned(format!("read-only {stops}"), Tone::Critical)
        }
        _ if stops.is_empty() => Cell::muted("no sign of a STOP"),
        _ => Cell::toned(stops, Tone::Warning),
    }
}
