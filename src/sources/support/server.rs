//! A server as a source sees it. Each source asks for its own rows, as if it were alone, and
//! the queries of all that are read together travel in one request.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    task::Poll,
};

use futures_util::{future::join_all, poll};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::oneshot, time::Instant};

use super::{catalog::Catalog, readings::Answer, skim::Depth};
use crate::{
    model::{Failure, RequestError, RequestErrorKind, code, text, text::error_code},
    sources::{Reading, Source},
    sql::mask_secrets,
};

/// Every query id of ours starts with this.
pub const TAG: &str = "chtriage-";

pub type Read<T> = Result<T, NoRows>;

pub enum NoRows {
    /// The server lacks the feature.
    Absent(String),
    /// A skim has shown that this is what it would read.
    Known(Arc<Reading>),
    Failed(RequestError),
}

impl From<RequestError> for NoRows {
    fn from(error: RequestError) -> Self {
        Self::Failed(error)
    }
}

pub fn absent<T>(why: &str) -> Read<T> {
    Err(NoRows::Absent(why.into()))
}

/// How a query is bounded on the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Usual,
    /// For a read that makes a Keeper request for each of many rows, one after another.
    Long,
    /// Before 26.8, a read of the Keeper columns of `system.replicas` that times out on the
    /// server can pin a table and hang its DROP.
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Select(String, Limit),
    /// One empty row if `SELECT 1 FROM` this has any.
    Sign(String, Limit),
    /// Sent exactly as it is, and so never through a relay.
    Bare(String),
    /// A question about the login, which a relay answers for the nodes behind it.
    Login(String),
    /// The login's own `readonly`. A query would show the one that we set.
    Readonly,
}

/// One of the queries that travel together.
#[derive(Debug, PartialEq)]
pub enum Branch {
    Select(String),
    Sign(String),
}

/// Rows, each as a JSON object.
type Rows = Result<Vec<String>, RequestError>;

/// The way to a real server.
pub trait Transport: Sync {
    /// The rows of each branch, from one request.
    fn select(
        &self,
        branches: &[Branch],
        limit: Limit,
    ) -> impl Future<Output = Result<Vec<Vec<String>>, RequestError>> + Send;

    fn bare(&self, statement: &str) -> impl Future<Output = Rows> + Send;

    fn login(&self, statement: &str) -> impl Future<Output = Rows> + Send;

    fn readonly(&self) -> impl Future<Output = Result<u8, RequestError>> + Send;
}

type Pending = Mutex<Vec<(Request, oneshot::Sender<Rows>)>>;

/// What sources remember of one server between reads, by type.
#[derive(Default)]
pub struct Memo(Mutex<HashMap<TypeId, Box<dyn Any + Send>>>);

pub struct Server<'a> {
    pub(super) source: &'a Source,
    pub(super) depth: Depth,
    /// When the sources that are read together were asked for.
    pub(in crate::sources) began: Instant,
    pending: &'a Pending,
    memo: &'a Memo,
    cut: OnceLock<String>,
    pub(super) stamp: OnceLock<Option<u64>>,
}

/// One answer for each source, in their order. Only one request is in flight at a time.
pub async fn read_together(
    sources: &[Source],
    depth: Depth,
    memo: &Memo,
    transport: &impl Transport,
) -> Vec<Answer> {
    let (pending, began) = (&Pending::default(), Instant::now());
    let answer = |source| {
        Server { source, depth, began, pending, memo, cut: OnceLock::new(), stamp: OnceLock::new() }
            .answer()
    };
    let mut reads = pin!(join_all(sources.iter().map(answer)));
    loop {
        if let Poll::Ready(answers) = poll!(reads.as_mut()) {
            return answers;
        }
        // Every source now waits for a request of its own.
        let waiting = std::mem::take(&mut *lock(pending));
        send(waiting, transport).await;
        tokio::task::yield_now().await;
    }
}

async fn send(waiting: Vec<(Request, oneshot::Sender<Rows>)>, transport: &impl Transport) {
    let (mut branches, mut askers, mut limit) = (Vec::new(), Vec::new(), Limit::Usual);
    for (request, reply) in waiting {
        let (branch, own_limit) = match request {
            Request::Bare(statement) => {
                let _ = reply.send(transport.bare(&statement).await);
                continue;
            }
            Request::Login(statement) => {
                let _ = reply.send(transport.login(&statement).await);
                continue;
            }
            Request::Readonly => {
                let _ = reply.send(transport.readonly().await.map(|level| vec![level.to_string()]));
                continue;
            }
            Request::Sign(from, limit) => (Branch::Sign(from), limit),
            Request::Select(sql, limit) => (Branch::Select(sql), limit),
        };
        if own_limit != Limit::Usual && limit != Limit::None {
            limit = own_limit;
        }
        let known = branches.iter().position(|known| *known == branch);
        askers.push((known.unwrap_or(branches.len()), reply));
        branches.extend(known.is_none().then_some(branch));
    }
    if branches.is_empty() {
        return;
    }
    let answer = transport.select(&branches, limit).await;
    for (index, reply) in askers {
        let _ = reply.send(match &answer {
            Ok(all) => all.get(index).cloned().ok_or_else(|| garbled("it is short of a result")),
            Err(error) => Err(error.clone()),
        });
    }
}

impl Server<'_> {
    async fn answer(self) -> Answer {
        let mut read = self.read_what_has_loaded().await;
        if matches!(&read, Err(NoRows::Failed(error)) if error.code() == Some(code::UNKNOWN_TABLE))
        {
            // A restart took a log table away, or the server never had the table. That is an absence, which a new catalog shows.
            Catalog::renew(&self).await;
            read = self.read_what_has_loaded().await;
        }
        match (read, self.cut.get()) {
            (Ok(reading), None) => Answer::Read(self.keep_if_marked(reading)),
            (Ok(reading), Some(why)) => Answer::Cut(reading.into(), why.clone()),
            (Err(NoRows::Known(reading)), None) => Answer::Read(reading),
            (Err(NoRows::Known(reading)), Some(why)) => Answer::Cut(reading, why.clone()),
            (Err(NoRows::Absent(why)), _) => Reading::Absent(why).into(),
            (Err(NoRows::Failed(error)), _) => Answer::Failed(error),
        }
    }

    /// Reads again for as long as each failure names another database with a table that did not load.
    async fn read_what_has_loaded(&self) -> Read<Reading> {
        loop {
            let avoided = self.avoided();
            let read = self.source.read(self).await;
            let Err(NoRows::Failed(error)) = &read else { return read };
            self.avoid_those_in(error);
            if self.avoided().is_subset(&avoided) {
                return read;
            }
        }
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        mut request: Request,
    ) -> Result<Vec<T>, RequestError> {
        self.narrow(&mut request);
        let (reply, rows) = oneshot::channel();
        lock(self.pending).push((request, reply));
        let rows = rows.await.map_err(garbled)??;
        rows.iter().map(|row| serde_json::from_str(row).map_err(garbled)).collect()
    }

    pub async fn select<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, RequestError> {
        self.request(Request::Select(sql.into(), Limit::Usual)).await
    }

    pub async fn select_one<T: DeserializeOwned>(&self, sql: &str) -> Result<T, RequestError> {
        self.select(sql).await?.into_iter().next().ok_or_else(|| garbled("it has no row"))
    }

    /// The only way to cap a list: a cap that is reached marks the reading as cut.
    /// `sql` is one SELECT that a `LIMIT` may follow.
    pub async fn select_at_most<T: DeserializeOwned>(
        &self,
        most: usize,
        sql: &str,
    ) -> Result<Vec<T>, RequestError> {
        let mut rows = self.select(&format!("{sql} LIMIT {}", most + 1)).await?;
        if rows.len() > most {
            rows.truncate(most);
            self.mark_cut(format!("only its first {most} rows are read"));
        }
        Ok(rows)
    }

    /// The rows of those queries that the server answers, and the system tables of the others.
    /// It fails only if they all do.
    pub async fn select_what_answers<T: DeserializeOwned>(
        &self,
        queries: &[(&str, String)],
    ) -> Result<(Vec<T>, Vec<String>), RequestError> {
        let together = join_all(queries.iter().map(|(_, sql)| self.select::<T>(sql))).await;
        let (mut rows, mut unread) = (Vec::new(), Vec::new());
        for ((table, sql), mut answer) in queries.iter().zip(together) {
            // One that is refused takes the others in its request with it.
            if answer
                .as_ref()
                .is_err_and(|error| error.code().is_some_and(|code| code != code::TIMEOUT_EXCEEDED))
            {
                answer = self.select(sql).await;
            }
            match answer {
                Ok(own) => rows.extend(own),
                Err(error) if unread.len() + 1 == queries.len() => return Err(error),
                Err(_) => unread.push(format!("system.{table}")),
            }
        }
        Ok((rows, unread))
    }

    pub async fn failures(&self, sql: &str) -> Result<Vec<Failure>, RequestError> {
        let mut failures = self.select_at_most::<Failure>(500, sql).await?;
        for Failure { error, .. } in &mut failures {
            tidy(&mut error.message);
            error.code =
                error_code(&error.message).filter(|_| error.code == 0).unwrap_or(error.code);
        }
        Ok(failures)
    }

    /// The column `value` of each row.
    pub async fn values<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, RequestError> {
        #[derive(Deserialize)]
        struct Row<T> {
            value: T,
        }
        Ok(self.select::<Row<T>>(sql).await?.into_iter().map(|row| row.value).collect())
    }

    pub fn why_cut(&self) -> Option<String> {
        self.cut.get().cloned()
    }

    pub fn mark_cut(&self, why: String) {
        let _ = self.cut.set(why);
    }

    pub fn remembered<T: Any + Default + Send, R>(&self, with: impl FnOnce(&mut T) -> R) -> R {
        let mut all = lock(&self.memo.0);
        let kept = all.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        with(kept.downcast_mut().unwrap_or(&mut T::default()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn garbled(why: impl fmt::Display) -> RequestError {
    RequestError::new(RequestErrorKind::Garbled, format!("the reply cannot be understood: {why}"))
}

/// SQL for an exception column without its stack trace.
pub fn exception_of(column: &str) -> String {
    format!("substring(splitByString(', Stack trace', toString({column}))[1], 1, 1200)")
}

/// Makes an exception text fit to keep.
pub fn tidy(exception: &mut String) {
    *exception = tidied(exception);
}

pub fn tidied(exception: &str) -> String {
    if exception.is_empty() { String::new() } else { text::exception(&mask_secrets(exception)) }
}
