//! Reads one server, and remembers what makes the next read cheaper.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    endpoint::unique_id,
    link::{Link, wrong_server},
};
use crate::{
    model::{RequestError, RequestErrorKind, code},
    sources::{
        Answer, Branch, Depth, Lane, Limit, Memo, Reading, Source, Transport, read_together,
    },
};

pub struct Reader {
    pub link: Link,
    memo: Memo,
    /// The id of the last query of each kind that got no answer. The next one takes the same id,
    /// which the server refuses while the first still runs, so that hung queries never pile up.
    unanswered: Mutex<HashMap<&'static str, String>>,
    lost: AtomicBool,
    misrouted: AtomicBool,
}

impl Reader {
    /// The known reader if the link leads where its own does, or else a new one.
    pub fn renew(known: Option<Arc<Self>>, link: Link) -> Arc<Self> {
        let same = |known: &Arc<Self>| {
            let old = &known.link;
            (&old.endpoint.url, &old.uuid, &old.relay)
                == (&link.endpoint.url, &link.uuid, &link.relay)
                && !known.is_misrouted()
        };
        known.filter(same).unwrap_or_else(|| {
            let (memo, unanswered, lost, misrouted) = Default::default();
            Arc::new(Self { link, memo, unanswered, lost, misrouted })
        })
    }

    /// Whether the link has stopped working, so that discovery should look for another.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed) || self.is_misrouted()
    }

    /// Whether the link has ever led to the wrong server.
    pub fn is_misrouted(&self) -> bool {
        self.misrouted.load(Ordering::Relaxed)
    }

    pub async fn read(&self, sources: &[Source], depth: Depth) -> Vec<Answer> {
        let kind = match sources {
            [first, ..] if first.terms().lane == Lane::Remote => Some("Keeper"),
            [only] => Some(only.terms().reads),
            _ => None,
        };
        let mut answers =
            read_together(sources, depth, &self.memo, &Requests { reader: self, kind }).await;
        let silent_cut = self.link.endpoint.silent_cut().await;
        for (source, answer) in sources.iter().zip(&mut answers) {
            if let Answer::Read(reading) = answer {
                match (&**reading, &silent_cut) {
                    (Reading::Pulse(pulse), _) if pulse.uuid != self.link.uuid => {
                        *answer = Answer::Failed(wrong_server())
                    }
                    (Reading::Pulse(_), _) | (_, None) => {}
                    (_, Some(why)) => *answer = Answer::Cut(reading.clone(), why.clone()),
                }
            }
            self.misrouted.fetch_or(*answer == Answer::Failed(wrong_server()), Ordering::Relaxed);
            if *source == Source::Pulse {
                self.lost.store(matches!(answer, Answer::Failed(_)), Ordering::Relaxed);
            }
        }
        answers
    }

    fn unanswered(&self) -> MutexGuard<'_, HashMap<&'static str, String>> {
        self.unanswered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Requests<'a> {
    reader: &'a Reader,
    /// `None` for several sources together: if they hang, each is read alone next.
    kind: Option<&'static str>,
}

impl Transport for Requests<'_> {
    async fn select(
        &self,
        branches: &[Branch],
        limit: Limit,
    ) -> Result<Vec<Vec<String>>, RequestError> {
        let earlier = self.kind.and_then(|kind| self.reader.unanswered().remove(kind));
        let id = earlier.unwrap_or_else(unique_id);
        let mut answer = self.reader.link.select_all(branches, &id, limit).await;
        if let (Some(kind), Err(error)) = (self.kind, &mut answer) {
            if error.code() == Some(code::QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING) {
                *error = RequestError::new(
                    RequestErrorKind::Lost,
                    "timed out: an earlier read still runs on the server",
                );
            }
            if error.kind == RequestErrorKind::Lost {
                self.reader.unanswered().insert(kind, id);
            }
        }
        answer
    }

    async fn bare(&self, statement: &str) -> Result<Vec<String>, RequestError> {
        if self.reader.link.relay.is_some() {
            return Err(RequestError::new(
                RequestErrorKind::Unreachable,
                "this cannot be asked through a relay",
            ));
        }
        self.login(statement).await
    }

    async fn login(&self, statement: &str) -> Result<Vec<String>, RequestError> {
        let rows = self.reader.link.endpoint.ask::<serde_json::Value>(statement).await?;
        Ok(rows.iter().map(ToString::to_string).collect())
    }

    async fn readonly(&self) -> Result<u8, RequestError> {
        Ok(self.reader.link.endpoint.profile().await?.level)
    }
}
