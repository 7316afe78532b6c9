//! What the terminal can show: its colours, and its characters.

use ratatui::{buffer::Buffer, style::Color};

use super::theme::Theme;
use crate::{config::ConfigError, model::text::is_unsafe};

#[derive(Clone)]
pub struct Appearance {
    /// The first is in use. There is always one.
    themes: Vec<Theme>,
    ascii: bool,
    pub uses_mouse: bool,
}

impl Appearance {
    pub fn new(theme: Option<&str>, ascii: bool) -> Result<Self, ConfigError> {
        let chosen = Theme::find(theme.unwrap_or("dark"))?;
        let others = Theme::built_in()
            .into_iter()
            .filter(|theme| theme.name != chosen.name)
            .collect::<Vec<_>>();
        Ok(Self { themes: [chosen].into_iter().chain(others).collect(), ascii, uses_mouse: true })
    }

    /// As `new`, within what the environment says of the terminal.
    pub fn for_terminal(theme: Option<&str>, ascii: bool) -> Result<Self, ConfigError> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let mut appearance = Self::new(theme, ascii)?;
        if !variable("NO_COLOR").is_empty() {
            // Only this theme marks the selection by other means than a colour.
            let plain = Theme::named("terminal").into_iter();
            appearance.themes = plain.map(|theme| theme.map_colours(|_| None)).collect();
        } else if !matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit") {
            appearance.themes = appearance
                .themes
                .into_iter()
                .map(|theme| theme.map_colours(|colour| Some(indexed(colour))))
                .collect();
        }
        Ok(appearance)
    }

    pub(super) fn theme(&self) -> &Theme {
        &self.themes[0]
    }

    pub(super) fn next_theme(&mut self) {
        self.themes.rotate_left(1);
    }

    /// The last step of every frame, so that no pane can let a control character through.
    pub(super) fn finish(&self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if cell.symbol().contains(is_unsafe) {
                cell.set_char('?');
            } else if self.ascii && !cell.symbol().is_ascii() {
                cell.set_char(cell.symbol().chars().next().map_or('?', to_ascii));
            }
        }
    }
}

fn to_ascii(symbol: char) -> char {
    match symbol {
        '─' | '•' | '▃' | '▄' => '-',
        '│' => '|',
        '╭' | '╮' | '╰' | '╯' | '├' | '✔' => '+',
        '└' => '`',
        '✖' => 'X',
        '×' => 'x',
        '▲' | '≠' => '!',
        '●' | '▇' | '█' => '#',
        '○' => 'o',
        '▶' | '→' => '>',
        '›' => ':',
        '←' | '◀' => '<',
        '↑' => '^',
        '↓' => 'v',
        '…' => '~',
        '·' => '.',
        '▁' | '▂' => '_',
        '▅' | '▆' => '=',
        _ => '?',
    }
}

/// The nearest of the 256 colours that every terminal has: a grey, or one of the 6×6×6 cube.
fn indexed(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else { return colour };
    let level = |step: i32| if step == 0 { 0 } else { 55 + 40 * step };
    let distance = |index: &u8| {
        let index = i32::from(*index);
        let (cube, grey) = (index - 16, 8 + 10 * (index - 232));
        let rgb =
            if index >= 232 { [grey; 3] } else { [cube / 36, cube / 6 % 6, cube % 6].map(level) };
        rgb.iter()
            .zip([red, green, blue])
            .map(|(near, own)| (near - i32::from(own)).pow(2))
            .sum::<i32>()
    };
    Color::Indexed((16..=255).min_by_key(distance).unwrap_or(16))
}
