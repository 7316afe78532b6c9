//! The command line's contract, with no ClickHouse server.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use std::sync::{Arc, Mutex};

use common::{Home, signal, terminal::Terminal, until};
use rustix::process::Signal;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

/// Answers every request with these bytes, then hangs up. With none, it never answers.
async fn impostor(reply: Option<Vec<u8>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, reply) = (listener.local_addr().unwrap().to_string(), reply.map(Arc::new));
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let reply = reply.clone();
            tokio::spawn(async move {
                let _ = client.read(&mut [0; 8192]).await;
                let Some(reply) = reply else { return std::future::pending().await };
                let _ = client.write_all(&reply).await;
                let _ = client.shutdown().await;
                let _ = client.read_to_end(&mut Vec::new()).await;
            });
        }
    });
    address
}

fn page(status: &str, length: usize, body: &str) -> Option<Vec<u8>> {
    Some(
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
            .into(),
    )
}

#[tokio::test]
async fn check_exits_as_a_monitoring_plugin_does() {
    let home = Home::new();
    for (scenario, code) in [("healthy", 0), ("export-held-by-failpoint", 1), ("both", 2)] {
        home.run(&format!("check --demo {scenario} --observe 0s")).await.exits(code);
    }
    for misuse in [
        "check --nonsense",
        "check --observe soon",
        "check --demo typo",
        "check --profile none",
        "act start-merges",
        "check --timeout 0",
    ] {
        home.run(misuse).await.exits(3);
    }
    home.run("--help").await.exits(0).says("Examples:");
}

#[tokio::test]
async fn the_json_has_the_contracts_fields() {
    let report = Home::new()
        .run("check --demo merge-freeze-deadlock --observe 0s --format json")
        .await
        .report();
    assert_eq!((&report.0["schema"], &report.0["status"]), (&json!(1), &json!("critical")));
    assert_eq!(
        (&report.0["nodes"][1]["id"], report.states()),
        (&json!("ch-1-2:8123"), vec!["up"; 4])
    );
    let finding = report.finding("merge-freeze-deadlock");
    for (field, value) in
        [("id", "bf2d6d"), ("severity", "critical"), ("database", "app"), ("table", "observations")]
    {
        assert_eq!(finding[field], value);
    }
    assert_eq!(finding["nodes"], json!(["ch-1-2:8123"]));
    assert!(finding["summary"].is_string() && finding["evidence"][0].is_string());
    let remedy = &finding["remedies"][0];
    assert_eq!(
        (&remedy["name"], &remedy["steps"][0]["node"]),
        (&json!("drain-keep-freeze"), &json!("ch-1-2:8123"))
    );
    assert_eq!(remedy["steps"][0]["sql"], "SYSTEM START MERGES `app`.`observations`");
}

#[tokio::test]
async fn with_no_terminal_it_says_what_to_run_instead() {
    let home = Home::new();
    home.run("--demo healthy").await.exits(3).says("chtriage check --demo healthy");
    home.run("fix bf2d6d --demo both --observe 0s").await.exits(1).says("add --yes");
    home.run("demo export-parts-gone --real").await.exits(3).says("set CLICKHOUSE_BIN");
    home.run("act start-merges app.observations --demo merge-freeze-nobody-has-part --yes")
        .await
        .says("The fault is still there");
    home.run("demo --list")
        .await
        .exits(0)
        .says("merge-freeze-after-restart")
        .says("mutation-failing");
    home.run("completions bash").await.exits(0).says("start-merges");
    home.run("man").await.exits(0).says(".TH chtriage").says("stuck\\-after");
}

#[tokio::test]
async fn what_is_not_clickhouse_is_named_and_never_ok() {
    let (home, echo) = (Home::new(), "<h1>502 Bad Gateway</h1> key hunter2 \x1b[2J");
    let endless = "x".repeat(65 << 20);
    for (reply, cause) in [
        (page("502 Bad Gateway", echo.len(), echo), "a proxy or another service answered"),
        (page("200 OK", 500, "{\"uuid\":"), "cut short"),
        (page("500 Oops", endless.len(), &endless), "a proxy or another service"),
        (None, "timed out"),
    ] {
        let timeout = if reply.is_some() { "60s" } else { "200ms" };
        let arguments = format!(
            "check --url me:hunter2@{} --timeout {timeout} --format json",
            impostor(reply).await
        );
        let output = home
            .run(&arguments)
            .await
            .exits(3)
            .says(cause)
            .says("chtriage demo")
            .never_says("hunter2")
            .never_says("\x1b");
        assert_eq!(output.report().states(), ["down"]);
    }
    let plain = impostor(page("400 Bad Request", 0, "")).await;
    home.run(&format!("check --url https://{plain}")).await.exits(3).says("does not speak TLS");
    // Too long to be a name, so it fails without a lookup leaving this machine.
    home.run(&format!("check --url {}.invalid", "x".repeat(300)))
        .await
        .exits(3)
        .says("DNS cannot resolve");
    home.run("http://me:hunter2@host").await.exits(3).never_says("hunter2");
}

#[tokio::test]
async fn flags_beat_variables_which_beat_files() {
    let mut home = Home::new();
    let [client, profile, variable, flag] = [(); 4].map(|()| impostor(page("502 No", 0, "")));
    let (client, profile, variable, flag) =
        (client.await, profile.await, variable.await, flag.await);
    home.write(
        ".clickhouse-client/config.yaml",
        format!("\u{feff}host: {client}\r\nport: 9000\r\n"),
    );
    home.run("check").await.says(&client);
    home.write(
        ".config/chtriage/config.toml",
        format!("\u{feff}default_profile = 'a'\r\n[profiles.a]\r\nurl = '{profile}'\r\n"),
    );
    home.run("check").await.says(&profile);
    home.variables.push(("CLICKHOUSE_HOST", variable.clone()));
    home.run("check").await.says(&variable);
    home.run(&format!("check --url {flag}")).await.says(&flag);
    home.write(".config/chtriage/config.toml", "#".repeat(2 << 20));
    home.run("check --demo healthy").await.exits(3).says("over the limit of 1 MiB");
}

/// A proxy whose error page is the request that it got. It also keeps every request.
async fn echoing_proxy() -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, heard) = (listener.local_addr().unwrap(), Arc::<Mutex<String>>::default());
    let log = heard.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut buffer = [0; 8192];
            let length = client.read(&mut buffer).await.unwrap_or(0);
            let request = String::from_utf8_lossy(&buffer[..length]);
            log.lock().unwrap().push_str(&request);
            // Without the headers' names, nothing marks a value as a secret.
            let values: Vec<_> =
                request.lines().filter_map(|line| line.rsplit(' ').next()).collect();
            let body = format!("Code: 1000. {}", values.join(" "));
            let _ = client.write_all(&page("502 No", body.len(), &body).unwrap()).await;
            let _ = client.shutdown().await;
            let _ = client.read_to_end(&mut Vec::new()).await;
        }
    });
    (address.to_string(), heard)
}

#[tokio::test]
async fn an_echoed_password_is_hidden_beside_an_error_code() {
    let (proxy, heard) = echoing_proxy().await;
    for (password, on_the_wire) in [("Zq9-hunter2", "Zq9-hunter2"), ("Zq9-é", "OlpxOS3DqQ")] {
        let arguments = format!("check --url {proxy} --user you --password {password}");
        Home::new().run(&arguments).await.says("[HIDDEN]").never_says(on_the_wire);
        assert!(heard.lock().unwrap().contains(on_the_wire));
    }
    Home::new().run(&format!("check --url {proxy} --user zoë")).await;
    assert!(heard.lock().unwrap().contains("Basic em/Dqzo="), "a name that is not ASCII is sent");
}

#[tokio::test]
async fn a_client_configs_password_goes_in_clear_only_if_the_client_would_send_it_so() {
    let (mut home, (proxy, heard)) = (Home::new(), echoing_proxy().await);
    home.variables.push(("KEPT", "Zq9-hunter2".into()));
    for (setting, is_sent) in [("secure: 1", false), ("port: 9440", false), ("port: 9000", true)] {
        let config = format!("{setting}\npassword:\n- '@from_env': KEPT\n");
        home.write(".clickhouse-client/config.yaml", config);
        let output = home.run(&format!("check --url {proxy}")).await.never_says("Zq9");
        assert_eq!(output.err.contains("is not sent in clear"), !is_sent, "{}", output.err);
        assert_eq!(heard.lock().unwrap().contains("Zq9"), is_sent, "{setting}");
    }
}

#[tokio::test]
async fn a_broken_client_config_and_an_overridden_profile_are_warnings() {
    let (mut home, server) = (Home::new(), impostor(page("502 No", 0, "")).await);
    home.write(".clickhouse-client/config.xml", "<config><password>Zq9</config>");
    home.variables.push(("CLICKHOUSE_HOST", server.clone()));
    home.run("check").await.says("Going on without it").says(&server).never_says("Zq9");
    home.run("check --profile a").await.exits(3).says("is not a valid").never_says(&server);
    let own = impostor(None).await;
    home.write(".config/chtriage/config.toml", format!("[profiles.a]\nurl = '{own}'"));
    home.run("check --profile a").await.says("warning: CLICKHOUSE_HOST has overridden");
}

#[tokio::test]
async fn a_lone_node_is_named_as_typed_and_doubted_beside_a_cluster_that_may_hold_it() {
    for (other, flags, is_doubted) in
        [("ch-0", "", true), ("ch-0", "--cluster default", false), ("elsewhere", "", false)]
    {
        let listed = json!([
            ["default", 1, 1, "localhost", 9000, true, false],
            ["prod", 1, 1, format!("{other}.invalid"), 9000, false, false],
            ["prod", 1, 2, "far.invalid", 9000, false, false],
        ]);
        let row =
            json!({ "uuid": "1", "level": 0, "modes": [], "hostname": "ch-0-0", "listed": listed });
        let row = row.to_string();
        let server = impostor(page("200 OK", row.len(), &row)).await;
        let arguments = format!("check --url {server} --observe 0s --format json {flags}");
        let output = Home::new().run(&arguments).await;
        assert_eq!(output.report().0["nodes"][0]["id"], server);
        assert_eq!(output.out.contains("other nodes may exist"), is_doubted, "{}", output.out);
    }
}

#[tokio::test]
async fn a_recording_replays_with_what_was_done() {
    let home = Home::new();
    home.run("fix bf2d6d --demo both --observe 0s --yes --record cure").await.exits(0);
    assert_eq!(home.journal(), "", "a demo stays out of the real journal");
    home.run("check --replay cure --format markdown")
        .await
        .exits(2)
        .says("### drain-keep-freeze")
        .says("## Timeline")
        .says("its parts are gone");
    home.run("check --demo both --record cure").await.exits(3).says("it exists");
    home.run("fix bf2d6d --replay cure --yes --allow-actions")
        .await
        .exits(3)
        .says("cannot be acted on");
    home.write("other", "hello");
    home.run("check --replay other").await.exits(3).says("not a chtriage recording");

    let mut terminal = Terminal::open(&home, "replay cure", (100, 30));
    terminal.shows("REPLAY").await;
    terminal.press(" [[");
    terminal.press("]7");
    terminal.shows("succeeded").await;
    terminal.press("1f");
    terminal.shows("nothing can be run").await;
    terminal.press("qq");
    assert_eq!(terminal.ends().await, 0);
}

#[tokio::test]
async fn a_full_disk_stops_the_recording_and_not_the_console() {
    let home = Home::new();
    let terminal = Terminal::open(&home, "demo --record /dev/full", (100, 30));
    terminal.shows("REC STOPPED").await;
    terminal.shows("app.observations").await;
}

#[tokio::test]
async fn the_console_copies_saves_and_ignores_a_paste() {
    let home = Home::new();
    let mut terminal = Terminal::open(&home, "demo merge-freeze-deadlock", (80, 24));
    terminal.shows("disabled merges block").await;
    terminal.press("y");
    terminal.shows("Copied").await;
    // A click on the tab of the queue, as a terminal reports it.
    terminal.press("\x1b[<0;16;2M");
    terminal.shows("Selected row").await;
    terminal.press("1");
    assert!(terminal.bytes().contains("\x1b]52;c;"));
    terminal.press("mwf");
    terminal.shows("To run this, type").await;
    terminal.press("\x1b[200~app.observations\r\x1b[201~");
    terminal.shows("A paste is ignored").await;
    assert!(terminal.screen().contains("type app.observations: █"));
    let saved = |extension: &str| {
        let mut files =
            std::fs::read_dir(home.folder.path()).unwrap().map(|file| file.unwrap().path());
        files
            .find(|path| path.extension().is_some_and(|own| own == extension))
            .ok_or(format!("no .{extension} file"))
    };
    until(async || {
        std::fs::read_to_string(saved("md")?)
            .unwrap()
            .contains("# Incident report")
            .then_some(())
            .ok_or("it is empty".into())
    })
    .await;
    until(async || {
        (home.run(&format!("check --replay {}", saved("chrec")?.display())).await.code == 2)
            .then_some(())
            .ok_or("it is not whole".into())
    })
    .await;
    terminal.press("\x03");
    assert_eq!(terminal.ends().await, 0);
}

#[tokio::test]
async fn signals_restore_the_terminal_and_no_color_is_obeyed() {
    let mut home = Home::new();
    home.variables.push(("NO_COLOR", "1".into()));
    for stop in [Signal::TERM, Signal::HUP] {
        let mut terminal = Terminal::open(&home, "demo --ascii --no-mouse", (80, 24));
        terminal.shows("X app.observations").await;
        signal(terminal.pid(), stop);
        assert_eq!(terminal.ends().await, 0);
        assert!(terminal.bytes().is_ascii() && !terminal.bytes().contains("38;"));
        assert!(!terminal.bytes().contains("?1000h"), "the mouse was taken");
    }
}
