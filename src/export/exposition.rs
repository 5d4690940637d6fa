//! A snapshot as a stream of text or gzip, made as it is read and never whole in memory.

use std::iter::Peekable;
use std::sync::Arc;

use super::gzip::{Piece, Stream};
use super::store::Snapshot;
use super::text::{Dialect, write_sample};
use crate::metrics::{Metric, Sample};

/// About how much text is made, or cached gzip copied, for each part.
const PART_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Identity,
    Gzip,
}

pub struct Exposition {
    snapshot: Arc<Snapshot>,
    samples: Peekable<std::vec::IntoIter<Sample>>,
    dialect: Dialect,
    /// The metrics still to write, the next one last, and its next block. Absent once the ending is written.
    metrics: Option<Vec<Metric>>,
    block: usize,
    has_heading: bool,
    /// Plain text that has not been handed out or compressed yet.
    text: Vec<u8>,
    gzip: Option<Gzip>,
}

struct Gzip {
    stream: Stream,
    out: Vec<u8>,
    scratch: Vec<u8>,
}

impl Gzip {
    fn compress(&mut self, text: &mut Vec<u8>) {
        if !text.is_empty() {
            self.stream.append(&Piece::new(text), &mut self.out);
            text.clear();
        }
    }
}

impl Exposition {
    /// `live` are the series that only this scrape has.
    pub fn new(snapshot: Arc<Snapshot>, mut live: Vec<Sample>, dialect: Dialect, encoding: Encoding) -> Self {
        live.extend_from_slice(&snapshot.samples);
        live.sort_by_key(|sample| sample.metric);
        let gzip = (encoding == Encoding::Gzip).then(|| {
            let mut out = Vec::new();
            Gzip { stream: Stream::start(&mut out), out, scratch: Vec::new() }
        });
        let (samples, metrics) = (live.into_iter().peekable(), Some(Metric::all().into_iter().rev().collect()));
        Self { snapshot, samples, dialect, metrics, block: 0, has_heading: false, text: Vec::new(), gzip }
    }

    fn heading(&mut self, metric: Metric) {
        if !std::mem::replace(&mut self.has_heading, true) {
            self.dialect.write_heading(metric, &mut self.text);
        }
    }

    /// Writes the metric's next block and returns how many bytes that took, or nothing after the last.
    fn write_block(&mut self, metric: Metric) -> Option<usize> {
        self.block += self.snapshot.blocks[self.block..].iter().position(|block| block.has(metric))? + 1;
        self.heading(metric);
        let block = &self.snapshot.blocks[self.block - 1];
        let Some(gzip) = &mut self.gzip else {
            let before = self.text.len();
            block.write(metric, &mut self.text);
            return Some(self.text.len() - before);
        };
        gzip.compress(&mut self.text);
        let before = gzip.out.len();
        gzip.stream.append(block.piece(metric, &mut gzip.scratch), &mut gzip.out);
        // Compressing counts too, so that a cold scrape lets other connections have their turn.
        Some(gzip.out.len() - before + gzip.scratch.len() / 8)
    }

    fn end_metric(&mut self, metric: Metric) {
        while let Some(sample) = self.samples.next_if(|sample| sample.metric == metric) {
            self.heading(metric);
            write_sample(&sample, &mut self.text);
        }
        (self.block, self.has_heading) = (0, false);
    }

    fn end(&mut self) -> Vec<u8> {
        self.metrics = None;
        self.text.extend_from_slice(self.dialect.ending());
        let Some(mut gzip) = self.gzip.take() else { return std::mem::take(&mut self.text) };
        gzip.compress(&mut self.text);
        gzip.stream.finish(&mut gzip.out);
        gzip.out
    }
}

impl Iterator for Exposition {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut work = 0;
        while work < PART_BYTES {
            let Some(&metric) = self.metrics.as_ref()?.last() else { return Some(self.end()) };
            if let Some(bytes) = self.write_block(metric) {
                work += bytes;
            } else {
                self.end_metric(metric);
                self.metrics.as_mut()?.pop();
            }
        }
        let part = self.gzip.as_mut().map_or(&mut self.text, |gzip| &mut gzip.out);
        Some(std::mem::replace(part, Vec::with_capacity(part.capacity())))
    }
}
