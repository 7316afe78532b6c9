//! Shortening and wrapping. Whatever is cut leaves a `…`.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{
    model::text::printable,
    report::{self, Role},
    ui::{
        cell::{Cell, Line},
        theme::Tone,
    },
};

pub fn clip(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into();
    }
    fitting(text.chars(), width.saturating_sub(1)).chain((width > 0).then_some('…')).collect()
}

/// For names, which often differ only at their end.
pub fn clip_middle(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into();
    }
    let end: Vec<_> = fitting(text.chars().rev(), width / 2).collect();
    clip(&text, width - width / 2).chars().chain(end.into_iter().rev()).collect()
}

fn fitting(chars: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    let mut used = 0;
    chars.take_while(move |c| {
        used += c.width().unwrap_or(0);
        used <= width
    })
}

pub fn width_of(line: &[Cell]) -> usize {
    line.iter().map(|cell| printable(&cell.text).width()).sum()
}

pub fn clip_line(line: &[Cell], width: usize) -> Line {
    let (mut clipped, mut room) = (Line::new(), width);
    let is_cut = width_of(line) > width;
    for cell in line {
        let own = printable(&cell.text).width();
        if is_cut && own >= room {
            clipped.push(Cell::toned(clip(&format!("{} ", cell.text), room), cell.tone));
            break;
        }
        room -= own;
        clipped.push(cell.clone());
    }
    clipped
}

pub fn words(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width.max(8))
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .word_separator(textwrap::WordSeparator::AsciiSpace);
    textwrap::wrap(&printable(text), options).into_iter().map(Into::into).collect()
}

/// Wrapped into at most `most` lines.
pub fn words_within(text: &str, width: usize, most: usize) -> Vec<String> {
    let mut lines = words(text, width);
    if lines.len() > most {
        let rest = lines.split_off(most.saturating_sub(1)).join(" ");
        lines.push(clip(&rest, width));
    }
    lines
}

/// Wrapped, with a hanging indent.
pub fn wrap(lines: &[report::Line], width: usize) -> Vec<Line> {
    let mut wrapped = Vec::new();
    for line in lines {
        let indent = " ".repeat(line.lead.width());
        for (index, piece) in
            words(&line.text, width.saturating_sub(indent.len())).into_iter().enumerate()
        {
            wrapped.push(styled(line.role, if index == 0 { &line.lead } else { &indent }, piece));
        }
    }
    wrapped
}

pub fn unwrapped(line: &report::Line) -> Line {
    styled(line.role, &line.lead, line.text.clone())
}

fn styled(role: Role, lead: &str, text: String) -> Line {
    let (lead_tone, tone) = match role {
        Role::Text | Role::Bullet => (Tone::Muted, Tone::Text),
        Role::Root => (Tone::Muted, Tone::Warning),
        Role::Heading => (Tone::Title, Tone::Title),
        Role::Code => (Tone::Code, Tone::Code),
        Role::Success => (Tone::Ok, Tone::Ok),
        Role::Warning => (Tone::Warning, Tone::Warning),
        Role::Failure => (Tone::Critical, Tone::Critical),
    };
    vec![Cell::toned(lead, lead_tone), Cell::toned(text, tone)]
}

/// A shell command over as many lines as it takes, each but the last with its `\`.
pub fn continued(words: &[String], width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.width() + word.width() + 3 <= width => *line += &format!(" {word}"),
            Some(line) => {
                *line += " \\";
                lines.push(format!("   {word}"));
            }
            None => lines.push(format!(" {word}")),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_cut_fits_and_leaves_a_mark(texts in prop::collection::vec("[a 世\x1b]{0,9}", 1..4), width in 1..30usize) {
            let (whole, cells): (_, Line) = (texts.concat(), texts.into_iter().map(Cell::from).collect());
            let line = clip_line(&cells, width).into_iter().map(|cell| printable(&cell.text).into_owned()).collect();
            for cut in [clip(&whole, width), clip_middle(&whole, width), line] {
                prop_assert!(cut.width() <= width);
                prop_assert!(cut == printable(&whole) || cut.contains('…'), "{cut:?}");
            }
        }
    }
}
