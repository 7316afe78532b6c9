//! One pane's rows as the user has arranged them: filtered, sorted, with a cursor.

use std::collections::VecDeque;

use super::{
    input::Input,
    keys::Motion,
    panes::{Item, MOST_ROWS, Row, Selection},
    place::{About, PaneId},
    scene::Scene,
};

pub struct Listing {
    pub pane: PaneId,
    pub about: About,
    pub filter: Input,
    /// A column. `None` keeps the pane's own order.
    pub sort: Option<usize>,
    pub is_reversed: bool,
    pub selection: Selection,
    pub cursor: usize,
    /// The first row on screen.
    pub top: usize,
    /// The row under the cursor.
    selected: Option<Row>,
    rows_on_screen: usize,
}

impl Listing {
    pub fn new(pane: PaneId, about: About) -> Self {
        let (filter, sort, is_reversed, selection, cursor, top, selected) = Default::default();
        Self {
            pane,
            about,
            filter,
            sort,
            is_reversed,
            selection,
            cursor,
            top,
            selected,
            rows_on_screen: 10,
        }
    }

    pub fn len(&self) -> usize {
        self.selection.items.len()
    }

    pub fn selected(&self) -> Option<(Item, &Row)> {
        Some((*self.selection.items.get(self.cursor)?, self.selected.as_ref()?))
    }

    /// The cursor stays on its row wherever that goes. At the top of the findings it stays on the worst.
    pub fn refresh(&mut self, scene: &Scene) {
        self.selection = Selection::of(self.pane.pane(), scene, &self.about, self.filter.text());
        if let Some(column) = self.sort {
            self.sort_by(scene, column);
        }
        if self.is_reversed {
            self.selection.items.reverse();
        }
        let followed = self
            .selected
            .take()
            .filter(|_| self.cursor > 0 || self.pane != PaneId::Overview)
            .and_then(|old| {
                let nearby = (0..MOST_ROWS / 2)
                    .flat_map(|far| [self.cursor.checked_sub(far), Some(self.cursor + far + 1)]);
                nearby.flatten().find(|&position| {
                    self.row(scene, position).is_some_and(|row| row.key == old.key)
                })
            });
        self.select(scene, followed.unwrap_or(self.cursor));
    }

    pub fn sort_by_next_column(&mut self, scene: &Scene) {
        let columns = self.pane.pane().columns(scene).len();
        self.sort =
            self.sort.map_or(Some(0), |column| Some(column + 1).filter(|&next| next < columns));
    }

    pub fn step(&mut self, scene: &Scene, motion: Motion) {
        self.select(scene, motion.from(self.cursor, self.rows_on_screen));
    }

    pub fn select(&mut self, scene: &Scene, position: usize) {
        self.cursor = position.min(self.len().saturating_sub(1));
        self.selected = self.row(scene, self.cursor);
    }

    pub fn row(&self, scene: &Scene, position: usize) -> Option<Row> {
        self.pane.pane().row(scene, *self.selection.items.get(position)?)
    }

    /// The rows that fit into `height` lines, from `top`. It scrolls as little as shows the cursor's.
    pub fn window(&mut self, scene: &Scene, height: usize) -> VecDeque<Row> {
        let mut rows = VecDeque::from_iter(self.selected.clone());
        let mut room = height.saturating_sub(rows.iter().map(|row| row.lines.len()).sum());
        let mut fitting = |position: usize| {
            let row = (room > 0).then(|| self.row(scene, position))??;
            room = room.checked_sub(row.lines.len())?;
            Some(row)
        };
        let mut top = self.cursor;
        // Up to where the screen began, then down, and up again if the list ends before the screen.
        for limit in [self.top, 0] {
            while top > limit
                && let Some(row) = fitting(top - 1)
            {
                rows.push_front(row);
                top -= 1;
            }
            while let Some(row) = fitting(top + rows.len()) {
                rows.push_back(row);
            }
        }
        (self.top, self.rows_on_screen) = (top, rows.len());
        rows
    }

    fn sort_by(&mut self, scene: &Scene, column: usize) {
        self.selection = std::mem::take(&mut self.selection).capped();
        let keyed = |&item: &Item| {
            let cell =
                self.pane.pane().row(scene, item).and_then(|row| row.cells().nth(column).cloned());
            (cell.unwrap_or_default(), item)
        };
        let mut all: Vec<_> = self.selection.items.iter().map(keyed).collect();
        all.sort_by(|(a, _), (b, _)| a.rank.total_cmp(&b.rank).then_with(|| a.text.cmp(&b.text)));
        self.selection.items = all.into_iter().map(|(_, item)| item).collect();
    }
}
