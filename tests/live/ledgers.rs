//! Each runner's ledger, with the columns that the runner gives it and rows that the test supplies.

use crate::*;

struct Project {
    database: &'static str,
    ledger: &'static str,
    definition: &'static str,
    /// In each of them, `{}` stands for a statement.
    files: [(&'static str, &'static str); 2],
    /// The first file is applied. The second, if it is there at all, was undone.
    rows: &'static str,
    dirty_row: Option<&'static str>,
}

const PROJECTS: [Project; 6] = [
    Project {
        database: "migrate",
        ledger: "schema_migrations",
        definition: "(version Int64, dirty UInt8, sequence UInt64) ENGINE = TinyLog",
        files: [("0009_a.up.sql", "{}"), ("0010_b.up.sql", "{}")],
        rows: "(9, 1, 1), (9, 0, 2), (10, 1, 3), (10, 0, 4), (9, 0, 5)",
        dirty_row: Some("(10, 1, 6)"),
    },
    Project {
        database: "goose",
        ledger: "goose_db_version",
        definition: "(version_id Int64, is_applied UInt8, tstamp DateTime) ENGINE = MergeTree ORDER BY tuple()",
        files: [("009_a.sql", "-- +goose Up\n{};"), ("010_b.sql", "-- +goose Up\n{};")],
        rows: "(0, 1, 1), (9, 1, 2), (10, 1, 3), (10, 0, 4)",
        dirty_row: None,
    },
    Project {
        database: "dbmate",
        ledger: "schema_migrations",
        definition: "(version String, ts DateTime, applied UInt8) ENGINE = ReplacingMergeTree(ts) ORDER BY version",
        files: [("20260101_a.sql", "-- migrate:up\n{}"), ("20260102_b.sql", "-- migrate:up\n{}")],
        rows: "('20260101', 1, 1), ('20260102', 2, 1), ('20260102', 3, 0)",
        dirty_row: None,
    },
    Project {
        database: "flyway",
        ledger: "flyway_schema_history",
        definition: "(installed_rank Int32, version Nullable(String), type String, script String, checksum Nullable(Int32), success Bool) ENGINE = MergeTree ORDER BY installed_rank",
        files: [("V1_1__a.sql", "{}"), ("V1_10__b.sql", "{}")],
        rows: "(1, '1.2', 'BASELINE', '', NULL, 1), (2, '1.10', 'SQL', 'V1_10__b.sql', 1, 1), (3, '1.10', 'UNDO_SQL', 'U1_10__b.sql', -1, 1)",
        dirty_row: Some("(4, '1.10', 'SQL', 'V1_10__b.sql', 1, 0)"),
    },
    Project {
        database: "atlas",
        ledger: "atlas_schema_revisions",
        definition: "(version String, applied Int64, total Int64) ENGINE = ReplacingMergeTree ORDER BY version",
        files: [("20260101_a.sql", "{}"), ("20260102_b.sql", "{}")],
        rows: "('20260101', 0, 1), ('20260101', 1, 1)",
        dirty_row: Some("('20260102', 0, 1)"),
    },
    Project {
        database: "liquibase",
        ledger: "DATABASECHANGELOG",
        definition: "(ID String, AUTHOR String, FILENAME String, ORDEREXECUTED UInt64, EXECTYPE String) ENGINE = MergeTree ORDER BY ID",
        files: [
            ("a.sql", "--liquibase formatted sql\n--changeset me:1\n{}"),
            ("b.sql", "--changeset me:1\n{}"),
        ],
        rows: "('1', 'me', 'db/a.sql', 1, 'EXECUTED')",
        dirty_row: None,
    },
];

const LOOKER: &str = "<looker><password/><profile>readonly1</profile><grants>
    <query>GRANT SHOW, REMOTE ON *.*</query><query>GRANT SELECT ON system.*</query></grants></looker>";

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn applied_files_are_skipped_and_a_dirty_ledger_blocks() {
    let lab = Lab::start(Layout { users: LOOKER.into(), ..Layout::new(1, 2) }).await;
    let preflight = async |database: &str, flags: &str| {
        lab.run(&format!("preflight {database} --database {database} --observe 0s {flags}")).await
    };
    for Project { database, ledger, definition, files, rows, dirty_row } in PROJECTS {
        let statements =
            ["CREATE TABLE t (id UInt8) ENGINE = Memory", "ALTER TABLE t ADD COLUMN note String"];
        for ((name, text), statement) in files.into_iter().zip(statements) {
            lab.home.write(&format!("{database}/{name}"), text.replace("{}", statement));
        }
        lab.everywhere(&format!("CREATE DATABASE {database}")).await.unwrap();
        lab.everywhere(&format!(
            "CREATE TABLE {database}.t (id UInt8) ENGINE = MergeTree ORDER BY id"
        ))
        .await
        .unwrap();
        // Not on the node that preflight is sent to.
        lab.sql(0, &format!("CREATE TABLE {database}.{ledger} {definition}")).await;
        lab.sql(0, &format!("INSERT INTO {database}.{ledger} VALUES {rows}")).await;

        preflight(database, "")
            .await
            .exits(0)
            .says("ADD COLUMN note")
            .says("1 applied file skipped");
        if let Some(row) = dirty_row {
            lab.sql(0, &format!("INSERT INTO {database}.{ledger} VALUES {row}")).await;
            preflight(database, "")
                .await
                .exits(2)
                .says("is dirty")
                .says(&format!("{}:1: blocked", files[1].0));
        }
    }
    preflight("goose", "--all").await.exits(2).says("exists already");
    preflight("goose", "--user looker")
        .await
        .exits(2)
        .says("lacks the grant SELECT ON goose.goose_db_version");
    preflight("dbmate", "--ledger migrate.schema_migrations")
        .await
        .exits(2)
        .says("not of dbmate")
        .never_says("dirty");
    lab.sql(0, "RENAME TABLE goose.goose_db_version TO atlas.goose_db_version").await;
    preflight("goose", "").await.exits(2).says("--ledger atlas.goose_db_version");
    preflight("goose", "--ledger atlas.goose_db_version").await.exits(0);

    lab.home.write("flyway/R__view.sql", "SELECT\r\n 1\r\n");
    let applied = "SELECT 9, NULL, 'SQL', 'R__view.sql', toInt32(CRC32('SELECT 1')), 1";
    lab.sql(0, &format!("INSERT INTO flyway.flyway_schema_history {applied}")).await;
    preflight("flyway", "").await.says("2 applied files skipped");
    lab.home.write("flyway/R__view.sql", "SELECT 2");
    preflight("flyway", "").await.says("R__view.sql:1:");
}
