//! Any other row in full, with the way to its finding, its table and its node.

use super::page::Page;
use crate::ui::{
    place::{About, PaneId},
    scene::Scene,
};

pub fn page(scene: &Scene, id: PaneId, about: &About, key: &str, blank: Page) -> Option<Page> {
    let pane = id.pane();
    let mut rows = pane
        .items(scene, about)
        .into_iter()
        .filter_map(|item| Some((item, pane.row(scene, item)?)));
    let (item, row) = rows.find(|(_, row)| row.key == key)?;
    let doc = pane.detail(scene, item)?;
    let mut page = blank.about(&doc.lines().first()?.text, row.focus.clone());
    let finding = row.focus.finding.as_ref().and_then(|id| scene.diagnosis.finding(id));
    page.wants.extend(row.wants);
    let About { table, node } = row.focus.about;
    page.doc(&doc).go_to(finding, table.as_ref(), &node);
    Some(page)
}
