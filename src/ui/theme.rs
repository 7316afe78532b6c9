//! Styles, named by meaning.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ratatui::style::{Color, Modifier, Style};
use serde::{Deserialize, Deserializer, de::Error};
use strum::EnumCount;

use crate::config::{ConfigError, config_folder, file};

const VERSION: i64 = 1;
const BUILT_IN: [(&str, &str); 5] = [
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("colour-blind-safe", include_str!("../../themes/colour-blind-safe.toml")),
    ("terminal", include_str!("../../themes/terminal.toml")),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, EnumCount)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    #[default]
    Text,
    Muted,
    Title,
    Border,
    Focus,
    Selection,
    Bar,
    Key,
    Ok,
    Info,
    Warning,
    Critical,
    Unknown,
    Code,
    Badge,
}

#[derive(Clone, Debug, Default)]
pub struct Theme {
    pub name: String,
    styles: [Style; Tone::COUNT],
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ThemeFile {
    #[serde(rename = "version")]
    _version: u32,
    base: Option<toml::Spanned<String>>,
    styles: BTreeMap<Tone, StyleFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StyleFile {
    #[serde(deserialize_with = "colour")]
    fg: Option<Color>,
    #[serde(deserialize_with = "colour")]
    bg: Option<Color>,
    bold: Option<bool>,
    dim: Option<bool>,
    italic: Option<bool>,
    underlined: Option<bool>,
    reversed: Option<bool>,
}

fn colour<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Color>, D::Error> {
    let text = String::deserialize(from)?;
    let unknown = || {
        Error::custom(format!(
            "`{text}` is no colour; write a name such as \"red\", \"#rrggbb\", or \"0\" to \"255\""
        ))
    };
    text.is_ascii().then(|| text.parse().ok()).flatten().map(Some).ok_or_else(unknown)
}

impl Theme {
    pub fn style(&self, tone: Tone) -> Style {
        self.styles[tone as usize]
    }

    pub fn built_in() -> Vec<Self> {
        BUILT_IN.iter().filter_map(|(name, _)| Self::named(name)).collect()
    }

    /// A file, a file of that name in the user's `themes` folder, or a built-in theme.
    pub fn find(name: &str) -> Result<Self, ConfigError> {
        let is_path = name.contains('/') || name.ends_with(".toml");
        let path = if is_path {
            Some(PathBuf::from(name))
        } else {
            config_folder().map(|folder| folder.join("themes").join(format!("{name}.toml")))
        };
        if let Some(path) = path
            && let Some(text) = file::read(&path)?
        {
            return Self::parse(&path, &text);
        }
        Self::named(name).ok_or_else(|| {
            ConfigError(format!(
                "there is no theme {name}; give a TOML file, or one of {}",
                Self::names()
            ))
        })
    }

    fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let own: ThemeFile = file::parse_toml(path, text, VERSION)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let base = match &own.base {
            Some(base) => Self::named(base.get_ref()).ok_or_else(|| {
                let line = text[..base.span().start].lines().count();
                ConfigError(format!(
                    "{}, line {line}: there is no theme {base} to build on; choose one of {}",
                    path.display(),
                    Self::names()
                ))
            })?,
            None => Self::named(&name).or_else(|| Self::named("dark")).unwrap_or_default(),
        };
        Ok(base.overlaid(&name, own))
    }

    pub fn named(name: &str) -> Option<Self> {
        let wanted = name.replace("color-", "colour-");
        let &(name, text) = BUILT_IN.iter().find(|(name, _)| *name == wanted)?;
        Some(Self::default().overlaid(name, file::parse_toml(Path::new(name), text, VERSION).ok()?))
    }

    fn names() -> String {
        BUILT_IN.map(|(name, _)| name).join(", ")
    }

    fn overlaid(mut self, name: &str, file: ThemeFile) -> Self {
        for (tone, own) in file.styles {
            let style = &mut self.styles[tone as usize];
            (style.fg, style.bg) = (own.fg.or(style.fg), own.bg.or(style.bg));
            for (modifier, wanted) in [
                (Modifier::BOLD, own.bold),
                (Modifier::DIM, own.dim),
                (Modifier::ITALIC, own.italic),
                (Modifier::UNDERLINED, own.underlined),
                (Modifier::REVERSED, own.reversed),
            ] {
                wanted.inspect(|&wanted| style.add_modifier.set(modifier, wanted));
            }
        }
        Self { name: name.into(), ..self }
    }

    pub fn map_colours(mut self, change: impl Fn(Color) -> Option<Color>) -> Self {
        for style in &mut self.styles {
            (style.fg, style.bg) = (style.fg.and_then(&change), style.bg.and_then(&change));
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_theme_names_every_style() {
        for (name, text) in BUILT_IN {
            let theme: ThemeFile = file::parse_toml(Path::new(name), text, VERSION).unwrap();
            assert_eq!(theme.styles.len(), Tone::COUNT, "{name}");
        }
    }

    #[test]
    fn version_1_overrides_only_what_it_names() {
        let own =
            Theme::parse(Path::new("own.toml"), include_str!("../../tests/samples/theme-v1.toml"))
                .unwrap();
        let light = Theme::named("light").unwrap();
        assert_eq!(
            own.style(Tone::Critical),
            Style::new().fg(Color::Rgb(255, 0, 255)).bold().underlined()
        );
        assert_eq!(own.style(Tone::Muted), Style::new().fg(Color::Indexed(244)).italic());
        assert_eq!(own.style(Tone::Text), light.style(Tone::Text));
    }

    #[test]
    fn a_mistake_gets_file_line_and_cause() {
        for (text, cause) in [
            ("[styles]\nok = { fg = \"grean\" }", "t.toml, line 2: `grean` is no colour"),
            ("[styles]\n\nokay = {}", "t.toml, line 3: unknown variant `okay`"),
            ("\nbase = \"drak\"", "t.toml, line 2: there is no theme drak"),
        ] {
            let error = Theme::parse(Path::new("t.toml"), text).unwrap_err().0;
            assert!(error.starts_with(cause), "{error}");
        }
    }
}
