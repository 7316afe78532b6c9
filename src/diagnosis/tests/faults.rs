//! The numbers are issues of ClickHouse's own tracker.

use super::*;
use crate::model::EntryType::*;

const STOPPED: &str = "Not executing log entry queue-0000000001 of type MERGE_PARTS for part all_0_9_1 because merges and mutations are cancelled now.";

fn depth(links: &[ChainLink]) -> usize {
    links.iter().map(|link| 1 + depth(&link.waits_for)).max().unwrap_or(0)
}

#[test]
fn a_merge_that_every_replica_waits_to_fetch_even_with_no_exception_21333() {
    for exception in ["Code: 234. No active replica has part all_0_9_1 or covering part", ""] {
        let rows = Rows {
            settings: vec![(Setting::AlwaysFetchMergedPart, 1)],
            ..queued([entry(1, MergeParts, "all_0_9_1").failing_with(exception)])
        };
        let diagnosis = judge(|_| [rows.clone(), rows.clone()]);
        assert_eq!(
            remedy_names(sole(&diagnosis, Kind::MergeFreezeDeadlock))[0],
            "let-one-replica-merge"
        );
    }
}

#[test]
fn a_wrong_address_is_blamed_on_the_sender_8473_55857() {
    for exception in [
        "Code: 198. Not found address of host: r1.old",
        "Code: 86. Received error from remote server: Code: 221. No interserver IO endpoint named DataPartsExchange:/t/replicas/r1",
    ] {
        let diagnosis = judge_r2(queued([entry(1, GetPart, "all_1_1_0").failing_with(exception)]));
        let finding = sole(&diagnosis, Kind::SenderUnreachable);
        assert_eq!(finding.nodes[..], ["r1:8123".into()]);
        assert!(finding.advice()[0].contains("interserver_http_host"));
    }
}

#[test]
fn stopped_sends_are_started_on_the_sender() {
    let diagnosis = judge_r2(queued([entry(1, GetPart, "all_1_1_0")
        .failing_with("Code: 86. Code: 236. Transferring part to replica was cancelled")]));
    let step = &crate::repairs::of_finding(sole(&diagnosis, Kind::SendsStopped))[0].steps[0];
    assert_eq!(
        (&*step.node, &step.statement),
        ("r1:8123", &Statement::Start(table(), Lock::Sends))
    );
}

#[test]
fn a_fetch_that_moves_no_data_is_hung_and_one_that_does_is_slow_22438() {
    let fetching = |bytes| {
        [
            Rows::default(),
            Rows {
                work: vec![work(WorkKind::Fetch, "all_1_1_0", bytes)],
                ..queued([entry(1, GetPart, "all_1_1_0").running()])
            },
        ]
    };
    assert_eq!(remedy_names(sole(&judge(|_| fetching(5)), Kind::FetchHung)), ["restart-replica"]);
    let slow = judge(fetching);
    assert_eq!((slow.status(), slow.entries[0].verdict.word()), (Status::Ok, "slow"));
}

#[test]
fn a_full_fetch_pool_is_one_finding_with_a_drain_rate_62943() {
    let diagnosis = judge(|look| {
        let waiting = entry(9 + look as u32, GetPart, "all_9_9_0").postponed_for(
            "Not executing fetch of part all_9_9_0 because 16 fetches already executing, max 16.",
        );
        [
            Rows::default(),
            Rows {
                queue: vec![(waiting, 400_000 - 200 * look)],
                work: vec![work(WorkKind::Fetch, "all_1_1_0", look)],
                ..Rows::default()
            },
        ]
    });
    assert_eq!(
        sole(&diagnosis, Kind::FetchBacklog).summary(),
        "slow, not stuck: 399600 fetches queued, shrinking by 100.0/s, about 1h 06m left"
    );
}

#[test]
fn a_wait_is_followed_to_the_merge_that_runs_out_of_memory_59506() {
    let root = entry(1, MergeParts, "all_0_9_1")
        .failing_with("Code: 241. Memory limit (total) exceeded")
        .running();
    let victim = entry(2, MergeParts, "all_0_20_2").postponed_for("Not executing log entry queue-0000000002 for part all_0_20_2 because it is not disjoint with part all_0_9_1 that is currently executing");
    let diagnosis = judge_r2(Rows {
        queue: vec![(root, 1), (victim, 1000)],
        statements: vec!["SYSTEM SYNC REPLICA t"],
        ..Rows::default()
    });
    let finding = sole(&diagnosis, Kind::EntryFailing);
    assert!(
        finding.summary().starts_with("MERGE_PARTS keeps failing")
            && finding.advice()[0].contains("memory")
    );
    assert!(finding.evidence().contains(&"1001 queue entries waiting in all".into()));
    assert_eq!((finding.severity, depth(&finding.chain())), (Severity::Critical, 3));
}

#[test]
fn an_alter_behind_one_that_exists_nowhere_needs_a_restart_16953() {
    let alter = entry(1, AlterMetadata, "").postponed_for("Cannot execute alter metadata with version: 8 because another alter 7 must be executed before");
    assert_eq!(
        remedy_names(sole(&judge_r2(queued([alter])), Kind::AlterOrphaned)),
        ["restart-replica"]
    );
}

#[test]
fn the_head_ddl_task_is_followed_to_what_it_waits_for_27178_39928() {
    let head = |text| DdlHead {
        cluster: String::new(),
        host: "r2".into(),
        port: 9000,
        task: "query-0000000042".into(),
        started: true,
        created: ServerTime(NOW - HOUR),
        behind: 7,
        query: parse_query(text, "app"),
    };
    let reader = |text| Rows {
        more: vec![(Source::DdlQueue, Reading::DdlQueue(vec![head(text)]))],
        ..Rows::default()
    };
    let initiator = Rows {
        statements: vec!["SYSTEM SYNC REPLICA ON CLUSTER c t STRICT"],
        ..reader("SYSTEM SYNC REPLICA ON CLUSTER c t STRICT")
    };
    let worker = Rows {
        statements: vec!["/* ddl_entry=query-0000000042 */ SYSTEM SYNC REPLICA app.t STRICT"],
        ..queued([entry(1, MergeParts, "all_0_9_1").postponed_for(STOPPED)])
    };
    let diagnosis = judge(|_| [initiator.clone(), worker.clone()]);
    let finding = sole(&diagnosis, Kind::MergeFreezeDeadlock);
    assert_eq!((&finding.nodes[..], depth(&finding.chain())), (&["r2:8123".into()][..], 4));

    let diagnosis = judge(|_| [reader("DROP TABLE t ON CLUSTER c SYNC"), Rows::default()]);
    let finding = sole(&diagnosis, Kind::DdlQueueBlocked);
    assert!(
        finding.summary().contains("query-0000000042")
            && finding.evidence()[0].contains("DROP TABLE")
    );
}

#[test]
fn too_large_for_an_idle_pool_means_a_full_disk() {
    let merge = entry(1, MergeParts, "all_0_9_1").postponed_for(
        "source parts size (9.00 GiB) is greater than the current maximum (1.00 GiB).",
    );
    let disk = Disk { name: "default".into(), unreserved: 2 << 30, total: 1 << 40 };
    let diagnosis = judge_r2(Rows {
        more: vec![(Source::Disks, Reading::Disks(vec![disk]))],
        ..queued([merge])
    });
    assert_eq!(
        sole(&diagnosis, Kind::DiskFull).evidence()[0],
        "disk default has 2.0 GiB unreserved, of 1.0 TiB"
    );
}

#[test]
fn a_stale_reason_does_not_hide_the_real_failure() {
    let stale = Entry {
        postponed: ServerTime(NOW - 600),
        ..entry(1, GetPart, "all_1_1_0").postponed_for("replicated fetches are cancelled now")
    };
    sole(
        &judge_r2(queued([stale.failing_with("Code: 40. Checksum doesn't match")])),
        Kind::EntryFailing,
    );
}

#[test]
fn an_unknown_reason_is_shown_as_it_is_and_judged_by_progress() {
    let odd = |sequence| {
        queued([entry(sequence, GetPart, "all_1_1_0").postponed_for("the moon is full")])
    };
    assert!(sole(&judge_r2(odd(1)), Kind::EntryStuck).summary().contains("the moon is full"));
    assert_eq!(judge(|look| [Rows::default(), odd(look as u32)]).status(), Status::Ok);
}

#[test]
fn a_part_that_no_replica_has_is_lost() {
    sole(
        &judge_r2(queued([entry(1, GetPart, "all_1_1_0")
            .failing_with("Code: 234. No active replica has part all_1_1_0")])),
        Kind::PartLost,
    );
}

#[test]
fn a_wait_for_a_peer_points_at_the_peer() {
    let waiting = entry(1, MergeParts, "all_0_9_1").postponed_for(
        "Not executing merge for the part all_0_9_1, waiting for r1 to execute merge.",
    );
    let dying = entry(1, MergeParts, "all_0_9_1").failing_with("Code: 241. Memory limit exceeded");
    assert_eq!(
        sole(&judge(|_| [queued([dying.clone()]), queued([waiting.clone()])]), Kind::EntryFailing)
            .nodes[..],
        ["r1:8123".into()]
    );
}

#[test]
fn a_cycle_of_waits_ends() {
    let waiting = |own, other| {
        entry(own, MergeParts, &format!("all_{own}_{own}_1"))
            .postponed_for(&format!("part all_{other}_{other}_1 is not ready yet"))
    };
    sole(&judge_r2(queued([waiting(1, 2), waiting(2, 1)])), Kind::EntryStuck);
}

#[test]
fn clock_skew_changes_no_age() {
    let stopped = |skew| {
        judge_r2(Rows {
            skew,
            ..queued([entry(1, MergeParts, "all_0_9_1").postponed_for(STOPPED)])
        })
    };
    assert_eq!(
        sole(&stopped(0), Kind::MergeFreezeDeadlock).evidence(),
        sole(&stopped(9 * HOUR), Kind::MergeFreezeDeadlock).evidence()
    );
}

#[test]
fn where_the_error_names_no_mutation_none_is_offered_for_killing() {
    let failing = |id, command| Mutation {
        failure: "Code: 40. Checksum doesn't match".into(),
        ..mutation(id, command)
    };
    let diagnosis = judge_r2(Rows {
        mutations: vec![failing("1", "DELETE WHERE a"), failing("2", "DELETE WHERE b")],
        ..Rows::default()
    });
    let finding = sole(&diagnosis, Kind::MutationFailing);
    assert!(
        finding.summary().starts_with("one of 2 mutations")
            && crate::repairs::recommended(finding).is_none()
    );
}

#[test]
fn a_report_leads_to_its_entry_in_the_nodes_list_or_in_the_tables_own() {
    let merge = |number, part| entry(number, MergeParts, part).postponed_for(STOPPED);
    let group = |entry: Entry| QueueGroup {
        table: table(),
        count: 1,
        last_attempt: entry.attempted,
        last_postponement: entry.postponed,
        entries: vec![entry],
    };
    let own = [merge(3, "all_3_3_1"), merge(4, "all_4_4_1")].map(group).into();
    let more = vec![(Source::TableQueue(table()), Reading::TableQueue(own))];
    let rows = [queued([merge(1, "all_1_1_1")]), Rows { more, ..queued([merge(2, "all_2_2_1")]) }];
    let history = watched(|_| rows.clone());
    let reports = diagnose(&history, Duration::from_secs(300)).entries;
    let parts = reports.iter().map(|report| &*report.resolve(&history).unwrap().1.part);
    assert_eq!(Vec::from_iter(parts), ["all_1_1_1", "all_3_3_1", "all_4_4_1"]);
}
