//! A bounded read of a user's table, or of one of its parts, and the error that it meets.

use serde::de::IgnoredAny;

use super::{
    columns,
    support::{
        declaration::Declaration,
        server::{Read, Request, Server, absent, tidy},
    },
};
use crate::{
    model::{PartName, ServerError, TableName, code},
    sql::quote,
};

/// `None` if it could be read.
pub type Output = Option<ServerError>;

pub const SOURCE: Declaration<Output> =
    Declaration { nothing: || Some(None), ..Declaration::value("the table's rows").detail(60) };

const SAMPLE: u64 = 1000;
/// Of a part that is under suspicion, or of a column that has two types.
const MOST_ROWS: u64 = 5_000_000;

/// Errors that say nothing of the table.
const NOT_ITS_OWN: [u32; 6] = [
    code::TIMEOUT_EXCEEDED,
    code::TOO_MANY_ROWS,
    code::TOO_MANY_BYTES,
    code::OUT_OF_MEMORY,
    code::TOO_MANY_SIMULTANEOUS_QUERIES,
    code::INDEX_NOT_USED,
];

pub async fn read(server: &Server<'_>, table: &TableName, part: &Option<PartName>) -> Read<Output> {
    let name = quote::table(table);
    let mut reads = Vec::new();
    if let Some(part) = part {
        reads.push(format!(
            "* FROM {name} WHERE _part = {} LIMIT {MOST_ROWS}",
            quote::literal(part)
        ));
    } else {
        reads.push(format!("* FROM {name} LIMIT {SAMPLE}"));
        for column in columns::read(server, table).await?.iter().filter(|own| own.has_two_types()) {
            let (column, kind) = (&column.name, &column.declared_type);
            reads.push(format!(
                "{} FROM {name} WHERE _part IN (SELECT name FROM system.parts_columns
                     WHERE {} AND active AND column = {} AND type != {}) LIMIT {MOST_ROWS}",
                quote::identifier(column),
                quote::is_table(table),
                quote::literal(column),
                quote::literal(kind),
            ));
        }
    }
    for rows in reads {
        // Sent alone, so that its error is nobody else's. Unlike ignore(), byteSize needs the values.
        let sql = format!("SELECT sum(byteSize(*)) FROM (SELECT {rows})");
        let Err(mut error) = server.request::<IgnoredAny>(Request::Bare(sql)).await else {
            continue;
        };
        tidy(&mut error.message);
        return match error.code() {
            Some(code::ACCESS_DENIED) => absent(&format!("the login lacks SELECT ON {name}")),
            Some(code) if !NOT_ITS_OWN.contains(&code) => {
                Ok(Some(ServerError { code, message: error.message, ..ServerError::default() }))
            }
            _ => Err(error.into()),
        };
    }
    Ok(None)
}
