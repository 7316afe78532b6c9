//! What waits in a table, and would run. Any STOP or hang can be the brake for a mistake, and no
//! table shows a STOP, so the answer never depends on whether one was inferred.
//!
//! Only this is harmless: a fetch or merge of ordinary parts in which nothing has expired, a
//! mutation that only builds an index, a change of metadata, and a drop of no rows.

use itertools::Itertools;

use super::{Verdict, of_step};
use crate::{
    history::{History, Replica},
    model::{
        ASSIGN_NO_MERGES, Danger, Entry, EntryType, Impact, Mutation, Part, PartName, Remedy,
        Statement, Step, TableName,
        text::{brief, count},
    },
    operations::{At, Waiting},
    sources::{Source, expired_parts::ExpiredPart},
};

/// What a restart of this replica would let run.
pub fn by_restart(history: &History, replica: Replica<'_>) -> Verdict {
    let step = &Step::new(replica.id(), Statement::RestartReplica(replica.name().clone()), "");
    let mut verdict = Verdict::default();
    of_step(At { history, step, remedy: &Remedy::default(), undoing: None }, &mut verdict);
    Verdict { dangers: Danger::merged(verdict.dangers), ..verdict }
}

pub(super) fn check(at: At<'_>, replica: Replica<'_>, work: &[Waiting], verdict: &mut Verdict) {
    if work.is_empty() {
        return;
    }
    // All at once, so that one round of reads is enough. A source is a danger only where it is needed.
    let details = [Source::TableSize, Source::ExpiredParts, |table| Source::Parts(table, None)];
    verdict.wanted.extend(details.map(|source| replica.reading(source)));
    if replica.table.engine.is_replicated() {
        verdict.wanted.push(replica.reading(Source::Deduplications));
    }
    let mut survey = Survey { replica, work, verdict };
    survey.needs(Source::Tables, "What waits in");
    let entries = survey.entries();
    if work.contains(&Waiting::Mutations) {
        survey.mutations(&entries);
    }
    if work.contains(&Waiting::Entries) {
        for entry in &entries {
            survey.entry(entry);
        }
    }
    let mut merges = entries;
    merges.retain(|entry| {
        entry.kind == EntryType::MergeParts && work.contains(&Waiting::QueuedMerges)
    });
    let takes_any_part = work.contains(&Waiting::NewMerges) && may_assign_merges(at, replica);
    if !merges.is_empty() {
        survey.deduplications();
    }
    if takes_any_part || !merges.is_empty() {
        let is_taken =
            |part: &PartName| takes_any_part || merges.iter().any(|merge| merge.part.spans(part));
        survey.expired(is_taken);
        survey.folded(is_taken);
    }
}

pub(super) fn mutation(
    replica: Replica<'_>,
    Mutation { table, id, command, impact, .. }: &Mutation,
    verdict: &mut Verdict,
) {
    let text = format!("It releases mutation {id} of {table}: {}.", brief(command, 300));
    if *impact == Impact::Harmless {
        return verdict.risks.push(text);
    }
    verdict.wanted.push(replica.reading(Source::TableSize));
    let size = replica
        .rows()
        .last_known()
        .map(|rows| format!(" The table has {} on {}.", count(rows, "row"), replica.id()));
    let danger = Danger::new(format!("{text}{}", size.unwrap_or_default()))
        .keyed(text)
        .staking(replica.id(), table);
    verdict.dangers.push(if *impact == Impact::Removes { danger.removing_data() } else { danger });
}

/// False only if every replica is known to have `max_replicated_merges_in_queue = 0` throughout.
pub(super) fn may_assign_merges(at: At<'_>, replica: Replica<'_>) -> bool {
    let (setting, halting) = ASSIGN_NO_MERGES;
    at.history.replica_set(replica).into_iter().any(|peer| {
        let reaches_it = |step: &&Step| {
            let target = at.history.target_of(step);
            target.is_some_and(|target| {
                target == peer || (peer.table.shares_settings() && target.name() == peer.name())
            })
        };
        let steps = at.remedy.steps.iter().chain(&at.remedy.reverts).chain([at.step]);
        let changes = steps.filter(|step| step.sets(setting).is_some()).filter(reaches_it);
        match &changes.filter_map(|step| step.sets(setting)).collect_vec()[..] {
            [] => !(peer.node.tables().is_complete() && peer.is_halted_by(setting)),
            values => values.iter().any(|value| *value != halting),
        }
    })
}

struct Survey<'a, 'v> {
    replica: Replica<'a>,
    work: &'v [Waiting],
    verdict: &'v mut Verdict,
}

impl<'a> Survey<'a, '_> {
    fn table(&self) -> TableName {
        self.replica.name().clone()
    }

    /// `question` goes on with the table's name.
    fn needs(&mut self, source: Source, question: &str) {
        self.verdict.needs(
            self.replica.node,
            source,
            &format!("{question} {}", self.table()),
            Some(self.replica),
        );
    }

    fn danger(&mut self, danger: Danger) {
        self.verdict.dangers.push(danger.staking(self.replica.id(), self.replica.name()));
    }

    fn pulls_the_log(&self) -> bool {
        self.work.contains(&Waiting::UnpulledLog) && self.replica.table.engine.is_replicated()
    }

    /// Those in its queue, and in the log that it has yet to pull.
    fn entries(&mut self) -> Vec<&'a Entry> {
        let (node, mut entries) = (self.replica.node, Vec::new());
        if self.replica.table.engine.is_replicated() {
            self.needs(Source::Entries(self.table()), "What is queued for");
            entries.extend(node.entries(self.table()).last_rows());
        }
        if self.pulls_the_log() {
            self.needs(Source::UnpulledLog(self.table()), "What waits in the replication log of");
            entries.extend(node.unpulled_log(self.table()).last_rows());
        }
        entries
    }

    fn mutations(&mut self, entries: &[&Entry]) {
        let node = self.replica.node;
        self.needs(Source::TableMutations(self.table()), "Whether it releases a mutation of");
        let mut all = node.table_mutations(self.table()).last_rows().iter().collect_vec();
        if self.pulls_the_log() {
            self.needs(
                Source::UnpulledMutations(self.table()),
                "Whether Keeper has a mutation that was not pulled for",
            );
            all.extend(node.unpulled_mutations(self.table()).last_rows());
        }
        // A replica that does not pull the log may not have heard of the mutation itself.
        if all.is_empty() && entries.iter().any(|entry| entry.kind == EntryType::MutatePart) {
            let (table, id) = (self.table(), &node.id);
            self.danger(Danger::new(format!("It releases a MUTATE_PART entry of {table} on {id}, whose command only its peers show.")));
        }
        for one in all {
            mutation(self.replica, one, self.verdict);
        }
    }

    fn entry(&mut self, entry: &Entry) {
        let what = format!("It releases {entry} of {} on {}", self.table(), self.replica.id());
        match entry.kind {
            EntryType::GetPart | EntryType::AttachPart if entry.part.is_patch() => {
                let rows = self.rows(|_| true);
                let text = format!(
                    "{what}, a lightweight DELETE or UPDATE. The table has {} there.",
                    count(rows, "row")
                );
                self.danger(Danger::new(text).keyed(what).removing_data());
            }
            // What a merge or a mutation does is asked apart.
            EntryType::GetPart
            | EntryType::AttachPart
            | EntryType::AlterMetadata
            | EntryType::MergeParts
            | EntryType::MutatePart => {}
            EntryType::DropRange | EntryType::DropPart | EntryType::ReplaceRange => {
                // The server drops empty parts all the time.
                let lost = self.rows(|part| entry.part.spans(part));
                if lost > 0 {
                    let bound = if entry.part.is_well_formed() { "" } else { "up to " };
                    self.danger(
                        Danger::new(format!(
                            "{what}, which removes {bound}{}.",
                            count(lost, "row")
                        ))
                        .keyed(what)
                        .removing_data(),
                    );
                }
            }
            EntryType::Other(_) => self.danger(Danger::new(format!(
                "{what}, a type of entry that chtriage does not know."
            ))),
        }
    }

    fn parts(&mut self) -> &'a [Part] {
        self.needs(self.replica.parts_source(None), "Which rows are at stake in");
        self.replica.parts(None).last_rows()
    }

    fn rows(&mut self, counts: impl Fn(&PartName) -> bool) -> u64 {
        self.parts().iter().filter(|part| counts(&part.name)).map(|part| part.rows).sum()
    }

    fn deduplications(&mut self) {
        self.needs(
            Source::Deduplications(self.table()),
            "Whether it releases an OPTIMIZE that removes rows of",
        );
        for Entry { part, .. } in self.replica.node.deduplications(self.table()).last_rows() {
            let text = format!(
                "It releases merge {part} of {}, an OPTIMIZE with DEDUPLICATE or CLEANUP, which removes rows.",
                self.table()
            );
            self.danger(Danger::new(text).removing_data());
        }
    }

    fn expired(&mut self, is_taken: impl Fn(&PartName) -> bool) {
        let (table, node) = (self.table(), self.replica.node);
        self.needs(Source::ExpiredParts(table.clone()), "Whether it lets a TTL delete data of");
        let parts = node
            .expired_parts(table.clone())
            .last_rows()
            .iter()
            .filter(|part| is_taken(&part.name))
            .collect_vec();
        let rows_in = |is_affected: &dyn Fn(&ExpiredPart) -> bool| {
            parts.iter().filter(|part| is_affected(part)).map(|part| part.rows).sum::<u64>()
        };
        let mut found = vec![
            (
                "delete rows that are past their TTL".to_string(),
                rows_in(&|part| part.has_expired_rows),
            ),
            (
                "work out a TTL that was never materialized, and delete the rows that are past it"
                    .into(),
                rows_in(&|part| part.is_unmeasured),
            ),
        ];
        for column in parts.iter().flat_map(|part| &part.expired_columns).unique() {
            found.push((
                format!("blank values of column {column} that are past their TTL"),
                rows_in(&|part| part.expired_columns.contains(column)),
            ));
        }
        for (what, rows) in found.into_iter().filter(|&(_, rows)| rows > 0) {
            let text = format!(
                "It releases merges of {table} that {what}: up to {} on {}.",
                count(rows, "row"),
                node.id
            );
            self.danger(
                Danger::new(text).keyed(format!("{table} {} {what}", node.shard)).removing_data(),
            );
        }
    }

    /// Rows that ordinary merges discard by design. That needs no `--force`.
    fn folded(&mut self, is_taken: impl Fn(&PartName) -> bool) {
        const KEEP: &str = "--safety-copy always keeps them.";
        let table = self.table();
        if self.replica.table.folds_rows() {
            let engine = &self.replica.table.family;
            self.verdict.risks.push(format!("{table} is a {engine}, whose merges discard or combine rows with the same key. {KEEP}"));
        }
        if self
            .parts()
            .iter()
            .any(|part| part.name.is_patch() || (part.has_masked_rows && is_taken(&part.name)))
        {
            self.verdict.risks.push(format!("{table} still stores rows that a lightweight DELETE or UPDATE hides, and merges discard those. {KEEP}"));
        }
    }
}
