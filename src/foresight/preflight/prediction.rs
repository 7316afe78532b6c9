//! The verdict on one statement, to which each kind of check adds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Holder, Line};
use crate::{
    foresight::{Concern, Outlook, outlook, without_repeats},
    model::{TableName, text::brief},
    sql::mask_secrets,
};

#[derive(Serialize)]
pub struct Prediction {
    pub file: String,
    pub line: usize,
    pub sql: String,
    /// `None` for a statement that is not judged.
    #[serde(skip)]
    pub outlook: Option<Outlook>,
    pub concerns: Vec<Concern>,
    /// What a heavy statement rewrites.
    pub cost: Option<String>,
    /// `None` if no server has seen it.
    pub checked: Option<Checked>,
    /// A server would get another text than this.
    #[serde(skip)]
    pub has_placeholder: bool,
    /// For each table whose rows it concerns, by the name that it has at this statement.
    #[serde(skip)]
    pub holders: BTreeMap<TableName, Vec<Holder>>,
    /// It returns only once its parts are rewritten.
    #[serde(skip)]
    pub is_awaited: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Checked {
    Parsed,
    Rehearsed,
}

impl Prediction {
    pub(super) fn new(line: &Line, concerns: Option<Vec<Concern>>, cost: Option<String>) -> Self {
        Self {
            file: line.file.clone(),
            line: line.number,
            sql: brief(&mask_secrets(&line.text), 200),
            outlook: concerns.as_deref().map(outlook),
            concerns: without_repeats(concerns.unwrap_or_default()),
            cost,
            checked: None,
            has_placeholder: line.doubt.as_ref().is_some_and(|doubt| doubt.is_placeholder),
            holders: BTreeMap::new(),
            is_awaited: true,
        }
    }

    /// A note does not make it judged.
    pub fn add(&mut self, concern: Concern) {
        let is_judged = self.outlook.is_some() || concern.outlook != Outlook::Clear;
        self.concerns.push(concern);
        self.concerns = without_repeats(std::mem::take(&mut self.concerns));
        if is_judged {
            self.outlook = Some(outlook(&self.concerns));
        }
    }

    /// Its author cannot have known of a fault that the cluster has today, so those stay.
    pub fn accept_risks(&mut self) {
        for concern in &mut self.concerns {
            if concern.outlook == Outlook::Risk && concern.finding.is_none() {
                *concern = Concern::note(format!("accepted: {}", concern.reason));
            }
        }
        self.outlook = self.outlook.map(|_| outlook(&self.concerns));
    }

    /// With the prediction for the same statement, if it is sent to another node.
    pub(super) fn merge(&mut self, other: Self) {
        for (name, holders) in other.holders {
            let known = self.holders.entry(name).or_default();
            for holder in holders {
                holder.join(known);
            }
        }
        if self.outlook == other.outlook {
            return;
        }
        for concern in other.concerns {
            if !self.concerns.contains(&concern) {
                self.concerns.push(concern);
            }
        }
        for concern in
            self.concerns.iter_mut().filter(|concern| concern.outlook == Outlook::Blocked)
        {
            *concern = concern.clone().because(Outlook::Risk, "if it is sent to the wrong node");
        }
        self.outlook = Some(outlook(&self.concerns));
    }
}
