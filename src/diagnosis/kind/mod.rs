//! The kinds of finding, as plain data. Whoever needs to know what a finding means asks here.

mod catalog;
mod promises;
mod traits;

pub use catalog::Kind;
pub use traits::{Activity, Ends, Promise, Scope, Trouble};

use crate::model::{Lock, ServerError};

impl Kind {
    pub fn blocks(self, activity: Activity) -> bool {
        self.traits().blocks.contains(&activity)
    }

    pub fn explains(self, error: &ServerError) -> bool {
        Trouble::of(error).is_some_and(|trouble| self.traits().explains.contains(&trouble))
    }

    /// Whether a STOP MERGES or the settings that disable merges can be its cause.
    pub fn is_freeze(self) -> bool {
        self.traits().ends == Ends::Start(Lock::Merges)
    }

    /// What it means, its evidence, and what to do: a paragraph each.
    pub fn manual(self) -> [String; 3] {
        let text = self.traits().manual.trim();
        let (meaning, rest) = text.split_once(" Evidence: ").unwrap_or((text, ""));
        let (evidence, to_do) = rest.split_once(" What to do: ").unwrap_or((rest, ""));
        [meaning, evidence, to_do].map(|part| {
            let mut letters = part.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_is_generated_from_whole_entries() {
        let mut text = String::new();
        for kinds in Kind::ALL.chunk_by(|a, b| a.traits().topic == b.traits().topic) {
            text += &format!("\n## {}\n\n", kinds[0].traits().topic);
            text +=
                "| Kind | At least | Meaning | Evidence | What to do |\n|---|---|---|---|---|\n";
            for kind in kinds {
                let parts = kind.manual();
                assert!(
                    parts.iter().all(|part| !part.is_empty()),
                    "{kind} lacks a part: {parts:?}"
                );
                text +=
                    &format!("| `{kind}` | {} | {} |\n", kind.traits().least, parts.join(" | "));
            }
        }
        crate::testing::assert_generated("docs/findings.md", &text);
    }
}
