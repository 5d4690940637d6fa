//! All entries in the order of their labels, cut into blocks so that a scrape costs what changed.

use std::sync::Arc;

use super::block::{Block, Item};
use crate::metrics::Sample;
use crate::results::{Entry, Labels, Update};

/// Smaller blocks make a scattered change cheaper, and compress worse and slower.
const BLOCK_SERIES: usize = 600;

/// What one scrape sees, from its first byte to its last.
#[derive(Default)]
pub struct Snapshot {
    pub(super) blocks: Vec<Arc<Block>>,
    pub samples: Vec<Sample>,
}

impl Snapshot {
    pub fn new(stores: &[&Store], samples: Vec<Sample>) -> Self {
        Self { blocks: stores.iter().flat_map(|store| store.blocks.iter().cloned()).collect(), samples }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Arc<Labels>, &Entry)> {
        self.blocks.iter().flat_map(|block| &block.items).map(|item| (&item.labels, &item.entry))
    }

    /// Reads only the blocks that can hold the experiment.
    pub(super) fn entries_of(&self, experiment: &str) -> impl Iterator<Item = (&Arc<Labels>, &Entry)> {
        let order = move |item: &Item| {
            item.labels.0.first().map(|(name, value)| (&**name, &**value)).cmp(&Some(("experiment", experiment)))
        };
        let spans = move |block: &&Arc<Block>| {
            block.items.first().is_some_and(|item| order(item).is_le())
                && block.items.last().is_some_and(|item| order(item).is_ge())
        };
        let items = self.blocks.iter().filter(spans).flat_map(|block| &block.items);
        items.filter(move |item| order(item).is_eq()).map(|item| (&item.labels, &item.entry))
    }
}

#[derive(Default)]
pub struct Store {
    /// None is empty.
    blocks: Vec<Arc<Block>>,
}

/// A change to the item at a block and position: it goes, or gets one before it, or both.
struct Edit {
    at: (usize, usize),
    removes: bool,
    inserts: Option<Item>,
}

impl Store {
    /// No two updates may have the same labels.
    pub fn apply(&mut self, mut updates: Vec<Update>) {
        updates.sort_unstable_by(|a, b| a.labels.cmp(&b.labels));
        let mut edits = Vec::new();
        updates.into_iter().for_each(|update| self.compare(update, &mut edits));
        if edits.is_empty() {
            return;
        }
        let mut edits = edits.into_iter().peekable();
        let mut old = std::mem::take(&mut self.blocks);
        if old.is_empty() {
            old.push(Arc::new(Block::new(Vec::new())));
        }
        // The items of edited blocks in a row are cut anew together, which also merges small blocks.
        let mut edited = Vec::new();
        for (index, block) in old.into_iter().enumerate() {
            if edits.peek().is_none_or(|edit| edit.at.0 != index) {
                self.add_blocks(&mut edited);
                self.blocks.push(block);
                continue;
            }
            for position in 0..=block.items.len() {
                let mut stays = true;
                while let Some(edit) = edits.next_if(|edit| edit.at == (index, position)) {
                    stays &= !edit.removes;
                    edited.extend(edit.inserts);
                }
                edited.extend(block.items.get(position).filter(|_| stays).cloned());
            }
        }
        self.add_blocks(&mut edited);
    }

    /// Adds the edits, in order, that turn the stored entries into the update's.
    fn compare(&self, Update { labels, entries }: Update, edits: &mut Vec<Edit>) {
        let is_before = |item: &Item| item.labels < labels;
        let first_block = self.blocks.partition_point(|block| block.items.last().is_some_and(is_before));
        let first_block = first_block.min(self.blocks.len().saturating_sub(1));
        let mut at =
            (first_block, self.blocks.get(first_block).map_or(0, |block| block.items.partition_point(is_before)));
        let mut entries = entries.into_iter();
        loop {
            let known = self.blocks.get(at.0).and_then(|block| block.items.get(at.1));
            let (known, entry) = (known.filter(|item| item.labels == labels), entries.next());
            if known.map(|item| &item.entry) != entry.as_ref() {
                let inserts = entry.map(|entry| Item::new(labels.clone(), entry));
                edits.push(Edit { at, removes: known.is_some(), inserts });
            } else if known.is_none() {
                return;
            }
            if known.is_some() {
                let ends_block = at.1 + 1 == self.blocks[at.0].items.len() && at.0 + 1 < self.blocks.len();
                at = if ends_block { (at.0 + 1, 0) } else { (at.0, at.1 + 1) };
            }
        }
    }

    fn add_blocks(&mut self, items: &mut Vec<Item>) {
        // Entries without series take room too.
        let weight = |item: &Item| item.series.max(1);
        let mut left: usize = items.iter().map(weight).sum();
        let (mut block, mut series) = (Vec::new(), 0);
        for item in items.drain(..) {
            (series, left) = (series + weight(&item), left - weight(&item));
            block.push(item);
            if series >= BLOCK_SERIES && left >= BLOCK_SERIES / 2 {
                self.blocks.push(Arc::new(Block::new(std::mem::take(&mut block))));
                series = 0;
            }
        }
        if !block.is_empty() {
            self.blocks.push(Arc::new(Block::new(block)));
        }
    }
}
