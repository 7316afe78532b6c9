//! A migration goes on to copy parts by name, so every replica has to have the same ones.

use std::{collections::BTreeSet, time::Duration};

use itertools::Itertools;
use tokio::time::{Instant, sleep};

use crate::{
    actions::evidence::{POLL, PROMPT, gather},
    history::{History, Replica},
    model::{Outcome, Remedy, Unknown, text::list},
    sources::Source,
    watch::Watch,
};

pub async fn compare(watch: &Watch, remedy: &Remedy, wait: Duration) -> Outcome {
    let deadline = Instant::now() + PROMPT.min(wait);
    let reads = |replica: Replica<'_>| {
        [Source::Tables, replica.parts_source(None)].map(|source| (replica.id().clone(), source))
    };
    loop {
        let history = gather(watch, |history| {
            sets(history, remedy).into_iter().flatten().flat_map(reads).collect()
        })
        .await;
        let sets = sets(&history, remedy);
        let outcome = match sets.iter().find_map(|set| differing(set).transpose()) {
            None if sets.is_empty() => {
                Outcome::Unverifiable("part names cannot be compared: the table is gone".into())
            }
            None => {
                return Outcome::Done("every replica of the shard has the same part names".into());
            }
            Some(Ok(nodes)) => Outcome::NoEffect(format!("part names differ between {nodes}")),
            Some(Err(unknown)) => {
                Outcome::Unverifiable(format!("part names cannot be compared: {unknown}"))
            }
        };
        if Instant::now() >= deadline || sets.is_empty() {
            return outcome;
        }
        sleep(POLL).await;
    }
}

fn sets<'a>(history: &'a History, remedy: &Remedy) -> Vec<Vec<Replica<'a>>> {
    history
        .replica_sets(&remedy.steps.iter().filter_map(|step| history.target_of(step)).collect_vec())
}

/// The set's nodes, if their part names differ.
fn differing<'a>(set: &[Replica<'a>]) -> Result<Option<String>, Unknown<'a>> {
    let mut lists = BTreeSet::new();
    for replica in set {
        lists.insert(replica.parts(None).complete()?.iter().map(|part| &part.name).collect_vec());
    }
    Ok(if lists.len() > 1 { Some(list(set.iter().map(|replica| replica.id()))) } else { None })
}
