//! Sums up how fast a training job goes, in constant space however long it runs.

use std::collections::VecDeque;

use crate::record::{Pace, Reading, median};

/// After a start, this many progress lines include compiling and filling caches.
const WARM_UP_LINES: u64 = 5;
const RECENT_LINES: std::ops::RangeInclusive<usize> = 6..=15;
const BLOCK_LINES: usize = 5;
const MAX_BLOCKS: usize = 64;

#[derive(Clone, Default)]
pub struct Pacer {
    /// Whether the costs are per step, and their batch size.
    scale: (bool, Option<u64>),
    lines: u64,
    recent: VecDeque<f64>,
    block: Vec<f64>,
    /// The median of every `2^thinned`th block.
    earlier: Vec<Reading>,
    thinned: u32,
    blocks: u64,
}

impl Pacer {
    /// The job starts again, and its history stays.
    pub fn restart(&mut self) {
        self.lines = 0;
        self.recent.clear();
        self.block.clear();
    }

    pub fn has_lines(&self) -> bool {
        self.lines > 0
    }

    pub fn add(&mut self, step_seconds: Reading, tokens_per_second: Reading, batch_size: Option<u64>) {
        self.lines += 1;
        let Some(cost) = step_seconds.or(tokens_per_second.map(f64::recip)).get().filter(|&cost| cost > 0.0) else {
            return;
        };
        let scale = (step_seconds.get().is_some(), batch_size);
        if scale != self.scale {
            *self = Self { scale, lines: self.lines, ..Self::default() };
        }
        if self.lines <= WARM_UP_LINES {
            return;
        }
        if self.recent.len() == *RECENT_LINES.end() {
            self.recent.pop_front();
        }
        self.recent.push_back(cost);
        self.block.push(cost);
        if self.block.len() == BLOCK_LINES {
            self.end_block();
        }
    }

    fn end_block(&mut self) {
        if self.blocks.is_multiple_of(1 << self.thinned) {
            if self.earlier.len() == MAX_BLOCKS {
                self.earlier = self.earlier.iter().copied().step_by(2).collect();
                self.thinned += 1;
            }
            self.earlier.push(median(&mut self.block).into());
        }
        self.blocks += 1;
        self.block.clear();
    }

    pub fn pace(&self, seconds_between_lines: Reading) -> Pace {
        let mut recent = Vec::from(self.recent.clone());
        recent.sort_by(f64::total_cmp);
        // Checkpoints and evaluation only ever add time, so the faster lines are the truer ones.
        let recent = RECENT_LINES.contains(&recent.len()).then(|| recent[recent.len() / 3]).into();
        let (is_per_step, batch_size) = self.scale;
        let earlier = self.earlier.as_slice().into();
        Pace { is_per_step, batch_size, recent, earlier, lines: self.lines, seconds_between_lines }
    }
}
