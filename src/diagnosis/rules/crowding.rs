//! Parts that pile up towards "too many parts".

use super::{Wording, frozen, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, Subject},
        facts::Harm,
        finding::Finding,
        inquiry::Inquiry,
        kind::Activity,
        locks::stop_on,
        trace::{disk_cause, lock_cause, pulling_cause, read_only_cause},
    },
    history::Replica,
    model::{Crowding, Hop, Lock, Setting},
};

/// Few parts may well stay unmerged on a disk with room to spare.
const WORTH_MERGING: u64 = 10;

pub struct TooManyParts;

impl Rule for TooManyParts {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for crowding in node.crowding().fresh_rows() {
                let Some(replica) = node.replica(&crowding.table) else { continue };
                // A merge needs twice its sources' size free, and has at least two sources.
                let disk = node.disks().fresh_rows().iter().find(|disk| disk.name == crowding.disk);
                let no_room = disk.is_some_and(|disk| {
                    disk.unreserved < crowding.smallest_bytes.saturating_mul(4)
                });
                let Some((is_refused, text)) = pressure(replica, crowding) else {
                    if no_room && crowding.parts >= WORTH_MERGING {
                        docket.file(&disk_cause(replica));
                    }
                    continue;
                };
                let is_disk_full =
                    no_room || docket.case(Kind::DiskFull, Subject::Node(&node.id)).is_some();
                let cause = if has_too_many_partitions(crowding) {
                    Cause::of_table(
                        Kind::TooManyParts,
                        replica,
                        format!(
                            "its {} parts are in {} partitions, and merges never join partitions",
                            crowding.parts_in_table, crowding.partitions
                        ),
                    )
                } else {
                    hindrance(inquiry, docket, replica, crowding)
                        .or_else(|| is_disk_full.then(|| disk_cause(replica)))
                        .unwrap_or_else(|| {
                            Cause::of_table(
                                Kind::TooManyParts,
                                replica,
                                "merges do not keep up with inserts",
                            )
                        })
                };
                let harm = if is_refused { Harm::Refused } else { Harm::Backlog("parts pile up") };
                let path = || vec![Hop::on_table(text, replica.name())];
                let case = docket.file_victim(&cause, harm, node, None, path);
                if is_refused {
                    case.refuses_inserts_into(replica.name());
                }
            }
        }
    }
}

impl Wording for TooManyParts {
    fn summary(&self, finding: &Finding) -> String {
        let effect = if finding.refuses_writes() {
            "inserts are refused for too many parts"
        } else {
            "it is close to too many parts"
        };
        let cause = match Why::of(finding) {
            Why::FinePartitions => "the partition key is too fine",
            Why::SmallInserts => "inserts are too small for merges to keep up",
            Why::NoMerges => "no merge is running",
        };
        format!("{cause}, so {effect}")
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![match Why::of(finding) {
        Why::FinePartitions => "Copy the rows into a table with a coarser PARTITION BY, such as a month, and swap the two. \
             Until then, drop old partitions or raise max_parts_in_total.".into(),
        Why::SmallInserts => "Merges are running, and inserts outpace them. Insert in larger batches, or turn on async_insert.".into(),
        Why::NoMerges => format!(
            "query_log shows no STOP MERGES. The merge pool may be busy with other tables, or the parts too large to merge. \
             To rule out a STOP that was not logged: chtriage act start-merges {}",
            finding.title()
        ),
    }]
    }
}

enum Why {
    FinePartitions,
    SmallInserts,
    NoMerges,
}

impl Why {
    fn of(finding: &Finding) -> Self {
        let replicas = finding.replicas();
        let is_too_fine = |replica: &Replica<'_>| {
            replica
                .node
                .crowding()
                .fresh_rows()
                .iter()
                .any(|row| row.table == *replica.name() && has_too_many_partitions(row))
        };
        if replicas.iter().any(is_too_fine) {
            Self::FinePartitions
        } else if replicas.iter().any(|replica| replica.fresh_work().next().is_some()) {
            Self::SmallInserts
        } else {
            Self::NoMerges
        }
    }
}

/// With so few parts in each, no amount of merging would bring the count down by much.
fn has_too_many_partitions(crowding: &Crowding) -> bool {
    crowding.partitions >= WORTH_MERGING && crowding.parts_in_table <= 5 * crowding.partitions
}

/// What keeps this replica from merging, if anything is known to.
fn hindrance<'a>(
    inquiry: &Inquiry<'a>,
    docket: &Docket<'a>,
    replica: Replica<'a>,
    crowding: &Crowding,
) -> Option<Cause<'a>> {
    let deadlock = docket
        .on_table(Kind::MergeFreezeDeadlock, replica.name())
        .filter(|case| case.was_seen_on(replica));
    // Any replica may assign merges for all, so a setting has to be on each.
    let set = inquiry.history.replica_set(replica);
    let size_limit = Setting::MaxBytesToMergeAtMaxSpaceInPool;
    let too_small = |peer: &Replica<'_>| {
        peer.setting(size_limit).is_some_and(|set| set.value / 2 < crowding.smallest_bytes)
    };
    deadlock
        .map(|case| case.cause.clone())
        .or_else(|| {
            [Lock::Queues, Lock::Merges]
                .into_iter()
                .find_map(|lock| stop_on(replica, lock))
                .map(lock_cause)
        })
        .or_else(|| {
            let blocker = docket.blocker(Activity::Merges, replica.node, Some(replica.name()));
            // Settings count only if every replica has them, which is asked below.
            blocker.filter(|cause| !cause.kind.is_freeze())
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
