//! Parts that the server set aside because it could not read them, or did not expect them.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
    },
    model::{
        ServerError,
        text::{bytes, count},
    },
};

const RECENT: Duration = Duration::from_secs(86_400);

pub struct Broken;

impl Rule for Broken {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for broken in node.broken_parts().fresh_rows() {
                let Some(replica) = node.replica(&broken.table) else { continue };
                let detail = format!(
                    "{} ({}) detached on {}: {}",
                    count(broken.parts, "part"),
                    bytes(broken.bytes),
                    node.id,
                    broken.names.join(", ")
                );
                let cause = Cause::of_table(Kind::BrokenParts, replica, detail);
                // A part is found broken when the server starts, and keeps the time at which it was written.
                let has_just_started =
                    node.pulse().fresh().is_some_and(|pulse| node.age(pulse.started()) < RECENT);
                let has_no_copy = inquiry.history.replica_set(replica).len() == 1;
                let is_recent = has_just_started || node.age(broken.newest) < RECENT;
                if (has_no_copy || broken.are_all_it_has) && is_recent {
                    let text = format!("reads of {} miss their rows", broken.table);
                    docket.file_backlog(&cause, "rows are missing", node, &broken.table, text);
                } else {
                    docket.file(&cause);
                }
            }
        }
    }
}

impl Wording for Broken {
    fn summary(&self, finding: &Finding) -> String {
        let mut all = finding.sites().flat_map(|(node, _)| node.broken_parts().fresh_rows());
        if all.any(|own| Some(&own.table) == finding.table.as_ref() && own.are_all_it_has) {
            return finding.because("the table is empty, and has detached parts");
        }
        finding.because("parts were detached as broken or unexpected")
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![
  "A replicated table fetches a broken part again if a peer has it. Otherwise these files may be the last copy of their rows: \
             keep them until the table has those rows, from here, from a backup or from their source.".into(),
  format!("Attaching a part can double rows. This checks first: chtriage act attach-part {}/PART --dry-run", finding.title()),
 ]
    }
}

/// For a table that will not start because it has more broken parts than a limit allows.
pub fn ways_past_the_limit(error: &ServerError) -> Option<String> {
    error.message.contains("broken parts").then(|| {
        "Raising max_suspicious_broken_parts and max_suspicious_broken_parts_bytes under <merge_tree> in the server's config lets it start; an ALTER cannot reach it. \
         That detaches the broken parts: a replicated table fetches them again, and any other loses their rows.".into()
    })
}
