//! The texts of a node's queue in one piece. The entries themselves lie all over memory, and
//! a search that visits 100,000 of them holds up a key press.

use crate::model::QueueGroup;

#[derive(Debug)]
pub struct QueueText {
    text: Box<str>,
    /// Where each group's lines begin, and where the last one's end.
    bounds: Box<[u32]>,
}

impl QueueText {
    pub fn of(groups: &[QueueGroup]) -> Self {
        let (mut text, mut bounds) = (String::new(), vec![0]);
        for group in groups {
            text.extend([&*group.table.database, ".", &group.table.table]);
            for own in group.entries.iter().flat_map(|entry| entry.texts()) {
                text.extend(["\n", own]);
            }
            bounds.push(text.len() as u32);
        }
        Self { text: text.as_str().into(), bounds: bounds.as_slice().into() }
    }

    /// Its table's name and the texts of its entries, a line each.
    #[inline]
    pub fn of_group(&self, position: usize) -> Option<&str> {
        let &[start, end] = self.bounds.get(position..)?.first_chunk()?;
        self.text.get(start as usize..end as usize)
    }
}
