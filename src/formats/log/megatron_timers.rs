//! Megatron's timers, in milliseconds. Their blocks have neither an end nor an iteration number.

use std::collections::BTreeMap;

use super::amount;
use super::line::{LogLine, Stream};
use crate::record::{Reading, Running, Spread, Text, Timer};

/// Other ranks' output can come between the lines of a block, but not much of it.
const MAX_STRAY_LINES: u32 = 5;

/// Names are filled up with dots to this width.
const NAME_WIDTH: usize = 44;

#[derive(Clone, Default)]
pub struct Timers {
    block: Option<Block>,
    /// By name and then by rank.
    timers: BTreeMap<Text, BTreeMap<Option<u32>, Values>>,
    count: usize,
}

#[derive(Clone)]
struct Block {
    stream: Stream,
    lists_ranks: bool,
    /// The timer whose ranks are being listed.
    name: Option<Text>,
    stray_lines: u32,
}

#[derive(Clone, Default)]
struct Values {
    /// The latest block's, across ranks.
    across_ranks: Option<Spread>,
    over_steps: Running,
    last: Reading,
    last_step: Option<u64>,
    slowest_step: Option<u64>,
}

impl Timers {
    pub fn is_in_block(&self) -> bool {
        self.block.is_some()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn start_block(&mut self, line: &LogLine<'_>) -> bool {
        let lists_ranks = line.text.contains("times across");
        self.block = Some(Block { stream: line.stream, lists_ranks, name: None, stray_lines: 0 });
        false
    }

    pub fn end_block(&mut self) {
        self.block = None;
    }

    /// Returns whether the line held a timer.
    pub fn block_line(&mut self, line: &LogLine<'_>, step: Option<u64>) -> bool {
        let Some(mut block) = self.block.take() else { return false };
        // A logger may put its prefix before the block's first line only.
        let is_its = (line.stream == block.stream || line.stream == 0) && line.text.starts_with(' ');
        let read = line.text.rsplit_once(':').filter(|_| is_its).and_then(|(key, value)| {
            let (key, value) = (key.trim_ascii(), value.trim_ascii());
            if block.lists_ranks {
                self.rank_line(line, (key, value), &mut block.name, step)
            } else {
                self.spread_line(line, (key, value))
            }
        });
        block.stray_lines = if read.is_some() { 0 } else { block.stray_lines + u32::from(line.stream == block.stream) };
        self.block = Some(block).filter(|block| block.stray_lines <= MAX_STRAY_LINES);
        read.unwrap_or(false)
    }

    /// `forward-backward ....: (2573.67, 2573.83)`, or with the maximum alone.
    fn spread_line(&mut self, line: &LogLine<'_>, (key, value): (&str, &str)) -> Option<bool> {
        let seconds = |text: &str| amount(text.trim_ascii()).map(|milliseconds| Reading::from(milliseconds / 1e3));
        let (min, max) = match value.strip_prefix('(').and_then(|pair| pair.strip_suffix(')')?.split_once(',')) {
            Some((min, max)) => (seconds(min)?, seconds(max)?),
            None if key.ends_with('.') || key.len() >= NAME_WIDTH => (Reading::ABSENT, seconds(value)?),
            None => return None,
        };
        let values = self.values(line, key.trim_end_matches(['.', ' ']), None)?;
        *values = Values { across_ranks: Some(Spread { min, max, ..Spread::default() }), ..Values::default() };
        Some(true)
    }

    /// `forward-backward:`, and under it `rank  3: 12.34`.
    fn rank_line(
        &mut self,
        line: &LogLine<'_>,
        (key, value): (&str, &str),
        timer: &mut Option<Text>,
        step: Option<u64>,
    ) -> Option<bool> {
        if value.is_empty() {
            *timer = line.name(key);
            return Some(false);
        }
        let (rank, milliseconds) = (key.strip_prefix("rank")?.trim_ascii().parse().ok()?, amount(value)?);
        self.values(line, timer.as_ref()?, Some(rank))?.add(milliseconds, step);
        Some(true)
    }

    /// `time (ms) | forward-compute: 264.79 | ...`, as printed until 2022.
    pub fn single_line(&mut self, line: &LogLine<'_>, step: Option<u64>) -> bool {
        let fields = line.text.split_once("time (ms) |").map_or("", |(_, fields)| fields).split('|');
        let mut read = |field: &str| {
            let (key, value) = field.split_once(':')?;
            let milliseconds = amount(value.trim_ascii())?;
            self.values(line, key.trim_ascii(), None).map(|values| values.add(milliseconds, step))
        };
        fields.filter_map(&mut read).count() > 0
    }

    fn values(&mut self, line: &LogLine<'_>, key: &str, rank: Option<u32>) -> Option<&mut Values> {
        if !self.timers.contains_key(key) {
            self.timers.insert(line.name(key)?, BTreeMap::new());
        }
        Some(self.timers.get_mut(key)?.entry(rank).or_insert_with(|| {
            self.count += 1;
            Values::default()
        }))
    }

    pub fn records(&self) -> impl Iterator<Item = Timer> {
        self.timers.iter().flat_map(|(name, ranks)| {
            ranks.iter().map(|(&rank, values)| Timer {
                rank,
                name: name.clone(),
                spread: values.across_ranks.unwrap_or(values.over_steps.spread()),
                last: values.last,
                samples: values.across_ranks.is_none().then_some(values.over_steps.count as u32),
                slowest_step: values.slowest_step.and_then(|step| step.try_into().ok()),
            })
        })
    }
}

impl Values {
    fn add(&mut self, milliseconds: f64, step: Option<u64>) {
        let seconds = milliseconds / 1e3;
        // Some forks log every line twice.
        if (self.last.get(), self.last_step) == (Some(seconds), step) {
            return;
        }
        if self.over_steps.is_exceeded_by(seconds) {
            self.slowest_step = step;
        }
        self.over_steps.add(seconds);
        (self.across_ranks, self.last, self.last_step) = (None, seconds.into(), step);
    }
}
