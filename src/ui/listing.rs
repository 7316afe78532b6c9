//! One pane's rows as the user has arranged them: filtered, sorted, with a cursor.

use std::cmp::Ordering;

use super::{
    panes::{Pane, Row},
    scene::Scene,
};

/// Rows come worst first, and the filter reaches those beyond.
pub const MOST_ROWS: usize = 500;

#[derive(Default)]
pub struct Listing {
    pub rows: Vec<Row>,
    pub cursor: usize,
    /// The first row on screen.
    pub top: usize,
    pub filter: String,
    /// `None` keeps the pane's own order.
    pub sort: Option<usize>,
    pub reversed: bool,
}

impl Listing {
    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor)
    }

    /// The cursor stays on its row wherever that goes. At the top it stays on the worst.
    pub fn rebuild(&mut self, pane: &dyn Pane, scene: &Scene, follow_top: bool) {
        let key =
            self.selected().filter(|_| self.cursor > 0 || !follow_top).map(|row| row.key.clone());
        self.rows = pane.rows_matching(scene, &self.filter).take(MOST_ROWS).collect();
        if let Some(column) = self.sort {
            self.rows.sort_by(|a, b| compare(a, b, column));
        }
        if self.reversed {
            self.rows.reverse();
        }
        let followed = key.and_then(|key| self.rows.iter().position(|row| row.key == key));
        self.cursor = followed.unwrap_or(self.cursor).min(self.rows.len().saturating_sub(1));
    }

    pub fn step(&mut self, by: isize) {
        self.cursor = self.cursor.saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
    }

    /// Scrolls as little as brings the cursor's row within `height` lines.
    pub fn reveal(&mut self, height: usize) {
        let lines = |rows: &[Row]| rows.iter().map(|row| row.lines.len()).sum::<usize>();
        self.top = self.top.min(self.cursor).max(self.cursor.saturating_sub(height));
        while self.top < self.cursor && lines(&self.rows[self.top..=self.cursor]) > height {
            self.top += 1;
        }
        while self.top > 0
            && self.rows.len() - self.top < height
            && lines(&self.rows[self.top - 1..]) <= height
        {
            self.top -= 1;
        }
    }
}

fn compare(a: &Row, b: &Row, column: usize) -> Ordering {
    match (a.cells().nth(column), b.cells().nth(column)) {
        (Some(a), Some(b)) => a.rank.total_cmp(&b.rank).then_with(|| a.text.cmp(&b.text)),
        _ => Ordering::Equal,
    }
}
