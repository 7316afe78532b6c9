//! The server's own parser, which reads a statement without running it.

use super::unanswered;
use crate::{
    cluster::Queries,
    foresight::{
        Concern,
        preflight::{Checked, Line, Prediction},
    },
    model::{NodeId, RequestError},
    sql::{quote, without_data, without_secrets},
};

/// Below the usual `max_query_size`, which a read-only login cannot raise.
const LARGEST_QUERY: usize = 200_000;
const MOST_IN_ONE_QUERY: usize = 500;
/// Each error takes a query of its own.
const MOST_EXPLAINED: usize = 20;

/// Returns for each statement whether the server has parsed it.
pub async fn check(
    queries: &dyn Queries,
    node: &NodeId,
    lines: &[Line],
    predictions: &mut [Prediction],
) -> Vec<bool> {
    let (mut batches, mut size) = (Vec::<Vec<_>>::new(), 0);
    for (index, line) in lines.iter().enumerate() {
        if predictions[index].has_placeholder {
            continue;
        }
        // The server logs our query, and masks no secret inside a string.
        let literal = quote::literal(&without_secrets(without_data(&line.text)));
        size += literal.len();
        match batches.last_mut() {
            Some(batch) if size <= LARGEST_QUERY && batch.len() < MOST_IN_ONE_QUERY => {
                batch.push((index, literal))
            }
            _ => {
                size = literal.len();
                batches.push(vec![(index, literal)]);
            }
        }
    }
    let (mut parses, mut refused) = (vec![false; lines.len()], 0);
    for batch in batches {
        let answer = which_parse(queries, node, &batch).await;
        for (place, (index, literal)) in batch.iter().enumerate() {
            let prediction = &mut predictions[*index];
            match answer.as_ref().map(|all| all.get(place)) {
                Err(error) => prediction.add(unanswered("to parse it", node, error)),
                Ok(Some(true)) => {
                    (parses[*index], prediction.checked) = (true, Some(Checked::Parsed))
                }
                Ok(_) => {
                    refused += 1;
                    let mut why = "the server cannot parse it".to_string();
                    let sql = format!("SELECT formatQuery({literal})");
                    if refused <= MOST_EXPLAINED
                        && let Err(error) = queries.select(node, &sql).await
                    {
                        why = syntax_error(&error.message);
                    }
                    prediction.add(Concern::blocked(format!("it will be refused: {why}")));
                }
            }
        }
    }
    parses
}

async fn which_parse(
    queries: &dyn Queries,
    node: &NodeId,
    batch: &[(usize, String)],
) -> Result<Vec<bool>, RequestError> {
    let texts: Vec<_> = batch.iter().map(|(_, literal)| literal.as_str()).collect();
    let sql = format!(
        "SELECT arrayMap(text -> toBool(formatQueryOrNull(text) IS NOT NULL), [{}]) AS value",
        texts.join(", ")
    );
    Ok(queries.values::<Vec<bool>>(node, &sql).await?.concat())
}

/// Without the hundreds of words that the parser would have taken, and our own query.
pub fn syntax_error(message: &str) -> String {
    let end = [". Expected one of", ": In scope", ": while executing"]
        .iter()
        .filter_map(|tail| message.find(tail))
        .min();
    message[..end.unwrap_or(message.len())].trim_end_matches([':', ' ']).into()
}
