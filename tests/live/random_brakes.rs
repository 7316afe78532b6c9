//! A test that knows no list: random work behind a random STOP, and a random cure.
//! Without `--force` no value may change. With it, each has to be in the safety copy.

use std::{collections::BTreeSet, time::Duration};

use chtriage::harness::Layout;
use proptest::{
    prelude::*,
    sample::{select, subsequence},
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use tokio::time::{Instant, sleep, timeout};

use crate::{Lab, rounds};

const STOPS: [&str; 5] =
    ["MERGES", "MERGES", "FETCHES", "REPLICATION QUEUES", "PULLING REPLICATION LOG"];
/// `@` is the table, and `#` another. The harmless ones are there so that some cures get to run.
const WORK: [&str; 16] = [
    "ALTER TABLE @ DELETE WHERE id = 1",
    "ALTER TABLE @ UPDATE note = 'changed' WHERE id = 2",
    "ALTER TABLE @ UPDATE note = toString(throwIf(id = 3)) WHERE 1",
    "ALTER TABLE @ MODIFY TTL at + INTERVAL 1 DAY",
    "ALTER TABLE @ MODIFY TTL at + INTERVAL 1 DAY SETTINGS materialize_ttl_after_modify = 0",
    "ALTER TABLE @ MODIFY COLUMN note String TTL at + INTERVAL 1 DAY",
    "DELETE FROM @ WHERE id = 3",
    "ALTER TABLE @ RENAME COLUMN note TO comment",
    "ALTER TABLE @ DROP COLUMN note",
    "ALTER TABLE @ DROP PARTITION 1",
    "OPTIMIZE TABLE @ FINAL DEDUPLICATE BY id",
    "SYSTEM SYNC REPLICA ON CLUSTER sandbox @ STRICT; TRUNCATE TABLE # ON CLUSTER sandbox",
    "OPTIMIZE TABLE @ FINAL",
    "INSERT INTO @ (id) VALUES (9)",
    "ALTER TABLE @ ADD INDEX by_time at TYPE minmax; ALTER TABLE @ MATERIALIZE INDEX by_time",
    "SYSTEM SYNC REPLICA ON CLUSTER sandbox @ STRICT; ALTER TABLE # ON CLUSTER sandbox MODIFY COMMENT 'x'",
];
const NO_WAITING: [(&str, &str); 4] = [
    ("alter_sync", "0"),
    ("mutations_sync", "0"),
    ("lightweight_deletes_sync", "0"),
    ("distributed_ddl_task_timeout", "0"),
];
/// Nothing shows that a server has done all that it can, so this much quiet stands for that.
const QUIET: Duration = Duration::from_millis(2500);

#[derive(Debug)]
struct Case {
    stop: &'static str,
    /// It is the second replica's alone, or else on both.
    is_on_one: bool,
    work: Vec<&'static str>,
    cure: &'static str,
}

fn case(seed: u64) -> Case {
    let cures = vec![
        "start",
        "start",
        "start",
        "restart-replica @",
        "restart-replica @",
        "kill-mutation @/0000000000",
    ];
    let all = (
        select(&STOPS[..]),
        any::<bool>(),
        subsequence(&WORK[..], 1..=3).prop_shuffle(),
        select(cures),
    );
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(seed),
        ..ProptestConfig::default()
    });
    let (stop, is_on_one, work, cure) = all.new_tree(&mut runner).unwrap().current();
    Case { stop, is_on_one, work, cure }
}

/// Each value as `row, value`, whatever its column is called. Equal rows are numbered.
type Values = BTreeSet<(String, String)>;

impl Lab {
    async fn values(&self, index: usize, table: &str) -> Values {
        let mut values = Values::new();
        for line in self.servers[index]
            .sql(&format!("SELECT * FROM {table} WHERE id != 9"))
            .await
            .unwrap_or_default()
            .lines()
        {
            let cells: Vec<_> = line.split('\t').collect();
            let row = format!("{} {}", cells[0], cells[1]);
            values.extend(
                cells
                    .iter()
                    .filter(|cell| !cell.is_empty())
                    .map(|cell| (row.clone(), cell.to_string())),
            );
        }
        values
    }

    /// The values of each table on each replica, once they and the queues have stopped changing.
    async fn settled(&self, tables: &[String; 2]) -> Vec<(usize, String, Values)> {
        let work = "SELECT (SELECT groupArray(name) FROM system.parts WHERE active AND database = 'app'),
            (SELECT arraySort(groupArray(node_name)) FROM system.replication_queue), (SELECT countIf(NOT is_done) FROM system.mutations)";
        let (mut last, mut since) = (None, Instant::now());
        loop {
            let mut values = Vec::new();
            for (index, table) in
                [0, 1].into_iter().flat_map(|index| tables.iter().map(move |table| (index, table)))
            {
                values.push((
                    index,
                    table.clone(),
                    self.values(index, &format!("app.{table}")).await,
                ));
            }
            let state = Some((values.clone(), self.sql(0, work).await, self.sql(1, work).await));
            if state != last {
                (last, since) = (state, Instant::now());
            } else if since.elapsed() >= QUIET {
                return values;
            }
            sleep(QUIET / 5).await;
        }
    }

    /// Returns how it went, for the tally.
    async fn try_seed(&self, seed: u64) -> &'static str {
        let (case, tables) = (case(seed), [format!("t{seed}"), format!("other{seed}")]);
        let fill = |text: &str| {
            text.replace('@', &format!("app.{}", tables[0]))
                .replace('#', &format!("app.{}", tables[1]))
        };
        for table in &tables {
            self.everywhere(&format!(
                "CREATE TABLE app.{table} (id UInt64, at DateTime, note String) ENGINE = ReplicatedMergeTree('/{table}', '{{replica}}') PARTITION BY id % 2 ORDER BY id"
            )).await.unwrap();
            for rows in [
                "(1, '2020-01-01', 'one'), (2, '2020-01-02', 'two')",
                "(2, now(), 'twin'), (3, now(), 'three')",
            ] {
                self.sql(0, &format!("INSERT INTO app.{table} VALUES {rows}")).await;
            }
            self.sql(1, &format!("SYSTEM SYNC REPLICA app.{table}")).await;
        }
        for index in usize::from(case.is_on_one)..2 {
            self.sql(index, &fill(&format!("SYSTEM STOP {} @", case.stop))).await;
        }
        // The server refuses some mixes, and that is one more mix.
        for statement in case.work.iter().flat_map(|work| work.split("; ")) {
            let _ = timeout(QUIET, self.servers[0].sql_with(&fill(statement), &NO_WAITING)).await;
        }

        let start = format!("start-{} @", case.stop.to_lowercase().replace(' ', "-"));
        let cure =
            format!("{} --wait 5s", fill(if case.cure == "start" { &start } else { case.cure }));
        let before = self.settled(&tables).await;
        let mut output = self.act(&cure).await;
        let is_forced = output.err.contains("add --force");
        if is_forced {
            output = self.act(&format!("{cure} --force")).await;
        }
        let mut outcome = if is_forced { "forced, and nothing changed" } else { "ran unforced" };
        if output.err.contains("nothing was sent") {
            outcome = "refused";
        } else {
            for ((index, table, had), (.., has)) in before.iter().zip(self.settled(&tables).await) {
                let lost: Values = had.difference(&has).cloned().collect();
                let kept = self
                    .values(*index, &format!("chtriage_safety.run_{}_app_{table}", self.last_run()))
                    .await;
                let story = format!(
                    "seed {seed}, {case:?}: {table} on replica {index} lost {lost:?}\n{}",
                    output.out
                );
                assert!(lost.is_empty() || is_forced, "without --force, {story}");
                assert!(lost.is_subset(&kept), "the copy has only {kept:?}, and {story}");
                if !lost.is_empty() {
                    outcome = "forced, and the copy has what went";
                }
            }
        }

        self.everywhere(&fill(&format!("SYSTEM START {} @", case.stop))).await.unwrap();
        self.everywhere(&format!("KILL MUTATION WHERE table = '{}'", tables[0])).await.unwrap();
        self.servers[0]
            .until("SELECT countIf(status != 'Finished') = 0 FROM system.distributed_ddl_queue")
            .await
            .unwrap();
        for table in &tables {
            self.everywhere(&format!("DROP TABLE app.{table} SYNC")).await.unwrap();
        }
        self.everywhere("DROP DATABASE IF EXISTS chtriage_safety SYNC").await.unwrap();
        outcome
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn no_value_goes_without_force_and_none_for_good_with_it() {
    let lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.everywhere("CREATE DATABASE app").await.unwrap();
    let first = rounds("CHTRIAGE_FIRST_BRAKE_SEED", 0);
    let mut outcomes = BTreeSet::new();
    for seed in first..first + rounds("CHTRIAGE_BRAKE_SEEDS", 4) {
        let outcome = lab.try_seed(seed).await;
        println!("seed {seed}: {outcome}");
        outcomes.insert(outcome);
    }
    // It proves something only if both halves of its claim were put to the test.
    assert!(
        outcomes.contains("ran unforced")
            && outcomes.contains("forced, and the copy has what went"),
        "{outcomes:?}"
    );
}
