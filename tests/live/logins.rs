//! Who may look, and who may act.

use crate::{common::terminal::Terminal, *};

pub const PASSWORD: &str = "Zq9-hunter2";

pub fn user(name: &str, profile: &str, grants: &[String]) -> String {
    let grants: String = grants.iter().map(|grant| format!("<query>{grant}</query>")).collect();
    let grants = if grants.is_empty() { grants } else { format!("<grants>{grants}</grants>") };
    format!(
        "<{name}><password>{PASSWORD}</password><profile>{profile}</profile><networks><ip>127.0.0.0/8</ip></networks>{grants}</{name}>"
    )
}

/// The grants that the manual gives to this role.
pub fn documented(role: &str) -> Vec<String> {
    let (manual, ending) = (include_str!("../../docs/connecting.md"), format!(" TO {role};"));
    manual.lines().filter_map(|line| line.strip_suffix(&ending)).map(Into::into).collect()
}

async fn lab_with_users() -> Lab {
    let users = [
        user("looker", "default", &documented("chtriage_look")),
        user(
            "actor",
            "default",
            &[documented("chtriage_look"), documented("chtriage_act")].concat(),
        ),
        user("blind", "default", &["GRANT SELECT ON system.*".into()]),
        user("one", "readonly1", &[]),
        user("two", "readonly2", &[]),
    ];
    Lab::start(Layout { users: users.concat(), ..Layout::new(1, 2) }).await
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_documented_grants_are_enough_and_less_is_named() {
    let mut lab = lab_with_users().await;
    lab.home.variables.push(("CLICKHOUSE_PASSWORD", PASSWORD.into()));
    lab.create("t", "").await.unwrap();
    lab.run("check --user blind --observe 0s").await.exits(3).says("GRANT SHOW TABLES");
    let migration = Incident::MergeFreezeNobodyHasPart.stage(&mut lab.sandbox).await.unwrap();
    let id = lab.sees_with("--user looker --observe 0s", &[DEADLOCK]).await.id(DEADLOCK);
    for (user, refusal) in
        [("looker", "lacks a grant"), ("one", "readonly = 1"), ("two", "readonly = 2")]
    {
        let report = lab.sees_with(&format!("--user {user} --observe 0s"), &[DEADLOCK]).await;
        assert_eq!(
            (report.states(), &report.0["gaps"]),
            (vec!["up", "up"], &serde_json::json!([])),
            "{user}"
        );
        lab.fix(&id, &format!("--user {user} --force")).await.exits(1).says(refusal);
    }
    lab.fix(&id, "--user actor --record cure").await.exits(0).never_says(PASSWORD);
    returns(migration).await;
    let mut recording = String::new();
    std::io::Read::read_to_string(
        &mut flate2::read::GzDecoder::new(std::fs::File::open(lab.home.path("cure")).unwrap()),
        &mut recording,
    )
    .unwrap();
    assert!(
        recording.contains("as actor")
            && !recording.contains(PASSWORD)
            && !lab.home.journal().contains(PASSWORD)
    );

    Incident::MutationFailing.stage(&mut lab.sandbox).await.unwrap();
    // It has a DELETE behind it, and this login may not make the copy.
    lab.act("kill-mutation app.mutation_failing --user actor --force")
        .await
        .exits(0)
        .says("No safety copy");
    let starts = [
        "merges",
        "fetches",
        "replication-queues",
        "ttl-merges",
        "replicated-sends",
        "pulling-replication-log",
        "moves",
    ];
    for action in starts
        .map(|lock| format!("start-{lock}"))
        .into_iter()
        .chain(["restart-replica".into(), "sync-lightweight".into()])
    {
        lab.act(&format!("{action} app.t --user actor")).await.exits(0);
    }
    lab.sql(0, "SYSTEM ENABLE FAILPOINT replicated_queue_unfail_entries").await;
    lab.act("disable-failpoint replicated_queue_unfail_entries --user actor")
        .await
        .exits(0)
        .says("it is disabled");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_password_comes_from_a_url_a_client_config_or_a_prompt_and_is_never_shown() {
    let lab = lab_with_users().await;
    lab.run("check --user looker --password Zq9-wrong")
        .await
        .exits(3)
        .says("wrong user or password")
        .never_says("Zq9");
    lab.home
        .run(&format!("check --observe 0s --url looker:{PASSWORD}@{}", lab.id(0)))
        .await
        .exits(0)
        .never_says("Zq9");

    let mut terminal = Terminal::open(&lab.home, &lab.at("--user looker"), (80, 24));
    terminal.shows("Password for looker").await;
    until(async || terminal.is_echo_off().then_some(()).ok_or("it echoes".into())).await;
    terminal.press(&format!("{PASSWORD}\n"));
    terminal.shows("2/2 up").await;
    assert!(!terminal.bytes().contains("Zq9"));

    lab.home.write(
        ".clickhouse-client/config.xml",
        format!(
            "<config><port>9000</port><user>blind</user><password>{PASSWORD}</password></config>"
        ),
    );
    lab.run("check --observe 0s").await.exits(3).says("TO blind");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_source_that_is_denied_is_a_gap_and_a_sign_that_is_denied_is_none() {
    let denied = |table: &str| {
        let grants =
            [documented("chtriage_look"), vec![format!("REVOKE SELECT ON system.{table}")]];
        user(table, "default", &grants.concat())
    };
    let users = ["backups", "query_log", "metrics"].map(denied).concat();
    let mut lab = Lab::start(Layout { users, ..Layout::new(1, 1) }).await;
    lab.home.variables.push(("CLICKHOUSE_PASSWORD", PASSWORD.into()));
    lab.create("t", "").await.unwrap();
    for table in ["backups", "query_log"] {
        let output = lab.run(&format!("check --observe 0s --user {table}")).await;
        output.exits(3).says("lacks the grant").says(&format!("system.{table}"));
    }
    lab.run("check --observe 5s --user metrics").await.exits(0);
    lab.flush_logs().await;
    // With SHOW COLUMNS, a denied table looks readable until it is tried.
    let refused =
        "SELECT count() FROM system.query_log WHERE user = 'metrics' AND exception_code = 497";
    assert!(lab.sql(0, refused).await.parse::<u32>().unwrap() <= 1);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_profile_that_pins_a_saving_keeps_its_time_limit() {
    let pinned =
        "<constraints><log_processors_profiles><readonly/></log_processors_profiles></constraints>";
    let profiles =
        format!("<pinned><log_processors_profiles>1</log_processors_profiles>{pinned}</pinned>");
    let lab =
        Lab::start(Layout { profiles, users: user("pinned", "pinned", &[]), ..Layout::new(1, 1) })
            .await;
    lab.create("t", "").await.unwrap();
    lab.run(&format!("check --observe 0s --user pinned --password {PASSWORD}")).await.exits(0);
    lab.flush_logs().await;
    let limits = "SELECT DISTINCT Settings['max_execution_time'] FROM system.query_log
        WHERE user = 'pinned' AND has(tables, 'system.merges')";
    assert_eq!(lab.sql(0, limits).await, "5");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn any_utf8_password_works() {
    let logins = [("accent", "Zq9-pässwörd:密码🔑"), ("blank", "Zq9 "), ("plain", "Zq9:a")];
    let users =
        logins.map(|(name, password)| user(name, "default", &[]).replace(PASSWORD, password));
    let lab = Lab::start(Layout { users: users.concat(), ..Layout::new(1, 2) }).await;
    for (name, password) in logins {
        let password = password.replace(' ', "␣");
        let check = format!("check --observe 0s --user {name} --password {password}");
        lab.run(&check).await.exits(0).says("2 of 2 nodes up").never_says("Zq9");
        lab.run(&format!("{check}é")).await.exits(3).says("wrong user or password");
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_profile_that_shortens_replies_hides_no_fault() {
    let profiles = [
        ("limited", "<limit>1</limit>"),
        ("cached", "<use_query_cache>1</use_query_cache>"),
        ("breaking", "<read_overflow_mode>break</read_overflow_mode>"),
        ("locked", "<read_overflow_mode>break</read_overflow_mode><readonly>1</readonly>"),
    ];
    let layout = Layout {
        profiles: profiles.map(|(name, body)| format!("<{name}>{body}</{name}>")).concat(),
        users: profiles.map(|(name, _)| user(name, name, &[])).concat(),
        ..Layout::new(1, 2)
    };
    let mut lab = Lab::start(layout).await;
    lab.home.variables.push(("CLICKHOUSE_PASSWORD", PASSWORD.into()));
    lab.create("a_first_table", "").await.unwrap();
    // This login cannot switch the setting off, so nothing that it reads is known to be whole.
    lab.run("check --user locked --observe 0s").await.exits(3).says("read_overflow_mode");
    let _sync = Incident::MergeFreezeNobodyHasPart.stage(&mut lab.sandbox).await.unwrap();
    for user in ["limited", "cached", "breaking"] {
        let report = lab.sees_with(&format!("--user {user} --observe 0s"), &[DEADLOCK]).await;
        assert_eq!(report.0["gaps"], serde_json::json!([]), "{user}");
    }
}
