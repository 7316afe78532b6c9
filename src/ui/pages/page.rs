//! Builds a page line by line, for one width.

use crate::{
    diagnosis::Finding,
    history::NodeHistory,
    model::{ChainLink, NodeId, TableName, text::more},
    report,
    report::Doc,
    sources::Source,
    ui::{
        cell::{Cell, Line},
        layout::{
            grid::{Column, Grid, MOST_WRAPPED},
            text,
        },
        panes::{Row, Selection, mentions},
        place::{About, Focus, PaneId, Place},
        scene::Scene,
        theme::Tone,
    },
};

/// A section has this many rows. One more line leads to all of them.
const MOST_IN_A_SECTION: usize = 8;

#[derive(Default)]
pub struct Page {
    /// What the trail calls it.
    pub name: String,
    pub lines: Vec<Line>,
    /// From the top down.
    pub links: Vec<Link>,
    pub focus: Focus,
    /// The details that are read for as long as it is open.
    pub wants: Vec<(NodeId, Source)>,
    width: usize,
    /// Only the lines that mention it are kept, under their headings.
    filter: String,
    /// A heading that waits for a line to keep.
    heading: Vec<Line>,
    /// The filter is in the section's heading, so all its lines are kept.
    keeps_section: bool,
    has_match: bool,
}

pub struct Link {
    pub line: usize,
    pub place: Place,
    /// Where it is not the page's own.
    pub focus: Option<Focus>,
}

impl Page {
    pub fn blank(width: usize, filter: &str) -> Self {
        Self { width, filter: filter.into(), ..Self::default() }
    }

    pub fn about(self, name: impl ToString, focus: Focus) -> Self {
        Self { name: name.to_string(), focus, ..self }
    }

    pub fn finished(mut self) -> Self {
        if !self.filter.is_empty() && !self.has_match {
            self.lines.push(vec![Cell::muted("Nothing here matches the filter. Esc clears it.")]);
        }
        self
    }

    pub fn heading(&mut self, title: &str) -> &mut Self {
        self.doc(Doc::default().heading(title))
    }

    pub fn doc(&mut self, doc: &Doc) -> &mut Self {
        let lines = doc.lines();
        for (index, line) in lines.iter().enumerate() {
            let wrapped = text::wrap(std::slice::from_ref(line), self.width);
            let is_heading = |line: &report::Line| line.role == report::Role::Heading;
            if is_heading(line) {
                self.begin_section(&line.text, wrapped);
            } else if !(line.text.is_empty() && lines.get(index + 1).is_some_and(is_heading))
                && self.keeps(&[&line.lead, &line.text])
            {
                self.put(None, wrapped);
            }
        }
        self
    }

    /// The next line selects the page's subject as a whole.
    pub fn whole(&mut self, place: Place) -> &mut Self {
        self.links.push(Link { line: self.lines.len(), place, focus: None });
        self
    }

    pub fn link(&mut self, words: &str, place: Place) {
        if self.keeps(&[words]) {
            let lines = text::wrap(&Doc::default().text(words).lines(), self.width);
            self.put(Some((place, None)), lines);
        }
    }

    /// A section with a link to each of these, if there is any.
    pub fn go_to<'a>(
        &mut self,
        cause: Option<&Finding>,
        table: Option<&TableName>,
        nodes: impl IntoIterator<Item = &'a NodeId>,
    ) {
        let cause = cause.map(|cause| {
            (format!("Root cause: {}", cause.summary()), Place::Finding(cause.id.clone()))
        });
        let table = table.map(|table| (format!("Table {table}"), Place::Table(table.clone())));
        let nodes =
            nodes.into_iter().map(|node| (format!("Node {node}"), Place::Node(node.clone())));
        for (index, (text, place)) in cause.into_iter().chain(table).chain(nodes).enumerate() {
            if index == 0 {
                self.heading("Go to");
            }
            self.link(&text, place);
        }
    }

    pub fn chain(&mut self, chain: &[ChainLink]) -> &mut Self {
        if !chain.is_empty() {
            self.heading("Who waits for what");
        }
        for line in ChainLink::lines(chain) {
            if self.keeps(&[&line.text]) {
                let link = Some(((&line.link.referent).into(), None));
                self.put(link, text::wrap(&[(&line).into()], self.width));
            }
        }
        self
    }

    /// Lines under columns, which lead nowhere.
    pub fn table(&mut self, columns: Vec<Column>, lines: &[Line]) -> &mut Self {
        let is_kept =
            |line: &&Line| self.keeps(&Vec::from_iter(line.iter().map(|cell| &*cell.text)));
        let kept: Vec<_> = lines.iter().filter(is_kept).collect();
        if kept.is_empty() {
            return self;
        }
        let grid = Grid::new(columns, kept.iter().copied(), self.width);
        self.put(None, [grid.heading()]);
        self.put(None, kept.into_iter().flat_map(|line| grid.wrapped(line, usize::MAX)));
        if grid.hidden > 0 {
            self.put(None, [vec![Cell::muted(more(grid.hidden, "column"))]]);
        }
        self
    }

    /// The rows that a pane has about this table or node, if it has any or cannot be read.
    pub fn section(&mut self, scene: &Scene, id: PaneId, about: &About) -> &mut Self {
        let pane = id.pane();
        let filter = if mentions(pane.title(), &self.filter) { "" } else { &self.filter };
        let items = Selection::of(pane, scene, about, filter).items;
        let trouble = scene.trouble(pane.sources());
        if items.is_empty() && trouble.is_none() {
            return self;
        }
        self.heading(pane.title());
        if let Some(trouble) = trouble {
            let lines = text::words(&trouble, self.width).into_iter();
            self.put(None, lines.map(|line| vec![Cell::toned(line, Tone::Unknown)]));
        }
        let shown = items.iter().take(MOST_IN_A_SECTION);
        let mut rows: Vec<_> = shown.filter_map(|&item| pane.row(scene, item)).collect();
        leave_out_the_obvious(scene, about, &mut rows);
        let lines = rows.iter().flat_map(|row| &row.lines);
        let grid = Grid::new(pane.columns(scene), lines, self.width);
        if id != PaneId::Overview && !rows.is_empty() {
            self.put(None, [grid.heading()]);
        }
        for row in &rows {
            let place = match (row.place(id), &row.focus.about.node) {
                // From a table's own page, a replica leads to its node.
                (Place::Table(_), Some(node)) if about.table.is_some() => Place::Node(node.clone()),
                (place, _) => place,
            };
            let lines = row.lines.iter().flat_map(|line| grid.wrapped(line, MOST_WRAPPED));
            self.put(Some((place, Some(row.focus.clone()))), lines);
            self.wants.extend(row.wants.clone());
        }
        let unshown = [(items.len() - rows.len(), "row"), (grid.hidden, "column")];
        let unshown: Vec<_> = unshown
            .into_iter()
            .filter(|&(number, _)| number > 0)
            .map(|(number, noun)| more(number, noun))
            .collect();
        if !unshown.is_empty() {
            let all = (items.len() > rows.len()).then(|| (Place::List(id, about.clone()), None));
            self.put(all, [vec![Cell::muted(unshown.join(", "))]]);
        }
        self
    }

    pub fn plain(&self) -> String {
        let plain = |line: &Line| {
            line.iter().map(|cell| &*cell.text).collect::<String>().trim_end().to_owned() + "\n"
        };
        self.lines.iter().map(plain).collect()
    }

    /// The first heading is the page's title, and stays whatever the filter.
    fn begin_section(&mut self, title: &str, heading: Vec<Line>) {
        if self.lines.is_empty() {
            self.lines = heading;
            return;
        }
        self.heading = [vec![Line::new()], heading].concat();
        self.keeps_section = mentions(title, &self.filter);
        if self.keeps_section {
            self.put(None, []);
        }
    }

    fn keeps(&self, texts: &[&str]) -> bool {
        self.keeps_section || texts.iter().any(|text| mentions(text, &self.filter))
    }

    /// The first of the lines leads to `link`.
    fn put(&mut self, link: Option<(Place, Option<Focus>)>, lines: impl IntoIterator<Item = Line>) {
        self.lines.append(&mut self.heading);
        self.links.extend(link.map(|(place, focus)| Link { line: self.lines.len(), place, focus }));
        self.lines.extend(lines);
        self.has_match = true;
    }
}

/// A table's page needs no column that repeats its name, and nor does a node's.
fn leave_out_the_obvious(scene: &Scene, about: &About, rows: &mut [Row]) {
    let node = about.node.as_ref().and_then(|id| scene.history.node(id));
    let obvious = [
        about.table.as_ref().map(ToString::to_string),
        node.map(|node| scene.node_cell(&node.id).text),
        node.and_then(NodeHistory::replica_name).map(ToString::to_string),
    ];
    let cells = rows.iter_mut().flat_map(|row| &mut row.lines[0]);
    cells
        .filter(|cell| obvious.iter().flatten().any(|text| *text == cell.text))
        .for_each(|cell| cell.text.clear());
}
