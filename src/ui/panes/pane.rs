//! What a pane has to say: its columns, its rows, and the full text of each.

use crate::{
    actions::Order,
    model::{FindingId, NodeId, TableName},
    report::{Doc, topics},
    sources::Source,
    ui::{cell::Cell, scene::Scene},
};

pub type Rows<'a> = Box<dyn Iterator<Item = Row> + 'a>;

pub trait Pane {
    fn tab(&self) -> &'static str;

    fn title(&self) -> &'static str {
        self.tab()
    }

    /// The sources whose failure leaves this pane short or stale.
    fn sources(&self) -> &'static [Source] {
        &[]
    }

    fn columns(&self, scene: &Scene) -> Vec<Column>;

    /// Worst first. They are made only as far as they are taken.
    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a>;

    fn rows_matching<'a>(&self, scene: &'a Scene, filter: &'a str) -> Rows<'a> {
        let matches = |row: &Row| {
            row.cells().any(|cell| mentions(&cell.text, filter)) || mentions(&row.key, filter)
        };
        Box::new(self.rows(scene).filter(matches))
    }

    /// The full text of the row with this `index`.
    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc>;

    fn when_empty(&self, scene: &Scene) -> String;

    /// A few short lines, for a box of the overview that is too narrow for the columns.
    fn glance(&self, _scene: &Scene) -> Vec<Vec<Cell>> {
        Vec::new()
    }
}

#[derive(Clone)]
pub struct Column {
    pub title: String,
    /// On a narrow screen the highest goes first; 0 always stays.
    pub spare: u8,
    pub fit: Fit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Left,
    Right,
    /// Takes the room that the others leave. Spare columns give way until that is this much.
    Fill(usize),
}

pub fn columns<const N: usize>(all: [(&str, u8, Fit); N]) -> Vec<Column> {
    all.into_iter().map(|(title, spare, fit)| Column { title: title.into(), spare, fit }).collect()
}

#[derive(Clone, Default)]
pub struct Row {
    /// The same from one refresh to the next. The filter searches it too.
    pub key: String,
    /// Where its pane finds it again in the same scene.
    pub index: usize,
    pub lines: Vec<Vec<Cell>>,
    /// What `f` and `a` are about on this row.
    pub finding: Option<FindingId>,
    pub table: Option<TableName>,
    pub node: Option<NodeId>,
    pub action: Option<Order>,
}

impl Row {
    pub fn new(index: usize, key: String, cells: Vec<Cell>) -> Self {
        Self { key, index, lines: vec![cells], ..Self::default() }
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.lines.iter().flatten()
    }
}

/// Ignores the case of ASCII letters.
pub fn mentions(text: &str, wanted: &str) -> bool {
    wanted.is_empty()
        || text
            .as_bytes()
            .windows(wanted.len())
            .any(|window| window.eq_ignore_ascii_case(wanted.as_bytes()))
}

/// Ends a row's detail with the finding that explains it.
pub fn with_cause(mut doc: Doc, scene: &Scene, finding: Option<&FindingId>) -> Doc {
    if let Some(finding) = finding.and_then(|id| scene.diagnosis.finding(id)) {
        doc.heading(format!("Root cause: {}", finding.summary())).append(topics::finding(finding));
    }
    doc
}
