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
use tokio::sync::oneshot;

use super::{catalog::Catalog, readings::Answer};
use crate::{
    model::{Failure, RequestError, RequestErrorKind, code, text, text::error_code},
    sources::Source,
    sql::mask_secrets,
};

/// Every query id of ours starts with this.
pub const TAG: &str = "chtriage-";

pub type Read<T> = Result<T, NoRows>;

pub enum NoRows {
    /// The server lacks the feature.
    Absent(String),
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
    /// Sent exactly as it is, and so never through a relay.
    Bare(String),
    /// A question about the login, which a relay answers for the nodes behind it.
    Login(String),
}

/// Rows, each as a JSON object.
type Rows = Result<Vec<String>, RequestError>;

/// The way to a real server.
pub trait Transport: Sync {
    /// The rows of each query, from one request.
    fn select(
        &self,
        queries: &[&str],
        limit: Limit,
    ) -> impl Future<Output = Result<Vec<Vec<String>>, RequestError>> + Send;

    fn bare(&self, statement: &str) -> impl Future<Output = Rows> + Send;

    fn login(&self, statement: &str) -> impl Future<Output = Rows> + Send;
}

type Pending = Mutex<Vec<(Request, oneshot::Sender<Rows>)>>;

/// What sources remember of one server between reads, by type.
#[derive(Default)]
pub struct Memo(Mutex<HashMap<TypeId, Box<dyn Any + Send>>>);

pub struct Server<'a> {
    pending: &'a Pending,
    memo: &'a Memo,
    cut: OnceLock<String>,
}

/// One answer for each source, in their order. Only one request is in flight at a time.
pub async fn read_together(
    sources: &[Source],
    memo: &Memo,
    transport: &impl Transport,
) -> Vec<Answer> {
    let pending = &Pending::default();
    let mut reads = pin!(join_all(
        sources.iter().map(|source| Server { pending, memo, cut: OnceLock::new() }.answer(source))
    ));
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
    let (mut queries, mut askers, mut limit) = (Vec::<String>::new(), Vec::new(), Limit::Usual);
    for (request, reply) in waiting {
        match request {
            Request::Bare(statement) => _ = reply.send(transport.bare(&statement).await),
            Request::Login(statement) => _ = reply.send(transport.login(&statement).await),
            Request::Select(sql, own_limit) => {
                if own_limit != Limit::Usual && limit != Limit::None {
                    limit = own_limit;
                }
                let known = queries.iter().position(|known| *known == sql);
                askers.push((known.unwrap_or(queries.len()), reply));
                queries.extend(known.is_none().then_some(sql));
            }
        }
    }
    if queries.is_empty() {
        return;
    }
    let answer =
        transport.select(&queries.iter().map(String::as_str).collect::<Vec<_>>(), limit).await;
    for (index, reply) in askers {
        let _ = reply.send(match &answer {
            Ok(all) => all.get(index).cloned().ok_or_else(|| garbled("it is short of a result")),
            Err(error) => Err(error.clone()),
        });
    }
}

impl Server<'_> {
    async fn answer(self, source: &Source) -> Answer {
        let mut read = source.read(&self).await;
        if matches!(&read, Err(NoRows::Failed(error)) if error.code() == Some(code::UNKNOWN_TABLE))
        {
            // A restart took a log table away. That is an absence, which a new catalog shows.
            Catalog::forget(&self);
            read = source.read(&self).await;
        }
        match (read, self.cut.into_inner()) {
            (Ok(reading), None) => reading.into(),
            (Ok(reading), Some(why)) => Answer::Cut(reading.into(), why),
            (Err(NoRows::Absent(why)), _) => crate::sources::Reading::Absent(why).into(),
            (Err(NoRows::Failed(error)), _) => Answer::Failed(error),
        }
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> Result<Vec<T>, RequestError> {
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
    pub async fn select_at_most<T: DeserializeOwned>(
        &self,
        most: usize,
        sql: &str,
    ) -> Result<Vec<T>, RequestError> {
        let mut rows = self.select(&format!("SELECT * FROM ({sql}) LIMIT {}", most + 1)).await?;
        if rows.len() > most {
            rows.truncate(most);
            self.mark_cut(format!("only its first {most} rows are read"));
        }
        Ok(rows)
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

    pub fn mark_cut(&self, why: String) {
        let _ = self.cut.set(why);
    }

    pub fn remembered<T: Any + Default + Send, R>(&self, with: impl FnOnce(&mut T) -> R) -> R {
        let mut all = lock(&self.memo.0);
        let kept = all.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        with(kept.downcast_mut().unwrap_or(&mut T::default()))
    }

    /// Ends the read as an absence if the server has no such system table.
    pub async fn require(&self, table: &str) -> Read<Arc<Catalog>> {
        let catalog = Catalog::of(self).await?;
        if catalog.offers(table)? {
            Ok(catalog)
        } else {
            absent(&format!("this server has no system.{table}"))
        }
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
    if !exception.is_empty() {
        *exception = text::exception(&mask_secrets(exception));
    }
}
