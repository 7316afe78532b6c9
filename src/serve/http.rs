//! The listener. It has a thread of its own, so that no client can delay watching.

use std::{collections::VecDeque, convert::Infallible, io, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::pages::Pages;

/// One more closes the oldest, so that idle clients cannot keep a scrape out.
const MOST_CONNECTIONS: usize = 64;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
const LARGEST_REQUEST: usize = 16 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Answers until the process ends.
pub fn start(listener: std::net::TcpListener, pages: Pages) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = {
        let _inside = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let thread = std::thread::Builder::new().name("http".into());
    thread.spawn(move || runtime.block_on(accept(listener, pages.into())))?;
    Ok(())
}

async fn accept(listener: TcpListener, pages: Arc<Pages>) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.pop_front().inspect(JoinHandle::abort);
        }
        connections.push_back(tokio::spawn(answer(stream, pages.clone())));
        // A request that is already there is answered before a burst can push it out.
        tokio::task::yield_now().await;
    }
}

async fn answer(stream: TcpStream, pages: Arc<Pages>) {
    let service = service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(pages.get(request.method(), request.uri().path())))
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(LARGEST_REQUEST)
        .serve_connection(TokioIo::new(stream), service);
    let _ = timeout(CONNECTION_DEADLINE, connection).await;
}
