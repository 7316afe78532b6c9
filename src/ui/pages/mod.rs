//! A page gathers everything about one thing. Its lines lead on to whatever they name.

mod finding;
mod node;
mod page;
mod row;
mod table;

pub use page::{Link, Page};

use super::{place::Place, scene::Scene};

/// Fills a blank page. `None` once the thing is gone.
pub fn build(scene: &Scene, place: &Place, blank: Page) -> Option<Page> {
    let page = match place {
        Place::Finding(id) => finding::page(scene, scene.diagnosis.finding(id)?, blank),
        Place::Table(name) => table::page(scene, name, blank)?,
        Place::Node(id) => node::page(scene, id, blank)?,
        Place::Row(pane, about, key) => row::page(scene, *pane, about, key, blank)?,
        Place::List(..) => return None,
    };
    Some(page.finished())
}
