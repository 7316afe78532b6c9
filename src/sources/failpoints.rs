//! The failpoints that are enabled, where listing them is harmless.

use super::{
    pulse,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, absent},
    },
};
use crate::model::Failpoint;

pub type Output = Vec<Failpoint>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.fail_points").every(10).lane(Lane::Slow);

/// The absence that `Statement::ListFailpoints` overrides.
pub const WITHHELD: &str =
    "before 26.5, reading the list disarms one-shot failpoints, so it is read only on request";

pub async fn require_harmless_listing(server: &Server<'_>) -> Read<()> {
    if !server.offers("fail_points").await? {
        return absent("this server cannot list its failpoints");
    }
    if !lists_failpoints_harmlessly(&pulse::recent(server).await?.version) {
        return absent(WITHHELD);
    }
    Ok(())
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    require_harmless_listing(server).await?;
    server.unless_empty(&["system.fail_points WHERE enabled"]).await?;
    let sql = "SELECT name, toString(type) AS kind, true AS enabled FROM (SELECT * FROM system.fail_points WHERE enabled)";
    Ok(server.select(sql).await?)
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
