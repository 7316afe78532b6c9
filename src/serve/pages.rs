//! The routes, and what each says.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::{HeaderValue, Method, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Bytes;
use tokio::{sync::watch, time::Instant};

use super::metrics::{Vitals, metrics};
use crate::{
    diagnosis::Snapshot,
    model::{Gap, Moment, text::span},
    report,
};

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const INDEX: &str = "chtriage: see /metrics, /check.json and /healthz\n";
/// However many ask, a page is made at most this often.
const KEEP_FOR: Duration = Duration::from_millis(500);

type Probe<T> = Box<dyn Fn() -> T + Send + Sync>;

pub struct Pages {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    clock: Probe<Moment>,
    started: Moment,
    /// With no new diagnosis for this long, watching has stalled.
    stall_after: Duration,
    is_recording: Option<Probe<bool>>,
    metrics: Cache,
    json: Cache,
}

#[derive(Default)]
struct Cache(Mutex<Option<(Instant, Bytes)>>);

impl Pages {
    pub fn new(
        snapshots: watch::Receiver<Arc<Snapshot>>,
        clock: Probe<Moment>,
        stall_after: Duration,
        is_recording: Option<Probe<bool>>,
    ) -> Self {
        let (metrics, json) = Default::default();
        Self { snapshots, started: clock(), clock, stall_after, is_recording, metrics, json }
    }

    pub(super) fn get(&self, method: &Method, path: &str) -> Response<Full<Bytes>> {
        if ![Method::GET, Method::HEAD].contains(method) {
            let mut refusal = reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, "use GET\n".into());
            refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return refusal;
        }
        match path {
            "/metrics" => reply(StatusCode::OK, OPEN_METRICS, self.metrics.get(|| self.measure())),
            "/check.json" => {
                let json = self.json.get(|| report::json(&self.view().0));
                reply(StatusCode::OK, "application/json", json)
            }
            "/healthz" => match self.stall(&self.latest()) {
                None => reply(StatusCode::OK, TEXT, "watching\n".into()),
                Some(why) => reply(
                    StatusCode::SERVICE_UNAVAILABLE,
                    TEXT,
                    format!("watching has stalled: {why}\n").into(),
                ),
            },
            "/" => reply(StatusCode::OK, TEXT, INDEX.into()),
            _ => reply(StatusCode::NOT_FOUND, TEXT, INDEX.into()),
        }
    }

    fn measure(&self) -> String {
        let (snapshot, is_stalled) = self.view();
        let is_recording = self.is_recording.as_ref().map(|probe| probe());
        metrics(&snapshot, Vitals { diagnosis_age: self.age(&snapshot), is_stalled, is_recording })
    }

    fn latest(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// The latest snapshot, and whether it has stalled. A stalled one has the status unknown.
    fn view(&self) -> (Arc<Snapshot>, bool) {
        let mut snapshot = self.latest();
        let Some(cause) = self.stall(&snapshot) else { return (snapshot, false) };
        let diagnosis = &mut Arc::make_mut(&mut snapshot).diagnosis;
        diagnosis.gaps.push(Gap { what: "watching has stalled".into(), cause, nodes: Vec::new() });
        diagnosis.sees_a_node = false;
        (snapshot, true)
    }

    fn age(&self, snapshot: &Snapshot) -> Duration {
        (self.clock)().since(snapshot.history.now.max(self.started))
    }

    fn stall(&self, snapshot: &Snapshot) -> Option<String> {
        let age = self.age(snapshot);
        match &snapshot.history.interruption {
            Some(why) => Some(why.to_string()),
            None if age > self.stall_after => {
                Some(format!("the last diagnosis is {} old; restart chtriage", span(age)))
            }
            None => None,
        }
    }
}

impl Cache {
    fn get(&self, make: impl FnOnce() -> String) -> Bytes {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, page)) = kept.as_ref().filter(|(made, _)| made.elapsed() < KEEP_FOR) {
            return page.clone();
        }
        let page = Bytes::from(make());
        *kept = Some((Instant::now(), page.clone()));
        page
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
