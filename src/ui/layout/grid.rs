//! Rows under their columns, in whatever width there is.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::text::{clip, clip_middle};
use crate::{
    model::text::printable,
    ui::cell::{Cell, Line},
};

const GAP: usize = 2;
const WIDEST: usize = 48;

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
        Self { columns, widths, hidden }
    }

    pub fn heading(&self) -> Line {
        self.line(&self.columns.iter().map(|column| Cell::muted(&column.title)).collect())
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
