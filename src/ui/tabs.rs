//! Which panes the tab bar shows. The others keep their digits, and `:` and `?` list them all.

use super::{place::PaneId, scene::Scene};

/// Where not all fit, these give way first.
const LEAST_NEEDED: [PaneId; 2] = [PaneId::Merges, PaneId::Replicas];

/// The panes that matter on this cluster, those that are needed most first.
pub fn by_need(scene: &Scene) -> Vec<PaneId> {
    let mut panes: Vec<_> =
        PaneId::TABS.into_iter().filter(|id| id.pane().matters(scene)).collect();
    panes.sort_by_cached_key(|&id| {
        (id != PaneId::Overview, !id.pane().is_urgent(scene), LEAST_NEEDED.contains(&id))
    });
    panes
}

/// The pane that is `by` places on, among those that matter.
pub fn step(scene: &Scene, current: PaneId, by: isize) -> PaneId {
    let is_stop = |id: &PaneId| *id == current || scene.tabs().contains(id);
    let stops: Vec<_> = PaneId::TABS.into_iter().filter(is_stop).collect();
    let here = stops.iter().position(|&id| id == current).unwrap_or(0);
    stops
        .get((here + stops.len()).saturating_add_signed(by) % stops.len().max(1))
        .copied()
        .unwrap_or(current)
}
