//! A dictionary that is not kept up to date.

use super::{Wording, background::file_each, rule::Rule};
use crate::{
    diagnosis::{
        Kind, docket::Docket, error_codes, facts::Detail, finding::Finding, inquiry::Inquiry,
    },
    model::text::brief,
    sources::dictionaries::OVERDUE,
};

pub struct Failing;

impl Rule for Failing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        file_each(Kind::DictionaryFailing, inquiry, docket, |node| {
            node.dictionaries().fresh_rows()
        });
    }
}

impl Wording for Failing {
    fn summary(&self, finding: &Finding) -> String {
        match finding.failure() {
            Some((OVERDUE, _)) | None => "its LIFETIME is over, and it is not loaded again".into(),
            Some((_, error)) => format!("its latest load failed: {}", error_codes::meaning(error)),
        }
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let mut lines = Vec::new();
        for (node, detail) in finding.sites() {
            let Detail::Error(what, error) = detail else { continue };
            lines.push(if **what == *OVERDUE {
                format!("its load was due on {} at {}", node.id, error.last.date_and_time())
            } else {
                format!("its load failed on {}: {}", node.id, brief(&error.message, 600))
            });
            if error.first.is_set() {
                lines.push(format!(
                    "{} last loaded it at {}",
                    node.id,
                    error.first.date_and_time()
                ));
            }
        }
        lines
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        if matches!(finding.failure(), Some((OVERDUE, _))) {
            return vec![
                "The server has stopped scheduling its loads, and it answers with its old rows. reload-dictionary loads it once. The server's log may say why, near the time that it was due.".into(),
            ];
        }
        vec![format!(
            "{} It keeps whatever it loaded last. Then reload-dictionary sends SYSTEM RELOAD DICTIONARY.",
            finding.next_step()
        )]
    }
}
