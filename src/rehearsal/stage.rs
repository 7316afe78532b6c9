//! Runs one statement in the rehearsal, if it can run there, and says what that proves.

use super::{
    blueprint::Object,
    dependents::{Fault, News},
    gaps::Gaps,
    session::Session,
};
use crate::{
    foresight::preflight::Line,
    model::{RequestError, code},
    sql::{Change, Confined, Confinement, Deed, Mentions, created_database, quote, without_data},
};

/// How a statement begins that is known to need nothing but the server's tables. A server writes it so.
#[rustfmt::skip]
const OF_THE_SCHEMA: [&str; 17] = [
    "CREATE DATABASE", "ATTACH DATABASE", "DETACH DATABASE", "RENAME DATABASE", "ALTER DATABASE", "CREATE FUNCTION",
    "CREATE OR REPLACE FUNCTION", "DROP FUNCTION", "SYSTEM FLUSH", "SYSTEM RELOAD DICTIONAR", "SYSTEM REFRESH VIEW",
    "SYSTEM WAIT VIEW", "SYSTEM START VIEW", "SYSTEM STOP VIEW", "SYSTEM SYNC DATABASE REPLICA", "CHECK TABLE", "EXISTS",
];

pub enum Outcome {
    /// With what a stand-in took the place of.
    Ran(Option<String>),
    Refused(RequestError),
    Unparsed(RequestError),
    /// It follows `it`, as in `uses s3()`.
    LeftOut(String),
    /// What it needs could not be copied or made.
    Untold(String),
    /// Its table is a stand-in for this, and takes an ALTER that the real one may not.
    AlteredAStandIn(String),
    /// The parser here does not know it, though the server's does.
    Unknown,
}

pub struct Stage<'a> {
    pub session: Session,
    pub confinement: &'a Confinement,
    pub gaps: Gaps,
    /// The first statement that did not run, and of which it is not known what it makes.
    pub first_doubt: Option<String>,
}

impl Stage<'_> {
    /// `Err` if the server no longer answers.
    pub async fn perform(&mut self, line: &Line) -> Result<Outcome, RequestError> {
        let outcome = self.attempt(line).await?;
        match (&outcome, &line.intent.deed, &line.table) {
            (Outcome::Ran(_), Deed::Rename(moves), _) => self.gaps.rename(moves),
            (Outcome::Ran(Some(what)), _, Some(name)) => {
                _ = self.gaps.stand_ins.insert(name.clone(), what.clone())
            }
            (_, Deed::Drop { keeps_data: false, .. }, Some(name)) => self.gaps.forget(name),
            (Outcome::Ran(None), Deed::Create { .. }, Some(name)) if !line.intent.is_lenient => {
                self.gaps.forget(name)
            }
            // The runner would stop at it, so it is news enough.
            (Outcome::Unparsed(_), ..) if line.doubt.is_some() => {}
            (Outcome::Ran(_), ..) => {}
            (Outcome::LeftOut(_), ..) => self.miss(line, false).await,
            _ => self.miss(line, true).await,
        }
        Ok(outcome)
    }

    /// Remembers what a statement that did not run would have made.
    pub async fn miss(&mut self, line: &Line, is_a_failure: bool) {
        if line.doubt.is_some() {
            self.first_doubt.get_or_insert_with(|| line.place());
        }
        let made = match (&line.intent.deed, &line.table) {
            (Deed::Create { .. } | Deed::Attach, Some(name)) => Some(Object::Table(name.clone())),
            (Deed::Rename(moves), _) => moves.first().map(|(_, to)| Object::Table(to.clone())),
            _ => created_database(&line.text).map(Object::Database),
        };
        let Some(object) = made else { return };
        let exists = match &object {
            Object::Table(name) => format!("EXISTS {}", quote::table(name)),
            other => format!("EXISTS DATABASE {}", quote::identifier(other.word())),
        };
        if !self.session.send(&exists).await.is_ok_and(|answer| answer == "1") {
            self.gaps.add(object, format!("{} was to make", line.place()), is_a_failure);
        }
    }

    async fn attempt(&mut self, line: &Line) -> Result<Outcome, RequestError> {
        let head = without_data(&line.text);
        let formatted = match self.session.format(head).await {
            Ok(formatted) => formatted,
            Err(error) if error.code().is_some() => return Ok(Outcome::Unparsed(error)),
            Err(error) => return Err(error),
        };
        if line.doubt.is_some() {
            return Ok(Outcome::Unknown);
        }
        if let Some(why) = why_not(line, &formatted) {
            return Ok(Outcome::LeftOut(why.into()));
        }
        let Confined { mut text, stands_in_for } =
            match self.confinement.confine(&formatted, self.session.server.native) {
                Ok(confined) => confined,
                Err(way_out) => return Ok(Outcome::LeftOut(format!("uses {way_out}"))),
            };
        // Formatting drops an INSERT's rows, and those after VALUES may hold any expression.
        let rows = &line.text[head.len()..];
        if formatted.to_uppercase().ends_with("FORMAT VALUES")
            && let Some(way_out) = self.confinement.reach.way_out(rows)
        {
            return Ok(Outcome::LeftOut(format!("uses {way_out}")));
        }
        text.push_str(if rows.starts_with(char::is_whitespace) { "" } else { " " });
        text.push_str(rows);

        let mentions = Mentions::of(head, &line.database);
        if line.subjects().iter().any(|name| self.gaps.of_table(name).is_some()) {
            return Ok(self.for_want_of(&mentions).unwrap_or(Outcome::Unknown));
        }
        let entered = self.session.enter(&line.database).await;
        let sent = match entered {
            Err(error) if line.is_unqualified => Err(error),
            _ => self.session.send(&text).await,
        };
        let stand_in = line.table.as_ref().and_then(|name| self.gaps.stand_ins.get(name));
        Ok(match (sent, stand_in) {
            (Err(error), _) if error.code().is_none() => return Err(error),
            (_, Some(what))
                if matches!(line.intent.deed, Deed::Alter(_) | Deed::Optimize { .. }) =>
            {
                Outcome::AlteredAStandIn(what.clone())
            }
            (Ok(_), _) => Outcome::Ran(stands_in_for),
            (Err(error), _) => {
                self.excuse(line, &mentions, &error).unwrap_or(Outcome::Refused(error))
            }
        })
    }

    /// Whether what the statement made fails only for something that the rehearsal lacks.
    pub fn is_our_own_fault(&self, line: &Line, news: &News) -> bool {
        let News::BornBroken(Fault { error: Some(error), .. }) = news else { return false };
        self.excuse(line, &Mentions::of(&line.text, &line.database), error).is_some()
    }

    /// Why this error may be the rehearsal's own.
    fn excuse(&self, line: &Line, mentions: &Mentions, error: &RequestError) -> Option<Outcome> {
        let of_the_rows =
            [code::FUNCTION_THROW_IF_VALUE_IS_NON_ZERO, code::INCORRECT_RESULT_OF_SCALAR_SUBQUERY];
        let reads_rows = matches!(line.intent.deed, Deed::Select | Deed::Insert);
        let why = match error.code()? {
            code if of_the_rows.contains(&code) && reads_rows => "depends on the rows",
            code::UNKNOWN_TABLE
                if mentions.has_word("system") && error.message.contains("system.") =>
            {
                "needs a system table that the rehearsal lacks"
            }
            code::UNKNOWN_IDENTIFIER
                if (error.message.contains("`_") || error.message.contains("'_"))
                    && self.gaps.stand_ins.keys().any(|name| mentions.has(name)) =>
            {
                "reads a virtual column that a stand-in lacks"
            }
            _ if line.intent.deed == Deed::Attach => "needs files that only the cluster has",
            _ => {
                let doubt = |place| {
                    Outcome::Untold(format!("may need {place}, and fails without it: {error}"))
                };
                return self.for_want_of(mentions).or(self.first_doubt.as_ref().map(doubt));
            }
        };
        Some(Outcome::LeftOut(why.into()))
    }

    fn for_want_of(&self, mentions: &Mentions) -> Option<Outcome> {
        let need = self.gaps.need_of(mentions)?;
        let is_a_failure = self.gaps.named_in(mentions).is_some_and(|missing| missing.is_a_failure);
        Some(if is_a_failure { Outcome::Untold(need) } else { Outcome::LeftOut(need) })
    }
}

fn why_not(line: &Line, formatted: &str) -> Option<&'static str> {
    let names_parts = |change: &Change| match change {
        Change::EmptyPartition(Some(which)) => !which.to_uppercase().starts_with("PARTITION"),
        other => *other == Change::OfParts,
    };
    match line.intent.deed {
        Deed::Light | Deed::Other
            if !OF_THE_SCHEMA.iter().any(|opening| formatted.starts_with(opening)) =>
        {
            Some("is about more than the schema")
        }
        Deed::Stop(_) => Some("would only hold the rehearsal up"),
        _ if line.changes().any(names_parts) => Some("needs parts that only the cluster has"),
        _ => None,
    }
}
