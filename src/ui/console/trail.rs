//! The way from a pane to where the user is now.

use std::collections::HashMap;

use crate::ui::{
    input::Input,
    listing::Listing,
    panes::Selection,
    place::{About, Focus, PaneId, Place},
    reading::Reading,
    scene::Scene,
};

/// Past this many steps, the earliest after the pane is forgotten.
const LONGEST: usize = 50;

pub enum View {
    List(Listing),
    Page(Reading),
}

pub struct Trail {
    pub current: View,
    /// From the pane on.
    earlier: Vec<View>,
    /// The other panes, as they were left.
    parked: HashMap<PaneId, Listing>,
}

impl View {
    pub fn name(&self) -> String {
        match self {
            Self::Page(reading) => reading.page.name.clone(),
            Self::List(Listing { pane, about, .. }) => match (&about.table, &about.node) {
                (Some(table), _) => format!("{} of {table}", pane.pane().tab()),
                (None, Some(node)) => format!("{} on {node}", pane.pane().tab()),
                (None, None) => pane.pane().tab().into(),
            },
        }
    }

    pub fn place(&self) -> Place {
        match self {
            Self::List(listing) => Place::List(listing.pane, listing.about.clone()),
            Self::Page(reading) => reading.place.clone(),
        }
    }

    /// `None` where nothing is selected, or it is gone.
    pub fn focus(&self) -> Option<Focus> {
        match self {
            Self::List(listing) => listing.selected().map(|(_, row)| row.focus.clone()),
            Self::Page(reading) => (!reading.is_gone).then(|| reading.focus()),
        }
    }

    /// Where Enter leads.
    pub fn next_place(&self) -> Option<Place> {
        match self {
            Self::List(listing) => listing.selected().map(|(_, row)| row.place(listing.pane)),
            Self::Page(reading) => reading.selected().map(|link| link.place.clone()),
        }
    }

    pub fn filter(&self) -> &Input {
        match self {
            Self::List(listing) => &listing.filter,
            Self::Page(reading) => &reading.filter,
        }
    }

    pub fn edit_filter(&mut self, scene: &Scene, change: impl FnOnce(&mut Input)) {
        match self {
            Self::List(listing) => change(&mut listing.filter),
            Self::Page(reading) => {
                change(&mut reading.filter);
                reading.top = 0;
            }
        }
        self.refresh(scene);
    }

    pub fn refresh(&mut self, scene: &Scene) {
        match self {
            Self::List(listing) => listing.refresh(scene),
            Self::Page(reading) => reading.refresh(scene),
        }
    }
}

impl Trail {
    pub fn new() -> Self {
        let current = View::List(Listing::new(PaneId::Overview, About::default()));
        Self { current, earlier: Vec::new(), parked: HashMap::new() }
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.earlier.iter().chain([&self.current])
    }

    /// 0 on a pane itself.
    pub fn depth(&self) -> usize {
        self.earlier.len()
    }

    /// The pane at which it starts.
    pub fn pane(&self) -> PaneId {
        match self.earlier.first().unwrap_or(&self.current) {
            View::List(listing) => listing.pane,
            View::Page(_) => PaneId::Overview,
        }
    }

    /// Starts a new trail.
    pub fn switch_to(&mut self, scene: &Scene, pane: PaneId) {
        self.rewind(0);
        if self.pane() != pane {
            let listing =
                self.parked.remove(&pane).unwrap_or_else(|| Listing::new(pane, About::default()));
            if let View::List(mut left) = std::mem::replace(&mut self.current, View::List(listing))
            {
                // Its rows are found again when it returns.
                left.selection = Selection::default();
                self.parked.insert(left.pane, left);
            }
        }
        self.current.refresh(scene);
    }

    /// Goes one step deeper, and says whether the place is still there.
    pub fn push(&mut self, scene: &Scene, place: Place, page_size: (usize, usize)) -> bool {
        if place == self.current.place() {
            return true;
        }
        let view = if let Place::List(pane, about) = place {
            let mut listing = Listing::new(pane, about);
            listing.refresh(scene);
            View::List(listing)
        } else {
            let Some(reading) = Reading::open(scene, place, page_size) else { return false };
            View::Page(reading)
        };
        self.earlier.push(std::mem::replace(&mut self.current, view));
        if self.earlier.len() > LONGEST {
            self.earlier.remove(1);
        }
        true
    }

    pub fn back_to(&mut self, scene: &Scene, depth: usize) {
        self.rewind(depth);
        self.current.refresh(scene);
    }

    fn rewind(&mut self, depth: usize) {
        let depth = depth.min(self.depth());
        if let Some(view) = self.earlier.drain(depth..).next() {
            self.current = view;
        }
    }
}
