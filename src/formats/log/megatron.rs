//! The logs of Megatron-LM and its forks: progress lines, memory records and timers.

use std::collections::BTreeMap;

use super::amount;
use super::line::LogLine;
use super::megatron_timers::Timers;
use crate::formats::faults::Rejection;
use crate::formats::progress::{Advance, ProgressLines};
use crate::formats::{Content, MIB, Output, time};
use crate::record::{Facts, MemoryPeak, Progress, Reading, Record, RecordSet, Text};

const NAME: &str = "megatron";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Progress,
    Memory,
    TimerBlock,
    TimerLine,
    Start,
    End,
}

#[derive(Clone, Default)]
pub struct Megatron {
    config: Option<Text>,
    rank: Option<u32>,
    progress: ProgressLines,
    /// Each rank's allocated and reserved peak, and the line that stated them.
    memory: BTreeMap<Option<u32>, (Reading, Reading, u64)>,
    timers: Timers,
    last_progress_line: u64,
}

impl Megatron {
    pub fn new(facts: &Facts) -> Self {
        Self { config: facts.config.clone(), rank: facts.rank_number(), ..Self::default() }
    }

    pub fn is_listening(&self) -> bool {
        self.timers.is_in_block()
    }

    pub fn count(&self) -> usize {
        self.memory.len() + self.timers.count()
    }

    /// Returns whether the line was Megatron's.
    pub fn marked_line(&mut self, line: &LogLine<'_>, marker: Marker, out: &mut Output) -> bool {
        let rows = match marker {
            Marker::Progress => self.progress_line(line).unwrap_or_else(|rejection| {
                out.faults.reject(line.number, rejection);
                0
            }),
            Marker::Memory => 0,
            Marker::TimerBlock => return self.timers.start_block(line),
            Marker::TimerLine => self.timers.single_line(line, self.iteration()).into(),
            Marker::Start => {
                self.progress.start(time::last_stamp(line.whole));
                0
            }
            Marker::End => {
                self.progress.latest.iter_mut().for_each(|progress| progress.has_ended = true);
                0
            }
        };
        // Ranks write at once, so memory records get glued to each other and to other lines.
        let rows = rows
            + line.whole.split("[Rank ").skip(1).filter_map(|record| self.memory_record(record, line.number)).count();
        accept(rows as u64, out)
    }

    pub fn other_line(&mut self, line: &LogLine<'_>, out: &mut Output) -> bool {
        self.timers.is_in_block() && accept(self.timers.block_line(line, self.iteration()).into(), out)
    }

    fn iteration(&self) -> Option<u64> {
        self.progress.latest.as_ref()?.iteration
    }

    /// `[time] iteration  3/ 15550 | key: value | ...`, with any keys. Returns how many rows it was.
    fn progress_line(&mut self, line: &LogLine<'_>) -> Result<usize, Rejection> {
        // What follows the last bar may be cut off.
        let mut fields = line.whole.rsplit_once('|').map_or("", |(fields, _)| fields).split('|');
        let Some((before, iteration, target)) = fields.find_map(counter) else { return Ok(0) };
        let mut progress =
            Progress { rank: self.rank, iteration: Some(iteration), target: Some(target), ..Progress::default() };
        let (mut batch_size, mut buffer) = (None, [0; 40]);
        for (key, text) in fields.filter_map(|field| field.rsplit_once([':', '='])) {
            // Primus adds the running mean after a slash.
            let text = text.split('/').next().unwrap_or_default().trim_ascii();
            let value = || Reading::from(amount(text.trim_end_matches('%')));
            let time = |per_second: f64| match amount(text) {
                Some(time) => Ok(Reading::from(time / per_second)),
                None => Err(Rejection::bad_value("the elapsed time", text, "is not a number")),
            };
            match letters(key, &mut buffer) {
                b"elapsedtimeperiterationms" => progress.step_seconds = time(1e3)?,
                b"elapsedtimeperiterations" => progress.step_seconds = time(1.0)?,
                b"throughputpergputflopsgpu" | b"tflops" => progress.flops_per_second = value().map(|tera| tera * 1e12),
                b"tokenspergpupersecondtgs" | b"tokenspergputokenssgpu" => progress.tokens_per_second = value(),
                b"lmloss" => progress.loss = fast_float2::parse::<f64, _>(text).ok().into(),
                b"loss" => progress.loss = progress.loss.or(fast_float2::parse::<f64, _>(text).ok().into()),
                b"mfu" if text.ends_with('%') || key.contains('%') => {
                    progress.mfu = value().map(|percent| percent / 100.0)
                }
                b"globalbatchsize" => batch_size = text.parse().ok(),
                _ => {}
            }
        }
        if self.progress.add(progress, time::last_stamp(before), batch_size) == Advance::Restart {
            // The new run's own records may have come before its first progress line.
            self.memory.retain(|_, (.., line)| *line > self.last_progress_line);
            self.timers = Timers::default();
        }
        self.timers.end_block();
        self.last_progress_line = line.number;
        Ok(1)
    }

    /// `49] (after 20 iterations) memory (MB) | allocated: a | max allocated: b | reserved: c | max reserved: d`
    fn memory_record(&mut self, text: &str, line: u64) -> Option<()> {
        let (rank, fields) = text.split_once(']')?;
        let fields = fields.split_once("memory (MB) |")?.1;
        let peak = |key| {
            let rest = fields.split_once(key)?.1.trim_ascii_start();
            let number = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len())];
            amount(number).map(|mib| mib * MIB)
        };
        let peaks = (peak("max allocated:")?.into(), peak("max reserved:").into(), line);
        self.memory.insert(Some(rank.trim().parse().ok()?), peaks);
        Some(())
    }

    pub fn add_records(&self, records: &mut RecordSet, content: &mut Content) {
        if let Some(progress) = self.progress.record() {
            content.measured = content.measured.max(self.progress.measured());
            records.put(progress.into());
        }
        for (&rank, &(allocated_bytes, reserved_bytes, _)) in &self.memory {
            records.put(Record::MemoryPeak(MemoryPeak {
                config: self.config.clone(),
                rank,
                allocated_bytes,
                reserved_bytes,
            }));
        }
        self.timers.records().for_each(|timer| records.put(Record::Timer(timer)));
    }
}

fn accept(rows: u64, out: &mut Output) -> bool {
    if rows > 0 {
        out.format.get_or_insert(NAME);
        out.rows += rows;
    }
    rows > 0
}

/// The text before `iteration 3/ 15550`, and the two numbers.
fn counter(field: &str) -> Option<(&str, u64, u64)> {
    let (before, numbers) = field.rsplit_once("iteration")?;
    let (iteration, target) = numbers.trim_start_matches([' ', '=', ':']).split_once('/')?;
    Some((before, iteration.trim().parse().ok()?, target.trim().parse().ok()?))
}

/// Forks spell one key with spaces or with underscores.
fn letters<'a>(key: &str, buffer: &'a mut [u8]) -> &'a [u8] {
    let letters = key.bytes().filter(u8::is_ascii_alphanumeric);
    let length = buffer.iter_mut().zip(letters).map(|(slot, letter)| *slot = letter.to_ascii_lowercase()).count();
    &buffer[..length]
}
