//! Text files as people save them, and errors that point into them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;

use super::ConfigError;

const SIZE_LIMIT: u64 = 1 << 20;

/// `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, ConfigError> {
    let failed =
        |why: &dyn std::fmt::Display| ConfigError(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(failed(&error)),
        Ok(size) if size as u64 > SIZE_LIMIT => {
            return Err(failed(&"it is over the limit of 1 MiB"));
        }
        Ok(_) => {}
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| failed(&"it is not UTF-8; save it in that encoding"))?;
    Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
}

/// Parses a file whose format is at `current`; one with no `version` is taken to be at 1.
pub fn parse_toml<T: DeserializeOwned>(
    path: &Path,
    text: &str,
    current: i64,
) -> Result<T, ConfigError> {
    let locate = |error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|&byte| byte == b'\n')
            .count();
        // A type error quotes its value, which on such a line may be a password.
        let is_secret = text
            .lines()
            .nth(line)
            .is_some_and(|line| line.contains("password") || line.contains('@'));
        let cause = match error.message().split_once(", expected") {
            Some((found, expected)) if is_secret && found.starts_with("invalid") => {
                format!("expected{expected}")
            }
            _ => error.message().into(),
        };
        ConfigError(format!("{}, line {}: {cause}", path.display(), line + 1))
    };
    let table: toml::Table = toml::from_str(text).map_err(locate)?;
    match table.get("version").and_then(toml::Value::as_integer) {
        Some(version) if !(1..=current).contains(&version) => Err(ConfigError(format!(
            "{} has version {version}, and this chtriage reads up to version {current}",
            path.display()
        ))),
        _ => toml::from_str(text).map_err(locate),
    }
}
