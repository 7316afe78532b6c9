//! What an OK says that it rests on.

use chtriage::harness::Layout;

use crate::{Lab, common::Report};

fn states(report: &Report) -> Vec<&str> {
    report.0["promises"]
        .as_array()
        .unwrap()
        .iter()
        .map(|promise| promise["state"].as_str().unwrap())
        .collect()
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_ok_says_what_was_checked_and_how_to_get_the_rest() {
    let users = "<narrow><password/><profile>default</profile><networks><ip>127.0.0.0/8</ip></networks><grants>
        <query>GRANT SELECT ON system.*</query><query>GRANT SHOW TABLES, REMOTE ON *.*</query></grants></narrow>";
    let mut lab = Lab::start(Layout { users: users.into(), ..Layout::new(1, 1) }).await;
    lab.create("t", "").await.unwrap();
    assert_eq!(states(&lab.sees(&[]).await), ["checked"; 5]);
    lab.run("check --observe 0s")
        .await
        .exits(0)
        .says("Writes land: checked")
        .never_says("NOT checked");

    let narrow = lab.run("check --observe 0s --user narrow").await.exits(0);
    narrow
        .says("NOT checked: columns and rows")
        .says("GRANT SHOW COLUMNS ON *.* TO narrow")
        .says("GRANT SHOW DICTIONARIES");

    lab.sql(0, "SYSTEM ENABLE FAILPOINT replicated_queue_unfail_entries").await;
    assert_eq!(
        states(&lab.sees(&["failpoint-enabled"]).await),
        ["checked", "checked", "checked", "broken", "checked"]
    );

    lab.sandbox.kill(0);
    lab.servers[0].edit_config("<query_log>", "<unused>").unwrap();
    lab.servers[0].edit_config("</query_log>", "</unused>").unwrap();
    std::fs::remove_dir_all(lab.servers[0].data_folder()).unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    assert_eq!(states(&lab.sees(&[]).await)[..2], ["partly-checked"; 2]);
    lab.run("check --observe 0s")
        .await
        .exits(0)
        .says("NOT checked: failing queries")
        .says("add <query_log> to its config");
}
