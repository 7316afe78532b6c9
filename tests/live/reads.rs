//! Reads answer: damaged parts, lost rows, and queries that have stopped working.

use crate::*;

impl Lab {
    /// Overwrites the data of one part on one server.
    pub async fn damage(&self, index: usize, table: &str, part: &str) {
        let path =
            format!("SELECT path FROM system.parts WHERE table = '{table}' AND name = '{part}'");
        let file =
            self.servers[index].data_folder().join(self.sql(index, &path).await).join("data.bin");
        std::fs::write(&file, vec![b'x'; std::fs::read(&file).unwrap().len()]).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_part_is_lost_only_when_every_copy_is() {
    const KIND: &str = "rows-lost";
    let lab = Lab::pair().await;
    lab.create("t", &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)).await.unwrap();
    lab.servers[0].insert("t", [1, 2]).await.unwrap();
    lab.sql(1, "SYSTEM SYNC REPLICA app.t").await;
    lab.damage(1, "t", "all_0_0_0").await;
    lab.sql(1, "CHECK TABLE app.t").await;
    lab.servers[1].until("SELECT sum(id) = 3 FROM app.t").await.unwrap();
    lab.sees(&[]).await;

    for index in 0..2 {
        lab.damage(index, "t", "all_1_1_0").await;
    }
    lab.everywhere("CHECK TABLE app.t").await.unwrap();
    let report = lab.sees(&[KIND]).await;
    report.mentions(KIND, &["lost_part_count is", "last rose at"]);
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(0), lab.id(1)]));
    lab.run(&format!("check --observe 0s {}", report.advised(KIND, "--ignore"))).await.exits(0);
}
