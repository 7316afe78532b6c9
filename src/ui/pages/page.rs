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
            grid::{Column, Grid},
            text,
        },
        panes::Row,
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
}

pub struct Link {
    pub line: usize,
    pub place: Place,
    /// Where it is not the page's own.
    pub focus: Option<Focus>,
}

impl Page {
    pub fn new(name: impl ToString, focus: Focus, width: usize) -> Self {
        Self { name: name.to_string(), focus, width, ..Self::default() }
    }

    pub fn heading(&mut self, title: &str) -> &mut Self {
        self.doc(Doc::default().heading(title))
    }

    pub fn doc(&mut self, doc: &Doc) -> &mut Self {
        let lines = doc.lines();
        if !self.lines.is_empty()
            && lines.first().is_some_and(|line| line.role == report::Role::Heading)
        {
            self.lines.push(Line::new());
        }
        self.lines.extend(text::wrap(&lines, self.width));
        self
    }

    /// The next line selects the page's subject as a whole.
    pub fn whole(&mut self, place: Place) -> &mut Self {
        self.add_link(place, None)
    }

    /// Ends the page with a link to each of these, if there is any.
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
            self.add_link(place, None).doc(Doc::default().text(text));
        }
    }

    pub fn chain(&mut self, chain: &[ChainLink]) -> &mut Self {
        if !chain.is_empty() {
            self.heading("Who waits for what");
        }
        for line in ChainLink::lines(chain) {
            self.add_link((&line.link.referent).into(), None);
            self.lines.extend(text::wrap(&[(&line).into()], self.width));
        }
        self
    }

    /// Lines under columns, which lead nowhere.
    pub fn table(&mut self, columns: Vec<Column>, lines: &[Line]) -> &mut Self {
        let grid = Grid::new(columns, lines.iter(), self.width);
        self.lines
            .extend([grid.heading()].into_iter().chain(lines.iter().map(|line| grid.line(line))));
        self.lines
            .extend((grid.hidden > 0).then(|| vec![Cell::muted(more(grid.hidden, "column"))]));
        self
    }

    /// The rows that a pane has about this table or node, if it has any or cannot be read.
    pub fn section(&mut self, scene: &Scene, id: PaneId, about: &About) -> &mut Self {
        let pane = id.pane();
        let (items, trouble) = (pane.items(scene, about), scene.trouble(pane.sources()));
        if items.is_empty() && trouble.is_none() {
            return self;
        }
        self.heading(pane.title());
        self.lines.extend(
            trouble
                .map(|trouble| vec![Cell::toned(text::clip(&trouble, self.width), Tone::Unknown)]),
        );
        let (mut rows, columns): (Vec<_>, _) = (
            items
                .iter()
                .take(MOST_IN_A_SECTION)
                .filter_map(|&item| pane.row(scene, item))
                .collect(),
            pane.columns(scene),
        );
        leave_out_the_obvious(scene, about, &mut rows);
        let grid = Grid::new(columns, rows.iter().flat_map(|row| &row.lines), self.width);
        if id != PaneId::Overview && !rows.is_empty() {
            self.lines.push(grid.heading());
        }
        for row in &rows {
            let place = match (row.place(id), &row.focus.about.node) {
                // From a table's own page, a replica leads to its node.
                (Place::Table(_), Some(node)) if about.table.is_some() => Place::Node(node.clone()),
                (place, _) => place,
            };
            self.add_link(place, Some(row.focus.clone()));
            self.lines.extend(row.lines.iter().map(|line| grid.line(line)));
            self.wants.extend(row.wants.clone());
        }
        let unshown = [(items.len() - rows.len(), "row"), (grid.hidden, "column")];
        let unshown: Vec<_> = unshown
            .into_iter()
            .filter(|&(number, _)| number > 0)
            .map(|(number, noun)| more(number, noun))
            .collect();
        if items.len() > rows.len() {
            self.add_link(Place::List(id, about.clone()), None);
        }
        self.lines.extend((!unshown.is_empty()).then(|| vec![Cell::muted(unshown.join(", "))]));
        self
    }

    pub fn plain(&self) -> String {
        let plain = |line: &Line| {
            line.iter().map(|cell| &*cell.text).collect::<String>().trim_end().to_owned() + "\n"
        };
        self.lines.iter().map(plain).collect()
    }

    /// The next line leads there.
    fn add_link(&mut self, place: Place, focus: Option<Focus>) -> &mut Self {
        self.links.push(Link { line: self.lines.len(), place, focus });
        self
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
