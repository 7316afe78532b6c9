//! Fitting text into a box.

use ratatui::{layout::Rect, text::Line};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Canvas;
use crate::{
    report::{self, Role},
    ui::theme::Tone,
};

pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}

pub fn tone_of(role: Role) -> Tone {
    match role {
        Role::Heading => Tone::Title,
        Role::Text | Role::Bullet => Tone::Text,
        Role::Code => Tone::Code,
        Role::Success => Tone::Ok,
        Role::Warning | Role::Root => Tone::Warning,
        Role::Failure => Tone::Critical,
    }
}

impl Canvas<'_> {
    /// Wrapped, with a hanging indent.
    pub(super) fn wrap(&self, lines: &[report::Line], width: u16) -> Vec<Line<'static>> {
        let mut wrapped = Vec::new();
        for report::Line { role, lead, text } in lines {
            let room = usize::from(width).saturating_sub(lead.width()).max(8);
            let options = textwrap::Options::new(room)
                .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
                .word_splitter(textwrap::WordSplitter::NoHyphenation)
                .word_separator(textwrap::WordSeparator::AsciiSpace);
            let lead_tone = if matches!(role, Role::Text | Role::Bullet | Role::Root) {
                Tone::Muted
            } else {
                tone_of(*role)
            };
            for (index, piece) in textwrap::wrap(text, options).iter().enumerate() {
                let lead = if index == 0 { lead.clone() } else { " ".repeat(lead.width()) };
                wrapped.push(Line::from(vec![
                    self.span(&lead, lead_tone),
                    self.span(piece, tone_of(*role)),
                ]));
            }
        }
        wrapped
    }

    pub(super) fn put_lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'static>>) {
        area.rows().zip(lines).for_each(|(row, line)| self.put(row, line));
    }

    pub(super) fn paragraph(&mut self, area: Rect, text: &str, tone: Tone) {
        let lines: Vec<_> = textwrap::wrap(text, usize::from(area.width.max(8)))
            .iter()
            .map(|line| self.span(line, tone).into())
            .collect();
        self.put_lines(area, lines);
    }
}
