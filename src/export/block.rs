//! A run of neighbouring entries, whose compressed text is kept until one of them changes.

use std::sync::{Arc, OnceLock};

use super::gzip::Piece;
use super::text::write_entry;
use crate::metrics::{Label, MAX_USER_GAUGES, Metric, Sink, entry_series};
use crate::results::{Entry, Labels};

/// One bit for each metric.
#[derive(Clone, Copy, Default)]
struct MetricSet([u64; 4]);

const _: () = assert!(Metric::BUILT_IN.len() + MAX_USER_GAUGES <= 256);

impl MetricSet {
    fn has(&self, metric: Metric) -> bool {
        self.0[metric.position() / 64] >> (metric.position() % 64) & 1 == 1
    }

    /// How many of its metrics come before that position.
    fn count_before(&self, position: usize) -> usize {
        let below =
            |(word, bits): (usize, &u64)| bits & !u64::MAX.unbounded_shl(position.saturating_sub(64 * word) as u32);
        self.0.iter().enumerate().map(below).map(|bits| bits.count_ones() as usize).sum()
    }
}

#[derive(Clone)]
pub struct Item {
    pub labels: Arc<Labels>,
    pub entry: Entry,
    metrics: MetricSet,
    pub series: usize,
}

impl Item {
    pub fn new(labels: Arc<Labels>, entry: Entry) -> Self {
        struct Census(MetricSet, usize);
        impl Sink for Census {
            fn series(&mut self, metric: Metric, _: &[Label<'_>], _: Option<Label<'_>>, _: f64) {
                self.0.0[metric.position() / 64] |= 1 << (metric.position() % 64);
                self.1 += 1;
            }
        }
        let mut census = Census(MetricSet::default(), 0);
        entry_series(&entry, &mut census);
        Self { labels, entry, metrics: census.0, series: census.1 }
    }
}

pub struct Block {
    pub items: Vec<Item>,
    metrics: MetricSet,
    /// One for each of `metrics`, made by the first scrape that needs it.
    pieces: Box<[OnceLock<Piece>]>,
}

impl Block {
    pub fn new(mut items: Vec<Item>) -> Self {
        items.shrink_to_fit();
        let metrics =
            MetricSet(std::array::from_fn(|word| items.iter().fold(0, |all, item| all | item.metrics.0[word])));
        Self {
            items,
            metrics,
            pieces: (0..metrics.count_before(usize::from(u16::MAX))).map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn has(&self, metric: Metric) -> bool {
        self.metrics.has(metric)
    }

    pub fn write(&self, metric: Metric, out: &mut Vec<u8>) {
        for item in self.items.iter().filter(|item| item.metrics.has(metric)) {
            write_entry(metric, &item.labels, &item.entry, out);
        }
    }

    /// The block must have the metric. `scratch` is left holding any text that had to be made.
    pub fn piece(&self, metric: Metric, scratch: &mut Vec<u8>) -> &Piece {
        scratch.clear();
        self.pieces[self.metrics.count_before(metric.position())].get_or_init(|| {
            self.write(metric, scratch);
            Piece::new(scratch)
        })
    }
}
