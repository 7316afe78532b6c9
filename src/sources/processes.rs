//! The statements that are running, oldest first, less our own reads and the briefest of others.

use serde::Deserialize;

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge, by_tables},
        server::{NoRows, Read, Request, Server, TAG},
    },
};
use crate::{
    model::{Process, QueryId, code},
    sql::{parse_query, tables_used},
};

pub type Output = Vec<Process>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.processes")
    .stretched(|node| by_tables(node, 250, 4))
    .gauges(|all, note| all.iter().for_each(|process| note(progress(process), process.rows)));

const MOST: usize = 1000;

pub fn progress(process: &Process) -> Gauge {
    Gauge::new(&Source::Processes, &process.query_id).without_rate()
}

#[derive(Deserialize)]
struct Row {
    query_id: QueryId,
    initial_query_id: QueryId,
    user: String,
    elapsed: f64,
    cancelled: bool,
    rows: u64,
    memory: u64,
    text: String,
    current_database: String,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let shown = |wanted: &str| {
        format!(
            "system.processes WHERE query_kind NOT IN ('Select', 'Insert')
                OR ({wanted} AND NOT startsWith(initial_query_id, '{TAG}'))"
        )
    };
    let listing = |from: &str| {
        format!(
            "SELECT query_id, initial_query_id, user, elapsed, toBool(is_cancelled) AS cancelled,
                toFloat64(read_rows + written_rows) AS rows, toFloat64(greatest(memory_usage, 0)) AS memory,
                substring(query, 1, if(query_kind = 'Insert', 1000, 4000)) AS text, current_database
            FROM {from} ORDER BY query_kind IN ('Select', 'Insert'), elapsed DESC"
        )
    };
    let lasting = async {
        let from = shown("elapsed >= 1");
        server.unless_empty(&[&from]).await?;
        Ok(server.select_at_most::<Row>(MOST, &listing(&from)).await?)
    };
    let rows = match lasting.await {
        // A full server still answers a query that reads only system.processes.
        Err(NoRows::Failed(error)) if error.code() == Some(code::TOO_MANY_SIMULTANEOUS_QUERIES) => {
            let rows = server
                .request::<Row>(Request::Bare(format!("{} LIMIT {MOST}", listing(&shown("1")))))
                .await
                .map_err(|_| error)?;
            if rows.len() == MOST {
                server.mark_cut(format!("only its first {MOST} rows are read"));
            }
            rows
        }
        rows => rows?,
    };
    let mut all: Vec<_> = rows.into_iter().map(Row::into_process).collect();
    all.retain(|process| !process.ours || process.query.table.is_some());
    all.sort_by(|a, b| b.elapsed.total_cmp(&a.elapsed));
    Ok(all)
}

impl Row {
    fn into_process(self) -> Process {
        Process {
            ours: self.query_id.starts_with(TAG),
            query: parse_query(&self.text, &self.current_database),
            tables: tables_used(&self.text, &self.current_database),
            query_id: self.query_id,
            initial_query_id: self.initial_query_id,
            user: self.user,
            elapsed: self.elapsed,
            cancelled: self.cancelled,
            rows: self.rows,
            memory: self.memory,
        }
    }
}
