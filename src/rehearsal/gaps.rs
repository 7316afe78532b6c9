//! Where the rehearsal differs from the real cluster, so that a refusal there may prove nothing.

use std::collections::BTreeMap;

use super::blueprint::{Definition, Object};
use crate::{
    model::{RequestError, TableName, text::list},
    sql::Mentions,
};

#[derive(Default)]
pub struct Gaps {
    /// With what each stands in for.
    pub stand_ins: BTreeMap<TableName, String>,
    missing: Vec<Missing>,
    /// Names that the real cluster has, in whichever database, and why the rehearsal has not.
    pub lacking: Vec<(String, String)>,
}

pub struct Missing {
    pub object: Object,
    /// It follows the object's name, as in `uses s3()`.
    pub why: String,
    /// It was meant to be there.
    pub is_a_failure: bool,
    /// What its definition on the real cluster names.
    mentions: Mentions,
}

impl Gaps {
    pub fn leave_out(&mut self, object: Object, why: String) {
        self.add(object, why, false);
    }

    /// `Err` if it is the server that has failed.
    pub fn fail_to_copy(
        &mut self,
        object: Object,
        error: RequestError,
    ) -> Result<(), RequestError> {
        if error.code().is_none() {
            return Err(error);
        }
        self.add(object, format!("could not be copied: {error}"), true);
        Ok(())
    }

    pub fn add(&mut self, object: Object, why: String, is_a_failure: bool) {
        if self.missing.iter().all(|known| known.object != object) {
            self.missing.push(Missing { object, why, is_a_failure, mentions: Mentions::default() });
        }
    }

    pub fn forget(&mut self, name: &TableName) {
        self.stand_ins.remove(name);
        self.missing.retain(|missing| missing.object != Object::Table(name.clone()));
    }

    pub fn rename(&mut self, moves: &[(TableName, TableName)]) {
        let moved: Vec<_> = moves
            .iter()
            .filter_map(|(from, to)| Some((to.clone(), self.stand_ins.remove(from)?)))
            .collect();
        self.stand_ins.extend(moved);
    }

    pub fn of_table(&self, name: &TableName) -> Option<&Missing> {
        self.missing.iter().find(|missing| match &missing.object {
            Object::Table(own) => own == name,
            Object::Database(own) => **own == *name.database,
            Object::Function(_) => false,
        })
    }

    pub fn named_in(&self, mentions: &Mentions) -> Option<&Missing> {
        self.missing.iter().find(|missing| match &missing.object {
            Object::Table(name) => mentions.has(name),
            other => mentions.has_word(other.word()),
        })
    }

    /// Such as `needs app.orders, which uses s3()`.
    pub fn need_of(&self, mentions: &Mentions) -> Option<String> {
        if let Some(Missing { object, why, .. }) = self.named_in(mentions) {
            return Some(format!("needs {object}, which {why}"));
        }
        let (name, why) = self.lacking.iter().find(|(name, _)| mentions.has_word(name))?;
        Some(format!("needs {name}, which {why}"))
    }

    /// The same for a definition that is copied.
    pub fn needed_by(&self, text: &str, object: &Object) -> Option<String> {
        let database = if let Object::Table(name) = object { &name.database } else { "" };
        self.need_of(&Mentions::of(text, database))
    }

    /// Lets `dependents_of` know the definitions that are missing.
    pub fn study(&mut self, definitions: &[Definition]) {
        for Definition { object, text } in definitions {
            let missing = self.missing.iter_mut().find(|missing| missing.object == *object);
            if let (Some(missing), Object::Table(name)) = (missing, object) {
                missing.mentions = Mentions::of(text, &name.database);
            }
        }
    }

    pub fn dependents_of(&self, names: &[&TableName]) -> impl Iterator<Item = &Missing> {
        self.missing.iter().filter(|missing| names.iter().any(|name| missing.mentions.has(name)))
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |Missing { object, why, .. }: &Missing| {
            format!("{object} is not in the rehearsal: it {why}")
        };
        let mut notes: Vec<_> = self.missing.iter().map(note).collect();
        if !self.stand_ins.is_empty() {
            let each = self.stand_ins.iter().map(|(name, what)| format!("{name} ({what})"));
            notes.push(format!("the rehearsal has empty stand-ins for {}", list(each)));
        }
        notes
    }
}
