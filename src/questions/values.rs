//! What a new type, TTL, default or view makes of the rows that are stored.

use std::collections::HashMap;

use super::{
    Asker, Subject, harm,
    sample::{Column, Reply, Scope, Shape},
    unanswered,
};
use crate::{
    foresight::{Concern, Outlook, preflight::Holder},
    model::{RequestError, text::count},
    sql::{Change, Deed, Reach, ViewQuery, as_stored, declared_columns, quote, unstable_function},
};

/// `Err` is a question that got no answer.
type Asked = Result<Option<Concern>, RequestError>;

impl Asker<'_> {
    pub(super) async fn values(&mut self, subject: Subject<'_>) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for change in subject.line.changes() {
            let mut of_shards = Vec::new();
            for holder in subject.holders().iter().filter(|holder| holder.is_merge_tree) {
                let asked = self.of_a_change(subject, holder, change).await;
                if is_settled(&mut of_shards, holder, asked) {
                    break;
                }
            }
            concerns.extend(of_shards.pop());
        }
        let Some(view) = subject.line.view() else { return concerns };
        let exists = subject.line.intent.is_lenient
            && matches!(subject.line.intent.deed, Deed::Create { .. })
            && !subject.holders().is_empty();
        let source = view.names().find_map(|name| subject.prediction.holders.get(name));
        let mut of_shards = Vec::new();
        for holder in source.into_iter().flatten().filter(|holder| holder.is_merge_tree && !exists)
        {
            let asked = self.of_a_view(subject, holder, &view).await;
            if is_settled(&mut of_shards, holder, asked) {
                break;
            }
        }
        concerns.extend(of_shards.pop());
        concerns
    }

    async fn of_a_change(
        &mut self,
        subject: Subject<'_>,
        holder: &Holder,
        change: &Change,
    ) -> Asked {
        let asks = match change {
            Change::Column { is_new: true, default, .. } => {
                default.as_deref().and_then(unstable_function).is_some()
            }
            Change::Column { new_type, expiry, .. } => new_type.is_some() || expiry.is_some(),
            Change::Ttl(conditions) => !conditions.is_empty(),
            _ => false,
        };
        if !asks {
            return Ok(None);
        }
        let shape = self.samples.shape(holder).await?;
        if shape.row_count == 0 {
            return Ok(None);
        }
        match change {
            Change::Column { name, is_new: true, default: Some(default), .. } => {
                Ok(unstable_default(subject, &shape, name, default))
            }
            Change::Column { name, new_type, expiry, .. } => {
                let Some(column) = shape.column(name).filter(|column| column.is_stored) else {
                    return Ok(None);
                };
                let mut concern = None;
                if let Some(kind) = new_type.as_ref().filter(|kind| **kind != column.kind) {
                    concern = self.of_a_type(subject, holder, &shape, column, kind).await?;
                }
                if let Some(expiry) = expiry
                    && concern.as_ref().is_none_or(|concern| concern.outlook == Outlook::Clear)
                {
                    let effect = format!("clears {name} in");
                    concern = self.of_a_ttl(subject, holder, &shape, expiry, &effect).await?;
                }
                Ok(concern)
            }
            Change::Ttl(conditions) => {
                let any = format!("({})", conditions.join(") OR ("));
                self.of_a_ttl(subject, holder, &shape, &any, "removes").await
            }
            _ => Ok(None),
        }
    }

    async fn of_a_type(
        &self,
        subject: Subject<'_>,
        holder: &Holder,
        shape: &Shape,
        column: &Column,
        kind: &str,
    ) -> Asked {
        let (name, old) = (&column.name, quote::identifier(&column.name));
        // A cast between two Enums goes by number, and checks nothing.
        let is_enum = |kind: &str| kind.to_lowercase().contains("enum");
        let by_name = is_enum(kind) && is_enum(&column.kind) && !kind.contains("Array(");
        let source = if by_name { format!("toString({old})") } else { old.clone() };
        let new = format!("CAST({source}, {})", quote::literal(kind));
        let differs = |other: &str| {
            format!(
                "ifNull(toString({other}) != toString({old}), isNull({other}) != isNull({old}))"
            )
        };
        // A number that wraps around between signed and unsigned comes back as it was.
        let is_whole = |kind: &str| kind.to_lowercase().contains("int") && !kind.contains("Point");
        let changed =
            if by_name || (is_whole(kind) && is_whole(&column.kind) && !kind.contains(',')) {
                differs(&new)
            } else {
                differs(&format!("CAST({new}, {})", quote::literal(&column.kind)))
            };

        let mut reply = self.count(holder, shape, &changed).await;
        if matches!(reply, Reply::Threw(_) | Reply::Senseless(_)) {
            // It may be only the way back that fails.
            reply = self.count(holder, shape, &differs(&new)).await;
        }
        Ok(match reply {
            Reply::Counted { numbers, scope } => {
                judge(&numbers, scope, "a value that would change", |rows| {
                    format!(
                        "as {kind}, {name} gets another value in {rows} of {scope} on {}",
                        holder.node
                    )
                })
            }
            Reply::Threw(error) => {
                let reason =
                    format!("{kind} cannot hold a value of {name} on {}: {error}", holder.node);
                // An earlier statement may mend the rows, and a new Enum or default rewrites none.
                let is_sure = subject.prediction.is_awaited
                    && !by_name
                    && !column.kind.contains("Nullable")
                    && !subject
                        .earlier
                        .iter()
                        .any(|line| line.table == subject.line.table && !line.intent.is_harmless());
                Some(if is_sure {
                    Concern::blocked(format!(
                        "it will fail, and leave the column unreadable: {reason}"
                    ))
                    .advise("Mend those values first, or fill a new column.")
                } else {
                    harm(reason)
                })
            }
            Reply::Senseless(error) => Some(senseless(subject, holder, &error)),
            Reply::Failed(error) => return Err(error),
        })
    }

    async fn of_a_ttl(
        &self,
        subject: Subject<'_>,
        holder: &Holder,
        shape: &Shape,
        condition: &str,
        effect: &str,
    ) -> Asked {
        if let Some(way_out) = self.way_out(condition).await? {
            return Ok(Some(not_asked(&format!("its TTL uses {way_out}"))));
        }
        Ok(match self.count(holder, shape, condition).await {
            Reply::Counted { numbers, scope } => {
                judge(&numbers, scope, "a row that is due", |rows| {
                    format!(
                        "the TTL {effect} {rows} of {scope} on {}, which are due already",
                        holder.node
                    )
                })
            }
            Reply::Threw(error) => Some(harm(format!("the TTL fails on a stored row: {error}"))),
            Reply::Senseless(error) => Some(senseless(subject, holder, &error)),
            Reply::Failed(error) => return Err(error),
        })
    }

    async fn of_a_view(
        &mut self,
        subject: Subject<'_>,
        source: &Holder,
        view: &ViewQuery,
    ) -> Asked {
        let all = self.samples.shape(source).await?.row_count;
        if all == 0 {
            return Ok(None);
        }
        if let Some(way_out) = self.way_out(view.select()).await? {
            return Ok(Some(not_asked(&format!("its query uses {way_out}"))));
        }
        let holder_of = |name| {
            let holders = subject.prediction.holders.get(name)?;
            holders.iter().find(|holder| holder.node == source.node).or(holders.first())
        };
        let mut tables = HashMap::new();
        for name in view.names() {
            let Some(holder) = holder_of(name) else { continue };
            if !holder.is_merge_tree {
                return Ok(Some(not_asked(&format!(
                    "its query reads {name}, which is no MergeTree"
                ))));
            }
            tables.insert(name, (holder, self.samples.shape(holder).await?));
        }
        let types = match view.target.as_ref().and_then(holder_of) {
            Some(target) => {
                let columns = self.samples.shape(target).await?.columns;
                columns.into_iter().map(|column| (column.name, column.kind)).collect()
            }
            None => {
                let mut earlier = subject.earlier.iter().rev();
                let creation = earlier.find(|line| {
                    line.table == view.target && matches!(line.intent.deed, Deed::Create { .. })
                });
                creation.map_or(Vec::new(), |line| declared_columns(&line.text))
            }
        };
        let question = |most| {
            let subqueries: HashMap<_, _> = (tables.iter())
                .map(|(name, (holder, shape))| (*name, self.samples.subquery(holder, shape, most)))
                .collect();
            let stored = as_stored(&view.reading(|name| subqueries.get(name)), &types);
            format!("SELECT [toFloat64(sum(ignore(*)))] AS value FROM ({stored})")
        };
        Ok(match self.samples.ask(source, all, question).await {
            Reply::Counted { scope, .. } => clean_sample(scope, "a row that the view throws on"),
            Reply::Threw(error) => Some(harm(format!(
                "the view throws on a row that {} has on {}, and so would inserts like it: {error}",
                source.table, source.node
            ))),
            Reply::Senseless(error) => Some(senseless(subject, source, &error)),
            Reply::Failed(error) => return Err(error),
        })
    }

    async fn count(&self, holder: &Holder, shape: &Shape, condition: &str) -> Reply {
        let question = |most| {
            let rows = self.samples.subquery(holder, shape, most);
            format!("SELECT [toFloat64(countIf({condition}\n))] AS value FROM ({rows})")
        };
        self.samples.ask(holder, shape.row_count, question).await
    }

    /// The real server runs this text, which is still under review.
    pub(super) async fn way_out(&self, text: &str) -> Result<Option<String>, RequestError> {
        let sql = "SELECT name AS value FROM system.table_functions";
        Ok(Reach::beyond_named_tables(self.queries.values(self.entry, sql).await?).way_out(text))
    }
}

/// Keeps the answer, and says whether the other shards can be spared the question.
fn is_settled(concerns: &mut Vec<Concern>, holder: &Holder, asked: Asked) -> bool {
    concerns.extend(
        asked.unwrap_or_else(|error| Some(unanswered("about its rows", &holder.node, &error))),
    );
    concerns.last().is_some_and(|concern| concern.outlook != Outlook::Clear)
}

fn unstable_default(
    subject: Subject<'_>,
    shape: &Shape,
    name: &str,
    default: &str,
) -> Option<Concern> {
    let stores_it = Change::MaterializeColumn(name.into());
    let mut from_here = std::iter::once(subject.line).chain(subject.later);
    let is_stored = from_here.any(|line| {
        line.table == subject.line.table && line.changes().any(|change| *change == stores_it)
    });
    if is_stored || shape.column(name).is_some() {
        return None;
    }
    let reason = format!(
        "{name} is not stored in its {}, so {}() gives them another value at each read",
        count(shape.row_count, "old row"),
        unstable_function(default)?
    );
    let table = quote::table(subject.line.table.as_ref()?);
    let cluster = subject.line.intent.cluster.as_deref().map(quote::literal);
    let cluster = cluster.map_or(String::new(), |name| format!(" ON CLUSTER {name}"));
    let advice = format!(
        "Follow it with: ALTER TABLE {table}{cluster} MATERIALIZE COLUMN {}",
        quote::identifier(name)
    );
    Some(Concern::risk(reason).advise(advice))
}

fn judge(
    numbers: &[u64],
    scope: Scope,
    sought: &str,
    say: impl Fn(u64) -> String,
) -> Option<Concern> {
    match numbers.iter().sum() {
        0 => clean_sample(scope, sought),
        rows => Some(harm(say(rows))),
    }
}

fn clean_sample(scope: Scope, sought: &str) -> Option<Concern> {
    if !scope.is_a_sample() {
        return None;
    }
    Some(Concern::note(format!("{sought} is not in {scope}; the others were not read")))
}

/// After other statements, the question may need something that only they will make.
fn senseless(subject: Subject<'_>, holder: &Holder, error: &RequestError) -> Concern {
    let makes_something = |deed: &Deed| {
        matches!(deed, Deed::Create { .. } | Deed::Alter(_) | Deed::Light | Deed::Set)
    };
    let is_first = subject.line.intent.commands.len() <= 1
        && subject.line.intent.settings.is_empty()
        && !subject.earlier.iter().any(|line| makes_something(&line.intent.deed));
    if is_first {
        unanswered("about its rows", &holder.node, error)
    } else {
        not_asked(&format!("on today's schema the question fails: {error}"))
    }
}

fn not_asked(why: &str) -> Concern {
    Concern::note(format!("the stored rows were not asked: {why}"))
}
