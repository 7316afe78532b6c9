//! What is gathered from `query_log`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::try_join;
use serde::{Deserialize, Serialize};

use super::{
    cursor::{Digest, Microseconds, Stretch},
    failures::{Failures, Group, Grouping},
    orders::{self, Orders},
};
use crate::{
    model::{RequestError, ServerTime},
    sources::{
        Readings,
        support::server::{Server, TAG},
    },
    sql::quote,
};

/// The period of every source that shares this cursor, so that they are read together.
pub const PERIOD_SECONDS: u64 = 8;
/// Where this many queries have failed in five minutes, each pass costs more, and is rarer.
const CONSTANT_FAILURES: u64 = 100;
const LONGER_REST: Duration = Duration::from_secs(16);
const MOST_CLIENTS: usize = 20;
/// A shape's successes are followed for this long after the last question about them.
const FOLLOWED_FOR: Duration = Duration::from_secs(60);

/// How much longer than their period those sources wait.
pub fn stretch(node: &Readings) -> Duration {
    let failures: u64 = node.failed_queries().last_rows().iter().map(|own| own.error.count).sum();
    if failures >= CONSTANT_FAILURES { LONGER_REST } else { Duration::ZERO }
}

/// Queries that differ only in their literals.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// `normalized_query_hash`, which takes `t100` and `t101` for the same name.
    pub hash: String,
    pub in_database: String,
    /// A hash of the first name that its text reads or changes.
    pub target: String,
}

#[derive(Deserialize)]
pub struct About {
    #[serde(flatten)]
    pub shape: Shape,
    pub sender: String,
    pub is_read: bool,
    pub text: String,
    pub touched: Vec<String>,
    pub through: Vec<String>,
    pub clients: BTreeSet<String>,
    pub message: String,
}

pub struct Followed {
    pub asked: ServerTime,
    /// Why its past was read only in part.
    pub cut: Option<String>,
    pub succeeded: Microseconds,
}

#[derive(Default)]
pub struct Queries {
    pub orders: Orders,
    /// A write's subject is its user, kind and target. A read's is its normalized text.
    pub failures: Failures<About>,
    pub followed: BTreeMap<Shape, Followed>,
}

impl Digest for Queries {
    const LOG: &str = "query_log";
    const SPAN: Duration = Duration::from_secs(300);
    const HAS_FAILED: &str = "exception_code != 0";
    const SIGNS: &[&str] = &["query_kind = 'System'", orders::KINDS, Self::HAS_FAILED];

    async fn absorb(server: &Server<'_>, stretch: &Stretch) -> Result<(), RequestError> {
        let [has_system, has_orders, has_failures] =
            [0, 1, 2].map(|sign| stretch.signs.get(sign) == Some(&true));
        let (is_blank, sql) = server.remembered(|known: &mut Self| {
            let is_needed =
                has_failures || !known.failures.is_empty() || !known.followed.is_empty();
            (known.orders.is_blank, is_needed.then(|| known.sql(stretch)))
        });
        let is_first = stretch.counted.is_none();
        let orders = async {
            let may_matter = if is_first {
                // They are read with the rest of the past.
                false
            } else if is_blank {
                // A CREATE or RENAME matters only after a STOP.
                has_system && server.may_have(&[&orders::sign(&stretch.rows)]).await?
            } else {
                has_orders
            };
            if may_matter { orders::among(server, &stretch.rows).await } else { Ok(Vec::new()) }
        };
        let groups = async {
            match &sql {
                Some(sql) => server.select::<Group<About>>(sql).await,
                None => Ok(Vec::new()),
            }
        };
        let (orders, groups) = try_join!(orders, groups)?;
        server.remembered(|known: &mut Self| {
            if is_first {
                *known = Self::default();
                known.orders.reach = Some(stretch.end);
            }
            known.orders.extend(orders);
            known.add(groups, stretch.now);
        });
        Ok(())
    }
}

impl Queries {
    fn sql(&self, stretch: &Stretch) -> String {
        // What the server sends for a refreshable view is told of as that view's failure.
        let relevant = format!(
            "type != 'QueryStart' AND is_initial_query AND user != '' AND NOT startsWith(query_id, '{TAG}')
            AND query_kind IN ('Select', 'Insert', 'AsyncInsertFlush', 'Alter', 'Create', 'Drop', 'Rename', 'Delete', 'Update', 'Optimize')
            AND position(query, '.tmp.inner_id.') = 0"
        );
        let target = target();
        let followed = self.followed.keys().map(|shape| shape.hash.as_str()).chain(["0"]);
        let grouping = Grouping {
            relevant: &relevant,
            code: "exception_code",
            subject: &format!(
                "if(query_kind = 'Select', normalized_query_hash, cityHash64(user, query_kind, {target}))"
            ),
            variant: &format!(
                "cityHash64(user, normalized_query_hash, current_database, {target})"
            ),
            also: &format!("normalized_query_hash IN ({})", Vec::from_iter(followed).join(", ")),
            about: &format!(
                "toString(any(normalized_query_hash)) AS hash, any(current_database) AS in_database,
                toString(any({target})) AS target, any(user) AS sender, toBool(any(query_kind) = 'Select') AS is_read,
                argMaxIf(substring(query, 1, 1000), _at, _failed) AS text, argMaxIf(tables, _at, _failed) AS touched,
                argMaxIf(views, _at, _failed) AS through,
                arrayMap(client -> toString(client), groupUniqArrayIf({MOST_CLIENTS})(address, _failed)) AS clients,
                splitByString(', Stack trace', argMaxIf(substring(exception, 1, 4000), _at, _failed))[1] AS message"
            ),
        };
        self.failures.sql(&grouping, stretch)
    }

    fn add(&mut self, groups: Vec<Group<About>>, now: ServerTime) {
        self.followed.retain(|_, followed| now.since(followed.asked) < FOLLOWED_FOR);
        for group in &groups {
            if let Some(followed) = self.followed.get_mut(&group.about.shape) {
                followed.succeeded = followed.succeeded.max(group.succeeded);
            }
        }
        self.failures.absorb(groups, now, |known, mut new| {
            new.clients.extend(std::mem::take(&mut known.clients).into_iter().take(MOST_CLIENTS));
            *known = new;
        });
        self.failures.trim(now, Self::SPAN);
    }
}

impl Shape {
    /// A condition on the rows of `query_log`.
    pub fn condition(&self) -> String {
        format!(
            "normalized_query_hash = toUInt64({}) AND current_database = {} AND toString({}) = {}",
            quote::literal(&self.hash),
            quote::literal(&self.in_database),
            target(),
            quote::literal(&self.target)
        )
    }
}

/// A statement that fails before it starts has no `tables`, so the target comes from its text.
pub fn target() -> String {
    let pattern = quote::literal(
        r"(?i)\b(?:INTO\s+(?:TABLE\s+)?|(?:TABLES?|VIEW|DATABASE|DICTIONARY|FROM|UPDATE)\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+)?)((?:`[^`]*`|[^\s(;`])+)",
    );
    format!(
        "cityHash64(replaceAll(replaceAll(extract(substring(query, 1, 1000), {pattern}), '`', ''), '\"', ''))"
    )
}
