//! `preflight` on folders, with placeholders, and as a CI job.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use common::Home;

const STOP: &str = "SYSTEM STOP MERGES app.t";
const DELETE: &str = "DELETE FROM app.t WHERE 1";

#[tokio::test]
async fn down_files_are_left_out_unless_nothing_else_is_named() {
    let home = Home::new();
    home.write("m/2_a.down.sql", format!("{STOP}; {DELETE}"));
    home.write("m/2_a.up.sql", DELETE);
    home.write("m/10_b.up.sql", STOP);
    for named in ["m", "m/", "./m", "m/2_a.down.sql m/2_a.up.sql"] {
        home.run(&format!("preflight {named} --offline")).await.exits(0).never_says("down");
    }
    home.run("preflight m/2_a.down.sql --offline").await.exits(2);
    home.run("preflight m/10_b.up.sql m/2_a.up.sql --offline").await.exits(2);
}

#[tokio::test]
async fn a_placeholder_is_judged_by_its_value_and_without_one_cannot_be_told() {
    let home = Home::new();
    home.write("m.sql", format!("{STOP}\n--migration:split\nDELETE FROM {{{{ db }}}}.t WHERE 1"));
    home.run("preflight m.sql --offline --var db=app").await.exits(2).says("m.sql:3: blocked");
    home.run("preflight m.sql --offline --var db=other").await.exits(0);
    home.run("preflight m.sql --offline")
        .await
        .exits(3)
        .says("m.sql:3: unknown")
        .says("--var db=VALUE");
    home.run("preflight m.sql --offline --var db").await.exits(3).says("NAME=VALUE");
}

#[tokio::test]
async fn the_workflow_of_the_manual_annotates_the_file_and_line() {
    // Rehearsing needs a binary, and has live tests of its own.
    let manual = include_str!("../docs/foresight.md").replace(" --rehearse", "");
    let yaml = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let workflow: serde_json::Value = serde_saphyr::from_str(yaml).unwrap();
    let steps = workflow["jobs"]["preflight"]["steps"].as_array().unwrap();
    let mut commands =
        steps.iter().filter_map(|step| step["run"].as_str()?.strip_prefix("chtriage "));
    let offline = commands.next().unwrap();

    let home = Home::new();
    home.write("db/migrations/1_a,b.sql", format!("{STOP};\n{DELETE} AND s LIKE '%\n::error::x'"));
    let out = home.run(offline).await.exits(2).out;
    let annotations: Vec<_> = out.lines().filter(|line| line.starts_with("::")).collect();
    let [only] = annotations[..] else { panic!("{out}") };
    assert!(only.starts_with("::error file=db/migrations/1_a%2Cb.sql,line=2,title="), "{only}");
    assert!(only.contains("'%25 ::error::x'"), "{only}");

    home.write("db/migrations/1_a,b.sql", "ALTER TABLE observations ADD COLUMN note String");
    let online = commands
        .next()
        .unwrap()
        .replace(r#"--url "$CLUSTER_URL" --user ci"#, "--demo healthy --observe 0s");
    home.run(&online).await.exits(0).never_says("::error");
}
