//! A running `chtriage serve`, and a client for it.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::Child,
};

use super::{Home, PATIENCE, signal, until};

pub struct Service {
    pub address: String,
    child: Child,
    log: Arc<Mutex<String>>,
}

impl Service {
    pub async fn start(home: &Home, flags: &str) -> Self {
        Self::of(home.spawn(&format!("serve --listen 0 {flags}"))).await
    }

    pub async fn of(mut child: Child) -> Self {
        let log = Arc::new(Mutex::new(String::new()));
        let (mut lines, heard) =
            (BufReader::new(child.stderr.take().unwrap()).lines(), log.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                heard.lock().unwrap().push_str(&(line + "\n"));
            }
        });
        let mut service = Self { address: String::new(), child, log };
        let line = service.logs("listening on http://").await;
        service.address = line.rsplit('/').next().unwrap().into();
        service
    }

    /// Waits for a line with these words, and returns it.
    pub async fn logs(&self, words: &str) -> String {
        until(async || {
            let log = self.log.lock().unwrap().clone();
            let line = log.lines().find(|line| line.contains(words));
            line.map(Into::into).ok_or(format!("no `{words}` in:\n{log}"))
        })
        .await
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        request(&self.address, "GET", path).await.unwrap()
    }

    /// Waits until the metrics have this line, and returns them all.
    pub async fn measures(&self, series: &str) -> String {
        until(async || {
            let (_, metrics) = self.get("/metrics").await;
            let has_it = metrics.lines().any(|line| line == series);
            if has_it { Ok(metrics) } else { Err(format!("no `{series}` in:\n{metrics}")) }
        })
        .await
    }

    /// The exit code, unless the signal killed it.
    pub async fn stop(mut self, with: Signal) -> Option<i32> {
        signal(self.child.id().unwrap(), with);
        tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().code()
    }
}

/// The status and the body.
pub async fn request(address: &str, method: &str, path: &str) -> Result<(u16, String), String> {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    let reply = exchange.await.map_err(|error| error.to_string())?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or("no reply")?;
    Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.into()))
}

/// A loopback address on which nothing listens.
pub fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}
