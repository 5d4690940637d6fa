//! Walks the series of one moment, and those that have ended since another.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::quality::RandomState;

use crate::export::block::Block;
use crate::export::store::Snapshot;
use crate::metrics::{Label, LabelValue, Metric, Sample, Sink, entry_series, takes_shared_labels};
use crate::record::Text;

#[derive(Default)]
pub struct State {
    pub snapshot: Arc<Snapshot>,
    pub live: Vec<Sample>,
}

pub struct Series<'a> {
    pub metric: Metric,
    shared: &'a [(Text, Text)],
    subject: &'a [Label<'a>],
    aspect: Option<Label<'a>>,
    pub value: f64,
}

impl Series<'_> {
    pub fn labels(&self, mut take: impl FnMut(&str, &str)) {
        self.shared.iter().for_each(|(name, value)| take(name, value));
        for &(name, value) in self.subject.iter().chain(&self.aspect) {
            match value {
                Some(LabelValue::Text(text)) => take(name, text),
                Some(LabelValue::Number(number)) => take(name, itoa::Buffer::new().format(number)),
                None => {}
            }
        }
    }

    /// The same in whichever order the labels come: an open window's are not in a stored one's order.
    fn identity(&self, hashing: &RandomState) -> u64 {
        let mut labels = 0_u64;
        self.labels(|name, value| labels = labels.wrapping_add(hashing.hash_one((name, value))));
        hashing.hash_one((self.metric.position(), labels))
    }
}

impl State {
    pub fn each(&self, take: impl FnMut(&Series<'_>)) {
        self.each_except(&HashSet::default(), take);
    }

    /// Costs what changed: blocks that both share are passed over.
    pub fn each_ended(&self, since: &Self, mut take: impl FnMut(&Series<'_>)) {
        if since.live.is_empty() {
            return;
        }
        let (hashing, mut alive) = (RandomState::default(), Vec::new());
        self.each_except(&since.block_addresses(), |series| alive.push(series.identity(&hashing)));
        alive.sort_unstable();
        since.each_except(&self.block_addresses(), |series| {
            if alive.binary_search(&series.identity(&hashing)).is_err() {
                take(series);
            }
        });
    }

    fn block_addresses(&self) -> HashSet<*const Block> {
        self.snapshot.blocks.iter().map(Arc::as_ptr).collect()
    }

    fn each_except(&self, blocks: &HashSet<*const Block>, mut take: impl FnMut(&Series<'_>)) {
        // The live ones go first, so that a push that breaks off has at least shown a sign of life.
        for &Sample { metric, ref labels, value } in self.live.iter().chain(&self.snapshot.samples) {
            let labels: Vec<_> = labels.iter().map(|(name, value)| (*name, Some(LabelValue::Text(value)))).collect();
            take(&Series { metric, shared: &[], subject: &labels, aspect: None, value });
        }
        let wanted = self.snapshot.blocks.iter().filter(|block| !blocks.contains(&Arc::as_ptr(block)));
        for item in wanted.flat_map(|block| &block.items) {
            let shared = if takes_shared_labels(&item.entry) { &*item.labels.0 } else { &[] };
            entry_series(&item.entry, &mut Adapter { shared, take: &mut take });
        }
    }
}

struct Adapter<'a, F> {
    shared: &'a [(Text, Text)],
    take: F,
}

impl<F: FnMut(&Series<'_>)> Sink for Adapter<'_, F> {
    fn series(&mut self, metric: Metric, subject: &[Label<'_>], aspect: Option<Label<'_>>, value: f64) {
        (self.take)(&Series { metric, shared: self.shared, subject, aspect, value });
    }
}
