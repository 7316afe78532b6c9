//! Every key, pane and symbol. As a pane, it can be filtered like any other.

use std::sync::LazyLock;

use super::pane::{Item, Pane, Row};
use crate::{
    report::Doc,
    ui::keys,
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left},
            columns,
        },
        place::{About, PaneId},
        scene::Scene,
        theme::Tone,
    },
};

pub struct Help;

const PANE: &str = "Opens a pane";

static LINES: LazyLock<Vec<[String; 3]>> = LazyLock::new(|| {
    let keys =
        keys::all().map(|(place, binding)| [binding.label(), binding.help.into(), place.into()]);
    let panes = PaneId::TABS.map(|id| {
        let (typed, title) = (format!(":{}", id.pane().tab().to_lowercase()), id.pane().title());
        let keys = if id.digit() == 0 { typed } else { format!("{} {typed}", id.digit()) };
        [keys, title.into(), PANE.into()]
    });
    keys.chain(panes).chain(OTHERS.map(|line| line.map(Into::into))).collect()
});

const OTHERS: [[&str; 3]; 14] = [
    ["← → ctrl-a ctrl-e", "Move in the text; with alt-b and alt-f, by words", "Typing"],
    ["ctrl-w ctrl-u ctrl-k", "Delete a word, the line, or the rest of it", "Typing"],
    ["click", "Select, or go to a pane; a second click opens", "Mouse"],
    ["wheel", "Scroll", "Mouse"],
    ["✖", "Critical, or stuck", "Symbol"],
    ["▲", "A warning, or slow", "Symbol"],
    ["○", "For your information", "Symbol"],
    ["·", "Making progress", "Symbol"],
    ["●", "The node is up, with no fault", "Symbol"],
    ["?", "Not known, and so not known to be healthy", "Symbol"],
    ["≠", "This replica differs from the others", "Symbol"],
    ["›", "Enter opens this line", "Symbol"],
    ["+3 more columns", "Enter shows all that is known of a row", "Border"],
    ["freeze", "In a remedy's name: merges are disabled", "Word"],
];

impl Pane for Help {
    fn tab(&self) -> &'static str {
        "Keys"
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([("Key", 0, Left), ("What it does", 0, Fill(45)), ("Where", 0, Left)])
    }

    fn items(&self, _: &Scene, _: &About) -> Vec<Item> {
        Item::all(&LINES, |_| true)
    }

    fn row(&self, _: &Scene, item: Item) -> Option<Row> {
        let [keys, help, place] = LINES.get(item.index())?;
        let cells = vec![Cell::toned(keys, Tone::Key), help.as_str().into(), Cell::muted(place)];
        let pane = PaneId::TABS.into_iter().find(|id| place == PANE && id.pane().title() == help);
        let row = Row::new(format!("{place} {keys}"), cells, About::default());
        Some(Row { leads_to: pane.map(Into::into), ..row })
    }

    fn detail(&self, _: &Scene, item: Item) -> Option<Doc> {
        let [keys, help, place] = LINES.get(item.index())?;
        let mut doc = Doc::default();
        doc.heading(format!("{place}: {keys}")).text(help);
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        String::new()
    }
}
