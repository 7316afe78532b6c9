//! Each object of the pipeline, crossed with each way to break it. None was chosen for what chtriage knows.

use std::{fs, ops::Range, path::Path};

use crate::*;

/// Each with the word that DROP takes for it.
const OBJECTS: [(&str, &str); 9] = [
    ("events", "TABLE"),
    ("totals", "TABLE"),
    ("labels", "TABLE"),
    ("events_all", "TABLE"),
    ("intake", "TABLE"),
    ("to_totals", "VIEW"),
    ("latest", "VIEW"),
    ("report", "VIEW"),
    ("names", "DICTIONARY"),
];
const FAILPOINTS: [&str; 6] = [
    "compact_part_writer_fail_in_add_streams",
    "rmt_mutate_task_pause_in_prepare",
    "storage_merge_tree_background_schedule_merge_fail",
    "replicated_queue_fail_next_entry",
    "replicated_merge_tree_commit_zk_fail_after_op",
    "replicated_merge_tree_all_replicas_stale",
];

pub struct Breakage {
    pub name: String,
    nodes: Range<usize>,
    deed: Deed,
}

enum Deed {
    Send(Vec<String>),
    /// Changes the data file of every part of a table. `None` removes it.
    Damage(&'static str, fn(Vec<u8>) -> Option<Vec<u8>>),
}

pub fn all() -> Vec<Breakage> {
    let mut all =
        vec![Breakage { name: "nothing".into(), nodes: 0..0, deed: Deed::Send(Vec::new()) }];
    for (place, nodes) in [("one node", 1..2), ("every node", 0..2)] {
        let mut add = |name: String, deed| {
            all.push(Breakage { name: format!("{name} on {place}"), nodes: nodes.clone(), deed });
        };
        for (object, word) in OBJECTS {
            for (way, statements) in ways(object, word) {
                add(format!("{way} {object}"), Deed::Send(statements));
            }
        }
        for table in ["events", "labels"] {
            add(format!("zero {table}"), Deed::Damage(table, |old| Some(vec![0; old.len()])));
            add(format!("unlink {table}"), Deed::Damage(table, |_| None));
        }
    }
    for name in FAILPOINTS {
        let deed = Deed::Send(vec![format!("SYSTEM ENABLE FAILPOINT {name}")]);
        all.push(Breakage { name: format!("failpoint {name}"), nodes: 1..2, deed });
    }
    all
}

fn ways(object: &str, word: &str) -> Vec<(&'static str, Vec<String>)> {
    let name = format!("app.{object}");
    let drop = format!("DROP {word} {name} SYNC");
    let alter = match object {
        "to_totals" => Some(format!(
            "ALTER TABLE {name} MODIFY QUERY SELECT id, amount FROM app.events WHERE id % 3 = 0"
        )),
        "latest" => Some(format!("ALTER TABLE {name} MODIFY REFRESH EVERY 1 YEAR")),
        "report" | "names" => None,
        _ => Some(format!("ALTER TABLE {name} DROP COLUMN IF EXISTS amount")),
    };
    let mut ways = vec![
        ("drop", vec![drop.clone()]),
        ("detach", vec![format!("DETACH {word} {name}")]),
        ("rename", vec![format!("RENAME TABLE {name} TO {name}_old")]),
        (
            "replace",
            vec![drop, format!("CREATE TABLE {name} (id UInt64, amount UInt64) ENGINE = Null")],
        ),
    ];
    ways.extend(alter.map(|alter| ("alter", vec![alter])));
    ways
}

impl Breakage {
    pub async fn apply(&self, lab: &Lab) -> Result<(), String> {
        for server in &lab.servers[self.nodes.clone()] {
            match &self.deed {
                Deed::Send(statements) => {
                    for statement in statements {
                        let sent = server.sql_with(statement, &[("check_table_dependencies", "0")]);
                        sent.await.map_err(|error| format!("{error:.200}"))?;
                    }
                }
                Deed::Damage(table, change) => {
                    let paths =
                        format!("SELECT path FROM system.parts WHERE table = '{table}' AND active");
                    for folder in server.sql(&paths).await.unwrap().lines() {
                        let file = server.data_folder().join(Path::new(folder)).join("data.bin");
                        match change(fs::read(&file).unwrap()) {
                            Some(content) => fs::write(file, content).unwrap(),
                            None => fs::remove_file(file).unwrap(),
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
