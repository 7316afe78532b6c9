//! Tables of every engine, with their own settings. Sorted by name.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde::Deserialize;
use tokio::time::Instant;

use super::{
    Reading, Source, defaults,
    support::{
        declaration::{Declaration, by_tables},
        server::{Read, Server},
    },
};
use crate::{
    model::{Engine, Registration, ReplicaName, Table, TableName, intern},
    sql::{distributed_target, links, quote, table_settings, ttl_rules},
};

pub type Output = Vec<Table>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.tables").stretched(|node| by_tables(node, 60, 16));

macro_rules! is_local_database {
    () => {
        "name NOT IN ('INFORMATION_SCHEMA', 'information_schema', 'chtriage_safety')
        AND engine IN ('Atomic', 'Ordinary', 'Replicated', 'Shared', 'Overlay', 'Memory', 'MaterializedPostgreSQL', 'MaterializedMySQL')"
    };
}

/// Naming the databases keeps the system tables from calling out to external catalogs.
pub const LOCAL_DATABASES: &str =
    concat!("database IN (SELECT name FROM system.databases WHERE ", is_local_database!(), ")");

/// The server parses a table's file for `engine_full`, which costs far more than its date.
const MARK: &str = "toUInt32(cityHash64(database, name, uuid, metadata_modification_time))";

/// What may differ between the definitions of a table on two nodes: its place in Keeper, a
/// MergeTree's settings, the address of a dictionary's source, and comments.
pub const MAY_DIFFER: &str = r"(MergeTree\()'[^']*', '[^']*'|(ORDER BY .*) SETTINGS .*index_granularity.*$|HOST '[^']*'|PORT \d+| COMMENT '(?:[^'\\]|\\.)*'";

/// However little changes, every table is read this often.
const LONGEST_UNLISTED: Duration = Duration::from_secs(300);
const MOST_RENEWED: usize = 100;

#[derive(Default)]
struct Listing {
    tables: Vec<Table>,
    /// Of the tables whose next change is sure to change their mark.
    marks: HashMap<TableName, u64>,
}

/// What goes with the kept list.
#[derive(Default)]
struct Known {
    /// When every table was last read.
    listed: Option<Instant>,
    marks: HashMap<TableName, u64>,
    /// The last read found a change, so the next one goes straight to each table's mark.
    is_changing: bool,
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    name: TableName,
    uuid: uuid::Uuid,
    family: String,
    definition: String,
    digest: u32,
    /// The materialized views that its inserts go to.
    views: Vec<TableName>,
    mark: u64,
    /// Its file has a date, and one that a change in the same second could not share.
    is_dated: bool,
}

#[derive(Deserialize)]
struct Database {
    name: String,
    engine: String,
    is_listed: bool,
}

#[derive(Deserialize)]
struct Replica {
    #[serde(flatten)]
    name: TableName,
    zookeeper_name: String,
    zookeeper_path: String,
    replica_name: ReplicaName,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    if !server.remembered(|known: &mut Known| known.is_changing) {
        let sum = format!("SELECT toFloat64(sum({MARK})) AS value {}", listed());
        server.unless_unchanged(&sum).await?;
    }
    let Listing { tables, marks } = match renew_what_changed(server).await? {
        Some(listing) => listing,
        None => {
            let (began, listing) = (Instant::now(), list(server, None).await?);
            server.remembered(|known: &mut Known| known.listed = Some(began));
            listing
        }
    };
    let is_settled = marks.len() == tables.len();
    server.mark_kept(if is_settled { Some(marks.values().sum()) } else { None });
    server.remembered(|known: &mut Known| {
        known.is_changing = !known.marks.is_empty() && known.marks != marks;
        known.marks = marks;
    });
    Ok(tables)
}

/// The kept list, with only the tables read anew whose marks differ. `None` where that will not do.
async fn renew_what_changed(server: &Server<'_>) -> Read<Option<Listing>> {
    #[derive(Deserialize)]
    struct Marked {
        #[serde(flatten)]
        name: TableName,
        mark: u64,
    }
    let age = server.remembered(|known: &mut Known| known.listed).map(|at| at.elapsed());
    let (Some(age), Some(kept)) = (age, server.kept(&Source::Tables)) else { return Ok(None) };
    let Reading::Tables(kept) = &*kept else { return Ok(None) };
    if age > LONGEST_UNLISTED || server.avoids_a_database() {
        return Ok(None);
    }
    // A restart can change what no mark covers, such as a macro. Then this has no rows.
    let sql = format!(
        "SELECT database, name AS table, {MARK} AS mark {} AND uptime() > {}",
        listed(),
        age.as_secs()
    );
    let (present, mut marks, mut changed) =
        (server.select::<Marked>(&sql).await?, HashMap::new(), Vec::new());
    server.remembered(|known: &mut Known| {
        for Marked { name, mark } in present {
            match known.marks.get_key_value(&name) {
                Some((name, &old)) if old == mark => _ = marks.insert(name.clone(), mark),
                _ => changed.push(name),
            }
        }
    });
    if marks.is_empty() || changed.len() > MOST_RENEWED {
        return Ok(None);
    }
    let (same, replaced): (Vec<_>, Vec<_>) =
        kept.iter().partition(|table| marks.contains_key(&table.name));
    let new =
        if changed.is_empty() { Listing::default() } else { list(server, Some(&changed)).await? };
    // Which table a materialized view follows shows only in that table's row.
    let views = kept.iter().chain(&new.tables).filter(|table| &*table.family == "MaterializedView");
    let linked: HashSet<_> =
        views.flat_map(|view| view.dependencies().chain([&view.name])).collect();
    if replaced.into_iter().chain(&new.tables).any(|table| linked.contains(&table.name)) {
        return Ok(None);
    }
    marks.extend(new.marks);
    Ok(Some(Listing {
        tables: sorted(same.into_iter().cloned().chain(new.tables).collect()),
        marks,
    }))
}

/// The list that is kept, or else a new one.
pub async fn known(server: &Server<'_>) -> Read<Vec<Table>> {
    match server.kept(&Source::Tables).as_deref() {
        Some(Reading::Tables(tables)) => Ok(tables.clone()),
        _ => Ok(list(server, None).await?.tables),
    }
}

fn listed() -> String {
    format!(
        "FROM system.tables WHERE {LOCAL_DATABASES} AND (database != 'system' OR endsWith(engine, 'MergeTree'))"
    )
}

/// Every table, or `only` these.
async fn list(server: &Server<'_>, only: Option<&[TableName]>) -> Read<Listing> {
    let among = |column: &str| match only {
        Some(names) => {
            // Only a condition on a single column spares the server the other tables.
            format!(
                "{column} IN ({}) AND (database, {column}) IN ({})",
                quote::literals(names.iter().map(|name| &*name.table)),
                quote::table_pairs(names)
            )
        }
        None => "1".into(),
    };
    let tables = format!(
        "SELECT database, name AS table, uuid, engine AS family, {MARK} AS mark,
            arrayZip(dependencies_database, dependencies_table) AS views,
            toBool(database = 'system' OR metadata_modification_time BETWEEN 1 AND now() - 2) AS is_dated,
            multiIf(engine IN ('View', 'MaterializedView'), create_table_query,
                engine IN ('Distributed', 'Buffer') OR multiSearchAny(engine_full, [' TTL ', {}]), engine_full, '') AS definition,
            toUInt32(cityHash64(replaceRegexpAll(create_table_query, {}, '\\\\1\\\\2'))) AS digest
        {} AND {}",
        defaults::setting_names(),
        quote::literal(MAY_DIFFER),
        listed(),
        among("name")
    );
    let replicas = &format!(
        "SELECT database, table, zookeeper_name, zookeeper_path, replica_name FROM system.replicas WHERE {}",
        among("table")
    );
    // Beside a table that did not load, some servers cannot list any replica. The tables count without them.
    let apart = if server.avoids_a_database() {
        Some(server.select::<Replica>(replicas).await.unwrap_or_default())
    } else {
        None
    };
    let replicas = async {
        match apart {
            Some(known) => Ok(known),
            None => server.select::<Replica>(replicas).await,
        }
    };
    let databases = concat!(
        "SELECT name, engine, toBool(",
        is_local_database!(),
        ") AS is_listed FROM system.databases"
    );
    let (rows, replicas, databases, _) = tokio::try_join!(
        server.select::<Row>(&tables),
        replicas,
        server.select::<Database>(databases),
        // The slow sources ask this next, and here it takes no request of its own.
        server.offers("query_log"),
    )?;
    let unlisted: Vec<_> =
        databases.iter().filter(|own| !own.is_listed).map(|own| own.name.clone()).collect();
    let replicated: HashSet<_> =
        databases.iter().filter(|own| own.engine == "Replicated").map(|own| &*own.name).collect();
    let mut registrations: HashMap<_, _> =
        replicas.into_iter().map(Replica::into_registration).collect();
    // A replica that was restarting may be in one listing and not in the other.
    let is_settled = |row: &Row| match Engine::of_family(&row.family) {
        Engine::Replicated => row.is_dated && registrations.contains_key(&row.name),
        Engine::Plain | Engine::Shared | Engine::Distributed => row.is_dated,
        // A view's definition can change in place too. Some other engines have no file.
        Engine::Other => row.is_dated || row.definition.is_empty(),
    };
    let settled = rows.iter().filter(|row| is_settled(row));
    let marks = settled.map(|row| (row.name.clone(), row.mark)).collect();
    let triggers: HashMap<_, _> = rows
        .iter()
        .flat_map(|row| row.views.iter().map(|view| (view.clone(), row.name.clone())))
        .collect();
    let table = |row: Row| {
        let mut links = links(&row.family, &row.definition, &row.name.database).map(Box::new);
        if let Some(links) = &mut links {
            if row.family == "MaterializedView" {
                links.set_trigger(triggers.get(&row.name));
            }
            links.forget_those_in(&unlisted);
        }
        let engine = Engine::of_family(&row.family);
        let definition = if engine == Engine::Other { "" } else { &row.definition };
        Table {
            forwards_to: distributed_target(definition, &row.name.database).map(Box::new),
            registration: registrations.remove(&row.name),
            in_replicated_database: replicated.contains(&*row.name.database),
            overrides: table_settings(definition),
            expires: engine.is_merge_tree()
                && ttl_rules(&format!("ENGINE {definition}")).removes_rows,
            links,
            digest: row.digest,
            engine,
            family: intern(&row.family),
            uuid: row.uuid,
            name: row.name,
        }
    };
    Ok(Listing { tables: sorted(rows.into_iter().map(table).collect()), marks })
}

impl Replica {
    fn into_registration(self) -> (TableName, Registration) {
        let path = match self.zookeeper_name.as_str() {
            "default" => self.zookeeper_path,
            keeper => format!("{keeper}:{}", self.zookeeper_path),
        };
        (self.name, Registration { path: path.as_str().into(), replica: self.replica_name })
    }
}

/// Sorts the tables, and keeps one copy of the paths and the replica name that are repeated.
pub fn sorted(mut tables: Vec<Table>) -> Vec<Table> {
    tables.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let mut last = ReplicaName::default();
    for Registration { path, replica } in
        tables.iter_mut().filter_map(|table| table.registration.as_mut())
    {
        *path = path.interned();
        if *replica == last { replica.clone_from(&last) } else { last.clone_from(replica) }
    }
    tables.shrink_to_fit();
    tables
}
