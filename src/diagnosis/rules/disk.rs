//! A disk that is too full.

use super::rule::Rule;
use crate::{diagnosis::finding::Finding, model::text::bytes};

pub struct Full;

impl Rule for Full {
    fn summary(&self, finding: &Finding) -> String {
        let effect = if finding.victims().is_empty() {
            "parts cannot merge".into()
        } else {
            finding.worst_effect()
        };
        format!("{effect}: the disk is too full")
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let disks = finding.sites().take(1).flat_map(|(node, _)| node.disks().fresh_rows());
        disks
            .map(|disk| {
                format!(
                    "disk {} has {} free of {}",
                    disk.name,
                    bytes(disk.unreserved),
                    bytes(disk.total)
                )
            })
            .collect()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["A merge needs twice the size of its sources free. Free some space or add some: look at \
          detached parts, old backups and the system's log tables.".into()]
    }
}
