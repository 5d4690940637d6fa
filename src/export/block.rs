//! A run of neighbouring entries, whose compressed text is kept until one of them changes.

use std::sync::{Arc, OnceLock};

use super::gzip::Piece;
use super::text::write_entry;
use crate::metrics::{Label, Metric, Sink, entry_series};
use crate::results::{Entry, Labels};

#[derive(Clone)]
pub struct Item {
    pub labels: Arc<Labels>,
    pub entry: Entry,
    /// One bit for each metric that the entry has series of.
    metrics: u128,
    pub series: usize,
}

const _: () = assert!(Metric::ALL.len() <= u128::BITS as usize);

fn bit(metric: Metric) -> u128 {
    1 << metric as u8
}

impl Item {
    pub fn new(labels: Arc<Labels>, entry: Entry) -> Self {
        struct Census(u128, usize);
        impl Sink for Census {
            fn series(&mut self, metric: Metric, _: &[Label<'_>], _: Option<Label<'_>>, _: f64) {
                *self = Self(self.0 | bit(metric), self.1 + 1);
            }
        }
        let mut census = Census(0, 0);
        entry_series(&entry, &mut census);
        Self { labels, entry, metrics: census.0, series: census.1 }
    }
}

pub struct Block {
    pub items: Vec<Item>,
    metrics: u128,
    /// One for each bit of `metrics`, made by the first scrape that needs it.
    pieces: Box<[OnceLock<Piece>]>,
}

impl Block {
    pub fn new(mut items: Vec<Item>) -> Self {
        items.shrink_to_fit();
        let metrics = items.iter().fold(0, |all, item| all | item.metrics);
        Self { items, metrics, pieces: (0..metrics.count_ones()).map(|_| OnceLock::new()).collect() }
    }

    pub fn has(&self, metric: Metric) -> bool {
        self.metrics & bit(metric) != 0
    }

    pub fn write(&self, metric: Metric, out: &mut Vec<u8>) {
        for item in self.items.iter().filter(|item| item.metrics & bit(metric) != 0) {
            write_entry(metric, &item.labels, &item.entry, out);
        }
    }

    /// The block must have the metric. `scratch` is left holding any text that had to be made.
    pub fn piece(&self, metric: Metric, scratch: &mut Vec<u8>) -> &Piece {
        scratch.clear();
        self.pieces[(self.metrics & (bit(metric) - 1)).count_ones() as usize].get_or_init(|| {
            self.write(metric, scratch);
            Piece::new(scratch)
        })
    }
}
