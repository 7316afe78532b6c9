//! Parts that pile up towards "too many parts", and disks too full to merge them.

use super::{Kind, frozen};
use crate::{
    diagnosis::{
        docket::{Case, Cause, Docket, Harm, Victim},
        inquiry::Inquiry,
        locks::stop_on,
        remedies,
        trace::{disk_cause, lock_cause, pulling_cause, read_only_cause},
    },
    model::{Crowding, Finding, Lock, Replica, Setting, Severity, text::bytes},
};

/// Few parts may well stay unmerged on a disk with room to spare.
const WORTH_MERGING: u64 = 10;

pub fn detect<'a>(inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
    for node in inquiry.history.nodes() {
        for crowding in node.crowding() {
            let Some(replica) = node.replica(&crowding.table) else { continue };
            // A merge needs twice its sources' size free, and has at least two sources.
            let disk = node.disks().iter().find(|disk| disk.name == crowding.disk);
            let no_room = disk
                .is_some_and(|disk| disk.unreserved < crowding.smallest_bytes.saturating_mul(4));
            let Some((refused, text)) = pressure(replica, crowding) else {
                if no_room && crowding.parts >= WORTH_MERGING {
                    docket.file(disk_cause(replica), None);
                }
                continue;
            };
            let cause = hindrance(inquiry, docket, replica, crowding)
                .or_else(|| {
                    (no_room || docket.has(Kind::DiskFull, &node.id)).then(|| disk_cause(replica))
                })
                .unwrap_or_else(|| {
                    Cause::of_table(
                        Kind::TooManyParts,
                        replica,
                        "merges do not keep up with inserts",
                    )
                });
            let path = vec![text, cause.detail.clone()];
            docket.file(
                cause,
                Some(Victim { what: Harm::Inserts { refused }, node, age: None, path }),
            );
        }
    }
}

/// What keeps this replica from merging, if anything is known to.
fn hindrance<'a>(
    inquiry: &Inquiry<'a>,
    docket: &Docket<'a>,
    replica: Replica<'a>,
    crowding: &Crowding,
) -> Option<Cause<'a>> {
    let deadlock = docket
        .on_table(Kind::MergeFreezeDeadlock, replica)
        .into_iter()
        .flat_map(|case| &case.causes);
    // Any replica may assign merges for all, so a setting has to be on each.
    let set = inquiry.history.replica_set(replica);
    let size_limit = Setting::MaxBytesToMergeAtMaxSpaceInPool;
    let too_small = |peer: &Replica<'_>| {
        peer.setting(size_limit).is_some_and(|set| set.value / 2 < crowding.smallest_bytes)
    };
    (deadlock.into_iter().find(|cause| cause.replica == Some(replica)).cloned())
        .or_else(|| {
            [Lock::Queues, Lock::Merges]
                .into_iter()
                .find_map(|lock| stop_on(replica, lock))
                .map(lock_cause)
        })
        .or_else(|| read_only_cause(replica).or_else(|| pulling_cause(inquiry, replica)))
        .or_else(|| {
            frozen::cause(replica).filter(|_| set.iter().all(|&peer| frozen::cause(peer).is_some()))
        })
        .or_else(|| {
            set.iter().all(too_small).then(|| {
                Cause::of_table(
                    Kind::MergeLimit,
                    replica,
                    format!("{size_limit} is below the size of any two parts"),
                )
            })
        })
}

/// Whether inserts are refused already, and the numbers; `None` while the limits are far off.
fn pressure(replica: Replica<'_>, crowding: &Crowding) -> Option<(bool, String)> {
    let limit = |setting| replica.setting(setting).map(|set| set.value).filter(|&value| value > 0);
    let near = |limit: u64| limit - limit / 5;
    let exempt = limit(Setting::MaxAvgPartSizeForTooManyParts)
        .is_some_and(|size| crowding.average_bytes > size);
    let in_partition = limit(Setting::PartsToThrowInsert).filter(|&throw| {
        !exempt
            && crowding.parts
                >= near(throw).min(limit(Setting::PartsToDelayInsert).unwrap_or(throw))
    });
    let in_table =
        limit(Setting::MaxPartsInTotal).filter(|&most| crowding.parts_in_table >= near(most));
    let (parts, index, most) = match (in_partition, in_table) {
        (Some(most), _) => (crowding.parts, format!("partition {}", crowding.partition), most),
        (None, most) => (crowding.parts_in_table, "the table".into(), most?),
    };
    Some((
        parts >= most,
        format!("{index} has {parts} parts on {}; inserts are refused at {most}", replica.id()),
    ))
}

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let replicas = case.replicas();
    super::at_least(finding, Severity::Warning);
    if case.kind == Kind::DiskFull {
        let worst_effect =
            if case.victims.is_empty() { "parts cannot merge".into() } else { case.worst_effect() };
        finding.summary = format!("{worst_effect}: the disk is too full to merge");
        let disks = replicas.iter().take(1).flat_map(|replica| replica.node.disks());
        finding.evidence.extend(disks.map(|disk| {
            format!(
                "disk {} has {} free of {}",
                disk.name,
                bytes(disk.unreserved),
                bytes(disk.total)
            )
        }));
        finding.advice.push(
            "A merge needs twice the size of its sources free. Free some space or add some: look at \
             detached parts, old backups and the system's log tables."
                .into(),
        );
        return;
    }
    finding.summary = match finding.severity {
        Severity::Critical => "too many parts: inserts are refused".into(),
        _ => "close to too many parts".into(),
    };
    if replicas.iter().any(|replica| replica.work().next().is_some()) {
        finding.advice.push("Merges are running, and inserts outpace them. Insert in larger batches, or into fewer partitions.".into());
    } else {
        finding
            .evidence
            .push("no merge is running on it, and query_log shows no STOP MERGES".into());
        finding.advice.push(
            "Either merges were stopped and no log shows it, or the parts cannot be merged (each in a \
             partition of its own, or too large). START MERGES tells them apart: after a STOP the count then falls."
                .into(),
        );
        finding.remedies.push(remedies::start(Lock::Merges, &replicas));
    }
}
