//! A disk that is full, too small for the next merge, or about to fill.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        facts::Detail,
        finding::Finding,
        inquiry::Inquiry,
        room::Shortage,
    },
    history::NodeHistory,
    model::{
        Disk, Severity, code, seconds,
        text::{bytes, span},
    },
    sources::disks,
};

const WARN_AHEAD: Duration = Duration::from_secs(2 * 3600);
/// Merges take room and give it back, so a shorter stretch says nothing.
const FILL_WINDOW: Duration = Duration::from_secs(600);
const LEAST_WATCHED: Duration = Duration::from_secs(120);

pub struct Full;

impl Rule for Full {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for disk in node.disks().fresh_rows() {
                if disk.is_full() {
                    docket.file(&Cause::on_node(
                        Kind::DiskFull,
                        node,
                        format!("disk {} of {} is full", disk.name, node.id),
                    ));
                } else if let Some(left) = time_left(node, disk) {
                    docket.file(&Cause::on_node(
                        Kind::DiskFull,
                        node,
                        format!(
                            "disk {} of {} will be full in about {}",
                            disk.name,
                            node.id,
                            span(left)
                        ),
                    ));
                }
            }
        }
    }
}

impl Wording for Full {
    fn severity(&self, finding: &Finding) -> Severity {
        // With another disk to go to, an insert may still find room.
        let has_no_room = finding.sites().any(|(node, _)| {
            node.disks()
                .complete()
                .is_ok_and(|all| !all.is_empty() && all.iter().all(Disk::is_full))
        });
        finding.felt_severity().max(if has_no_room {
            Severity::Critical
        } else {
            Severity::Warning
        })
    }

    fn summary(&self, finding: &Finding) -> String {
        let own = finding
            .sites()
            .last()
            .filter(|_| finding.facts.sites.last().is_some_and(|site| site.table.is_none()));
        let cause = own
            .map_or("the disk is too full to merge".into(), |(node, detail)| detail.text(&node.id));
        match Shortage::of(finding).and_then(|shortage| shortage.in_brief()) {
            Some(holder) => format!("{}: {holder}", finding.because(cause)),
            None => finding.because(cause),
        }
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let Some((node, _)) = finding.sites().next() else { return Vec::new() };
        let free = |disk: &Disk| {
            format!(
                "disk {} has {} unreserved, of {}",
                disk.name,
                bytes(disk.unreserved),
                bytes(disk.total)
            )
        };
        let refused = node
            .errors()
            .fresh_rows()
            .iter()
            .filter(|row| row.error.code == code::NOT_ENOUGH_SPACE && !row.is_remote);
        let refused =
            refused.map(|row| Detail::error("reserving space", &row.error).text(&node.id));
        node.disks().fresh_rows().iter().map(free).chain(refused).collect()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "Free some space or add some. \
          A merge needs twice the size of its sources free, and a mutation the size of its part."
                .into(),
        ]
    }
}

/// Only for a disk that is mostly used, has been filling steadily, and will be full soon.
fn time_left(node: &NodeHistory, disk: &Disk) -> Option<Duration> {
    let trend =
        node.trend(disks::free(&disk.name)).filter(|trend| trend.watched() >= LEAST_WATCHED)?;
    let is_steady = trend.values(FILL_WINDOW, 4).windows(2).all(|two| two[1] < two[0]);
    let rate =
        trend.rate(FILL_WINDOW).filter(|&rate| is_steady && rate < 0.0 && disk.is_mostly_used())?;
    Some(seconds(disk.unreserved as f64 / -rate)).filter(|&left| left < WARN_AHEAD)
}
