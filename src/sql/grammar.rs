//! The one reading of a statement's words. It also takes text that a server has cut short.

use strum::IntoEnumIterator;

use super::{
    alter,
    cursor::Cursor,
    engine::known_settings,
    intent::{Alteration, Change, Command, Deed, Intent},
};
use crate::model::{Engine, Impact, Lock, SyncMode, TableName};

const TABLES: [&str; 5] = ["TEMPORARY TABLE", "TABLE", "VIEW", "MATERIALIZED VIEW", "DICTIONARY"];
/// What can be created, altered and dropped with no table's rows in it.
const ROWLESS: [&str; 10] = [
    "USER",
    "ROLE",
    "FUNCTION",
    "ROW POLICY",
    "POLICY",
    "QUOTA",
    "SETTINGS PROFILE",
    "PROFILE",
    "NAMED COLLECTION",
    "WORKLOAD",
];

pub struct Parser<'a> {
    pub at: Cursor<'a>,
    pub intent: Intent,
    /// Whether the statement goes on with text that is not read here.
    pub has_body: bool,
}

impl<'a> Parser<'a> {
    pub fn new(at: Cursor<'a>) -> Self {
        let intent = Intent {
            cluster: at.after("ON CLUSTER").and_then(|mut clause| clause.name()),
            settings: at.settings(),
            ..Intent::default()
        };
        Self { at, intent, has_body: true }
    }

    /// `None` leaves the cursor at what is not understood, and the intent as far as it was.
    pub fn statement(&mut self) -> Option<()> {
        self.intent.deed = if self.at.accept("SYSTEM") {
            self.system()?
        } else if self.at.accept("ALTER TABLE") {
            self.alter()?
        } else if self.at.accept("CREATE") || self.at.is_at("REPLACE") {
            self.create()?
        } else if self.at.is_at_any(&["DROP", "DETACH"]) {
            self.drop()?
        } else if self.at.accept_any(&["ATTACH", "UNDROP"]) {
            self.attach()?
        } else if self.at.accept("TRUNCATE") {
            self.truncate()?
        } else if self.at.accept_any(&[
            "RENAME TABLE",
            "RENAME DICTIONARY",
            "EXCHANGE TABLES",
            "EXCHANGE DICTIONARIES",
        ]) {
            self.renames()?
        } else if self.at.accept("INSERT INTO") {
            self.at.accept("TABLE");
            if !self.at.accept("FUNCTION") {
                self.target()?;
            }
            Deed::Insert
        } else if self.at.accept("DELETE FROM") {
            self.target()?;
            let condition = self.at.after("WHERE")?.until(Cursor::is_at_settings).written();
            self.only(
                Alteration::LightweightDelete,
                Impact::Removes,
                Change::Delete(condition.into()),
            )
        } else if self.at.accept("UPDATE") {
            self.target()?;
            self.only(Alteration::Partition, Impact::Changes, Change::Other)
        } else if self.at.accept("OPTIMIZE TABLE") {
            self.target()?;
            let has = |word| self.at.after(word).is_some();
            Deed::Optimize {
                is_final: has("FINAL"),
                removes_rows: has("DEDUPLICATE") || has("CLEANUP"),
            }
        } else {
            self.without_a_table()?
        };
        Some(())
    }

    fn without_a_table(&mut self) -> Option<Deed> {
        let mut query = self.at;
        while query.accept_symbol('(') {}
        Some(if query.is_at_any(&["SELECT", "WITH", "FROM"]) {
            Deed::Select
        } else if self.at.accept("SET") {
            self.intent.settings = self.at.assignments();
            Deed::Set
        } else if self.at.accept("USE") {
            self.has_body = false;
            self.at.accept("DATABASE");
            Deed::Use(self.at.name()?)
        } else if self
            .at
            .accept_any(&["GRANT", "REVOKE", "SHOW", "DESCRIBE", "DESC", "EXISTS", "EXPLAIN"])
        {
            Deed::Light
        } else if self.at.accept_any(&[
            "BACKUP",
            "RESTORE",
            "KILL",
            "CHECK",
            "RENAME DATABASE",
            "ALTER DATABASE",
        ]) {
            Deed::Other
        } else if self.at.accept("ALTER") && self.at.accept_any(&ROWLESS) {
            Deed::Light
        } else {
            return None;
        })
    }

    fn alter(&mut self) -> Option<Deed> {
        self.target()?;
        self.intent.deed = Deed::Alter(Alteration::Rewrite);
        match alter::commands(self.at) {
            Ok(commands) => self.intent.commands = commands,
            Err(unknown) => {
                self.at = unknown;
                return None;
            }
        }
        Some(Deed::Alter(self.intent.commands.iter().map(|command| command.waits_as).max()?))
    }

    fn create(&mut self) -> Option<Deed> {
        let replaces = self.at.accept_any(&["OR REPLACE", "REPLACE"]);
        if self.at.accept("DATABASE") || self.at.accept_any(&ROWLESS) {
            return Some(Deed::Light);
        }
        if self.at.accept("INDEX") {
            self.at = self.at.after("ON")?;
            self.target()?;
            return Some(self.only(Alteration::Metadata, Impact::Harmless, Change::Other));
        }
        let is_table = self.at.is_at_any(&TABLES[..2]);
        if !self.at.accept_any(&TABLES) {
            return None;
        }
        self.target()?;
        let mut engine = if is_table { None } else { Some(Engine::Other) };
        if is_table && let Some(mut clause) = self.at.after("ENGINE") {
            clause.accept_symbol('=');
            engine = clause.name().as_deref().map(Engine::of_family);
        }
        let (settings, is_filled) = (known_settings(self.at), self.at.after("SELECT").is_some());
        Some(Deed::Create { engine, settings, replaces, is_filled })
    }

    fn attach(&mut self) -> Option<Deed> {
        if self.at.accept("DATABASE") {
            return Some(Deed::Light);
        }
        if !self.at.accept_any(&TABLES) {
            return None;
        }
        self.target()?;
        Some(Deed::Attach)
    }

    fn drop(&mut self) -> Option<Deed> {
        let keeps_data = self.at.is_at("DETACH");
        self.at.name();
        if self.at.accept_any(&ROWLESS) {
            return Some(Deed::Light);
        }
        if self.at.accept("INDEX") {
            self.at = self.at.after("ON")?;
            self.target()?;
            return Some(self.only(Alteration::Rewrite, Impact::Harmless, Change::Other));
        }
        if self.at.accept("DATABASE") {
            self.at.accept("IF EXISTS");
            return Some(if keeps_data {
                Deed::Other
            } else {
                Deed::EmptyDatabase(self.at.name()?)
            });
        }
        if !self.at.accept_any(&TABLES) {
            return None;
        }
        self.target()?;
        self.has_body = false;
        self.at.accept("PERMANENTLY");
        Some(Deed::Drop { is_synchronous: self.at.accept_any(&["SYNC", "NO DELAY"]), keeps_data })
    }

    fn truncate(&mut self) -> Option<Deed> {
        let keeps_tables = self.at.accept_any(&["ALL TABLES FROM", "TABLES FROM"]);
        if keeps_tables {
            self.only(Alteration::Partition, Impact::Removes, Change::EmptyPartition(None));
        }
        if keeps_tables || self.at.accept("DATABASE") {
            self.at.accept("IF EXISTS");
            return Some(Deed::EmptyDatabase(self.at.name()?));
        }
        self.at.accept_any(&TABLES[..2]);
        self.target()?;
        self.has_body = false;
        self.at.accept("SYNC");
        Some(self.only(Alteration::Partition, Impact::Removes, Change::EmptyPartition(None)))
    }

    /// Each name before the whole statement, and after it.
    fn renames(&mut self) -> Option<Deed> {
        let mut moves = Vec::<(TableName, TableName)>::new();
        loop {
            self.intent.is_lenient |= self.at.accept("IF EXISTS");
            let from = self.at.table()?;
            let is_swap = self.at.accept("AND");
            self.at.accept("TO");
            let to = self.at.table()?;
            // `a TO b, b TO c` moves one table twice.
            match moves.iter_mut().find(|(_, now)| !is_swap && *now == from) {
                Some((_, now)) => now.clone_from(&to),
                None => moves.push((from.clone(), to.clone())),
            }
            if is_swap {
                moves.push((to, from));
            }
            if !self.at.accept_symbol(',') {
                break;
            }
        }
        self.skip_cluster();
        (self.intent.table, self.has_body) = (Some(moves[0].0.clone()), false);
        Some(Deed::Rename(moves))
    }

    fn system(&mut self) -> Option<Deed> {
        if self.at.accept("SYNC REPLICA") {
            self.target()?;
            self.intent.is_lenient |= self.at.accept("IF EXISTS");
            let modes = [SyncMode::Strict, SyncMode::Lightweight, SyncMode::Pull];
            let mode = modes.into_iter().find(|mode| self.at.is_at(&mode.to_string()));
            if mode.is_some() {
                self.at.name();
            }
            self.has_body = self.at.is_at("FROM");
            return Some(Deed::Sync(mode.unwrap_or(SyncMode::Default)));
        }
        if self.at.accept_any(&["RESTART REPLICAS", "RESTART REPLICA"]) {
            self.optional_target()?;
            return Some(Deed::RestartReplica);
        }
        let verb = self.at.name()?.to_uppercase();
        let lock = Lock::iter().find(|lock| self.at.is_at(&lock.to_string()));
        // ON VOLUME sets a flag of the volume's, not a table's lock.
        let (Some(lock), "STOP" | "START", None) = (lock, &*verb, self.at.after("ON VOLUME"))
        else {
            return Some(if verb == "FLUSH" { Deed::Light } else { Deed::Other });
        };
        self.at.accept(&lock.to_string());
        self.optional_target()?;
        Some(if verb == "STOP" { Deed::Stop(lock) } else { Deed::Start(lock) })
    }

    fn only(&mut self, waits_as: Alteration, impact: Impact, change: Change) -> Deed {
        self.intent.commands = vec![Command { waits_as, impact, change }];
        Deed::Alter(waits_as)
    }

    fn optional_target(&mut self) -> Option<()> {
        self.has_body = false;
        self.skip_cluster();
        if self.at.peek().is_some_and(|next| !next.is_symbol(';')) {
            self.target()?;
        }
        Some(())
    }

    fn target(&mut self) -> Option<()> {
        self.skip_cluster();
        self.intent.is_lenient |= self.at.accept_any(&["IF EXISTS", "IF NOT EXISTS", "IF EMPTY"]);
        self.intent.table = Some(self.at.table()?);
        if self.at.accept("UUID") {
            self.at.name();
        }
        self.skip_cluster();
        Some(())
    }

    fn skip_cluster(&mut self) {
        if self.at.accept("ON CLUSTER") {
            self.at.name();
        }
    }
}
