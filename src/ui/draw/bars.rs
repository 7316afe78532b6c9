//! The header, the tabs or the trail, and the footer.

use ratatui::{layout::Rect, style::Modifier};

use super::canvas::Canvas;
use crate::{
    actions::Permission,
    model::{Status, text::count},
    ui::{
        cell::{Cell, Line},
        console::{Console, Context, Overlay},
        dialog::Dialog,
        layout::text::{clip, clip_middle, width_of},
        place::{Hit, PaneId},
        scene::Scene,
        theme::Tone,
    },
};

pub fn header(canvas: &mut Canvas<'_>, area: Rect, console: &Console) {
    let (history, room) = (&console.scene.history, usize::from(area.width));
    let (nodes, shards) = (history.topology.members.len(), history.topology.shards().count());
    let up = history.nodes().filter(|node| node.is_up()).count();
    let (status, tone) = match console.scene.diagnosis.status() {
        Status::Critical => ("✖ critical", Tone::Critical),
        Status::Warning => ("▲ warning", Tone::Warning),
        Status::Ok => ("✔ ok", Tone::Ok),
        Status::Unknown => ("? unknown", Tone::Unknown),
    };
    let run = console.hidden_run.as_ref().map(Dialog::flag);
    let flags = [console.recording.as_deref(), console.held.as_ref().map(|_| "PAUSED"), run];
    let padded = |text: &str, tone| Cell::toned(format!(" {text} "), tone);
    let mut right: Line =
        flags.into_iter().flatten().map(|flag| padded(flag, Tone::Critical)).collect();
    right.push(match &console.context {
        Context { playback: Some(playback), .. } => padded(&playback.label(), Tone::Badge),
        Context { permission: Some(Permission::Granted), .. } => padded("ACTIONS ON", Tone::Badge),
        _ => padded("VIEW ONLY", Tone::Muted),
    });
    let mut left = vec![
        padded("chtriage", Tone::Key),
        padded(
            &clip(history.topology.cluster.as_deref().unwrap_or("server"), room / 6),
            Tone::Title,
        ),
        padded(&format!("{up}/{nodes} up"), if up == nodes { Tone::Text } else { Tone::Unknown }),
        padded(status, tone),
    ];
    let clock = padded(&format!("{} UTC", history.now.time_of_day()), Tone::Muted);
    let shape = padded(&count(shards, "shard"), Tone::Muted);
    let spare = room.saturating_sub(width_of(&left) + width_of(&right));
    if spare >= clock.text.len() + shape.text.len() {
        left.insert(2, shape);
    }
    right.extend((spare >= clock.text.len()).then_some(clock));
    canvas.bar(area);
    let taken = width_of(&right).min(room) as u16;
    canvas.put(Rect { width: area.width - taken, ..area }, &left);
    canvas.put(Rect { x: area.right() - taken, width: taken, ..area }, &right);
}

/// Names are never shortened. The panes that have no tab, or no room for it, are counted.
pub fn tabs(canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, current: PaneId) {
    let tab = |id: PaneId| {
        let digit =
            if id.position() > PaneId::NUMBERED { " ".into() } else { format!(" {} ", id.digit()) };
        let name =
            Cell::toned(id.pane().tab(), if id == current { Tone::Title } else { Tone::Muted });
        (vec![Cell::toned(digit, Tone::Key), name, " ".into()], Hit::Go(id.into()))
    };
    let counter = |number: usize| {
        (vec![Cell::toned(" :", Tone::Key), Cell::muted(format!(" {number} more"))], Hit::GoTo)
    };
    let mut room = usize::from(area.width).saturating_sub(width_of(&counter(PaneId::TABS.len()).0));
    let mut shown = Vec::new();
    for &id in [current].iter().chain(scene.tabs().iter().filter(|&&id| id != current)) {
        let width = width_of(&tab(id).0);
        if width > room && id != current {
            break;
        }
        room = room.saturating_sub(width);
        shown.push(id);
    }
    shown.sort_by_key(|id| id.position());
    let mut parts: Vec<_> = shown.iter().copied().map(tab).collect();
    if shown.len() < PaneId::TABS.len() {
        parts.push(counter(PaneId::TABS.len() - shown.len()));
    }
    for (own, id) in put_parts(canvas, area, parts).into_iter().zip(shown) {
        if id == current {
            let name = Rect { x: own.x + 1, width: own.width.saturating_sub(2), ..own };
            canvas.paint(name, Modifier::UNDERLINED);
        }
    }
}

/// The earliest steps give way first, and are counted.
pub fn trail(canvas: &mut Canvas<'_>, area: Rect, names: Vec<String>) {
    let (room, last) = (usize::from(area.width), names.len() - 1);
    let crumb = |depth: usize| {
        let name = clip_middle(&names[depth], if depth == last { room * 2 / 3 } else { room / 3 });
        let name = Cell::toned(name, if depth == last { Tone::Title } else { Tone::Muted });
        (
            vec![Cell::toned(if depth == 0 { " " } else { " › " }, Tone::Key), name],
            Hit::Crumb(depth),
        )
    };
    let parts = |first: usize| {
        let earlier =
            (first > 0).then(|| (vec![Cell::muted(format!(" +{first} earlier"))], Hit::Crumb(0)));
        earlier.into_iter().chain((first..=last).map(crumb)).collect::<Vec<_>>()
    };
    let fits =
        |&first: &usize| parts(first).iter().map(|(line, _)| width_of(line)).sum::<usize>() <= room;
    put_parts(canvas, area, parts((0..last).find(fits).unwrap_or(last)));
}

/// Side by side. Returns the area of each.
fn put_parts(canvas: &mut Canvas<'_>, mut area: Rect, parts: Vec<(Line, Hit)>) -> Vec<Rect> {
    let put = |(line, hit): (Line, Hit)| {
        let own = Rect { width: width_of(&line).min(area.width.into()) as u16, ..area };
        canvas.put(own, &line);
        canvas.hits.push((own, hit));
        (area.x, area.width) = (own.right(), area.width - own.width);
        own
    };
    parts.into_iter().map(put).collect()
}

pub fn footer(canvas: &mut Canvas<'_>, area: Rect, console: &Console) {
    canvas.bar(area);
    if let Some(message) = &console.message {
        return canvas.put(area, &[Cell::toned(format!(" {message}"), Tone::Key)]);
    }
    let hint = |(key, word): (String, &str)| {
        [Cell::toned(format!(" {key} "), Tone::Key), Cell::muted(format!("{word} "))]
    };
    let mut hints: Vec<_> = console.layer().hints().into_iter().map(hint).collect();
    // The last two are the help, which has all the others, and the way out.
    while hints.len() > 2 && width_of(&hints.concat()) > area.width.into() {
        hints.remove(hints.len() - 3);
    }
    let mut line = hints.concat();
    if let Some(Overlay::Filter) = console.overlay {
        let room = usize::from(area.width).saturating_sub(width_of(&line) + 3);
        let filter = console.trail.current.filter().shown(room);
        line.insert(0, Cell::toned(format!(" /{filter:room$} "), Tone::Key));
    }
    canvas.put(area, &line);
}
