//! A column whose change of type was killed halfway. The table declares the new type, and every read converts the old parts.

use itertools::Itertools;

use super::rule::Rule;
use crate::{
    diagnosis::{
        docket::{Cause, Docket},
        facts::Detail,
        finding::{Finding, Wording},
        inquiry::Inquiry,
        kind::Kind,
    },
    model::text::list,
    sources::Source,
};

pub struct Unreadable;

impl Rule for Unreadable {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for replica in
                node.mixed_types().fresh_rows().iter().filter_map(|table| node.replica(table))
            {
                // A conversion that is still there is told of as a mutation.
                if !replica.mutations().fresh_rows().is_empty() {
                    continue;
                }
                let table = || replica.name().clone();
                inquiry.need(node, Source::Columns(table()));
                let mixed = node
                    .columns(table())
                    .fresh_rows()
                    .iter()
                    .filter(|column| column.has_two_types())
                    .collect_vec();
                if mixed.is_empty() {
                    continue;
                }
                inquiry.need(node, Source::TrialRead(table(), None));
                let Some(Some(error)) = node.trial_read(table(), None).fresh() else { continue };
                let is_named = |name: &str| error.message.contains(&format!("column {name})"));
                let names_one = mixed.iter().any(|column| is_named(&column.name));
                for column in
                    mixed.into_iter().filter(|column| !names_one || is_named(&column.name))
                {
                    let what = format!(
                        "reading column {} as {} from parts that hold it as {}",
                        column.name,
                        column.declared_type,
                        list(&column.stored_types)
                    );
                    docket.file(
                        &Cause::of_table(
                            Kind::ColumnUnreadable,
                            replica,
                            Detail::error(&what, error),
                        )
                        .about(column.name.as_str()),
                    );
                }
            }
        }
    }
}

impl Wording for Unreadable {
    fn summary(&self, finding: &Finding) -> String {
        format!("column {} cannot be read: its change of type was left halfway", finding.subject())
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["Merges of those parts fail too. Put the old type back, correct the values, and only then change the type again.".into()]
    }
}
