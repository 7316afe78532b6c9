//! The signals that ask us to stop. Once caught, they leave time to undo and to clean up.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals([Signal; 4]);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let [interrupt, terminate, hangup, quit] = [
            SignalKind::interrupt(),
            SignalKind::terminate(),
            SignalKind::hangup(),
            SignalKind::quit(),
        ]
        .map(signal);
        Ok(Self([interrupt?, terminate?, hangup?, quit?]))
    }

    pub async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv())))
            .await;
    }
}
