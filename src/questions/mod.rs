//! What `preflight` asks the cluster itself about each statement. A read-only login can ask it all.

mod losses;
mod sample;
mod syntax;
mod values;

use std::collections::HashMap;

pub use syntax::syntax_error;

use self::sample::Samples;
use crate::{
    cluster::Queries,
    foresight::{
        Concern, Outlook,
        preflight::{Holder, Line, Prediction},
    },
    model::{NodeId, RequestError},
};

struct Asker<'a> {
    queries: &'a dyn Queries,
    /// The node that the migration is sent to.
    entry: &'a NodeId,
    samples: Samples<'a>,
}

/// A statement, between those before it and those after it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    earlier: &'a [Line],
    line: &'a Line,
    later: &'a [Line],
    prediction: &'a Prediction,
}

pub async fn ask(
    queries: &dyn Queries,
    entry: &NodeId,
    lines: &[Line],
    predictions: &mut [Prediction],
) {
    let parses = syntax::check(queries, entry, lines, predictions).await;
    let mut asker = Asker { queries, entry, samples: Samples { queries, known: HashMap::new() } };
    for (index, (line, prediction)) in lines.iter().zip(predictions).enumerate() {
        if !parses[index] || line.doubt.is_some() {
            continue;
        }
        let subject =
            Subject { earlier: &lines[..index], line, later: &lines[index + 1..], prediction };
        let mut concerns = asker.losses(subject).await;
        concerns.extend(asker.values(subject).await);
        for holder in subject.holders() {
            asker.samples.follow(holder, line);
        }
        for mut concern in concerns {
            // Whatever the answer had been, it is accepted.
            if line.accepts_risk && concern.outlook == Outlook::Unknown {
                concern.outlook = Outlook::Risk;
            }
            prediction.add(concern);
        }
    }
}

impl<'a> Subject<'a> {
    /// Those of its own table.
    fn holders(self) -> &'a [Holder] {
        let own = self.line.table.as_ref().and_then(|table| self.prediction.holders.get(table));
        own.map_or(&[], Vec::as_slice)
    }
}

fn unanswered(question: &str, node: &NodeId, error: &RequestError) -> Concern {
    Concern::unknown(format!("{node} cannot be asked {question}: {error}"))
}

fn harm(reason: String) -> Concern {
    Concern::risk(reason)
        .advise("If that is meant, write `-- chtriage: accept` and why, above the statement.")
}
