//! What a migration runner has written down of its own work.

use serde::{Deserialize, Serialize};

use super::ServerTime;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
pub enum Runner {
    #[strum(to_string = "golang-migrate")]
    GolangMigrate,
    #[strum(to_string = "goose")]
    Goose,
    #[strum(to_string = "dbmate")]
    Dbmate,
    Flyway,
    Atlas,
    Liquibase,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub runner: Runner,
    /// The last word on each migration.
    pub records: Vec<Record>,
    /// When its latest row was written. It is read only for a dirty ledger, and not every runner notes it.
    #[serde(default)]
    pub written: ServerTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// A version, or Liquibase's `author:id`. Empty for a repeatable migration.
    pub key: String,
    /// Empty where the runner keeps none.
    pub file: String,
    pub checksum: Option<i32>,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Applied,
    /// It stands for every earlier version too.
    AppliedUpTo,
    /// It began, and failed or has yet to end.
    Dirty,
    Undone,
}

impl Runner {
    /// What its ledger is called unless it is told otherwise. Two runners share a name.
    pub fn ledger_name(self) -> &'static str {
        match self {
            Self::GolangMigrate | Self::Dbmate => "schema_migrations",
            Self::Goose => "goose_db_version",
            Self::Flyway => "flyway_schema_history",
            Self::Atlas => "atlas_schema_revisions",
            Self::Liquibase => "DATABASECHANGELOG",
        }
    }

    /// How a dirty record is cleared.
    pub fn way_out(self) -> &'static str {
        match self {
            Self::GolangMigrate => {
                "Finish or undo it by hand, then run `migrate force` with the last version that is whole."
            }
            Self::Flyway => "Undo what it did, then run `flyway repair`.",
            Self::Atlas => {
                "Mend the statement that failed, then run `atlas migrate apply`, which goes on from there."
            }
            Self::Goose | Self::Dbmate | Self::Liquibase => {
                "Finish or undo it by hand, then correct its row."
            }
        }
    }
}

impl Ledger {
    pub fn dirty(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| record.standing == Standing::Dirty)
    }
}

impl Record {
    pub fn name(&self) -> &str {
        if self.key.is_empty() { &self.file } else { &self.key }
    }
}
