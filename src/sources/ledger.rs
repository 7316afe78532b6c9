//! A migration runner's own table. Its columns tell whose it is. A login that may not read it has a note.

use strum::IntoEnumIterator;

use super::support::{
    declaration::Declaration,
    server::{Read, Server, absent},
};
use crate::{
    model::{Ledger, Runner, ServerTime, TableName, code},
    sql::quote,
};

pub type Output = Ledger;
pub const SOURCE: Declaration<Output> = Declaration {
    rows: |ledger: &Ledger| ledger.records.len(),
    ..Declaration::value("a migration ledger").detail(30)
};

const MOST_RECORDS: usize = 100_000;

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let columns =
        format!("SELECT name AS value FROM system.columns WHERE {}", quote::is_table(table));
    let engine = format!(
        "SELECT engine AS value FROM system.tables WHERE database = {} AND name = {}",
        quote::literal(&table.database),
        quote::literal(&table.table)
    );
    let (columns, engine) =
        tokio::try_join!(server.values::<String>(&columns), server.values::<String>(&engine))?;
    let no_grant = format!("the login lacks the grant SELECT ON {table}");
    if columns.is_empty() {
        return absent(&no_grant);
    }
    let fits = |&runner: &Runner| {
        telling_columns(runner).iter().all(|wanted| columns.iter().any(|name| name == wanted))
    };
    let Some(runner) = Runner::iter().find(fits) else {
        return absent(&format!("the columns of {table} are those of no runner that is known"));
    };
    let mut from = quote::table(table);
    if engine.iter().any(|engine| engine.contains("Replacing")) {
        from.push_str(" FINAL");
    }
    let mut ledger = match server.select_at_most(MOST_RECORDS, &records(runner, &from)).await {
        Ok(records) => Ledger { runner, records, written: ServerTime::default() },
        Err(error) if error.code() == Some(code::ACCESS_DENIED) => return absent(&no_grant),
        Err(error) => return Err(error.into()),
    };
    let time = match runner {
        Runner::GolangMigrate => Some("intDiv(sequence, 1000000000)"),
        Runner::Atlas if columns.iter().any(|name| name == "executed_at") => Some("executed_at"),
        _ => None,
    };
    if let Some(time) = time
        && ledger.dirty().next().is_some()
    {
        let sql = format!("SELECT ifNull(toUInt32(max({time})), 0) AS value FROM {from}");
        ledger.written = server.values(&sql).await?.pop().unwrap_or_default();
    }
    Ok(ledger)
}

fn telling_columns(runner: Runner) -> &'static [&'static str] {
    match runner {
        Runner::GolangMigrate => &["version", "dirty", "sequence"],
        Runner::Goose => &["version_id", "is_applied", "tstamp"],
        Runner::Dbmate => &["version", "applied", "ts"],
        Runner::Flyway => &["installed_rank", "version", "type", "script", "checksum", "success"],
        Runner::Atlas => &["version", "applied", "total"],
        Runner::Liquibase => &["ID", "AUTHOR", "FILENAME", "EXECTYPE", "ORDEREXECUTED"],
    }
}

/// Runners add rows and seldom change one, so the latest row of each migration counts.
fn records(runner: Runner, from: &str) -> String {
    let latest = match runner {
        Runner::GolangMigrate => format!(
            "SELECT toString(version) AS k, '' AS f, NULL AS c, if(dirty, 'dirty', 'applied-up-to') AS s
            FROM {from} ORDER BY sequence DESC LIMIT 1"
        ),
        Runner::Goose => format!(
            "SELECT toString(version_id) AS k, '' AS f, NULL AS c, if(is_applied, 'applied', 'undone') AS s
            FROM {from} ORDER BY tstamp DESC, is_applied LIMIT 1 BY k"
        ),
        Runner::Dbmate => format!(
            "SELECT toString(version) AS k, '' AS f, NULL AS c, if(applied, 'applied', 'undone') AS s
            FROM {from} ORDER BY ts DESC, applied LIMIT 1 BY k"
        ),
        Runner::Flyway => format!(
            "SELECT ifNull(version, '') AS k, script AS f, checksum AS c,
                multiIf(NOT success, 'dirty', type = 'DELETE' OR startsWith(type, 'UNDO'), 'undone',
                    endsWith(type, 'BASELINE'), 'applied-up-to', 'applied') AS s
            FROM {from} WHERE type != 'SCHEMA' ORDER BY installed_rank DESC LIMIT 1 BY if(k = '', f, k)"
        ),
        // Its first record may be a baseline or a checkpoint, and nothing before that ever runs.
        Runner::Atlas => format!(
            "SELECT version AS k, '' AS f, NULL AS c,
                multiIf(applied < total, 'dirty', k = min(k) OVER (), 'applied-up-to', 'applied') AS s
            FROM {from} WHERE NOT startsWith(version, '.') ORDER BY applied DESC LIMIT 1 BY k"
        ),
        Runner::Liquibase => format!(
            "SELECT concat(AUTHOR, ':', ID) AS k, FILENAME AS f, NULL AS c,
                multiIf(EXECTYPE = 'FAILED', 'dirty', EXECTYPE = 'SKIPPED', 'undone', 'applied') AS s
            FROM {from} ORDER BY ORDEREXECUTED DESC LIMIT 1 BY k, f"
        ),
    };
    format!(
        "SELECT k AS key, f AS file, CAST(c, 'Nullable(Int32)') AS checksum, s AS standing FROM ({latest}) ORDER BY k, f"
    )
}
