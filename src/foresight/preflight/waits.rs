//! What each kind of statement waits for, and on which replicas.

use super::{Line, forecast::Forecast, obstacles::Shard, site::Site};
use crate::{
    foresight::{Concern, Outlook},
    model::{Engine, Lock, SyncMode, TableName, text::span},
    sql::{Alteration, Deed},
};

type Obstacle = fn(&Shard<'_, '_>) -> Option<Concern>;

impl<'a> Forecast<'a> {
    fn shard<'s>(&'s self, table: &TableName, site: &'s Site<'a>) -> Shard<'s, 'a> {
        let key = |site: &Site<'a>| match site.replica {
            Some(replica) => (replica.table.registration.as_ref().map(|own| &own.path), None),
            None => (None, self.nodes().nth(site.node).map(|node| node.shard)),
        };
        let is_peer = |peer: &&Site<'a>| {
            peer.node == site.node || (site.engine.is_replicated() && key(peer) == key(site))
        };
        Shard {
            snapshot: self.snapshot,
            site,
            set: self.tables[table].iter().filter(is_peer).collect(),
        }
    }

    pub fn waits(&self, line: &Line, table: &TableName) -> Vec<Concern> {
        let runners = self.runners(line);
        let sites = self.tables[table].iter().filter(|site| runners.contains(&site.node));
        sites.flat_map(|site| self.waits_on(line, table, &self.shard(table, site))).collect()
    }

    fn waits_on(&self, line: &Line, table: &TableName, shard: &Shard<'_, 'a>) -> Vec<Concern> {
        let (site, alter_sync) = (shard.site, self.wait_level(line, "alter_sync", 1));
        let refused = |concern: Concern| concern.because(Outlook::Blocked, "it will be refused");
        let awaiting = |level, obstacle: Obstacle| self.awaiting(table, shard, level, obstacle);
        match line.intent.deed {
            Deed::Sync(_) if !site.engine.is_replicated() => {
                vec![refused(Concern::blocked("the table is not replicated"))]
            }
            Deed::Sync(mode) => sync(shard, mode).into_iter().collect(),
            Deed::Alter(_) | Deed::Optimize { .. } | Deed::Insert
                if shard.read_only().is_some() =>
            {
                shard.read_only().map(refused).into_iter().collect()
            }
            Deed::Alter(Alteration::Mutation | Alteration::LightweightDelete)
                if site.engine == Engine::Distributed =>
            {
                vec![refused(
                    Concern::blocked("a Distributed table takes no mutations")
                        .advise("Send it to the local table."),
                )]
            }
            Deed::Alter(kind) => {
                let mut concerns = match kind {
                    Alteration::Settings => Vec::new(),
                    Alteration::Partition => awaiting(alter_sync, |shard| shard.to_entries()),
                    Alteration::Metadata => awaiting(alter_sync, |shard| shard.to_metadata()),
                    Alteration::Rewrite => awaiting(alter_sync, |shard| {
                        shard.to_metadata().or_else(|| shard.to_mutations())
                    }),
                    Alteration::Mutation => {
                        awaiting(self.wait_level(line, "mutations_sync", 0), |shard| {
                            shard.to_mutations()
                        })
                    }
                    Alteration::LightweightDelete => {
                        awaiting(self.wait_level(line, "lightweight_deletes_sync", 2), |shard| {
                            shard.to_mutations()
                        })
                    }
                };
                let earlier = site
                    .unawaited_alter
                    .filter(|_| matches!(kind, Alteration::Metadata | Alteration::Rewrite));
                concerns.extend(earlier.map(|earlier| {
                    Concern::risk(format!("nothing waits for the ALTER of line {earlier}, so this one may get CANNOT_ASSIGN_ALTER"))
                        .advise("Join the two, or set alter_sync = 2.")
                }));
                concerns
            }
            // Without FINAL there may be nothing to merge.
            Deed::Optimize { is_final, .. } => {
                let level = if site.engine.is_replicated() { alter_sync } else { 1 };
                let soften = |concern: Concern| {
                    if is_final {
                        concern
                    } else {
                        concern.because(Outlook::Risk, "if it finds parts to merge")
                    }
                };
                awaiting(level, |shard| shard.to_optimize()).into_iter().map(soften).collect()
            }
            Deed::Insert => shard.to_inserts().into_iter().collect(),
            Deed::Drop { is_synchronous, .. } => {
                let waits = is_synchronous
                    || self.wait_level(
                        line,
                        "database_atomic_wait_for_drop_and_detach_synchronously",
                        0,
                    ) > 0;
                readers(site).into_iter().filter(|_| waits).collect()
            }
            Deed::Set
            | Deed::Use(_)
            | Deed::Create { .. }
            | Deed::Rename(_)
            | Deed::Select
            | Deed::Attach
            | Deed::RestartReplica
            | Deed::EmptyDatabase(_)
            | Deed::Stop(_)
            | Deed::Start(_)
            | Deed::Light
            | Deed::Other => Vec::new(),
        }
    }

    /// An obstacle blocks the statement where it waits, and is a risk on the other replicas.
    fn awaiting(
        &self,
        table: &TableName,
        shard: &Shard<'_, 'a>,
        level: u8,
        obstacle: Obstacle,
    ) -> Vec<Concern> {
        let judge = |concern: Concern, is_awaited: bool| match is_awaited {
            true => concern.because(Outlook::Blocked, "it will hang or fail"),
            false => concern.because(Outlook::Risk, "it returns, but its work will not finish"),
        };
        let on_peers = shard
            .set
            .iter()
            .filter(|peer| peer.replica.is_none_or(|replica| replica.node.is_up()))
            .filter_map(|peer| {
                Some(judge(
                    obstacle(&self.shard(table, peer))?,
                    level >= 2 || (level == 1 && peer.node == shard.site.node),
                ))
            });
        on_peers.chain(shard.absent_peer().map(|concern| judge(concern, level == 2))).collect()
    }
}

fn sync(shard: &Shard<'_, '_>, mode: SyncMode) -> Option<Concern> {
    let hangs =
        shard.to_sync(mode).map(|concern| concern.because(Outlook::Blocked, "it will hang"));
    hangs.or_else(|| {
        let concern = shard
            .to_a_coming_merge(mode)?
            .because(Outlook::Risk, "it will hang if a merge is queued by then");
        let is_freeze = !shard.site.stops.contains_key(&Lock::Queues);
        Some(if is_freeze {
            concern.advise("Sync first and disable merges afterwards, or sync with LIGHTWEIGHT.")
        } else {
            concern
        })
    })
}

fn readers(site: &Site<'_>) -> Vec<Concern> {
    let Some(replica) = site.replica else { return Vec::new() };
    let users = replica
        .node
        .processes()
        .fresh_rows()
        .iter()
        .filter(|process| process.tables.contains(replica.name()));
    users
        .map(|process| {
            let reason = format!(
                "it waits until query {} of user {} ends, which has run for {}",
                process.query_id,
                process.user,
                span(process.age())
            );
            Concern::risk(reason).advise(format!(
                "Wait for it, or end it: chtriage act kill-query {}",
                process.query_id
            ))
        })
        .collect()
}
