//! A file's records, with one record for each subject and run.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Record;

/// Records are shared in small pieces, so that an append copies and re-renders only the last one.
pub type Chunk = Arc<Vec<Record>>;

const CHUNK_RECORDS: usize = 128;

#[derive(Clone, Default)]
pub struct RecordSet {
    full: Vec<Chunk>,
    last: Vec<Record>,
    /// Positions with their hashes, so that growing the table reads no record.
    index: HashTable<(u32, u32)>,
    hasher: RandomState,
}

fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn place(position: u32) -> (usize, usize) {
    (position as usize / CHUNK_RECORDS, position as usize % CHUNK_RECORDS)
}

impl RecordSet {
    /// Adds the record, in place of an earlier one with the same subject and run.
    pub fn put(&mut self, record: Record) {
        let key = (record.subject(), record.repeat());
        let hash = self.hasher.hash_one(&key) as u32;
        let is_same = |&(position, _): &(u32, u32)| {
            let (chunk, offset) = place(position);
            let held = &self.full.get(chunk).map_or(&self.last, |chunk| chunk)[offset];
            (held.subject(), held.repeat()) == key
        };
        let next = self.count() as u32;
        match self.index.entry(widen(hash), is_same, |&(_, hash)| widen(hash)) {
            Entry::Occupied(entry) => {
                let (chunk, offset) = place(entry.get().0);
                self.full.get_mut(chunk).map_or(&mut self.last, Arc::make_mut)[offset] = record;
            }
            Entry::Vacant(entry) => {
                entry.insert((next, hash));
                self.put_new(record);
            }
        }
    }

    /// For a record whose subject and run no other has, or will have. It saves the look-up.
    pub fn put_new(&mut self, record: Record) {
        self.last.push(record);
        if self.last.len() == CHUNK_RECORDS {
            let filled = std::mem::replace(&mut self.last, Vec::with_capacity(CHUNK_RECORDS));
            self.full.push(Arc::new(filled));
        }
    }

    /// Drops the chunks in which no record is needed. Only for a set that was filled by [`Self::put_new`].
    pub fn prune(&mut self, is_needed: impl Fn(&Record) -> bool) {
        debug_assert!(self.index.is_empty());
        self.full.retain(|chunk| chunk.chunk_by(|a, b| a.is_of_one_run_with(b)).any(|run| is_needed(&run[0])));
    }

    pub fn count(&self) -> usize {
        self.full.len() * CHUNK_RECORDS + self.last.len()
    }

    /// The records in the order of their first appearance.
    pub fn chunks(&self) -> Vec<Chunk> {
        let last = (!self.last.is_empty()).then(|| Arc::new(self.last.clone()));
        self.full.iter().cloned().chain(last).collect()
    }
}
