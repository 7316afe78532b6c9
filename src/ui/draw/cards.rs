//! The other panes on the overview. One that has nothing to show takes no room. The most alarming
//! get a box each, as far as there is room, and the rest a line in a box that they share.

use ratatui::layout::{Constraint::Fill, Layout, Rect};

use super::canvas::{BOX, Canvas, inside, take, unshown};
use crate::{
    model::text::list,
    ui::{
        cell::{Cell, Line},
        layout::{grid::Grid, text::words_within},
        panes::{Row, Selection},
        place::{About, Hit, PaneId},
        scene::Scene,
        theme::Tone,
    },
};

/// Errors come and go, so they come late, where they move few others.
const PANES: [PaneId; 11] = [
    PaneId::Queue,
    PaneId::Stops,
    PaneId::Exports,
    PaneId::Statements,
    PaneId::Mutations,
    PaneId::Feeds,
    PaneId::Failpoints,
    PaneId::Errors,
    PaneId::Merges,
    PaneId::Nodes,
    PaneId::Journal,
];
const ALWAYS_TOLD: [PaneId; 4] = [PaneId::Queue, PaneId::Stops, PaneId::Exports, PaneId::Errors];
/// From this width on, two boxes stand side by side.
const WIDE: u16 = 150;
const LEAST_NODES: usize = 4;
const LABEL_WIDTH: usize = 14;
/// A box's border and its heading.
const AROUND_ROWS: usize = BOX.1 + 1;

pub struct Cards<'a> {
    scene: &'a Scene,
    /// The most alarming first.
    cards: Vec<Card>,
    side_by_side: usize,
    width: usize,
    /// The heights of the bands of boxes.
    bands: Vec<usize>,
    /// How many cards have a box.
    boxes: usize,
    shared_height: usize,
}

struct Card {
    pane: PaneId,
    selection: Selection,
    first: Row,
    /// How many lines that row takes when it is wrapped.
    wrapped: usize,
    brief: Option<String>,
}

impl<'a> Cards<'a> {
    pub fn of(scene: &'a Scene, filter: &str, area: Rect) -> Self {
        let side_by_side = if area.width >= WIDE { 2 } else { 1 };
        let room = inside(Rect { width: area.width / side_by_side as u16, ..area });
        let card = |id: PaneId| {
            let selection = Selection::of(id.pane(), scene, &About::default(), filter);
            let &item = selection.items.first()?;
            let first = id.pane().row(scene, item)?;
            let grid = Grid::new(id.pane().columns(scene), first.lines.iter(), room);
            Some(Card {
                pane: id,
                wrapped: grid.fitted(&[&first.lines], usize::MAX, 0).concat().len(),
                first,
                brief: id.pane().in_brief(scene, item),
                selection,
            })
        };
        let mut cards: Vec<_> = PANES.into_iter().filter_map(card).collect();
        // Feeds have rows on a healthy cluster too.
        cards.retain(|card| card.pane != PaneId::Feeds || card.is_alarming());
        cards.sort_by_key(|card| !card.is_alarming());
        Self {
            scene,
            cards,
            side_by_side,
            width: inside(area),
            bands: Vec::new(),
            boxes: 0,
            shared_height: 0,
        }
    }

    pub fn least(&self) -> usize {
        match self.cards.iter().filter(|card| card.brief.is_some()).count() {
            0 => 0,
            lines => lines.min(ALWAYS_TOLD.len()) + BOX.1,
        }
    }

    /// Decides who gets a box, and returns how much of `room` that takes. A calm pane gets one only
    /// if `has_room_to_spare`, and once the alarming ones have all that they need.
    pub fn arrange(&mut self, room: usize, has_room_to_spare: bool) -> usize {
        // One node out of several would say nothing of the cluster.
        let least = |card: &Card| match card.pane {
            PaneId::Nodes => card.full_height().min(LEAST_NODES + AROUND_ROWS),
            _ => card.first.lines.len() + AROUND_ROWS,
        };
        let ample = |card: &Card| {
            if card.is_alarming() {
                card.full_height().min(room / 2).max(least(card))
            } else {
                least(card)
            }
        };
        let fits = |boxes: usize| {
            let is_calm = !self.cards[boxes - 1].is_alarming();
            let bands = if is_calm { self.bands(boxes, ample) } else { self.bands(boxes, least) };
            (has_room_to_spare || !is_calm)
                && bands.iter().sum::<usize>() + self.shared(boxes) <= room
        };
        self.boxes = (1..=self.cards.len()).rfind(|&boxes| fits(boxes)).unwrap_or(0);
        self.shared_height =
            Some(self.shared(self.boxes).min(room)).filter(|&height| height > BOX.1).unwrap_or(0);
        self.bands = self.bands(self.boxes, least);
        let mut left = room - self.shared_height - self.bands.iter().sum::<usize>();
        for wanted in [self.bands(self.boxes, ample), self.bands(self.boxes, Card::full_height)] {
            // A line at a time, so that no box takes it all.
            while let Some(band) = (0..wanted.len())
                .filter(|&band| left > 0 && self.bands[band] < wanted[band])
                .min_by_key(|&band| self.bands[band])
            {
                (self.bands[band], left) = (self.bands[band] + 1, left - 1);
            }
        }
        room - left
    }

    /// For a screen on which not even the shared box fits.
    pub fn left_out(&self) -> Option<Cell> {
        let told = self.cards[self.boxes..].iter().filter(|card| card.brief.is_some());
        unshown(told.count(), "pane").filter(|_| self.shared_height == 0)
    }

    pub fn draw(&self, canvas: &mut Canvas<'_>, area: &mut Rect) {
        for (cards, &height) in self.cards[..self.boxes].chunks(self.side_by_side).zip(&self.bands)
        {
            let areas = Layout::horizontal(vec![Fill(1); cards.len()]).split(take(area, height));
            cards.iter().zip(&*areas).for_each(|(card, &area)| card.draw(canvas, area, self.scene));
        }
        self.draw_shared(canvas, take(area, self.shared_height));
    }

    fn bands(&self, boxes: usize, height: impl Fn(&Card) -> usize) -> Vec<usize> {
        self.cards[..boxes]
            .chunks(self.side_by_side)
            .map(|band| band.iter().map(&height).max().unwrap_or(0))
            .collect()
    }

    /// The height of the shared box, with each sentence in full.
    fn shared(&self, boxes: usize) -> usize {
        match self.cards[boxes..].iter().map(|card| card.sentence(self.width, 2).len()).sum() {
            0 => 0,
            lines => BOX.1.saturating_add(lines),
        }
    }

    fn draw_shared(&self, canvas: &mut Canvas<'_>, area: Rect) {
        let mut cards: Vec<_> =
            self.cards[self.boxes..].iter().filter(|card| card.brief.is_some()).collect();
        cards.sort_by_key(|card| (!ALWAYS_TOLD.contains(&card.pane), !card.is_alarming()));
        let room = usize::from(area.height).saturating_sub(BOX.1);
        let untold =
            list(cards.split_off(room.min(cards.len())).iter().map(|card| card.pane.pane().tab()));
        let notes = Vec::from_iter(
            (!untold.is_empty()).then(|| Cell::muted(format!("no room for {untold}"))),
        );
        let (mut inner, mut spare) =
            (canvas.frame(area, "In the other panes", &notes, false), room - cards.len());
        for card in cards {
            let lines = card.sentence(self.width, 1 + spare.min(1));
            spare -= lines.len() - 1;
            let own = take(&mut inner, lines.len());
            canvas.put_lines(own, lines);
            canvas.hits.push((own, Hit::Go(card.pane.into())));
        }
    }
}

impl Card {
    /// The nodes show no fault that the findings do not.
    fn is_alarming(&self) -> bool {
        self.first.alarm().is_some() && ![PaneId::Nodes, PaneId::Journal].contains(&self.pane)
    }

    /// By its first row, since the others are not made unless they are shown.
    fn full_height(&self) -> usize {
        self.selection.items.len() * self.wrapped + AROUND_ROWS
    }

    fn sentence(&self, width: usize, most_lines: usize) -> Vec<Line> {
        let Some(brief) = &self.brief else { return Vec::new() };
        let others = match self.selection.items.len() - 1 {
            0 => String::new(),
            others => format!(" +{others}{} more", if self.selection.is_capped { "…" } else { "" }),
        };
        let tone = self.first.alarm().unwrap_or(Tone::Text);
        let pieces =
            words_within(brief, width.saturating_sub(LABEL_WIDTH + others.len()), most_lines);
        let mut lines: Vec<_> = pieces
            .into_iter()
            .map(|piece| vec![" ".repeat(LABEL_WIDTH).into(), Cell::toned(piece, tone)])
            .collect();
        lines[0][0] = Cell::muted(format!("{:LABEL_WIDTH$}", self.label(self.pane.pane().tab())));
        lines.last_mut().into_iter().for_each(|last| last.push(Cell::muted(&others)));
        lines
    }

    fn label(&self, name: &str) -> String {
        match self.pane.digit() {
            0 => name.into(),
            digit => format!("{digit} {name}"),
        }
    }

    fn draw(&self, canvas: &mut Canvas<'_>, area: Rect, scene: &Scene) {
        let (pane, mut room) =
            (self.pane.pane(), usize::from(area.height).saturating_sub(AROUND_ROWS));
        let fitting = |&item| {
            let row = pane.row(scene, item)?;
            room = room.checked_sub(row.lines.len())?;
            Some(row)
        };
        let rows: Vec<_> = self.selection.items.iter().map_while(fitting).collect();
        let grid =
            Grid::new(pane.columns(scene), rows.iter().flat_map(|row| &row.lines), inside(area));
        let trouble = scene.trouble(pane.sources()).map(|text| Cell::toned(text, Tone::Unknown));
        let notes = [
            unshown(self.selection.items.len() - rows.len(), "row"),
            unshown(grid.hidden, "column"),
            trouble,
        ];
        let mut inner = canvas.frame(
            area,
            &self.label(pane.title()),
            &notes.into_iter().flatten().collect::<Vec<_>>(),
            false,
        );
        canvas.hits.push((area, Hit::Go(self.pane.into())));
        canvas.put(take(&mut inner, 1), &grid.heading());
        let lines: Vec<_> = rows.iter().map(|row| &row.lines[..]).collect();
        for (row, lines) in rows.iter().zip(grid.fitted(&lines, inner.height.into(), 0)) {
            let own = take(&mut inner, lines.len());
            canvas.put_lines(own, lines);
            canvas.hits.push((own, Hit::Go(row.place(self.pane))));
        }
    }
}
