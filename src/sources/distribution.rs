//! The inserts that Distributed tables have accepted, and have yet to send. Sorted by table.

use serde::{Deserialize, Serialize};

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge},
        server::{Read, Server, exception_of, tidy},
    },
};
use crate::model::{Engine, ServerTime, TableName};

pub type Output = Vec<SendQueue>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.distribution_queue")
    .every(6)
    .known_empty_when(|node| {
        node.tables()
            .complete()
            .is_ok_and(|all| all.iter().all(|table| table.engine != Engine::Distributed))
    })
    .gauges(gauges);

/// One table's files for one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SendQueue {
    #[serde(flatten)]
    pub table: TableName,
    /// The name of its folder, such as `shard2_replica1`.
    pub target: String,
    pub is_blocked: bool,
    pub files: u64,
    pub bytes: u64,
    pub broken_files: u64,
    /// The server halves it now and then, so it says only that errors are recent.
    pub errors: u64,
    pub exception: String,
    pub exception_time: ServerTime,
}

pub fn files(queue: &SendQueue) -> Gauge {
    Gauge::new(&Source::Distribution, ("files", &queue.table, &queue.target))
}

fn gauges(all: &Output, note: &mut dyn FnMut(Gauge, u64)) {
    all.iter().for_each(|queue| note(files(queue), queue.files));
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // In the older format of its name, a folder holds the target's password.
    let sql = format!(
        "SELECT database, table, replaceRegexpAll(splitByChar('/', trim(TRAILING '/' FROM data_path))[-1], '[^,]*@', '') AS target,
            toBool(blocked) AS is_blocked, toFloat64(data_files) AS files, toFloat64(data_compressed_bytes) AS bytes,
            toFloat64(broken_data_files) AS broken_files, toFloat64(error_count) AS errors, {} AS exception,
            toUInt32(last_exception_time) AS exception_time
        FROM (SELECT * EXCEPT is_blocked, is_blocked AS blocked FROM system.distribution_queue)
        WHERE data_files > 0 OR broken_data_files > 0 OR blocked ORDER BY database, table, target",
        exception_of("last_exception")
    );
    let mut queues = server.select_at_most::<SendQueue>(5000, &sql).await?;
    queues.iter_mut().for_each(|queue| tidy(&mut queue.exception));
    Ok(queues)
}
