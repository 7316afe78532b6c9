//! The server as a whole, and what the login may do on it.

use serde::Deserialize;

use super::{Read, Reader, absent};
use crate::{
    clickhouse::{
        code,
        endpoint::only,
        link::{IDENTITY, wrong_server},
    },
    model::{Access, Pulse, Reading, RequestError, Statement},
    sql::grants,
};

impl Reader {
    pub(super) async fn pulse(&self) -> Result<Pulse, RequestError> {
        let sql = format!(
            "SELECT toUInt32(now()) AS now, uptime() AS uptime, version() AS version, {IDENTITY}"
        );
        let pulse: Pulse = self.link.select_one(&sql).await?;
        if pulse.uuid == self.link.uuid { Ok(pulse) } else { Err(wrong_server()) }
    }

    pub(super) async fn access(&self) -> Read {
        #[derive(Deserialize)]
        struct Row {
            user: String,
            sees_databases: bool,
        }
        let sql = "SELECT currentUser() AS user, \
                   toBool(countIf(lower(name) NOT IN ('system', 'information_schema')) > 0) AS sees_databases \
                   FROM system.databases";
        let row: Row = self.link.select_one(sql).await?;
        let granted = self.is_granted("SHOW TABLES ON *.*").await?;
        Ok(Reading::Access(Access {
            user: row.user,
            readonly: self.link.endpoint.readonly().await?,
            sees_all_tables: granted.unwrap_or(true) && row.sees_databases,
        }))
    }

    pub(super) async fn missing_grant(&self, statement: &Statement) -> Read {
        for grant in grants(statement) {
            match self.is_granted(&grant).await? {
                Some(true) => {}
                Some(false) => return Ok(Reading::MissingGrant(Some(grant))),
                None => return absent("this server cannot check grants ahead of time"),
            }
        }
        Ok(Reading::MissingGrant(None))
    }

    /// `None` where the server has no `CHECK GRANT`, or does not know the privilege.
    async fn is_granted(&self, grant: &str) -> Result<Option<bool>, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            result: u8,
        }
        match self.link.endpoint.ask::<Row>(&format!("CHECK GRANT {grant}")).await.and_then(only) {
            Ok(row) => Ok(Some(row.result == 1)),
            Err(error) if error.code() == Some(code::SYNTAX_ERROR) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn disks(&self) -> Read {
        // Rounded on a roomy disk, so that its reading stays the same from one read to the next.
        let sql = "SELECT name, toFloat64(total_space) AS total, \
                   toFloat64(if(unreserved_space < 1e9, unreserved_space, \
                   intDiv(unreserved_space, 100000000) * 100000000)) AS unreserved \
                   FROM system.disks WHERE total_space BETWEEN 1 AND 1e18 AND unreserved_space < 1e18";
        self.link.select(sql).await.map(Reading::Disks)
    }

    pub(super) async fn failpoints(&self, whatever_it_disarms: bool) -> Read {
        if !self.catalog().await?.offers("fail_points")? {
            return absent("this server cannot list its failpoints");
        }
        if !whatever_it_disarms && !lists_failpoints_harmlessly(&self.pulse().await?.version) {
            return absent(Reading::FAILPOINTS_WITHHELD);
        }
        let sql = "SELECT name, toString(type) AS kind, toBool(enabled) AS enabled FROM system.fail_points";
        self.link.select(sql).await.map(Reading::Failpoints)
    }
}

/// No column tells, so this is the one place where a version decides.
fn lists_failpoints_harmlessly(version: &str) -> bool {
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    numbers.as_slice() >= [26, 5, 1, 354].as_slice()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_and_unknown_versions_are_not_polled_for_failpoints() {
        for harmful in ["26.3.13.20001.altinityantalya", "26.5.1.100", "", "head"] {
            assert!(!lists_failpoints_harmlessly(harmful), "{harmful}");
        }
        for harmless in ["26.5.1.354", "26.10.1.1", "27.1.1.1"] {
            assert!(lists_failpoints_harmlessly(harmless), "{harmless}");
        }
    }
}
