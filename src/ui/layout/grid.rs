//! Rows under their columns, in whatever width there is.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::text::{clip, clip_middle, words_within};
use crate::{
    model::text::printable,
    ui::cell::{Cell, Line},
};

const GAP: usize = 2;
const WIDEST: usize = 48;
/// A row takes at most this many lines. Its own page has the rest.
pub const MOST_WRAPPED: usize = 6;
/// Text that needs more lines in a narrower column than this goes below its row.
const NARROWEST_WRAPPED: usize = 30;
const INDENT: usize = 2;

#[derive(Clone)]
pub struct Column {
    pub title: String,
    /// On a narrow screen the highest goes first, and equals go together. 0 always stays.
    pub spare: u8,
    pub fit: Fit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Left,
    Right,
    /// Like `Left`, but shortened in its middle.
    Name,
    /// Takes the room that the others leave. They give way until that is this much.
    Fill(usize),
}

pub fn columns<const N: usize>(all: [(&str, u8, Fit); N]) -> Vec<Column> {
    all.into_iter().map(|(title, spare, fit)| Column { title: title.into(), spare, fit }).collect()
}

pub struct Grid {
    columns: Vec<Column>,
    /// `None` for a column that is left out.
    widths: Vec<Option<usize>>,
    room: usize,
    /// The columns that have something to show, and no room.
    pub hidden: usize,
}

impl Grid {
    pub fn new<'a>(
        columns: Vec<Column>,
        lines: impl Iterator<Item = &'a Line>,
        room: usize,
    ) -> Self {
        let mut contents = vec![0; columns.len()];
        for line in lines {
            for (width, cell) in contents.iter_mut().zip(line) {
                *width = printable(&cell.text).width().max(*width);
            }
        }
        let wanted = |index: usize| {
            let Column { title, fit, .. } = &columns[index];
            contents[index].max(title.width()).min(if let Fit::Fill(least) = fit {
                *least
            } else {
                WIDEST
            })
        };
        let total = |widths: &[Option<usize>]| {
            widths.iter().flatten().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
        };
        let filled = || (0..columns.len()).filter(|&index| contents[index] > 0);
        let mut widths = vec![None; columns.len()];
        for level in columns.iter().map(|column| column.spare).collect::<BTreeSet<_>>() {
            let mut wider = widths.clone();
            filled()
                .filter(|&index| columns[index].spare == level)
                .for_each(|index| wider[index] = Some(wanted(index)));
            // Only the most useful spare columns may leave the filling one at its least.
            let reserve =
                columns.iter().zip(&contents).find_map(|(column, &content)| match column.fit {
                    Fit::Fill(least) if column.spare < level && level > 1 => {
                        Some(content.min(2 * least).saturating_sub(least))
                    }
                    _ => None,
                });
            if level == 0 || total(&wider) + reserve.unwrap_or(0) <= room {
                widths = wider;
            }
        }
        for _ in room..total(&widths) {
            // The filling column gives way down to about half of the room, and after that the widest other.
            let gives_way = |&index: &usize| {
                widths[index].map(|width| match columns[index].fit {
                    Fit::Fill(_) if width > room * 3 / 5 => usize::MAX,
                    Fit::Fill(_) => width * 2 / 3,
                    Fit::Left | Fit::Right | Fit::Name => width,
                })
            };
            if let Some(Some(width)) =
                filled().max_by_key(gives_way).map(|index| &mut widths[index])
            {
                *width = width.saturating_sub(1);
            }
        }
        let left = room.saturating_sub(total(&widths));
        let is_fill =
            |&index: &usize| matches!(columns[index].fit, Fit::Fill(_)) && widths[index].is_some();
        if let Some(fill) = filled().find(is_fill) {
            widths[fill] = widths[fill].map(|width| width + left);
        }
        let hidden = filled().filter(|&index| widths[index].is_none()).count();
        Self { columns, widths, room, hidden }
    }

    pub fn heading(&self) -> Line {
        self.line(&self.columns.iter().map(|column| Cell::muted(&column.title)).collect())
    }

    /// The line, with its filling column wrapped, in at most `most` lines.
    pub fn wrapped(&self, cells: &Line, most: usize) -> Vec<Line> {
        let is_cut = |&(index, cell): &(usize, &Cell)| {
            matches!(self.columns.get(index), Some(Column { fit: Fit::Fill(_), .. }))
                && self.widths[index].is_some_and(|width| printable(&cell.text).width() > width)
        };
        let Some((index, cell)) = cells.iter().enumerate().find(is_cut).filter(|_| most > 1) else {
            return vec![self.line(cells)];
        };
        let (width, mut first) = (self.widths[index].unwrap_or(0), cells.clone());
        let (indent, rest) = if width < NARROWEST_WRAPPED {
            first[index].text.clear();
            (INDENT, words_within(&cell.text, self.room.saturating_sub(INDENT), most - 1))
        } else {
            let mut pieces = words_within(&cell.text, width, most);
            first[index].text = pieces.remove(0);
            (self.widths[..index].iter().flatten().map(|width| width + GAP).sum(), pieces)
        };
        let further = |piece| vec![" ".repeat(indent).into(), Cell::toned(piece, cell.tone)];
        [self.line(&first)].into_iter().chain(rest.into_iter().map(further)).collect()
    }

    /// The lines of each row. They wrap as far as `height` lets them, the one at `first` before the others.
    pub fn fitted(&self, rows: &[&[Line]], height: usize, first: usize) -> Vec<Vec<Line>> {
        let mut spare = height.saturating_sub(rows.iter().map(|row| row.len()).sum());
        let mut fitted = vec![Vec::new(); rows.len()];
        for index in (first..rows.len()).chain(0..first.min(rows.len())) {
            for line in rows[index] {
                let lines = self.wrapped(line, MOST_WRAPPED.min(spare.saturating_add(1)));
                spare -= lines.len() - 1;
                fitted[index].extend(lines);
            }
        }
        fitted
    }

    pub fn line(&self, cells: &Line) -> Line {
        let fitted = |((cell, column), width): ((&Cell, &Column), &Option<usize>)| {
            let width = (*width)?;
            let text = if column.fit == Fit::Name {
                clip_middle(&cell.text, width)
            } else {
                clip(&cell.text, width)
            };
            let padding = " ".repeat(width.saturating_sub(text.width()));
            Some(Cell::toned(
                if column.fit == Fit::Right { padding + &text } else { text + &padding },
                cell.tone,
            ))
        };
        let shown = cells.iter().zip(&self.columns).zip(&self.widths).filter_map(fitted);
        shown.flat_map(|cell| [" ".repeat(GAP).into(), cell]).skip(1).collect()
    }
}
