//! `wait` and `ok-to-stop`.

use std::sync::{Arc, Mutex};

use crate::*;

impl Lab {
    async fn ok_to_stop(&self, indexes: &[usize]) -> Output {
        self.flush_logs().await;
        let ids: Vec<_> = indexes.iter().map(|&index| self.id(index)).collect();
        self.run(&format!("ok-to-stop {}", ids.join(" "))).await
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_only_copy_is_not_stopped_until_its_peer_has_caught_up() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.ok_to_stop(&[0]).await.exits(0);
    lab.ok_to_stop(&[0, 1]).await.exits(2).says("no other replica of app.t");

    lab.sql(1, "SYSTEM STOP FETCHES app.t").await;
    lab.servers[0].insert("t", [1, 2]).await.unwrap();
    lab.servers[1].until("SELECT inserts_in_queue = 2 FROM system.replicas").await.unwrap();
    lab.ok_to_stop(&[0]).await.exits(2).says("the only copy of 2 parts");
    lab.ok_to_stop(&[1]).await.exits(1).says("ends STOP FETCHES");
    lab.run("wait --table app.t").await.exits(2).says("fetches-stopped");
    lab.run(&format!("wait --node {}", lab.id(0))).await.exits(0);

    lab.sql(1, "SYSTEM START FETCHES app.t").await;
    lab.run("wait").await.exits(0);
    assert_eq!(lab.rows(1, "app.t").await, 2);
    lab.ok_to_stop(&[0]).await.exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_stop_that_holds_a_delete_and_an_insert_quorum_forbid_a_restart() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.sql(0, "INSERT INTO app.t (id) SETTINGS insert_quorum = 2 VALUES (1)").await;
    lab.ok_to_stop(&[0]).await.exits(2).says("insert_quorum = 2");
    lab.everywhere("SYSTEM STOP MERGES app.t").await.unwrap();
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE id = 1").await;
    lab.servers[0].until("SELECT count() FROM system.mutations").await.unwrap();
    lab.ok_to_stop(&[0]).await.exits(2).says("DELETE WHERE id = 1");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_wait_outlasts_steady_inserts_and_runs_out_on_slow_work() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    let inserts = async {
        for id in 0.. {
            lab.servers[0].insert("t", [id]).await.unwrap();
        }
    };
    tokio::select! { () = inserts => {}, output = lab.run("wait") => drop(output.exits(0)) }

    lab.create("slow", "").await.unwrap();
    lab.sql(0, "INSERT INTO app.slow (id) VALUES (1)").await;
    let sleeps = slow_expression();
    lab.sql(0, &format!("ALTER TABLE app.slow DELETE WHERE {sleeps} = 1 SETTINGS allow_nondeterministic_mutations = 1")).await;
    lab.run("wait --table app.slow --wait 2s").await.exits(1).says("mutation 0000000000");
    lab.run("wait --table app.t").await.exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_stop_waits_for_parts_in_flight_and_a_wait_for_files_that_can_arrive() {
    let mut lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    // Its inserts into app.t are refused by their target, which is up.
    lab.sql(0, "CREATE TABLE app.wrong (id String) ENGINE = Distributed(sandbox, app, t)").await;
    lab.sql(0, "INSERT INTO app.wrong SETTINGS prefer_localhost_replica = 0 VALUES ('seven')")
        .await;

    // Nothing tells of a fetch that is only slow.
    lab.create("slow", "SETTINGS max_replicated_fetches_network_bandwidth = 20000").await.unwrap();
    lab.sql(0, "INSERT INTO app.slow (id) SELECT rand64() FROM numbers(40000)").await;
    lab.servers[1].until_queued("slow", "type = 'GET_PART'").await.unwrap();
    let stop_first = format!("ok-to-stop {}", lab.id(0));
    lab.run(&format!("{stop_first} --wait 1s"))
        .await
        .exits(2)
        .says("only copy of 1 part of app.slow");
    lab.run(&format!("{stop_first} --wait 2m"))
        .await
        .exits(1)
        .says("stay unsent")
        .never_says("only copy");
    assert_eq!(lab.rows(1, "app.slow").await, 40000);

    lab.sees_among_others("--observe 0s", "distributed-sends-failing").await;
    lab.run("wait --table app.wrong").await.exits(2).says("distributed-sends-failing");

    lab.sql(0, "DROP TABLE app.wrong SYNC").await;
    lab.sandbox.kill(1);
    lab.servers[1].edit_config("query_log>", "unused>").unwrap();
    lab.sandbox.revive(1..2).await.unwrap();
    lab.sql(1, "DROP TABLE IF EXISTS system.query_log SYNC").await;
    lab.ok_to_stop(&[1]).await.exits(0).says("keeps no query_log");
}

/// Inserts up to ten times a second, into the table and through a Distributed one in turn, and notes each id
/// that was acknowledged. It eases off while its server lags: a cluster that cannot keep up is rightly not safe.
fn insert_briskly(server: &Server, first: u64, noted: &Arc<Mutex<Vec<u64>>>) -> Client {
    const KEEPS_UP: &str = "SELECT max(inserts_in_queue) < 10 FROM system.replicas";
    let noted = noted.clone();
    Some(server.background(async move |server| {
        let mut pace = tokio::time::interval(Duration::from_millis(100));
        pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        for (id, table) in (first..).zip(["t", "all"].repeat(10_000)) {
            pace.tick().await;
            if id % 10 == 0 {
                server.until(KEEPS_UP).await?;
            }
            if server.insert(table, [id]).await.is_ok() {
                noted.lock().unwrap().push(id);
            }
        }
        Ok(String::new())
    }))
}

/// Runs the manual's own loop. Its `restart` asks this test to do the work, through two files.
#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_rolling_restart_of_the_manual_loses_no_row_under_brisk_inserts() {
    let mut lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.everywhere("CREATE TABLE app.all AS app.t ENGINE = Distributed(sandbox, app, t)")
        .await
        .unwrap();
    let acknowledged = Arc::default();
    let clients = [0, 1]
        .map(|index| insert_briskly(&lab.servers[index], (index as u64) << 20, &acknowledged));
    let manual = include_str!("../../docs/foresight.md");
    let script = manual
        .split("```sh\n")
        .find(|block| block.contains("for node in"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let restart =
        "restart() { touch \"asked-$1\"; until [ -e \"killed-$1\" ]; do sleep 0.1; done; }";
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_chtriage")).parent().unwrap();
    let mut shell = tokio::process::Command::new("sh")
        .args(["-c", &format!("{restart}\n{script}")])
        .current_dir(lab.home.path(""))
        .env_clear()
        .env("HOME", lab.home.path(""))
        .env("PATH", format!("{}:/usr/bin:/bin", binaries.display()))
        .env("NODES", format!("{} {}", lab.id(0), lab.id(1)))
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    for index in 0..2 {
        let id = lab.id(index);
        let asked = lab.home.path(&format!("asked-{id}"));
        until(async || match shell.try_wait().unwrap() {
            None if !asked.exists() => Err(format!("no restart of {id}")),
            _ => Ok(()),
        })
        .await;
        if !asked.exists() {
            break;
        }
        // As a shutdown would, it ends its sends first. Some builds do not survive a connection that is reset.
        lab.sql(index, "SYSTEM STOP DISTRIBUTED SENDS app.all").await;
        let is_quiet = "SELECT count() = 0 FROM system.processes WHERE NOT is_initial_query";
        lab.servers[1 - index].until(is_quiet).await.unwrap();
        lab.sandbox.kill(index);
        lab.home.write(&format!("killed-{id}"), "");
        // The clients may have eased off, and a file has to wait for the node.
        lab.servers[1 - index].insert("all", [u64::MAX - index as u64]).await.unwrap();
        // The loop's `wait` runs meanwhile, and has to outlast this fault.
        let failing = "SELECT max(error_count) >= 4 FROM system.distribution_queue";
        lab.servers[1 - index].until(failing).await.unwrap();
        lab.sandbox.revive(index..index + 1).await.unwrap();
    }
    Output::of(shell).await.exits(0).says("Settled").never_says("Stuck");

    for client in clients.into_iter().flatten() {
        client.abort();
    }
    let ids = acknowledged.lock().unwrap().clone();
    assert!(ids.len() > 50, "only {} inserts went in", ids.len());
    for server in &lab.servers {
        let kept = format!("SELECT uniqExact(id) = {} FROM app.t WHERE id IN {ids:?}", ids.len());
        server.until(&kept).await.unwrap();
    }
}
