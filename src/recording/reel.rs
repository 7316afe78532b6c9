//! A recording's events in memory. Those of a long one are kept compressed, and unpacked a block at a time.

use std::{
    borrow::Cow,
    io::{self, Read, Write},
};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};

use crate::{history::Event, model::Moment};

/// Both are sizes of the events' text. Unpacked, they take about twice that.
const BLOCK: u64 = 1 << 20;
const KEPT_UNPACKED: u64 = 128 << 20;

pub struct Reel {
    blocks: Vec<Block>,
    /// The last block, and the size at which it began.
    open: (Vec<Event>, u64),
    kept_unpacked: u64,
    /// Of the text of all its events.
    pub size: u64,
    /// The times of the first event and of the last.
    pub span: Option<(Moment, Moment)>,
}

enum Block {
    Plain(Vec<Event>),
    Packed(Box<[u8]>),
}

impl Default for Reel {
    fn default() -> Self {
        Self::packing_past(KEPT_UNPACKED)
    }
}

impl Reel {
    pub fn packing_past(kept_unpacked: u64) -> Self {
        Self { blocks: Vec::new(), open: (Vec::new(), 0), kept_unpacked, size: 0, span: None }
    }

    /// An event that is older than the last gets that one's time, since seeking relies on the order.
    pub fn push(&mut self, mut event: Event, size: u64) -> io::Result<()> {
        let (start, end) = self.span.unwrap_or((event.at, event.at));
        event.at = event.at.max(end);
        self.span = Some((start, event.at));
        self.open.0.push(event);
        self.size += size;
        if self.size - self.open.1 >= BLOCK {
            let (events, _) = std::mem::replace(&mut self.open, (Vec::new(), self.size));
            let is_kept = self.size <= self.kept_unpacked;
            self.blocks.push(if is_kept { Block::Plain(events) } else { pack(&events)? });
        }
        Ok(())
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len() + 1
    }

    pub fn block(&self, index: usize) -> io::Result<Cow<'_, [Event]>> {
        match self.blocks.get(index) {
            None => Ok(Cow::Borrowed(&self.open.0)),
            Some(Block::Plain(events)) => Ok(Cow::Borrowed(events)),
            Some(Block::Packed(bytes)) => {
                let mut text = Vec::new();
                DeflateDecoder::new(&bytes[..]).read_to_end(&mut text)?;
                Ok(Cow::Owned(serde_json::from_slice(&text)?))
            }
        }
    }
}

fn pack(events: &[Event]) -> io::Result<Block> {
    let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(&serde_json::to_vec(events)?)?;
    Ok(Block::Packed(packer.finish()?.into()))
}
