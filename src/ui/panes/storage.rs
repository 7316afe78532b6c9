//! Each disk of each node, and what fills it. The fullest first.

use super::{
    pane::{Item, Pane, Row},
    search::mentions,
};
use crate::{
    diagnosis::Kind,
    history::NodeHistory,
    model::{
        Held, Holdings, Severity,
        text::{bytes, list},
    },
    report::Doc,
    sources::{Source, storage::DiskUse},
    ui::{
        cell::{Cell, progress_bar},
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
    },
};

pub struct Storage;

/// A disk, as far as it has been read. An object store has no size, and shows only in the detail.
struct Listed<'a> {
    name: &'a str,
    /// What is unreserved, and the size.
    room: Option<(u64, u64)>,
    is_full: bool,
    filling: Option<&'a DiskUse>,
}

fn disks(node: &NodeHistory) -> Vec<Listed<'_>> {
    let (sized, uses) = (node.disks().last_rows(), node.storage().last_rows());
    let local = sized.iter().map(|disk| {
        let filling = uses.iter().find(|own| own.name == disk.name);
        let size = filling.and_then(|own| own.size).unwrap_or(disk.total);
        Listed {
            name: &disk.name,
            room: Some((disk.unreserved, size)),
            is_full: disk.is_full(),
            filling,
        }
    });
    let remote = uses.iter().filter(|own| sized.iter().all(|disk| disk.name != own.name));
    let remote = remote.map(|own| Listed {
        name: &own.name,
        room: None,
        is_full: false,
        filling: Some(own),
    });
    local.chain(remote).collect()
}

fn find(scene: &Scene, item: Item) -> Option<(&NodeHistory, Listed<'_>)> {
    let node = item.node(scene)?;
    Some((node, disks(node).into_iter().nth(item.index())?))
}

impl Listed<'_> {
    /// From 0 to 1.
    fn used(&self) -> Option<f64> {
        self.room.map(|(free, size)| 1.0 - free as f64 / size.max(1) as f64)
    }
}

impl Pane for Storage {
    fn tab(&self) -> &'static str {
        "Storage"
    }

    fn title(&self) -> &'static str {
        "Storage on each disk"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Disks]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Name),
            ("Disk", 0, Name),
            ("Used", 0, Left),
            ("Free", 0, Right),
            ("Size", 2, Right),
            ("Largest holder", 1, Fill(20)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let mut all = Vec::new();
        for node in about.nodes(&scene.history).filter(|_| about.table.is_none()) {
            for (index, disk) in disks(node).iter().enumerate() {
                // In tenths, so that disks that are much alike keep their order.
                let tenths = disk.used().map(|used| (used * 10.0) as u8);
                all.push((std::cmp::Reverse((disk.is_full, tenths)), Item::on_node(node, index)));
            }
        }
        all.sort_by_key(|&(order, _)| order);
        all.into_iter().map(|(_, item)| item).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, disk) = find(scene, item)?;
        let finding = scene
            .alarms()
            .find(|finding| finding.kind == Kind::DiskFull && finding.nodes.contains(&node.id));
        let is_short = disk.is_full || disk.used().is_some_and(|used| used > 0.8);
        let finding = finding.filter(|_| is_short);
        let state = match finding {
            Some(finding) if disk.is_full => Cell::severe(finding.severity, "full"),
            Some(_) => Cell::severe(Severity::Warning, "short"),
            None => Cell::default(),
        };
        let size = |size: u64| Cell::from(bytes(size)).ranked(size as f64);
        let largest = match disk.filling.map(|filling| &filling.holdings) {
            Some(holdings) => holdings.all.first().map_or_else(Cell::default, |largest| {
                Cell::from(format!("{} in {largest}", bytes(largest.bytes)))
                    .ranked(largest.bytes as f64)
            }),
            None => Cell::unknown(),
        };
        let cells = vec![
            state,
            scene.node_cell(&node.id),
            disk.name.into(),
            disk.used().map_or(Cell::muted("no fixed size"), |used| {
                Cell::from(progress_bar(used)).ranked(used)
            }),
            disk.room.map(|(free, _)| size(free)).unwrap_or_default(),
            disk.room.map(|(_, total)| size(total)).unwrap_or_default(),
            largest,
        ];
        let finding = finding.map(|finding| finding.id.clone());
        let focus = Focus { finding, ..About::node(&node.id).into() };
        let row = Row::new(format!("{} {}", node.id, disk.name), cells, focus);
        Some(Row { wants: Some((node.id.clone(), Source::Storage)), ..row })
    }

    /// A filter finds the disks that a table is on.
    fn matches(&self, scene: &Scene, item: Item, filter: &str) -> bool {
        let holdings = find(scene, item).and_then(|(_, disk)| disk.filling);
        let mut holders = holdings.into_iter().flat_map(|filling| &filling.holdings.all);
        holders.any(|holding| mentions(&holding.to_string(), filter))
            || self.row(scene, item).is_some_and(|row| row.mentions(filter))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, disk) = find(scene, item)?;
        let room =
            disk.room.map(|(free, size)| format!(": {} free of {}", bytes(free), bytes(size)));
        let mut doc = Doc::default();
        doc.heading(format!("Disk {} of {}{}", disk.name, node.id, room.unwrap_or_default()));
        match (disk.filling, node.error(&Source::Storage)) {
            (_, Some(error)) => _ = doc.text(format!("? What fills it cannot be read: {error}")),
            (Some(filling), None) => add_bars(&mut doc, &filling.holdings),
            (None, None) if node.is_up() => _ = doc.text("Reading what fills it…"),
            (None, None) => _ = doc.text("? The node is down, so what fills it is not known."),
        }
        if let Some(filling) = disk.filling.filter(|filling| !filling.path.is_empty()) {
            doc.heading("Its folder").text(&filling.path);
        }
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No disk with a size of its own is listed.".into()
    }
}

/// A bar for each kind of holder, and then for each holder. They are shares of what is used.
fn add_bars(doc: &mut Doc, holdings: &Holdings) {
    let bar = |size: u64| format!("{} {:>8}", progress_bar(holdings.share(size)), bytes(size));
    if !holdings.unread.is_empty() {
        doc.text(format!("? {} cannot be read, and is unaccounted for.", list(&holdings.unread)));
    }
    for (kind, size) in holdings.by_kind() {
        let largest = holdings.all.iter().find(|holding| holding.kind == kind);
        let words = match largest.filter(|largest| !largest.owner.is_empty()) {
            Some(largest) if largest.bytes == size => format!("{kind}: {}", largest.owner),
            Some(largest) => format!("{kind}; the largest is {}", largest.owner),
            None if kind == Held::Unaccounted => format!("{kind}: FREEZE, backups, other files"),
            None => kind.to_string(),
        };
        doc.field(&bar(size), words);
    }
    if holdings.accounted().next().is_some() {
        doc.heading("By holder");
    }
    for holding in holdings.accounted() {
        doc.field(&bar(holding.bytes), holding);
    }
}
