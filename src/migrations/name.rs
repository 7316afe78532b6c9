//! What a migration's file name says.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Runner;

/// In the order in which files of one version run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Up,
    /// The whole schema up to its version: Flyway's baseline, or Atlas's checkpoint.
    Checkpoint,
    /// It runs after all the others, whenever its text has changed.
    Repeatable,
    Down,
}

/// Numbers that are compared as such: 2 comes before 10, and 01.0 is 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u128>);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = Vec::new();
        for number in text.split(['.', '_']) {
            numbers.push(number.parse().ok()?);
        }
        while numbers.last() == Some(&0) {
            numbers.pop();
        }
        Some(Self(numbers))
    }
}

pub struct Name {
    pub role: Role,
    pub version: Option<Version>,
    /// Where the name alone tells.
    pub runner: Option<Runner>,
}

impl Name {
    pub fn of(name: &str) -> Self {
        static FLYWAY: LazyLock<Regex> =
            LazyLock::new(|| super::script::pattern(r"^([VUB])(\d+(?:[._]\d+)*)(?:__|\.sql$)"));
        let flyway = Some(Runner::Flyway);
        if let Some(found) = FLYWAY.captures(name) {
            let role = match &found[1] {
                "V" => Role::Up,
                "B" => Role::Checkpoint,
                _ => Role::Down,
            };
            return Self { role, version: Version::parse(&found[2]), runner: flyway };
        }
        if name.starts_with("R__") {
            return Self { role: Role::Repeatable, version: None, runner: flyway };
        }
        let digits = name.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let version = Version::parse(digits);
        let (role, is_paired) = match name.to_lowercase().rsplit('.').nth(1) {
            Some("down") => (Role::Down, true),
            Some("up") => (Role::Up, true),
            _ => (Role::Up, false),
        };
        let runner =
            if is_paired && version.is_some() { Some(Runner::GolangMigrate) } else { None };
        Self { role, version, runner }
    }
}
