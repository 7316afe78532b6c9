//! Everyday life on a healthy cluster, which must raise no alarm.

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_busy_healthy_cluster_raises_no_warning() {
    let mut lab = Lab::pair().await;
    lab.create("busy", "PARTITION BY id % 3").await.unwrap();
    let ignored = lab.sql(0, "SELECT data_paths[1] FROM system.tables WHERE name = 'busy'").await;
    let ignored = lab.servers[0].data_folder().join(ignored).join("detached/ignored_0_90_90_0");
    std::fs::create_dir_all(ignored).unwrap();
    lab.servers[0].refuses("INSERT INTO app.busy (id) SELECT toUInt64('one')", 6).await.unwrap();
    let long_read = "SELECT sum(sleepEachRow(0.1)) FROM numbers(36000) SETTINGS max_block_size = 1";
    let _long_read = lab.servers[0].hang(long_read).await.unwrap();
    let rig = lab.rig().await;
    let load = async {
        for round in 0..40_u64 {
            let index = round as usize % 2;
            lab.sql(index, &format!("INSERT INTO app.busy (id) SELECT number + {round} * 100000 FROM numbers(100000)")).await;
            lab.servers[index].refuses("SELECT idd FROM app.busy", 47).await.unwrap();
            if round % 8 == 0 {
                lab.create("passing", "").await.unwrap();
                lab.everywhere("DROP TABLE app.passing SYNC").await.unwrap();
            }
            // These may lose a race with each other, as they do in life.
            let _ = lab.servers[index]
                .sql(&match round % 5 {
                    0 => format!("ALTER TABLE app.busy DELETE WHERE id % 100 = {round}"),
                    1 => format!("ALTER TABLE app.busy DROP PARTITION {}", round % 3),
                    2 => "OPTIMIZE TABLE app.busy".into(),
                    3 => format!("ALTER TABLE app.busy ADD COLUMN c{round} UInt8"),
                    _ => "SYSTEM SYNC REPLICA app.busy".into(),
                })
                .await;
        }
    };
    let look = async {
        loop {
            let alarms: Vec<_> = rig
                .findings()
                .await
                .into_iter()
                .filter(|finding| finding.severity > Severity::Info)
                .collect();
            assert!(alarms.is_empty(), "{alarms:?}");
        }
    };
    tokio::select! { () = load => {}, () = look => {} }
    lab.run("check").await.exits(0);

    for index in 0..2 {
        lab.sandbox.kill(index);
        lab.sandbox.revive(index..index + 1).await.unwrap();
        lab.everywhere("SYSTEM SYNC REPLICA app.busy LIGHTWEIGHT").await.unwrap();
        lab.run("check").await.exits(0);
    }
}
