//! Ways to a cluster: shared hosts, TLS, balancers, and nodes that come and go.

use std::process::Stdio;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};

use crate::{common::terminal::Terminal, *};

async fn until_up(watch: &Watch, expected: &[bool]) {
    until(async || {
        let states: Vec<_> = watch.latest().history.nodes().map(|node| node.is_up()).collect();
        (states == expected).then_some(()).ok_or(format!("{states:?}"))
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn nodes_that_differ_only_in_port_are_found_from_any_one_or_several() {
    let lab = Lab::start(Layout { one_host: true, ..Layout::new(2, 2) }).await;
    for extra in [
        String::new(),
        "--cluster sandbox".into(),
        format!("--url {} --url {}", lab.id(0), lab.id(3)),
    ] {
        let report =
            lab.run(&format!("check --observe 0s --format json {extra}")).await.exits(0).report();
        let nodes = report.0["nodes"].as_array().unwrap();
        assert_eq!(
            nodes.iter().map(|node| node["id"].as_str().unwrap()).collect::<Vec<_>>(),
            [0, 1, 2, 3].map(|index| lab.id(index))
        );
        assert!(nodes.iter().all(|node| node["through"].is_null()));
    }
    lab.run("check --cluster typo").await.exits(3).says("one of: sandbox");
    lab.home
        .run(&format!("check --url 127.0.0.1:{}", lab.servers[0].native))
        .await
        .exits(3)
        .says("native port");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_killed_paused_or_flapping_node_delays_no_other_and_rejoins() {
    let mut lab = Lab::start(Layout::new(2, 2)).await;
    lab.create("t", "").await.unwrap();
    let watch = lab.rig().await.0.watch().clone();
    lab.sandbox.kill(1);
    lab.set_paused(Some(2), true);
    // The others are read on, while the request to the paused one is still out.
    let history = watch.read([(lab.id(0).into(), Source::Pulse)]).await;
    assert!(history.node(&lab.id(2).into()).unwrap().is_up());
    until_up(&watch, &[true, false, false, true]).await;
    // A request that was in flight at the kill ends otherwise; any later one is refused.
    let latest = until(async || {
        let latest = watch.latest();
        let error = latest.history.node(&lab.id(1).into()).unwrap().error(&Source::Pulse).cloned();
        let is_refused = error.as_ref().is_some_and(|error| error.message.contains("refused"));
        is_refused.then_some(latest).ok_or(format!("{error:?}"))
    })
    .await;
    for (index, cause) in [(1, "refused"), (2, "timed out")] {
        let node = latest.history.node(&lab.id(index).into()).unwrap();
        assert!(node.replica(&TableName::new("app", "t")).is_some(), "its last data stays");
        assert!(node.error(&Source::Pulse).unwrap().message.contains(cause));
    }
    assert_ne!(latest.diagnosis.status(), Status::Ok);
    lab.set_paused(Some(2), false);
    for _ in 0..2 {
        lab.sandbox.revive(1..2).await.unwrap();
        until_up(&watch, &[true; 4]).await;
        lab.sandbox.kill(1);
        until_up(&watch, &[true, false, true, true]).await;
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn nodes_that_join_and_leave_are_followed() {
    let mut lab = Lab::pair().await;
    let terminal = Terminal::open(&lab.home, &lab.at(""), (80, 24));
    terminal.shows("2/2 up").await;
    let Server { host, native, .. } = &lab.servers[0];
    let member = format!("<replica><host>{host}</host><port>{native}</port></replica>");
    for (old, new, count) in
        [(&*member, "<!-- gone -->", "1/1 up"), ("<!-- gone -->", &*member, "2/2 up")]
    {
        lab.servers[1].edit_config(old, new).unwrap();
        lab.sandbox.revive(1..2).await.unwrap();
        terminal.shows(count).await;
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_cluster_that_cannot_be_seen_is_no_proof_of_health() {
    let mut lab = Lab::pair().await;
    lab.sees(&[]).await;
    lab.sandbox.kill(0);
    lab.sandbox.kill(1);
    let report = lab.run("check --observe 0s --format json").await.exits(3).report();
    assert!(!report.has_only(&[]), "{:#}", report.0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn behind_a_balancer_each_statement_lands_on_its_own_node() {
    let (lab, migration) = Lab::staged(Incident::MergeFreezeDeadlock).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, backends) = (listener.local_addr().unwrap(), [lab.id(0), lab.id(1)]);
    tokio::spawn(async move {
        for backend in backends.into_iter().cycle() {
            let (mut client, _) = listener.accept().await.unwrap();
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(backend).await?)
                    .await
            });
        }
    });
    let report =
        lab.home.run(&format!("check --url {address} --format json")).await.exits(2).report();
    assert_eq!(
        (report.states(), &report.finding(DEADLOCK)["nodes"]),
        (vec!["up", "up"], &serde_json::json!([lab.id(1)]))
    );
    lab.home
        .run(&format!("fix {} --url {address} --allow-actions --yes", report.id(DEADLOCK)))
        .await
        .exits(0);
    returns(migration).await;
}

/// stunnel in front of the second server. It demands a client certificate.
async fn terminate_tls(lab: &Lab) -> (tokio::process::Child, u16) {
    let mut authority = CertificateParams::new([]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    lab.home.write("ca.pem", authority.pem());
    for name in ["server", "client"] {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        lab.home.write(&format!("{name}.pem"), certificate.pem());
        lab.home.write(&format!("{name}.key"), key.serialize_pem());
    }
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let service = format!(
        "accept = 127.0.0.1:{port}\nconnect = {}\ncert = server.pem\nkey = server.key\nCAfile = ca.pem\nverifyChain = yes",
        lab.id(1)
    );
    lab.home.write("stunnel.conf", format!("foreground = quiet\npid =\n[clickhouse]\n{service}\n"));
    let mut command = tokio::process::Command::new("stunnel");
    let child = command
        .arg("stunnel.conf")
        .current_dir(lab.home.folder.path())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    until(async || {
        TcpStream::connect(("127.0.0.1", port)).await.map_err(|error| error.to_string())
    })
    .await;
    (child, port)
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn through_one_tls_address_all_nodes_are_read_and_only_that_one_is_changed() {
    let mut lab = Lab::start(Layout::new(1, 3)).await;
    Incident::MergeFreezeNobodyHasPart.stage(&mut lab.sandbox).await.unwrap();
    let (_stunnel, port) = terminate_tls(&lab).await;
    let url = format!("--url https://127.0.0.1:{port}");
    lab.home.run(&format!("check {url}")).await.exits(3).says("--ca-cert");
    lab.home.run(&format!("check {url} --ca-cert ca.pem")).await.exits(3).says("--client-cert");
    lab.home.run(&format!("check --url 127.0.0.1:{port}")).await.exits(3).says("use https://");

    let tls = format!("{url} --client-cert client.pem --client-key client.key --observe 0s");
    lab.home.variables.push(("SSL_CERT_FILE", "ca.pem".into()));
    let report = lab.home.run(&format!("check {tls} --format json")).await.exits(2).report();
    let relayed: Vec<_> = report.0["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| node["through"].is_string())
        .collect();
    assert_eq!(
        (report.states(), relayed),
        (vec!["up"; 3], vec![true, false, true]),
        "discovery never leaves TLS"
    );
    lab.home.variables.pop();

    let fix =
        format!("fix {} {tls} --ca-cert ca.pem --allow-actions --yes --force", report.id(DEADLOCK));
    lab.home.run(&fix).await.exits(1).says("Copy the SQL").says("SYSTEM START MERGES");
    lab.set_paused(Some(2), true);
    let report = lab
        .home
        .run(&format!("check {tls} --ca-cert ca.pem --timeout 3s --format json"))
        .await
        .exits(2)
        .report();
    assert_eq!(report.states(), ["up", "up", "down"]);
}
