//! Replacements in a text, which leave the rest as it was written.

use std::ops::Range;

#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, span: Range<usize>, new: impl Into<String>) {
        self.0.push((span, new.into()));
    }

    /// One that begins inside another is left out.
    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(span, _)| span.start);
        let (mut edited, mut done) = (String::new(), 0);
        for (span, new) in self.0 {
            if span.start >= done {
                edited.push_str(&text[done..span.start]);
                edited.push_str(&new);
                done = span.end;
            }
        }
        edited + &text[done..]
    }
}
