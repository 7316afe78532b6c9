//! Each incident from its start to its end, kept as text: a finding would pin a whole history.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{facts::Detail, finding::Finding, kind::Kind, locks::stop_on, timeline::DEBOUNCE};
use crate::{
    history::History,
    model::{ChainLink, FindingId, Lock, Moment, NodeId, Run, Severity, Step, TableName},
};

/// Past this many, the oldest that has cleared makes room.
const MOST_EPISODES: usize = 200;
const MOST_CAUSERS: usize = 8;
/// A fault that shows this soon after another, in the same place, carries on its incident.
const RELAPSE: Duration = Duration::from_secs(10);
/// Evidence arrives mostly at first, so an account is renewed less and less often.
const RETELL_WITHIN: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

#[derive(Clone, Debug)]
pub struct Episode {
    /// Of the finding that opened it. It stays when a finding of another kind takes over.
    pub id: FindingId,
    pub table: Option<TableName>,
    /// By the servers' own ages, and so often before watching began.
    pub began: Moment,
    pub first_seen: Moment,
    pub last_seen: Moment,
    pub cleared: Option<Moment>,
    /// Every kind that it went by, in order.
    pub kinds: Vec<Kind>,
    pub worst: Arc<Account>,
    current: FindingId,
    /// The nodes that showed it. While one cannot be read, it is not known to have cleared.
    witnesses: Vec<NodeId>,
    retell_at: Moment,
}

/// A finding in words, as it stood at one moment.
#[derive(Debug)]
pub struct Account {
    pub at: Moment,
    pub severity: Severity,
    pub title: String,
    pub summary: String,
    pub nodes: Arc<[NodeId]>,
    pub waited: Vec<String>,
    pub chain: Vec<ChainLink>,
    pub causers: Vec<String>,
    /// Less what `waited` and `causers` say.
    pub evidence: Vec<String>,
    pub advice: Vec<String>,
    pub orphaned_files: Vec<String>,
    victim_count: usize,
}

/// In the order in which they were first seen.
#[derive(Clone, Debug, Default)]
pub struct Episodes {
    pub all: Vec<Episode>,
    /// Whether some found no room.
    pub is_partial: bool,
}

impl Episodes {
    /// Moves on to these findings. `ended_at` says when a finding stopped being a fault.
    pub(super) fn follow(
        &mut self,
        findings: &[Finding],
        history: &History,
        ended_at: impl Fn(&FindingId) -> Option<Moment>,
    ) {
        let mut alarms: Vec<_> = findings.iter().filter(|finding| finding.is_alarm()).collect();
        alarms.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let standing: BTreeSet<_> = alarms.iter().map(|finding| &finding.id).collect();
        for finding in alarms {
            match self.carried_on_by(finding, &standing, history.now) {
                Some(episode) => episode.carry_on(finding),
                None => self.open(finding),
            }
        }
        for episode in self.all.iter_mut().filter(|episode| episode.cleared.is_none()) {
            if !standing.contains(&episode.current) && episode.is_in_sight(history) {
                let ended = ended_at(&episode.current).filter(|_| episode.was_just_seen(history));
                episode.cleared = Some(ended.unwrap_or(history.now).max(episode.last_seen));
            }
        }
    }

    /// Drops what the first, partial answers only seemed to show. What was acted on was real.
    pub(super) fn forget_guess(&mut self, id: &FindingId, history: &History) {
        self.all.retain(|episode| {
            episode.current != *id || history.runs.iter().any(|run| episode.is_concerned_by(run))
        });
    }

    fn carried_on_by(
        &mut self,
        finding: &Finding,
        standing: &BTreeSet<&FindingId>,
        now: Moment,
    ) -> Option<&mut Episode> {
        let is_recent =
            |episode: &Episode| episode.cleared.is_none_or(|cleared| now.since(cleared) <= RELAPSE);
        let is_own = |episode: &Episode| episode.current == finding.id && is_recent(episode);
        let is_left_to_it = |episode: &Episode| {
            episode.table.is_some()
                && episode.table == finding.table
                && !standing.contains(&episode.current)
                && is_recent(episode)
        };
        let position =
            self.all.iter().rposition(is_own).or_else(|| self.all.iter().rposition(is_left_to_it));
        self.all.get_mut(position?)
    }

    fn open(&mut self, finding: &Finding) {
        if self.all.len() == MOST_EPISODES {
            self.is_partial = true;
            match self.all.iter().position(|episode| episode.cleared.is_some()) {
                Some(oldest) => _ = self.all.remove(oldest),
                None => return,
            }
        }
        let now = finding.history().now;
        self.all.push(Episode {
            id: finding.id.clone(),
            table: finding.table.clone(),
            began: now.minus(finding.age.unwrap_or_default()),
            first_seen: now,
            last_seen: now,
            cleared: None,
            kinds: vec![finding.kind],
            worst: Account::of(finding).into(),
            current: finding.id.clone(),
            witnesses: witnesses(finding),
            retell_at: now,
        });
    }
}

impl Episode {
    /// Up to its end, or as far as it was seen.
    pub fn duration(&self) -> Duration {
        self.cleared.unwrap_or(self.last_seen).since(self.began)
    }

    /// Whether the run began during it, and touched its table or, with no table, its nodes.
    pub fn is_concerned_by(&self, run: &Run) -> bool {
        let touches = |step: &Step| match (step.statement.table(), &self.table) {
            (Some(table), Some(own)) => table == own,
            _ => self.worst.nodes.contains(&step.node),
        };
        run.began >= self.began
            && self.cleared.is_none_or(|cleared| run.began <= cleared + DEBOUNCE)
            && run.attempts.iter().any(|attempt| touches(&attempt.step))
    }

    fn carry_on(&mut self, finding: &Finding) {
        // A finding that is held on screen while it clears still has its older history.
        let seen = finding.history().now;
        self.began = self.began.min(seen.minus(finding.age.unwrap_or_default()));
        (self.last_seen, self.cleared) = (self.last_seen.max(seen), None);
        (self.current, self.witnesses) = (finding.id.clone(), witnesses(finding));
        self.table = self.table.take().or_else(|| finding.table.clone());
        if !self.kinds.contains(&finding.kind) {
            self.kinds.push(finding.kind);
        }
        let harm = (finding.severity, victim_count(finding));
        let worst_harm = (self.worst.severity, self.worst.victim_count);
        if harm > worst_harm || (harm == worst_harm && seen >= self.retell_at) {
            let account = Account::of(finding);
            // Halfway through a cure the harm is the same, and the evidence is going.
            if harm > worst_harm || account.fact_count() >= self.worst.fact_count() {
                self.worst = account.into();
            }
            let (soonest, latest) = RETELL_WITHIN;
            self.retell_at = seen + (seen.since(self.first_seen) / 4).clamp(soonest, latest);
        }
    }

    fn is_in_sight(&self, history: &History) -> bool {
        let is_readable = |id: &NodeId| match history.node(id) {
            Some(node) => node.is_up() && history.has_read(node),
            None => history.topology.locating == 0 && history.topology.doubt.is_none(),
        };
        history.interruption.is_none()
            && history.nodes().any(|node| node.is_up())
            && self.witnesses.iter().all(is_readable)
    }

    /// If not, it left the findings by going out of sight, and that was not its end.
    fn was_just_seen(&self, history: &History) -> bool {
        history.now.since(self.last_seen) <= RELAPSE
    }
}

impl Account {
    fn of(finding: &Finding) -> Self {
        let mut evidence = finding.evidence();
        let mut waited = finding.victim_lines(&finding.wording.evidence(finding));
        waited.dedup();
        let causers = causers(finding);
        evidence.retain(|line| !waited.contains(line) && !causers.contains(line));
        Self {
            at: finding.history().now,
            severity: finding.severity,
            title: finding.title(),
            summary: finding.summary(),
            nodes: finding.nodes.clone(),
            waited,
            chain: finding.chain(),
            causers,
            evidence,
            advice: finding.advice(),
            orphaned_files: finding.orphaned_files().into(),
            victim_count: victim_count(finding),
        }
    }

    fn fact_count(&self) -> usize {
        self.waited.len() + self.causers.len() + self.evidence.len()
    }
}

fn victim_count(finding: &Finding) -> usize {
    finding.facts.victim_counts.iter().sum()
}

fn witnesses(finding: &Finding) -> Vec<NodeId> {
    let is_up = |id: &&NodeId| finding.history().node(id).is_some_and(|node| node.is_up());
    finding.nodes.iter().filter(is_up).cloned().collect()
}

/// Who sent the STOP, or runs the statement that holds the others up.
fn causers(finding: &Finding) -> Vec<String> {
    let mut lines = BTreeSet::new();
    let mut lock = (finding.kind == Kind::MergeFreezeDeadlock).then_some(Lock::Merges);
    for (node, detail) in finding.sites() {
        if let Detail::Stop(stopped) = detail {
            lock = Some(*stopped);
        } else if let Detail::Holder(_) = detail {
            lines.insert(detail.text(&node.id));
        }
    }
    if let Some(lock) = lock {
        let replicas = finding.history().replica_sets(&finding.replicas()).into_iter().flatten();
        let stops = replicas.filter_map(|replica| stop_on(replica, lock));
        let logged = stops.filter(|stop| stop.logged.is_some()).take(MOST_CAUSERS);
        lines.extend(logged.filter_map(|stop| stop.evidence().pop()));
    }
    lines.into_iter().take(MOST_CAUSERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        simulator::{Scenario, Simulator},
        watch::{Options, Watch},
    };

    async fn deadlock() -> Finding {
        let simulator = Simulator::new(Scenario::MergeFreezeDeadlock, Moment(1_782_914_531_000));
        let watch = Watch::start(simulator, Options::default());
        watch.observe(Duration::from_secs(5)).await.diagnosis.findings.remove(0)
    }

    /// Follows these findings as if they were made so many seconds after `model`.
    fn follow(episodes: &mut Episodes, model: &Finding, seconds: u64, findings: &[&Finding]) {
        let mut history = model.history().clone();
        history.now = history.now + Duration::from_secs(seconds);
        let moved =
            |&finding: &&Finding| Finding { history: history.clone().into(), ..finding.clone() };
        episodes.follow(&findings.iter().map(moved).collect::<Vec<_>>(), &history, |_| None);
    }

    #[tokio::test(start_paused = true)]
    async fn it_keeps_its_identity_under_a_new_name_and_is_told_at_its_worst() {
        let (critical, mut episodes) = (deadlock().await, Episodes::default());
        let (kind, severity) = (Kind::MergesStopped, Severity::Warning);
        let mild = Finding { id: "000001".into(), kind, severity, ..critical.clone() };
        for (seconds, findings) in [(0, &[&mild][..]), (5, &[&critical]), (9, &[&mild]), (12, &[])]
        {
            follow(&mut episodes, &critical, seconds, findings);
        }
        let [episode] = &episodes.all[..] else { panic!("not one: {episodes:#?}") };
        assert_eq!((&episode.id, &episode.kinds[..]), (&mild.id, &[kind, critical.kind][..]));
        assert_eq!(episode.worst.summary, critical.summary());
        assert_eq!(episode.duration(), critical.age.unwrap() + Duration::from_secs(12));

        follow(&mut episodes, &critical, 60, &[&critical]);
        assert_eq!(episodes.all.len(), 2, "a fault that returns later is another incident");
    }

    #[tokio::test(start_paused = true)]
    async fn a_fault_that_keeps_returning_takes_bounded_memory() {
        let (finding, mut episodes) = (deadlock().await, Episodes::default());
        for minute in 0..MOST_EPISODES as u64 + 20 {
            follow(&mut episodes, &finding, 60 * minute, &[&finding]);
            follow(&mut episodes, &finding, 60 * minute + 5, &[]);
        }
        assert_eq!((episodes.all.len(), episodes.is_partial), (MOST_EPISODES, true));
    }
}
