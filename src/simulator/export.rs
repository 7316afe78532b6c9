//! An `EXPORT PARTITION` task in shard 2: it uploads, and then its replicas take turns to commit.

use super::{
    node::{Node, Store},
    world::events,
};
use crate::model::{
    ExportException, ExportKey, ExportStatus, ExportTask, PartName, ServerTime, TableName,
    short_hash,
};

pub const FAILPOINT: &str = "export_partition_commit_always_throw";
pub const SHARD: u32 = 2;
pub const TIMEOUT: u32 = 86_400;
const UPLOAD_SECONDS: u32 = 3;
const POLL_SECONDS: u32 = 30;
const PARTS_MISSING: &str = "Cannot find any of the exported parts for partition_id '202403' to derive Iceberg partition values.";

pub struct Export {
    pub task: ExportTask,
    commits: usize,
}

impl Export {
    /// Exports the parts that are active now.
    pub fn begin(source: &Store, now: ServerTime) -> Self {
        let parts: Vec<_> = source
            .parts
            .iter()
            .filter(|(_, outdated)| outdated.is_none())
            .map(|(part, _)| part.clone())
            .collect();
        let key = ExportKey {
            source: events(),
            destination: TableName::new("lake", "events"),
            partition: "202403".into(),
            transaction: format!(
                "7a{}",
                short_hash(&parts.iter().map(ToString::to_string).collect::<String>())
            )
            .into(),
        };
        let count = parts.len() as u64;
        Self {
            task: ExportTask {
                key,
                created: now,
                parts,
                parts_count: count,
                parts_to_do: count,
                ..ExportTask::default()
            },
            commits: 0,
        }
    }

    pub fn uploading(&self) -> Option<&PartName> {
        self.task
            .parts
            .get(self.task.files.len())
            .filter(|_| self.task.status == ExportStatus::Pending)
    }

    pub fn kill(&mut self, key: &ExportKey) -> Option<&'static str> {
        (self.task.key == *key).then_some(())?;
        if self.task.status != ExportStatus::Pending {
            return Some("cant_cancel");
        }
        self.task.status = ExportStatus::Killed;
        Some("waiting")
    }

    pub fn tick(&mut self, nodes: &[Node], now: ServerTime) {
        let age = now.0 - self.task.created.0;
        let replicas: Vec<_> = nodes.iter().filter(|node| node.shard == SHARD).collect();
        let committer = replicas[self.commits % replicas.len()];
        if self.task.status != ExportStatus::Pending {
        } else if age >= TIMEOUT {
            self.task.status = ExportStatus::Killed;
            self.fail(committer, &format!("Export partition task timed out: exceeded export_merge_tree_partition_task_timeout_seconds={TIMEOUT}"), now);
        } else if let Some(part) = self.uploading().cloned() {
            if age.is_multiple_of(UPLOAD_SECONDS) {
                let path =
                    format!("s3://lake/events/data/{part}_{}.parquet", self.task.key.transaction);
                self.task.files.insert(part, vec![path]);
            }
        } else if self.commits == 0 || age.is_multiple_of(POLL_SECONDS) {
            self.commits += 1;
            self.commit(committer, now);
        }
    }

    /// The commit needs any one of the exported parts, active or outdated, on the replica that makes it.
    fn commit(&mut self, committer: &Node, now: ServerTime) {
        let has_part =
            |store: &Store| self.task.parts.iter().any(|part| store.parts.contains_key(part));
        if committer.failpoints.contains(&FAILPOINT.into()) {
            self.fail(committer, &format!("Failpoint: {FAILPOINT}"), now);
        } else if committer.tables.get(&events()).is_some_and(has_part) {
            self.task.status = ExportStatus::Completed;
        } else {
            self.fail(committer, PARTS_MISSING, now);
        }
    }

    fn fail(&mut self, node: &Node, message: &str, at: ServerTime) {
        let exceptions = &mut self.task.exceptions;
        let earlier = exceptions
            .extract_if(.., |exception| exception.replica == node.name)
            .map(|exception| exception.count)
            .sum::<u64>();
        exceptions.push(ExportException {
            replica: node.name.clone(),
            message: message.into(),
            part: PartName::default(),
            at,
            count: earlier + 1,
        });
        exceptions.sort_by(|a, b| a.replica.cmp(&b.replica));
        self.task.exception_count += 1;
    }
}
