//! A part that cannot be fetched: its holder is away, misaddressed, or does not exist.

use super::{
    Wording,
    replica::{how_to_drop, replica_name},
};
use crate::diagnosis::finding::Finding;

pub struct OnAbsentReplica;

impl Wording for OnAbsentReplica {
    fn summary(&self, finding: &Finding) -> String {
        finding
            .because(format!("only the inactive replica {} has the parts", replica_name(finding)))
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![format!(
            "Bring replica {} back: the rows in these parts exist nowhere else. If it will never return, \
         accept their loss, and {}",
            replica_name(finding),
            how_to_drop(finding),
        )]
    }
}

pub struct SenderUnreachable;

impl Wording for SenderUnreachable {
    fn summary(&self, finding: &Finding) -> String {
        finding
            .because(format!("the sender {} has a wrong or closed address", replica_name(finding)))
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![format!(
            "Look at the sender, {}, and not at the replicas that report the error. Its \
         interserver_http_host, port and credentials must lead to it from its peers.",
            replica_name(finding),
        )]
    }
}

pub struct Lost;

impl Wording for Lost {
    fn summary(&self, finding: &Finding) -> String {
        finding.because(finding.detail())
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["Look for the part in system.detached_parts on every replica, and in backups. The server \
          replaces a part that it finds lost with an empty one.".into()]
    }
}
