//! The overview: the findings, why the selected one stands, and the other panes in the room that is left.

use ratatui::layout::Rect;

use super::{
    canvas::{BOX, Canvas, inside, take, unshown},
    cards::Cards,
    list::{self, TALL},
};
use crate::{
    diagnosis::{Account, PromiseState, promises},
    model::ChainLink,
    repairs,
    report::{Doc, Role},
    ui::{
        cell::{Cell, Line},
        layout::text,
        listing::Listing,
        place::{Hit, Place},
        scene::Scene,
        theme::Tone,
        vitals::{self, Vitals},
    },
};

/// However little room there is, this much of a chain's first path shows.
const LONGEST_PATH: usize = 5;

/// The selected finding's chain and evidence.
#[derive(Default)]
struct Why {
    lines: Vec<(Line, Place)>,
    /// How many of them lead down to the first root cause.
    least: usize,
    chain_lines: usize,
    /// Takes the place of those, if there is room for all of it.
    wrapped_chain: Vec<(Line, Place)>,
    cure: Option<String>,
}

pub fn draw(
    canvas: &mut Canvas<'_>,
    mut area: Rect,
    scene: &Scene,
    listing: &mut Listing,
    vitals: &Vitals,
) {
    let whole = usize::from(area.height);
    let boxed = |lines: usize| if lines == 0 { 0 } else { lines + BOX.1 };
    let why = why(scene, listing, inside(area)).unwrap_or_default();
    let mut cards = Cards::of(scene, listing.filter.text(), area);
    let trends = if listing.filter.text().is_empty() {
        vitals.lines(&scene.history, inside(area))
    } else {
        Vec::new()
    };

    // Each takes the least that it needs, in the order in which it matters. Then each grows.
    let all_findings = boxed(list::lines_needed(scene, listing, area));
    let all_why = boxed(why.wrapped_chain.len() + why.lines.len() - why.chain_lines);
    let least_why = boxed(if whole >= TALL {
        why.lines.len().min(whole / 4).max(why.least)
    } else {
        why.least
    });
    let mut findings = all_findings
        .min(whole / 2)
        .min(whole.saturating_sub(least_why + cards.least()))
        .max(boxed(1));
    let mut why_height = least_why.min(whole.saturating_sub(findings));
    let mut left = whole.saturating_sub(findings + why_height);
    let is_calm = scene.alarms().next().is_none();
    let fitting_trends =
        |room: usize| Some(boxed(trends.len())).filter(|&height| height <= room).unwrap_or(0);
    let promised = if is_calm && listing.filter.text().is_empty() {
        promised(scene, inside(area), left.saturating_sub(cards.least()))
    } else {
        Vec::new()
    };
    left -= boxed(promised.len());
    let mut trends_height =
        if is_calm { fitting_trends(left.saturating_sub(cards.least())) } else { 0 };
    left -= trends_height;
    left -= cards.arrange(left, findings == all_findings);
    for (height, wanted) in [(&mut findings, all_findings), (&mut why_height, all_why)] {
        let more = wanted.saturating_sub(*height).min(left);
        (*height, left) = (*height + more, left - more);
    }
    if !is_calm {
        trends_height = fitting_trends(left);
    }

    list::draw(canvas, take(&mut area, findings), scene, listing, false);
    draw_why(canvas, take(&mut area, why_height), why, cards.left_out());
    if is_calm {
        let inner =
            canvas.frame(take(&mut area, boxed(promised.len())), "What was checked", &[], false);
        canvas.put_lines(inner, promised);
        draw_trends(canvas, take(&mut area, trends_height), &trends);
    }
    cards.draw(canvas, &mut area);
    if !is_calm {
        draw_trends(canvas, take(&mut area, trends_height), &trends);
    }
}

/// The five promises in full, or in a line each, or not at all, as `room` allows for their box.
fn promised(scene: &Scene, width: usize, room: usize) -> Vec<Line> {
    if !scene.diagnosis.sees_a_node {
        return Vec::new();
    }
    let sentence = |account: &Account| {
        let mark = if account.state == PromiseState::Checked { '✔' } else { '?' };
        format!("{mark} {}: {}", account.promise, account.in_words())
    };
    let sentences: Vec<_> = promises(scene).iter().map(sentence).collect();
    let lines = |most| -> Vec<Line> {
        let pieces = sentences.iter().flat_map(|words| text::words_within(words, width, most));
        pieces.map(|piece| vec![piece.into()]).collect()
    };
    let (whole, brief) = (lines(usize::MAX), lines(1));
    if whole.len() + BOX.1 <= room / 2 {
        whole
    } else if brief.len() + BOX.1 <= room {
        brief
    } else {
        Vec::new()
    }
}

fn why(scene: &Scene, listing: &Listing, width: usize) -> Option<Why> {
    let (item, row) = listing.selected()?;
    let place = row.place(listing.pane);
    let wrapped = |doc: &Doc, skipped| {
        text::wrap(&doc.lines()[skipped..], width).into_iter().map(|line| (line, place.clone()))
    };
    let Some(finding) = row.focus.finding.as_ref().and_then(|id| scene.diagnosis.finding(id))
    else {
        let lines: Vec<_> = wrapped(&listing.pane.pane().detail(scene, item)?, 1).collect();
        return Some(Why { least: lines.len().min(3), lines, ..Why::default() });
    };
    let chain = finding.chain();
    let chain = ChainLink::lines(&chain);
    let mut lines: Vec<_> = chain
        .iter()
        .map(|line| (text::unwrapped(&line.into()), Place::from(&line.link.referent)))
        .collect();
    let mut wrapped_chain = Vec::new();
    for line in &chain {
        let pieces = text::wrap(&[line.into()], width).into_iter();
        wrapped_chain.extend(pieces.map(|piece| (piece, Place::from(&line.link.referent))));
    }
    let mut evidence = Doc::default();
    finding.evidence().into_iter().for_each(|line| _ = evidence.line(Role::Bullet, line));
    lines.extend(wrapped(&evidence, 0));
    let least = chain.iter().position(|line| line.link.is_root_cause()).map_or(3, |root| root + 1);
    let cure = if finding.is_alarm() {
        repairs::recommended(finding).map(|action| action.to_string())
    } else {
        None
    };
    Some(Why {
        least: least.min(LONGEST_PATH).min(lines.len()),
        chain_lines: chain.len(),
        wrapped_chain,
        lines,
        cure,
    })
}

fn draw_why(canvas: &mut Canvas<'_>, area: Rect, mut why: Why, left_out: Option<Cell>) {
    if why.wrapped_chain.len() + BOX.1 <= area.height.into() {
        let cut = ..std::mem::replace(&mut why.chain_lines, why.wrapped_chain.len());
        why.lines.splice(cut, why.wrapped_chain);
    }
    let hidden = why.lines.len().saturating_sub(usize::from(area.height).saturating_sub(BOX.1));
    let cure = why.cure.map(|cure| Cell::toned(format!("f: {cure}"), Tone::Key));
    let notes: Vec<_> = unshown(hidden, "line").into_iter().chain(left_out).chain(cure).collect();
    let inner = canvas.frame(area, "Why", &notes, false);
    let ends_in_the_evidence = hidden > 0 && usize::from(inner.height) > why.chain_lines;
    for (area, (mut line, place)) in inner.rows().zip(why.lines) {
        line.extend(
            (ends_in_the_evidence && area.bottom() == inner.bottom()).then(|| Cell::muted(" …")),
        );
        canvas.put(area, &line);
        canvas.hits.push((area, Hit::Go(place)));
    }
}

fn draw_trends(canvas: &mut Canvas<'_>, area: Rect, lines: &[Line]) {
    let title =
        format!("The cluster, with trends of up to {} minutes", vitals::WINDOW.as_secs() / 60);
    let inner = canvas.frame(area, &title, &[], false);
    canvas.put_lines(inner, lines.iter().cloned());
}
