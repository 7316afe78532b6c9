//! What it costs on a real 2×2 cluster.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use chtriage::harness::*;
use clickhouse::Compression;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::sleep,
};

use crate::{
    MINUTE,
    common::{Home, rig::connect, terminal::Terminal},
    cpu_seconds, target,
};

#[tokio::main]
pub async fn report() {
    let sandbox = Sandbox::start(&Layout::new(2, 2)).await.unwrap();
    sandbox.create("wide", "PARTITION BY id").await.unwrap();
    idle(&sandbox, &Home::new()).await;
    drop(sandbox);
    traffic().await;
}

async fn idle(sandbox: &Sandbox, home: &Home) {
    let terminal = Terminal::open(
        home,
        &format!("--url {} --record quiet", sandbox.servers[0].url()),
        (200, 50),
    );
    let used =
        || (cpu_seconds(terminal.pid()), home.path("quiet").metadata().unwrap().len() as f64);
    sleep(Duration::from_secs(5)).await;
    let before = used();
    sleep(MINUTE).await;
    let after = used();
    let (percent, megabytes) =
        ((after.0 - before.0) * 100.0 / 60.0, (after.1 - before.1) * 60.0 / 1e6);
    println!("idle console, recording: {percent:.2}% of a core, {megabytes:.2} MB an hour");
    target("an idle console, in % of a core", percent, 0.5);
    target("a quiet recording, in MB an hour", megabytes, 5.0);
}

async fn traffic() {
    // On one host, each server knows itself behind the meter, and is read through it.
    let sandbox = Sandbox::start(&Layout { one_host: true, ..Layout::new(2, 2) }).await.unwrap();
    sandbox.create("wide", "PARTITION BY id").await.unwrap();
    let servers = &sandbox.servers;
    servers[1].sql("SYSTEM STOP FETCHES app.wide").await.unwrap();
    servers[0].sql("INSERT INTO app.wide (id) SELECT * FROM numbers(5000) SETTINGS max_partitions_per_insert_block = 0").await.unwrap();
    servers[1].until("SELECT queue_size = 5000 FROM system.replicas").await.unwrap();

    // A watch for each node, whose own share of the traffic passes through the meter.
    let (counts, mut watches, mut url) =
        (Arc::new([0, 0].map(AtomicUsize::new)), Vec::new(), String::new());
    let mut clusters = Vec::new();
    for server in servers {
        url = meter(server.id(), counts.clone()).await;
        let cluster = Arc::new(connect(&url).await);
        watches.push(Watch::start(cluster.clone(), Options::default()));
        clusters.push(cluster);
    }
    let take = || counts.each_ref().map(|count| count.swap(0, Relaxed));
    sleep(Duration::from_secs(5)).await;
    take();
    sleep(MINUTE).await;
    let [sent, received] = take().map(|bytes| bytes / 30);
    drop(watches);
    sleep(Duration::from_secs(2)).await;
    take();
    for (cluster, server) in clusters.into_iter().zip(servers) {
        assert!(matches!(
            cluster.read(&server.id().into(), &[Source::Queue]).await[..],
            [Answer::Read(_)]
        ));
    }
    let queue = take()[1];
    println!(
        "5,000 entries queued: a refresh sends {sent} bytes and receives {received}, of which the queue is {queue}"
    );
    for compression in [Compression::None, Compression::default()] {
        let client = clickhouse::Client::default().with_url(&url).with_compression(compression);
        let listing =
            client.query_raw("SELECT * FROM clusterAllReplicas(sandbox, system.replication_queue)");
        listing.fetch_bytes("Native").unwrap().collect().await.unwrap();
        let all = take()[1];
        println!(
            "listing every row, compression {compression:?}: {all} bytes, {} times the queue, {} times the refresh",
            all / queue,
            all / received
        );
        if compression == Compression::None {
            target(
                "a refresh, as a share of the plain listing",
                received as f64 / all as f64,
                0.02,
            );
        }
    }
}

/// Forwards to `target`, counting the bytes sent and received. Returns its own URL.
async fn meter(target: String, counts: Arc<[AtomicUsize; 2]>) -> String {
    async fn pipe(
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        count: &AtomicUsize,
    ) -> std::io::Result<()> {
        let mut chunk = vec![0; 65_536];
        while let length @ 1.. = from.read(&mut chunk).await? {
            count.fetch_add(length, Relaxed);
            to.write_all(&chunk[..length]).await?;
        }
        to.shutdown().await
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let (Ok((mut client, _)), Ok(mut server)) =
            (listener.accept().await, TcpStream::connect(&target).await)
        {
            let counts = counts.clone();
            tokio::spawn(async move {
                let ((from_client, to_client), (from_server, to_server)) =
                    (client.split(), server.split());
                tokio::try_join!(
                    pipe(from_client, to_server, &counts[0]),
                    pipe(from_server, to_client, &counts[1])
                )
            });
        }
    });
    url
}
