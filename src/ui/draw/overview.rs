//! The layouts of the body: the overview, and a pane of its own.

use ratatui::layout::{
    Constraint::{Fill, Length, Percentage},
    Layout, Rect,
};

use super::{Canvas, grid, text::clip};
use crate::{
    diagnosis::Finding,
    report::{Doc, Line, Role},
    ui::{
        panes::{Exports, Freezes, Journal, Nodes, Pane, Queue, Waits},
        state::Console,
        theme::Tone,
    },
};

/// From this height on there is room for the selected row's full text.
const TALL: u16 = 36;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, console: &mut Console) {
    let is_tall = area.height >= TALL;
    let why = why(console, is_tall);
    let findings = (console.listings[0].rows.len().max(1) as u16).min(area.height / 4).max(1) + 2;
    let why_height = if why.is_empty() {
        0
    } else {
        (why.len() as u16).min(if is_tall { area.height / 3 - 2 } else { 4 }) + 2
    };
    let [top, middle, rest] =
        Layout::vertical([Length(findings), Length(why_height), Fill(1)]).areas(area);
    let (pane, scene) = (console.current(), &console.scene);
    console.page_height = grid::listing(canvas, top, pane, scene, &mut console.listings[0], false);

    let cure = selected(console).filter(|finding| finding.is_alarm());
    let cure = cure.and_then(|finding| Some(format!("f: {}", finding.cures().first()?.name())));
    let inner = canvas.frame(middle, "Why", cure.as_deref().map(|cure| (cure, Tone::Key)), false);
    let clipped = |line: Line| Line {
        text: clip(
            &line.text,
            usize::from(inner.width).saturating_sub(line.lead.chars().count()).max(8),
        ),
        ..line
    };
    canvas.put_lines(
        inner,
        canvas.wrap(&why.into_iter().map(clipped).collect::<Vec<_>>(), inner.width),
    );

    let pairs: [[&dyn Pane; 2]; 3] = [[&Nodes, &Queue], [&Freezes, &Exports], [&Waits, &Journal]];
    let bands = match rest.height {
        0..4 => vec![],
        4..8 => vec![Fill(1)],
        8..21 => vec![Fill(2), Fill(3)],
        _ => vec![Fill(1); 3],
    };
    for (&band, pair) in Layout::vertical(bands).split(rest).iter().zip(pairs) {
        let halves: [Rect; 2] =
            Layout::horizontal([Percentage(if area.width < 150 { 48 } else { 42 }), Fill(1)])
                .areas(band);
        halves
            .into_iter()
            .zip(pair)
            .for_each(|(half, pane)| grid::summary(canvas, half, pane, scene));
    }
}

fn selected(console: &Console) -> Option<&Finding> {
    console.scene.diagnosis.finding(console.listings[0].selected()?.finding.as_ref()?)
}

/// The selected finding's wait chain, and where there is room or no chain, its evidence.
fn why(console: &Console, is_tall: bool) -> Vec<Line> {
    let Some(finding) = selected(console) else {
        return console.detail().map(|doc| doc.lines().split_off(1)).unwrap_or_default();
    };
    let mut doc = Doc::default();
    let chain = finding.chain();
    doc.chain(if is_tall { &chain } else { &chain[..chain.len().min(1)] });
    if is_tall || chain.is_empty() {
        finding.evidence().iter().for_each(|line| _ = doc.line(Role::Bullet, line));
    }
    doc.lines()
}

pub fn pane_with_preview(canvas: &mut Canvas<'_>, area: Rect, console: &mut Console) {
    let listing = &console.listings[console.pane];
    let needed =
        listing.rows.iter().take(area.height.into()).map(|row| row.lines.len()).sum::<usize>()
            as u16
            + 3;
    // The preview takes the room that the rows leave, and on a tall screen half of it in any case.
    let height = if area.height >= TALL { needed.min(area.height / 2) } else { needed };
    let preview = if height + 6 <= area.height { console.detail() } else { None };
    let [top, bottom] =
        Layout::vertical([Length(if preview.is_some() { height } else { area.height }), Fill(1)])
            .areas(area);
    console.page_height = grid::listing(
        canvas,
        top,
        console.current(),
        &console.scene,
        &mut console.listings[console.pane],
        true,
    );
    if let Some(doc) = preview {
        let inner = canvas.frame(bottom, "Detail", None, false);
        let lines = doc.lines();
        canvas.put_lines(
            inner,
            canvas.wrap(&lines[..lines.len().min(inner.height.into())], inner.width),
        );
    }
}
