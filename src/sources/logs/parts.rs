//! What is gathered from `part_log`: merges, moves and new parts that failed, by partition.

use std::time::Duration;

use serde::Deserialize;

use super::{
    cursor::{Digest, Stretch},
    failures::{Failures, Grouping},
};
use crate::{
    model::{PartName, PartitionId, RequestError, TableName, code},
    sources::support::server::{Server, exception_of},
};

/// Cancelled work, a part that another replica has yet to make, and one that is locked for a moment.
const PASSING: [u32; 3] = [code::ABORTED, code::NO_REPLICA_HAS_PART, 384];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub enum Event {
    MergeParts,
    MovePart,
    NewPart,
}

#[derive(Deserialize)]
pub struct About {
    pub in_database: String,
    pub in_table: String,
    pub in_partition: PartitionId,
    pub event: Event,
    pub part: PartName,
    pub message: String,
}

impl About {
    pub fn table(&self) -> TableName {
        TableName::new(&self.in_database, &self.in_table)
    }
}

/// Each subject is one kind of event in one partition.
#[derive(Default)]
pub struct Parts(pub Failures<About>);

impl Digest for Parts {
    const LOG: &str = "part_log";
    const SPAN: Duration = Duration::from_secs(3600);
    const HAS_FAILED: &str = "error != 0";

    async fn absorb(server: &Server<'_>, stretch: &Stretch) -> Result<(), RequestError> {
        let mut groups = Vec::new();
        if stretch.signs.contains(&true)
            || server.remembered(|known: &mut Self| !known.0.is_empty())
        {
            let sql = server.remembered(|known: &mut Self| known.sql(stretch));
            groups = server.select(&sql).await?;
        }
        server.remembered(|known: &mut Self| {
            if stretch.counted.is_none() {
                *known = Self::default();
            }
            known.0.absorb(groups, stretch.now, |known, new| *known = new);
            known.0.trim(stretch.now, Self::SPAN);
        });
        Ok(())
    }
}

impl Parts {
    fn sql(&self, stretch: &Stretch) -> String {
        let grouping = Grouping {
            relevant: &format!(
                "error NOT IN {PASSING:?} AND (toString(event_type) IN ('MergeParts', 'MovePart')
                    OR toString(event_type) = 'NewPart' AND error IN (0, {}))",
                code::INSERT_WAS_DEDUPLICATED
            ),
            code: "error",
            subject: "cityHash64(database, table, partition_id, event_type)",
            variant: "toString(event_type)",
            also: "false",
            about: &format!(
                "any(database) AS in_database, any(table) AS in_table, any(partition_id) AS in_partition,
                _variant AS event, argMaxIf(part_name, _at, _failed) AS part, {} AS message",
                exception_of("argMaxIf(exception, _at, _failed)")
            ),
        };
        self.0.sql(&grouping, stretch)
    }
}
