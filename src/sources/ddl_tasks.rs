//! The `ON CLUSTER` tasks that are unfinished somewhere, and the latest others. Latest first.

use serde::{Deserialize, Serialize};

use super::{
    ddl_failures::LONGEST_TEXT,
    ddl_queue,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, exception_of, tidy},
    },
};
use crate::{
    model::{Query, ServerTime, TaskName},
    sql::parse_query,
};

pub type Output = Vec<DdlTask>;

pub const SOURCE: Declaration<Output> =
    Declaration::list("system.distributed_ddl_queue").detail(10).lane(Lane::Remote);

const MOST_FINISHED: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DdlTask {
    pub name: TaskName,
    pub created: ServerTime,
    pub query: Query,
    pub hosts: Vec<TaskHost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskHost {
    pub host: String,
    pub port: u16,
    /// `Inactive`, `Active` or `Finished`.
    pub status: String,
    pub error: String,
}

impl DdlTask {
    pub fn unfinished_hosts(&self) -> impl Iterator<Item = (&str, u16)> {
        self.hosts
            .iter()
            .filter(|own| own.status != "Finished")
            .map(|own| (own.host.as_str(), own.port))
    }

    pub fn is_finished(&self) -> bool {
        self.hosts.iter().all(|host| host.status == "Finished")
    }
}

#[derive(Deserialize)]
struct Row {
    name: TaskName,
    created: ServerTime,
    text: String,
    hosts: Vec<TaskHost>,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = format!(
        "SELECT entry AS name, toUInt32(min(query_create_time)) AS created, any(substring(query, 1, {LONGEST_TEXT})) AS text,
             arraySort(groupArray((toString(ifNull(host, '')), ifNull(port, 0), ifNull(toString(status), ''), {}))) AS hosts
         FROM system.distributed_ddl_queue GROUP BY entry ORDER BY entry DESC
         LIMIT {MOST_FINISHED} BY if(arrayAll(own -> own.3 = 'Finished', hosts), '', entry)",
        exception_of("ifNull(exception_text, '')"),
    );
    let mut tasks = Vec::new();
    for Row { name, created, text, mut hosts } in ddl_queue::tasks(server, "1", &sql).await? {
        for host in &mut hosts {
            tidy(&mut host.error);
        }
        tasks.push(DdlTask { name, created, query: parse_query(&text, "default"), hosts });
    }
    Ok(tasks)
}
