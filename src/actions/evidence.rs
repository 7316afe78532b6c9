//! Fresh readings for one decision.

use std::{collections::BTreeSet, time::Duration};

use crate::{history::History, model::NodeId, sources::Source, watch::Watch};

/// One reading can lead to the next, but never far.
pub const MOST_ROUNDS: usize = 8;
pub const POLL: Duration = Duration::from_millis(200);
/// How long an effect that should be prompt is waited for.
pub const PROMPT: Duration = Duration::from_secs(10);

/// Reads what is wanted until the answer wants nothing more. Each round reads it all, so none of it is older than the rest.
pub async fn gather(watch: &Watch, wanted: impl Fn(&History) -> Vec<(NodeId, Source)>) -> History {
    let mut asked = BTreeSet::from_iter(wanted(&watch.history()));
    for _ in 0..MOST_ROUNDS {
        let history = watch.read(asked.clone()).await;
        let next = BTreeSet::from_iter(wanted(&history));
        if next.is_subset(&asked) {
            return history;
        }
        asked = next;
    }
    // The cluster will not hold still, so nothing counts as read.
    History::default()
}

/// Like `gather`, less the nodes that are known to be down, where asking would only time out.
pub async fn gather_where_up(
    watch: &Watch,
    wanted: impl Fn(&History) -> Vec<(NodeId, Source)>,
) -> History {
    let where_up = |history: &History| {
        let mut wanted = wanted(history);
        wanted.retain(|(id, _)| history.node(id).is_some_and(|node| !node.is_down()));
        wanted
    };
    gather(watch, where_up).await
}
