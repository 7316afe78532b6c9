//! An open page.

use ratatui::layout::Rect;

use super::canvas::{BOX, Canvas, MARGIN, inside, scroll_notes};
use crate::ui::{
    cell::Cell,
    place::{Hit, Place},
    reading::Reading,
    scene::Scene,
};

pub fn text_size(area: Rect) -> (usize, usize) {
    (inside(area).saturating_sub(MARGIN), usize::from(area.height).saturating_sub(BOX.1))
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, reading: &mut Reading) {
    reading.resize(scene, text_size(area));
    let Reading { page, top, is_gone, .. } = &*reading;
    let below = page.lines.len().saturating_sub(top + text_size(area).1);
    let notes = scroll_notes(*top, below);
    let title = match &reading.place {
        _ if *is_gone => "This is gone. It last looked like this",
        Place::Finding(_) => "Finding",
        Place::Table(_) => "Table",
        Place::Node(_) => "Node",
        Place::Row(pane, ..) | Place::List(pane, _) => pane.pane().title(),
    };
    let title = match reading.filter.text() {
        "" => title.into(),
        filter => format!("{title}  /{filter}"),
    };
    let inner = canvas.frame(area, &title, &notes, !is_gone);
    let selected = reading.selected().map(|link| link.line);
    for (area, (number, line)) in inner.rows().zip(page.lines.iter().enumerate().skip(*top)) {
        let link = page.links.iter().position(|link| link.line == number);
        let faded =
            is_gone.then(|| line.iter().map(|cell| Cell::muted(&cell.text)).collect::<Vec<_>>());
        canvas.put_choice(
            area,
            faded.as_ref().unwrap_or(line),
            selected == Some(number),
            if link.is_some() { '›' } else { ' ' },
        );
        canvas.hits.extend(link.map(|link| (area, Hit::Choice(link))));
    }
    if !is_gone {
        canvas.wants.extend(page.wants.iter().cloned());
    }
}
