//! What a pane has to say: its columns, its rows, and the full text of each.

use super::search::mentions;
use crate::{
    history::NodeHistory,
    model::NodeId,
    report::Doc,
    sources::Source,
    ui::{
        cell::{Cell, Line},
        layout::grid::Column,
        place::{About, Focus, PaneId, Place},
        scene::Scene,
        theme::Tone,
    },
};

/// A filter or a sort covers this many rows, worst first.
pub const MOST_ROWS: usize = 500;

/// Where a pane finds a row in one scene. Rows are made only for the items on screen.
#[derive(Clone, Copy)]
pub struct Item {
    /// The position of the node whose list it is in, for the panes that have one for each.
    node: Option<u32>,
    index: u32,
}

pub trait Pane {
    fn tab(&self) -> &'static str;

    fn title(&self) -> &'static str {
        self.tab()
    }

    /// The sources whose failure leaves this pane short or stale.
    fn sources(&self) -> &'static [Source] {
        &[]
    }

    /// A detail that its rows come from, which is read for as long as the pane is open.
    fn wants(&self, _scene: &Scene) -> Option<(NodeId, Source)> {
        None
    }

    /// Whether it is of use on this cluster, and so has a tab.
    fn matters(&self, _scene: &Scene) -> bool {
        true
    }

    /// Whether its tab stays where others have to give way.
    fn is_urgent(&self, scene: &Scene) -> bool {
        let first = self.items(scene, &About::default()).first().copied();
        first.and_then(|item| self.row(scene, item)?.alarm()).is_some()
    }

    fn has_rows(&self, scene: &Scene) -> bool {
        !self.items(scene, &About::default()).is_empty()
    }

    fn columns(&self, scene: &Scene) -> Vec<Column>;

    /// Worst first.
    fn items(&self, scene: &Scene, about: &About) -> Vec<Item>;

    fn row(&self, scene: &Scene, item: Item) -> Option<Row>;

    fn matches(&self, scene: &Scene, item: Item, filter: &str) -> bool {
        self.row(scene, item).is_some_and(|row| row.mentions(filter))
    }

    /// Those of its items that match. It may stop once there are more than `MOST_ROWS`.
    fn matching(&self, scene: &Scene, about: &About, filter: &str) -> Vec<Item> {
        let items = self.items(scene, about).into_iter();
        items.filter(|&item| self.matches(scene, item, filter)).take(MOST_ROWS + 1).collect()
    }

    /// The row's full text.
    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc>;

    /// The row as a sentence, for an overview that has no room for its columns.
    fn in_brief(&self, scene: &Scene, item: Item) -> Option<String> {
        let row = self.row(scene, item)?;
        let kept = row
            .cells()
            .zip(self.columns(scene))
            .filter(|(cell, column)| column.spare == 0 && !cell.text.is_empty());
        Some(kept.map(|(cell, _)| &*cell.text).collect::<Vec<_>>().join("  "))
    }

    fn when_empty(&self, scene: &Scene) -> String;
}

#[derive(Clone, Default)]
pub struct Row {
    /// The same from one refresh to the next. The filter searches it too.
    pub key: String,
    pub lines: Vec<Line>,
    pub focus: Focus,
    /// Where Enter leads, if not to the row's own text.
    pub leads_to: Option<Place>,
    /// A detail that is read for as long as the row is on screen.
    pub wants: Option<(NodeId, Source)>,
}

impl Row {
    pub fn new(key: String, cells: Line, focus: impl Into<Focus>) -> Self {
        Self { key, lines: vec![cells], focus: focus.into(), ..Self::default() }
    }

    pub fn leading_to(self, place: Place) -> Self {
        Self { leads_to: Some(place), ..self }
    }

    pub fn place(&self, pane: PaneId) -> Place {
        self.leads_to
            .clone()
            .unwrap_or_else(|| Place::Row(pane, self.focus.about.clone(), self.key.clone()))
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.lines.iter().flatten()
    }

    pub fn mentions(&self, filter: &str) -> bool {
        self.cells().any(|cell| mentions(&cell.text, filter)) || mentions(&self.key, filter)
    }

    /// The most alarming tone of its cells, if any is.
    pub fn alarm(&self) -> Option<Tone> {
        [Tone::Critical, Tone::Warning]
            .into_iter()
            .find(|&tone| self.cells().any(|cell| cell.tone == tone))
    }
}

#[derive(Default)]
pub struct Selection {
    pub items: Vec<Item>,
    /// More rows than these would match.
    pub is_capped: bool,
}

impl Selection {
    pub fn of(pane: &dyn Pane, scene: &Scene, about: &About, filter: &str) -> Self {
        if filter.is_empty() {
            return Self { items: pane.items(scene, about), is_capped: false };
        }
        Self { items: pane.matching(scene, about, filter), is_capped: false }.capped()
    }

    pub fn capped(mut self) -> Self {
        self.is_capped |= self.items.len() > MOST_ROWS;
        self.items.truncate(MOST_ROWS);
        self
    }
}

impl Item {
    pub fn at(index: usize) -> Self {
        Self { node: None, index: index as u32 }
    }

    pub fn on_node(node: &NodeHistory, index: usize) -> Self {
        Self { node: Some(node.position as u32), ..Self::at(index) }
    }

    pub fn index(self) -> usize {
        self.index as usize
    }

    pub fn node(self, scene: &Scene) -> Option<&NodeHistory> {
        scene.history.node_at(self.node? as usize)
    }

    /// The items of a list that belongs to no node.
    pub fn all<T>(list: &[T], mut is_wanted: impl FnMut(&T) -> bool) -> Vec<Self> {
        (0..list.len()).filter(|&index| is_wanted(&list[index])).map(Self::at).collect()
    }

    /// The items of each node's own list, with their rows.
    pub fn on_nodes<'a, T: 'a>(
        scene: &'a Scene,
        about: &About,
        list: fn(&NodeHistory) -> &[T],
    ) -> impl Iterator<Item = (Self, &'a NodeHistory, &'a T)> {
        about.nodes(&scene.history).flat_map(move |node| {
            list(node)
                .iter()
                .enumerate()
                .map(move |(index, row)| (Self::on_node(node, index), node, row))
        })
    }

    /// The way back from `on_nodes`.
    pub fn find<T>(
        self,
        scene: &Scene,
        list: fn(&NodeHistory) -> &[T],
    ) -> Option<(&NodeHistory, &T)> {
        let node = self.node(scene)?;
        Some((node, list(node).get(self.index())?))
    }
}
