//! An open page: how far it is scrolled, and which of its links is selected.

use super::{
    input::Input,
    keys::Motion,
    pages::{self, Link, Page},
    place::{Focus, Place},
    scene::Scene,
};

pub struct Reading {
    pub place: Place,
    /// As it was last seen, if it is gone.
    pub page: Page,
    pub filter: Input,
    pub is_gone: bool,
    /// The first line on screen.
    pub top: usize,
    pub cursor: usize,
    width: usize,
    height: usize,
}

impl Reading {
    /// `None` for something that is gone already.
    pub fn open(scene: &Scene, place: Place, (width, height): (usize, usize)) -> Option<Self> {
        let page = pages::build(scene, &place, Page::blank(width, ""))?;
        Some(Self {
            place,
            page,
            filter: Input::default(),
            is_gone: false,
            top: 0,
            cursor: 0,
            width,
            height,
        })
    }

    /// The cursor stays on its link wherever that goes.
    pub fn refresh(&mut self, scene: &Scene) {
        let page = pages::build(scene, &self.place, Page::blank(self.width, self.filter.text()));
        self.is_gone = page.is_none();
        let Some(page) = page else { return };
        if let Some(old) = self.page.links.get(self.cursor) {
            let same = page.links.iter().enumerate().filter(|(_, link)| link.place == old.place);
            let nearest =
                same.map(|(index, _)| index).min_by_key(|index| index.abs_diff(self.cursor));
            self.cursor = nearest.unwrap_or(self.cursor).min(page.links.len().saturating_sub(1));
        }
        self.page = page;
        self.scroll_to(self.top);
    }

    pub fn resize(&mut self, scene: &Scene, (width, height): (usize, usize)) {
        self.height = height;
        if std::mem::replace(&mut self.width, width) != width {
            self.refresh(scene);
        }
        self.scroll_to(self.top);
    }

    /// Only a link that is on screen, so that no key acts on what cannot be seen.
    pub fn selected(&self) -> Option<&Link> {
        self.page.links.get(self.cursor).filter(|link| self.shows(link))
    }

    /// The selected row's, with the page's finding if the row has none and is about the same table.
    pub fn focus(&self) -> Focus {
        let own = &self.page.focus;
        let Some(mut row) = self.selected().and_then(|link| link.focus.clone()) else {
            return own.clone();
        };
        if row.finding.is_none() && row.order.is_none() && row.about.table == own.about.table {
            row.finding.clone_from(&own.finding);
        }
        row
    }

    /// A step goes to the next link if that is on screen, and otherwise scrolls.
    pub fn step(&mut self, motion: Motion) {
        if let Motion::Lines(by @ (1 | -1)) = motion {
            let next = self.cursor.checked_add_signed(by).filter(|_| self.selected().is_some());
            if let Some(next) =
                next.filter(|&next| self.page.links.get(next).is_some_and(|link| self.shows(link)))
            {
                self.cursor = next;
                return;
            }
        }
        self.scroll_to(motion.from(self.top, self.height));
        if matches!(motion, Motion::Top | Motion::Bottom) {
            self.cursor = motion.from(0, 0);
        }
        let mut shown =
            (0..self.page.links.len()).filter(|&index| self.shows(&self.page.links[index]));
        if let Some(first) = shown.next() {
            self.cursor = self.cursor.clamp(first, shown.next_back().unwrap_or(first));
        }
    }

    fn shows(&self, link: &Link) -> bool {
        (self.top..self.top + self.height).contains(&link.line)
    }

    fn scroll_to(&mut self, top: usize) {
        self.top = top.min(self.page.lines.len().saturating_sub(self.height));
    }
}
