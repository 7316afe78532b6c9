//! A page gathers everything about one thing. Its lines lead on to whatever they name.

mod finding;
mod node;
mod page;
mod row;
mod table;

pub use page::{Link, Page};

use super::{place::Place, scene::Scene};

/// `None` once the thing is gone.
pub fn build(scene: &Scene, place: &Place, width: usize) -> Option<Page> {
    match place {
        Place::Finding(id) => Some(finding::page(scene, scene.diagnosis.finding(id)?, width)),
        Place::Table(name) => table::page(scene, name, width),
        Place::Node(id) => node::page(scene, id, width),
        Place::Row(pane, about, key) => row::page(scene, *pane, about, key, width),
        Place::List(..) => None,
    }
}
