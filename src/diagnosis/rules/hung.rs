//! A fetch or merge that is running and moves no data.

use super::Wording;
use crate::{diagnosis::finding::Finding, model::WorkKind};

pub struct Hung(pub WorkKind);

impl Wording for Hung {
    fn summary(&self, _: &Finding) -> String {
        format!("a {} is hung: it runs, and moves no data", self.0)
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        let first = match self.0 {
            WorkKind::Fetch => {
                "Look at the sender, at the network between the two, and at max_replicated_fetches_network_bandwidth."
            }
            WorkKind::Merge | WorkKind::Mutation => {
                "Look at the disk or object store under it, and at its thread in system.stack_trace."
            }
        };
        vec![format!("{first} If SYSTEM RESTART REPLICA hangs too, restart the server.")]
    }
}
