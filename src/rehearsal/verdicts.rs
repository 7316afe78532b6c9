//! Turns what happened in the rehearsal into concerns about the statements.

use std::collections::BTreeMap;

use super::{
    blueprint::Blueprint,
    dependents::{Fault, News},
    gaps::Missing,
    stage::Outcome,
};
use crate::{
    foresight::{
        Concern, Outlook,
        preflight::{Checked, Line, Prediction},
    },
    model::{RequestError, TableName, code, text::brief},
    questions::syntax_error,
    sql::Deed,
};

pub struct Verdicts<'a> {
    pub blueprint: &'a Blueprint,
    pub lines: &'a [Line],
    pub predictions: &'a mut [Prediction],
    /// How many statements have had their turn.
    pub done: usize,
    /// The native address of each of the rehearsal's servers.
    pub addresses: Vec<String>,
    /// What is broken now, by which statement, and whether it has ever worked.
    pub broken: BTreeMap<TableName, (usize, Fault, bool)>,
}

impl Verdicts<'_> {
    pub fn record(&mut self, outcome: &Outcome) {
        let (checked, concern) = match outcome {
            Outcome::Ran(None) => (Some(Checked::Rehearsed), None),
            Outcome::Ran(Some(what)) => (
                Some(Checked::Rehearsed),
                Some(Concern::note(format!("rehearsed with a stand-in for {what}"))),
            ),
            Outcome::Refused(error) => (Some(Checked::Rehearsed), Some(self.refusal(error))),
            Outcome::Unparsed(error) => (None, self.unparsed(error)),
            Outcome::LeftOut(why) => {
                (Some(Checked::Parsed), Some(Concern::note(format!("not rehearsed: it {why}"))))
            }
            Outcome::Untold(why) => {
                (Some(Checked::Parsed), Some(Concern::unknown(format!("not rehearsed: it {why}"))))
            }
            Outcome::AlteredAStandIn(what) => {
                let reason = format!("not rehearsed: its table has {what}, which may refuse it");
                let advice = "Drop the table and create it anew, or write `-- chtriage: accept` above the statement.";
                (Some(Checked::Parsed), Some(Concern::risk(reason).advise(advice)))
            }
            Outcome::Unknown => (Some(Checked::Parsed), None),
        };
        let prediction = &mut self.predictions[self.done];
        prediction.checked = checked.or(prediction.checked);
        if let Some(concern) = concern {
            prediction.add(concern);
        }
    }

    /// For a dependent that the statement may break, and that is not there to be tried.
    pub fn cannot_try(&mut self, Missing { object, why, is_a_failure, .. }: &Missing) {
        let reason = format!("{object} depends on its table, and was not tried: it {why}");
        let concern = if *is_a_failure { Concern::risk(reason) } else { Concern::note(reason) };
        self.predictions[self.done].add(concern);
    }

    fn refusal(&self, error: &RequestError) -> Concern {
        let concern = Concern::blocked(format!("the rehearsal refused it: {}", self.words(error)));
        let (line, earlier) = (&self.lines[self.done], &self.lines[..self.done]);
        let lingers = |other: &&Line| {
            other.table == line.table
                && matches!(other.intent.deed, Deed::Drop { is_synchronous: false, .. })
        };
        match (error.code(), earlier.iter().rfind(lingers)) {
            (Some(code::REPLICA_ALREADY_EXISTS), Some(drop)) => {
                concern.advise(format!("Add SYNC to the DROP at {}.", drop.place()))
            }
            (Some(code::UNKNOWN_DATABASE), _) if self.blueprint.version.is_none() => {
                concern.advise("If the runner makes that database, name it with --database.")
            }
            _ => concern,
        }
    }

    /// The real server has had its say on the syntax, if there is one.
    fn unparsed(&self, error: &RequestError) -> Option<Concern> {
        let why = syntax_error(&error.message);
        let prediction = &self.predictions[self.done];
        if prediction.checked.is_some() {
            return Some(Concern::unknown(format!(
                "not rehearsed: this version cannot parse it: {why}"
            )));
        }
        if self.blueprint.version.is_some() && prediction.outlook == Some(Outlook::Blocked) {
            return None;
        }
        Some(Concern::blocked(format!("the rehearsal refused it: {why}")))
    }

    pub fn hear(&mut self, name: TableName, news: News) {
        let place = self.lines[self.done].place();
        let earlier = self.broken.remove(&name);
        match (news, earlier) {
            (News::Broke(fault), earlier) => {
                if let Some((index, fault, _)) = earlier {
                    self.report(index, &fault, "");
                }
                self.broken.insert(name, (self.done, fault, true));
            }
            (News::BornBroken(fault), _) => _ = self.broken.insert(name, (self.done, fault, false)),
            // Nobody has used what never worked, or will miss what is on its way out.
            (News::Mended, Some((index, fault, has_worked)))
                if has_worked || fault.stops_inserts =>
            {
                self.report(index, &fault, &format!(" until {place}"))
            }
            (News::Dropped, Some((index, fault, _))) if fault.stops_inserts => {
                self.report(index, &fault, &format!(" until {place}"))
            }
            (News::Mended | News::Dropped, _) => {}
        }
    }

    /// Reports what has stayed broken, and why the remaining statements had no turn.
    pub fn close(mut self, cut_short: Option<Concern>) {
        for (index, fault, _) in std::mem::take(&mut self.broken).into_values() {
            self.report(index, &fault, "");
        }
        let Some(concern) = cut_short else { return };
        for prediction in &mut self.predictions[self.done..] {
            prediction.add(concern.clone());
        }
    }

    fn report(&mut self, index: usize, fault: &Fault, until: &str) {
        let error =
            fault.error.as_ref().map_or(String::new(), |error| format!(": {}", self.words(error)));
        let reason = format!("after it{until}, {}{error}", fault.what);
        self.predictions[index].add(Concern::risk(reason));
    }

    /// The server's error, with the real nodes' names and without its copy of the query.
    fn words(&self, error: &RequestError) -> String {
        let mut text = error.message.clone();
        for (address, node) in self.addresses.iter().zip(&self.blueprint.nodes) {
            text = text.replace(address, node.id.as_deref().unwrap_or("the node"));
        }
        if let Some((_, inner)) = text.split_once("There was an error on [")
            && let Some((node, inner)) = inner.split_once("]: ")
        {
            text =
                if self.addresses.len() > 1 { format!("on {node}: {inner}") } else { inner.into() };
        }
        let Some(scope) = [" In scope ", " in scope "].iter().find_map(|words| text.find(words))
        else {
            return brief(&text, 500);
        };
        let name = text.rsplit_once(" (").map_or("", |(_, name)| name);
        let is_a_name = name
            .strip_suffix(')')
            .is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
        let name = if is_a_name { format!(" ({name}") } else { String::new() };
        format!("{}{name}", brief(text[..scope].trim_end_matches(':'), 500))
    }
}
