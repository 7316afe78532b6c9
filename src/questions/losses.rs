//! The data that a statement drops or replaces, and whether the server will let it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Asker, Subject, harm, sample::Reply, unanswered};
use crate::{
    foresight::{Concern, preflight::Holder},
    model::{
        NodeId, RequestError, TableName,
        text::{bytes, count, list},
    },
    sql::{Change, Deed, parts_condition, quote, setting_value},
};

/// The engines that keep rows of their own. Any other only shows rows that are elsewhere.
const KEEPS_ROWS: &str =
    "match(engine, '(MergeTree|^(Tiny|Stripe)?Log|^Memory|^Set|^Join|RocksDB|^MaterializedView)$')";

#[derive(Deserialize)]
struct Size {
    #[serde(flatten)]
    name: TableName,
    row_count: u64,
    byte_count: u64,
    /// Only a MergeTree is kept from being dropped for its size.
    is_guarded: bool,
}

type Failed = (NodeId, RequestError);

impl Asker<'_> {
    pub(super) async fn losses(&mut self, subject: Subject<'_>) -> Vec<Concern> {
        let mut asked = Vec::new();
        match subject.line.intent.deed {
            Deed::EmptyDatabase(_) => {
                let all: Vec<_> = subject.prediction.holders.values().flatten().cloned().collect();
                asked.push(self.of_tables(subject, &all).await);
            }
            Deed::Drop { keeps_data: false, .. } | Deed::Create { replaces: true, .. } => {
                asked.push(self.of_tables(subject, subject.holders()).await);
            }
            _ => {
                for change in subject.line.changes() {
                    asked.push(match change {
                        Change::EmptyPartition(None) => {
                            self.of_tables(subject, subject.holders()).await
                        }
                        Change::EmptyPartition(Some(which)) => self.of_parts(subject, which).await,
                        Change::EmptyColumn(name) => self.of_a_column(subject, name).await,
                        _ => Ok(None),
                    });
                }
            }
        }
        let failed = |(node, error): Failed| Some(unanswered("what would be lost", &node, &error));
        asked.into_iter().filter_map(|answer| answer.unwrap_or_else(failed)).collect()
    }

    async fn of_tables(
        &self,
        subject: Subject<'_>,
        holders: &[Holder],
    ) -> Result<Option<Concern>, Failed> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        // A view counts the rows of its inner table.
        for holder in holders.iter().filter(|holder| !holder.table.table.starts_with(".inner")) {
            by_node.entry(&holder.node).or_default().push(&holder.table);
        }
        let mut sizes = Vec::new();
        for (node, names) in by_node {
            let sql = format!(
                "SELECT database, name AS table, toFloat64(ifNull(total_rows, 0)) AS row_count,
                    toFloat64(total_bytes) AS byte_count, toBool(match(engine, 'MergeTree|View')) AS is_guarded
                FROM system.tables WHERE database IN ({}) AND name IN ({}) AND {KEEPS_ROWS}
                    AND ifNull(total_rows, total_bytes) > 0",
                quote::literals(names.iter().map(|name| &*name.database)),
                quote::literals(names.iter().map(|name| &*name.table)),
            );
            let found: Vec<Size> = self.queries.rows(node, &sql).await.map_err(on(node))?;
            sizes.extend(
                found
                    .into_iter()
                    .filter(|size| names.contains(&&size.name))
                    .map(|size| (node, size)),
            );
        }
        let mut names: Vec<_> = sizes.iter().map(|(_, size)| &size.name).collect();
        names.sort();
        names.dedup();
        let what = match names[..] {
            [name] if subject.line.table.as_ref().is_some_and(|own| own != name) => {
                format!("the table that is {name} today")
            }
            _ => list(names),
        };
        self.weigh(subject, &sizes, &what, "max_table_size_to_drop").await
    }

    async fn of_parts(&self, subject: Subject<'_>, which: &str) -> Result<Option<Concern>, Failed> {
        let mut sizes = Vec::new();
        for Holder { node, table, .. } in subject.holders() {
            let Some(condition) = parts_condition(which) else { continue };
            if self.way_out(&condition).await.map_err(on(node))?.is_some() {
                continue;
            }
            let sql = format!(
                "SELECT database, table, toFloat64(sum(rows)) AS row_count,
                    toFloat64(sum(bytes_on_disk)) AS byte_count, true AS is_guarded
                FROM system.parts WHERE {} AND active AND rows > 0 AND {condition} GROUP BY database, table",
                quote::is_table(table)
            );
            let found: Vec<Size> = self.queries.rows(node, &sql).await.map_err(on(node))?;
            sizes.extend(found.into_iter().map(|size| (node, size)));
        }
        self.weigh(subject, &sizes, which, "max_partition_size_to_drop").await
    }

    async fn weigh(
        &self,
        subject: Subject<'_>,
        sizes: &[(&NodeId, Size)],
        what: &str,
        setting: &str,
    ) -> Result<Option<Concern>, Failed> {
        let guarded = sizes.iter().filter(|(_, size)| size.is_guarded);
        if let Some((node, largest)) = guarded.max_by_key(|(_, size)| size.byte_count) {
            let limit = self.limit(subject, node, setting).await.map_err(on(node))?;
            if limit > 0 && largest.byte_count > limit {
                let reason = format!(
                    "it will be refused: it drops {} of {} on {node}, and {setting} is {}",
                    bytes(largest.byte_count),
                    largest.name,
                    bytes(limit)
                );
                let advice = format!("If that is meant, end it with: SETTINGS {setting} = 0");
                return Ok(Some(Concern::blocked(reason).advise(advice)));
            }
        }
        if sizes.is_empty() {
            return Ok(None);
        }
        let size = bytes(sizes.iter().map(|(_, size)| size.byte_count).sum());
        Ok(Some(harm(match sizes.iter().map(|(_, size)| size.row_count).sum::<u64>() {
            0 => format!("it destroys the data of {what}: {size}"),
            rows => format!("it destroys the data of {what}: {}, {size}", count(rows, "row")),
        })))
    }

    /// The statement's own value, or that of an earlier SET, the login or the server. 0 is no limit.
    async fn limit(
        &self,
        subject: Subject<'_>,
        node: &NodeId,
        setting: &str,
    ) -> Result<u64, RequestError> {
        let sets = subject.earlier.iter().filter(|line| line.intent.deed == Deed::Set);
        let given = sets.chain([subject.line]).flat_map(|line| &line.intent.settings);
        if let Some((_, value)) = given.rev().find(|(name, _)| name == setting) {
            return Ok(setting_value(value).unwrap_or(0));
        }
        let of = |table: &str, condition: &str| {
            format!("SELECT value FROM system.{table} WHERE name = '{setting}' AND {condition}")
        };
        let mut values = self.queries.values::<String>(node, &of("settings", "changed")).await?;
        if values.is_empty() {
            values = self.queries.values(node, &of("server_settings", "1")).await?;
        }
        Ok(values.first().and_then(|value| setting_value(value)).unwrap_or(0))
    }

    async fn of_a_column(
        &mut self,
        subject: Subject<'_>,
        name: &str,
    ) -> Result<Option<Concern>, Failed> {
        let (mut rows, mut size, mut is_exact) = (0, 0, true);
        for holder in subject.holders().iter().filter(|holder| holder.is_merge_tree) {
            let shape = self.samples.shape(holder).await.map_err(on(&holder.node))?;
            let nested = format!("{name}.");
            let columns = shape.columns.iter().filter(|column| column.is_stored);
            let columns: Vec<_> = columns
                .filter(|column| column.name == name || column.name.starts_with(&nested))
                .collect();
            let Some(first) = columns.first().filter(|_| shape.row_count > 0) else { continue };
            let value = quote::identifier(&first.name);
            let question = |most| {
                format!(
                    "SELECT [toFloat64(count()), toFloat64(sum(byteSize({value})))] AS value FROM ({})
                    WHERE ifNull({value} != defaultValueOfArgumentType({value}), isNotNull({value}))",
                    self.samples.subquery(holder, &shape, most)
                )
            };
            // Small parts keep no size for each column.
            let on_disk: u64 = columns.iter().map(|column| column.byte_count).sum();
            match self.samples.ask(holder, shape.row_count, question).await {
                Reply::Counted { numbers, scope } if !scope.is_a_sample() => {
                    let [filled, unpacked] = numbers[..] else { continue };
                    rows += filled;
                    size += if on_disk > 0 { on_disk } else { unpacked };
                }
                _ => (rows, size, is_exact) = (rows + shape.row_count, size + on_disk, false),
            }
        }
        if rows == 0 {
            return Ok(None);
        }
        let rows = format!("{}{}", if is_exact { "" } else { "up to " }, count(rows, "row"));
        let size = if size > 0 { format!(", {}", bytes(size)) } else { String::new() };
        Ok(Some(harm(format!("it destroys the values of {name} in {rows}{size}"))))
    }
}

fn on(node: &NodeId) -> impl Fn(RequestError) -> Failed {
    move |error| (node.clone(), error)
}
