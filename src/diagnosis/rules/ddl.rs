//! An `ON CLUSTER` task that holds its host's only DDL thread, for no cause that a table shows.

use super::rule::Rule;
use crate::diagnosis::finding::Finding;

pub struct QueueBlocked;

impl Rule for QueueBlocked {
    fn summary(&self, finding: &Finding) -> String {
        format!("ON CLUSTER statements wait behind {}: {}", finding.facts.subject, finding.detail())
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        finding.victims().iter().map(|victim| victim.path.join(" → ")).collect()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["A host runs its ON CLUSTER tasks one at a time. Bring the host back, or end the first task's \
          query there. Until then, send urgent statements to each node without ON CLUSTER.".into()]
    }
}
