//! The header, the tabs and the footer.

use std::cmp::Ordering;

use ratatui::{
    layout::Rect,
    style::Modifier,
    text::{Line, Span},
};

use super::{Canvas, text::clip};
use crate::{
    actions::Permission,
    model::{Status, text::count},
    ui::{
        keys,
        panes::{NUMBERED_PANES, PANES},
        state::{Console, Overlay},
        theme::Tone,
    },
};

pub fn header(canvas: &mut Canvas<'_>, area: Rect, console: &Console) {
    let (history, diagnosis) = (&console.scene.history, &console.scene.diagnosis);
    let (nodes, shards) = (history.topology.members.len(), history.topology.shards().count());
    let up = history.nodes().filter(|node| node.is_up()).count();
    let is_even = history.topology.shards().all(|shard| shard.len() * shards == nodes);
    let shape = match nodes.checked_div(shards).filter(|_| is_even) {
        Some(replicas) if area.width >= 110 => {
            format!("{} × {}", count(shards, "shard"), count(replicas, "replica"))
        }
        Some(replicas) => format!("{shards}×{replicas}"),
        None => count(shards, "shard"),
    };
    let (status, tone) = match diagnosis.status() {
        Status::Critical => ("✖ critical", Tone::Critical),
        Status::Warning => ("▲ warning", Tone::Warning),
        Status::Ok => ("✔ ok", Tone::Ok),
        Status::Unknown => ("? unknown", Tone::Unknown),
    };
    let mode = match (&console.playback, &console.permission) {
        (Some(playback), _) => (playback.label(), Tone::Badge),
        (None, Some(Permission::Granted)) => ("ACTIONS ON".into(), Tone::Badge),
        (None, _) => ("VIEW ONLY".into(), Tone::Muted),
    };
    let flags = console
        .recording
        .as_deref()
        .into_iter()
        .chain(console.held.as_ref().map(|_| "PAUSED"))
        .chain(
            console
                .hidden_run
                .as_ref()
                .map(|run| if run.is_running() { "R: RUNNING" } else { "R: RUN ENDED" }),
        );
    let mut right: Vec<_> =
        flags.map(|flag| canvas.span(&format!(" {flag} "), Tone::Critical)).collect();
    right.push(canvas.span(&format!(" {} ", mode.0), mode.1));
    right.extend(
        (area.width >= 76)
            .then(|| canvas.span(&format!(" {} UTC ", history.now.time_of_day()), Tone::Muted)),
    );
    let left = vec![
        canvas.span(" chtriage ", Tone::Key),
        canvas.span(
            &format!(
                " {} ",
                clip(
                    history.topology.cluster.as_deref().unwrap_or("server"),
                    usize::from(area.width / 6)
                )
            ),
            Tone::Title,
        ),
        canvas.span(&format!(" {shape} "), Tone::Muted),
        canvas.span(
            &format!(" {up}/{nodes} up "),
            if up == nodes { Tone::Text } else { Tone::Unknown },
        ),
        canvas.span(&format!(" {status}"), tone),
    ];
    canvas.buffer.set_style(area, canvas.theme.style(Tone::Bar));
    let taken = right.iter().map(Span::width).sum::<usize>() as u16;
    canvas.put(Rect { width: area.width.saturating_sub(taken), ..area }, left);
    canvas.put(area, Line::from(right).right_aligned());
}

pub fn tabs(canvas: &mut Canvas<'_>, area: Rect, current: usize) {
    let key = |index: usize| match index.cmp(&NUMBERED_PANES) {
        Ordering::Less => format!("{} ", index + 1),
        Ordering::Equal => "0 ".into(),
        Ordering::Greater => String::new(),
    };
    // Other panes' names get shorter until all fit, and never run together.
    let name = |index: usize, most: usize| {
        let name = PANES[index].tab();
        if index == current { name } else { &name[..name.len().min(most)] }
    };
    let width = |most| {
        (0..PANES.len()).map(|index| 1 + key(index).len() + name(index, most).len()).sum::<usize>()
    };
    let most = [usize::MAX, 6, 4, 3]
        .into_iter()
        .find(|&most| width(most) <= area.width.into())
        .unwrap_or(0);
    let mut spans = Vec::new();
    for index in 0..PANES.len() {
        spans.push(canvas.span(&format!(" {}", key(index)), Tone::Key));
        spans.push(if index == current {
            canvas.span(name(index, most), Tone::Title).patch_style(Modifier::UNDERLINED)
        } else {
            canvas.span(name(index, most), Tone::Muted)
        });
    }
    canvas.put(area, spans);
}

pub fn footer(canvas: &mut Canvas<'_>, area: Rect, console: &Console) {
    canvas.buffer.set_style(area, canvas.theme.style(Tone::Bar));
    let hints = match (&console.message, &console.overlay) {
        (Some(message), _) => {
            return canvas.put(
                area,
                canvas.span(&clip(&format!(" {message}"), area.width.into()), Tone::Key),
            );
        }
        (_, Some(Overlay::Filter)) => {
            return canvas.put(
                area,
                canvas.span(&format!(" /{}█", console.listings[console.pane].filter), Tone::Key),
            );
        }
        (_, Some(Overlay::Dialog(dialog))) => dialog.hints(),
        (_, Some(Overlay::Menu { .. })) => {
            vec![("enter", "show the plan"), ("↑↓", "choose"), ("esc", "close")]
        }
        (_, Some(Overlay::Page { row: Some(_), .. })) => {
            vec![("f", "fix"), ("a", "actions"), ("y", "copy"), ("↑↓", "scroll"), ("esc", "close")]
        }
        (_, Some(_)) => vec![("↑↓", "scroll"), ("esc", "close")],
        (_, None) => keys::hints(),
    };
    let spans = hints.into_iter().flat_map(|(key, word)| {
        [canvas.span(&format!(" {key} "), Tone::Key), canvas.span(&format!("{word} "), Tone::Muted)]
    });
    let spans: Vec<_> = spans.collect();
    canvas.put(area, spans);
}
