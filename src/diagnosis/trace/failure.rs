//! Why an entry's attempts fail.

use super::{Trace, causes, entry::Suspect, mutation};
use crate::{
    diagnosis::{docket::Cause, kind::Kind},
    history::Replica,
    model::{
        Entry, EntryType, Lock, Setting, code,
        text::{brief, error_code},
    },
    sources::Source,
};

/// One failure is chance.
pub const REPEATS: u32 = 3;

/// Unknown host, and an interserver address that leads to the wrong server or login.
const MISADDRESSED: [u32; 2] = [198, 221];
/// Timeouts, refused connections and errors relayed from the sender.
const NETWORK: [u32; 5] = [86, 209, 210, 519, 1000];
const SENDS_CANCELLED: &str = "Transferring part to replica was cancelled";

pub fn is_about_fetching(entry: &Entry) -> bool {
    let fetching = |code| {
        code == code::NO_REPLICA_HAS_PART || MISADDRESSED.contains(&code) || NETWORK.contains(&code)
    };
    entry.kind.is_fetch()
        || entry.exception.contains(SENDS_CANCELLED)
        || error_code(&entry.exception).is_some_and(fetching)
}

pub fn trace<'a>(suspect: Suspect<'_, 'a>) -> Trace<'a> {
    let Suspect { inquiry, replica, entry, .. } = suspect;
    let code = error_code(&entry.exception).unwrap_or_default();
    let why = format!("fails: {}", brief(&entry.exception, 120));
    let repeats = entry.tries >= REPEATS;
    let persists = repeats && suspect.age() >= inquiry.grace();
    let misaddressed =
        MISADDRESSED.iter().any(|code| entry.exception.contains(&format!("Code: {code}.")));
    let cause = match code {
        code::NO_REPLICA_HAS_PART => return missing_part(suspect),
        _ if entry.exception.contains(SENDS_CANCELLED) => {
            Some(causes::proven_lock(sender(suspect).unwrap_or(replica), Lock::Sends))
        }
        code::NOT_ENOUGH_SPACE if repeats => Some(causes::disk_cause(replica)),
        code::FAULT_INJECTED if repeats => Some(failing(suspect, code)),
        _ if misaddressed || (NETWORK.contains(&code) && entry.kind.is_fetch()) => {
            unreachable_sender(suspect, persists || (repeats && misaddressed))
        }
        // The entry outlives a killed mutation, with its error, until its next try.
        _ if entry.kind == EntryType::MutatePart
            && replica.mutations().complete().is_ok_and(<[_]>::is_empty) =>
        {
            return suspect.by_progress("its mutation has ended; it waits for its next try");
        }
        _ if entry.kind == EntryType::MutatePart => mutation::failure_cause(inquiry, replica)
            .or_else(|| persists.then(|| failing(suspect, code))),
        _ => persists.then(|| failing(suspect, code)),
    };
    Trace { why: why.into(), via: Vec::new(), cause }
}

fn failing<'a>(suspect: Suspect<'_, 'a>, code: u32) -> Cause<'a> {
    let cause =
        Cause::of_table(Kind::EntryFailing, suspect.replica, brief(&suspect.entry.exception, 300));
    let subject = format!("{}\0{code}", cause.subject);
    cause.about(subject)
}

/// The replica that the error names, or else the one that made the part.
fn sender<'a>(suspect: Suspect<'_, 'a>) -> Option<Replica<'a>> {
    let mut peers = suspect.inquiry.history.replica_set(suspect.replica);
    peers.retain(|&peer| peer != suspect.replica);
    let Entry { exception, source_replica, .. } = suspect.entry;
    let text = exception.replace("%2F", "/");
    let in_error =
        text.split("/replicas/").nth(1).and_then(|rest| rest.split(['&', ' ', ',', ')']).next());
    let named = |name: &str| {
        peers.iter().copied().find(|peer| peer.replica_name().is_some_and(|own| **own == *name))
    };
    in_error
        .and_then(named)
        .or_else(|| named(source_replica))
        .or(peers.first().copied().filter(|_| peers.len() == 1))
}

fn unreachable_sender<'a>(suspect: Suspect<'_, 'a>, is_fault: bool) -> Option<Cause<'a>> {
    let Suspect { inquiry, replica, entry, .. } = suspect;
    inquiry.need(replica.node, Source::Peers(replica.name().clone()));
    let sender = sender(suspect);
    let name = sender.and_then(Replica::replica_name).unwrap_or(&entry.source_replica);
    if let Some(absentee) = inquiry.absentees(replica).iter().find(|absentee| absentee.name == name)
    {
        return Some(causes::absence_cause(Kind::PartOnAbsentReplica, replica, absentee));
    }
    let detail = format!("replica {name} cannot be reached at the address that it published");
    is_fault.then(|| {
        Cause::of_table(Kind::SenderUnreachable, sender.unwrap_or(replica), detail)
            .about(causes::replica_subject(replica, name))
    })
}

/// No active replica has the part that the entry wants to fetch. Who has it, or should make it?
pub fn missing_part<'a>(suspect: Suspect<'_, 'a>) -> Trace<'a> {
    const WHY: &str = "no active replica has the part";
    let Suspect { inquiry, replica, entry, .. } = suspect;
    let set = inquiry.history.replica_set(replica);
    let is_merge = entry.kind == EntryType::MergeParts;
    let only_fetches =
        |peer: &Replica<'_>| is_merge && peer.is_halted_by(Setting::AlwaysFetchMergedPart);
    let peers = || set.iter().filter(|&&peer| peer != replica && peer.node.is_up());

    let maker = peers()
        .filter(|peer| entry.kind.is_merge_or_mutation() && !only_fetches(peer))
        .find_map(|&peer| {
            let making = |other: &&Entry| {
                other.part == entry.part
                    && error_code(&other.exception) != Some(code::NO_REPLICA_HAS_PART)
            };
            Some((peer, peer.all_fresh_entries().find(making)?))
        });
    if let Some((peer, making)) = maker {
        return suspect.through(peer, making, "waits for another replica to make the part");
    }
    let keeper_answered = inquiry.need(replica.node, Source::Peers(replica.name().clone()));
    if !inquiry.need_parts(&set, entry.part.partition()) {
        inquiry.defer(replica.node);
        return Trace::passing(WHY);
    }
    if let Some(&holder) = peers().find(|peer| peer.has_part(&entry.part) == Some(true)) {
        return match causes::read_only_cause(holder) {
            Some(cause) => Trace::stuck(WHY, cause),
            None => suspect.by_progress(format!("will fetch from {} on its next try", holder.id())),
        };
    }
    if set.iter().all(only_fetches) {
        let detail = "every replica has always_fetch_merged_part = 1, so none makes the part";
        return Trace::stuck(
            "nobody will make the part",
            Cause::of_table(Kind::MergeFreezeDeadlock, replica, detail),
        );
    }
    // Its error dates from before a setting was cleared, and it is only backing off.
    let can_merge = |peer: &Replica<'_>| {
        let has_sources =
            entry.source_parts.iter().all(|source| peer.has_part(source) == Some(true));
        is_merge && !only_fetches(peer) && !entry.source_parts.is_empty() && has_sources
    };
    if let Some(maker) = set.iter().copied().find(can_merge) {
        return Trace::passing(format!("{} will make the part on its next try", maker.id()));
    }
    let absentees = inquiry.absentees(replica);
    let likeliest = absentees
        .iter()
        .find(|absentee| *absentee.name == entry.source_replica)
        .or(absentees.first());
    if let Some(absentee) = likeliest {
        return Trace::stuck(
            WHY,
            causes::absence_cause(Kind::PartOnAbsentReplica, replica, absentee),
        );
    }
    if entry.tries < REPEATS || suspect.age() < inquiry.grace() || !keeper_answered {
        return Trace::passing(WHY);
    }
    let all_seen =
        replica.fresh_keeper_state().is_some_and(|state| state.active.len() <= set.len())
            && set.iter().all(|peer| peer.has_part(&entry.part) == Some(false));
    let lost =
        || Cause::of_table(Kind::PartLost, replica, format!("no replica has {}", entry.part));
    Trace::stuck(WHY, if all_seen { lost() } else { failing(suspect, code::NO_REPLICA_HAS_PART) })
}
