//! Waits that look alarming and are not. The numbers are issues of ClickHouse's own tracker.

use super::*;
use crate::model::EntryType::*;

/// Judges `rows` beside a merge of `all_0_9_1` that moves.
#[track_caller]
fn is_calm(rows: Rows, is_ttl: bool) {
    let diagnosis = judge(|look| {
        let mut rows = rows.clone();
        rows.queue.insert(0, (entry(1, MergeParts, "all_0_9_1").running(), 1));
        rows.work.push(Work { is_ttl, ..work(WorkKind::Merge, "all_0_9_1", look << 20) });
        [Rows::default(), rows]
    });
    assert_eq!(diagnosis.status(), Status::Ok, "{:#?}", diagnosis.findings);
}

#[test]
fn thousands_of_postponements_behind_an_entry_that_moves_9504() {
    for reason in [
        "Not executing log entry for part all_0_9_1 because another log entry for the same part is being processed. This shouldn't happen often.",
        "Not executing log entry for part all_5_5_0 because it is covered by part all_0_9_1 that is currently executing",
        "Not merging into part all_0_20_2 because part all_0_9_1 is not ready yet (log entry for that part is being processed).",
    ] {
        let part = if reason.contains("same part") { "all_0_9_1" } else { "all_5_5_0" };
        is_calm(queued([entry(2, GetPart, part).postponed_for(reason)]), false);
    }
}

#[test]
fn too_large_while_the_pool_is_busy_10224_74592() {
    is_calm(
        queued([entry(2, MergeParts, "all_10_99_3").postponed_for(
            "source parts size (90.00 GiB) is greater than the current maximum (1.00 GiB).",
        )]),
        false,
    );
}

#[test]
fn at_the_cap_of_ttl_merges_70566() {
    let waiting = entry(2, MergeParts, "all_10_99_3")
        .postponed_for("because 2 merges with TTL already executing, maximum 2.");
    is_calm(queued([Entry { is_ttl: true, ..waiting }]), true);
}

#[test]
fn a_mutation_that_waits_for_a_running_merge_59202() {
    is_calm(
        Rows { mutations: vec![mutation("0000000001", "DELETE WHERE id = 1")], ..Rows::default() },
        false,
    );
}

#[test]
fn every_reason_is_harmless_while_it_is_young() {
    for (fragment, _) in
        Reason::FRAGMENTS.iter().filter(|(_, reason)| !matches!(reason, Reason::Stopped(_)))
    {
        let young = Entry {
            created: ServerTime(NOW - 5),
            ..entry(1, MergeParts, "all_0_9_1").postponed_for(fragment)
        };
        let diagnosis = judge_r2(queued([young]));
        assert_eq!(
            (diagnosis.status(), diagnosis.entries[0].verdict.word()),
            (Status::Ok, "moving"),
            "{fragment}"
        );
    }
}

#[test]
fn a_frozen_table_with_an_empty_queue_is_shown_with_no_alarm() {
    let frozen = Rows {
        settings: vec![
            (Setting::MaxReplicatedMergesInQueue, 0),
            (Setting::AlwaysFetchMergedPart, 1),
        ],
        ..Rows::default()
    };
    let diagnosis = judge(|_| [frozen.clone(), frozen.clone()]);
    assert_eq!((diagnosis.status(), diagnosis.findings[0].kind), (Status::Ok, Kind::TableFrozen));
}

#[test]
fn a_mutation_that_runs_on_with_a_killed_ones_error() {
    let survivor = Mutation {
        failure: "Code: 395. while executing 'FUNCTION throwIf(id)'".into(),
        ..mutation("2", "UPDATE a = 1 WHERE 1")
    };
    is_calm(
        Rows {
            mutations: vec![survivor],
            work: vec![Work { elapsed: 5.0, ..work(WorkKind::Mutation, "all_9_9_0_2", 1) }],
            ..Rows::default()
        },
        false,
    );
}

#[test]
fn an_old_code_234_on_a_replica_that_may_merge_again() {
    let merge = Entry {
        source_parts: ["all_0_0_0".into()].into(),
        ..entry(1, MergeParts, "all_0_9_1").failing_with("Code: 234. No active replica has part")
    };
    let parts = Reading::Parts(vec![Part {
        name: "all_0_0_0".into(),
        active: true,
        rows: 1,
        bytes: 1,
        has_masked_rows: false,
    }]);
    let diagnosis = judge_r2(Rows {
        more: vec![(Source::Parts(table(), Some("all".into())), parts)],
        ..queued([merge])
    });
    assert_eq!(
        (diagnosis.status(), diagnosis.entries[0].why.as_ref()),
        (Status::Ok, "r2:8123 will make the part on its next try")
    );
}

#[test]
fn neither_a_blip_nor_a_dropout_is_shown() {
    let stuck =
        judge_r2(queued([entry(1, GetPart, "all_1_1_0").postponed_for("the moon is full")]))
            .findings;
    let (mut timeline, mut history) = (crate::diagnosis::Timeline::default(), History::default());
    let shown = (0..).zip([0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 0, 0, 0]).map(|(refresh, present)| {
        let mut findings = stuck[..present].to_vec();
        history.now = Moment(refresh * 2000);
        timeline.steady(&mut findings, &history);
        findings.len()
    });
    assert_eq!(shown.collect::<Vec<_>>(), [0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0]);
    let changes: Vec<_> =
        timeline.changes().iter().map(|change| (change.at.0, change.severity)).collect();
    assert_eq!(changes, [(14_000, Some(Severity::Warning)), (20_000, None)]);
}

#[test]
fn a_table_that_turns_read_only_counts_from_its_second_reading() {
    let read_only_from = |first_look| {
        judge(move |look| {
            let state = ReplicaState { table: table(), read_only: true, ..ReplicaState::default() };
            let states = if look >= first_look { vec![state] } else { Vec::new() };
            let more = vec![(Source::Replicas, Reading::Replicas(states))];
            [Rows::default(), Rows { more, ..Rows::default() }]
        })
    };
    assert_eq!(read_only_from(2).status(), Status::Ok);
    sole(&read_only_from(1), Kind::ReplicaReadOnly);
}

#[test]
fn a_merge_that_has_stood_for_seconds_is_neither_hung_nor_fine() {
    let merging = |bytes| Rows {
        work: vec![work(WorkKind::Merge, "all_0_9_1", bytes)],
        ..queued([entry(1, EntryType::MergeParts, "all_0_9_1").running()])
    };
    let diagnosis = judge_r2(merging(5));
    assert_eq!((diagnosis.status(), diagnosis.is_unsure), (Status::Unknown, true));
    sole(&judge_r2(merging(0)), Kind::MergeHung);
}
