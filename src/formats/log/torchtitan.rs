//! The progress lines of torchtitan, which every rank may print.

use std::collections::BTreeMap;

use jiff::civil::DateTime;

use super::line::LogLine;
use super::{amount, word_after};
use crate::formats::progress::{Advance, ProgressLines};
use crate::formats::{Content, MIB, Output, time};
use crate::record::{Facts, MemoryPeak, Progress, Reading, Record, RecordSet, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Progress,
    Target,
    Start,
    End,
}

#[derive(Clone, Default)]
pub struct Torchtitan {
    config: Option<Text>,
    rank: Option<u32>,
    target: Option<u64>,
    has_ended: bool,
    ranks: BTreeMap<Option<u32>, Rank>,
    /// How often the job has started again.
    restarts: u32,
    /// The line on which it last said that it starts.
    start_line: u64,
    /// The time in that line, until a progress line follows.
    starting: Option<Option<DateTime>>,
}

#[derive(Clone, Default)]
struct Rank {
    lines: ProgressLines,
    /// The most memory that it has reserved since the job started, in GiB.
    peak: Reading,
    /// As of its latest line. A job may come back with fewer ranks.
    restarts: u32,
    /// Its first line and its latest.
    span: Option<(u64, u64)>,
}

impl Torchtitan {
    pub fn new(facts: &Facts) -> Self {
        Self { config: facts.config.clone(), rank: facts.rank_number(), ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.ranks.len()
    }

    /// Returns whether the line was a progress line.
    pub fn marked_line(&mut self, line: &LogLine<'_>, marker: Marker, out: &mut Output) -> bool {
        match marker {
            Marker::Target => self.target = word_after(line.text, "total steps").and_then(|steps| steps.parse().ok()),
            Marker::Start => {
                // Each of thousands of ranks may say so.
                let stamp = time::last_stamp(line.whole);
                if self.starting.replace(stamp) != Some(stamp) {
                    self.ranks.values_mut().for_each(|rank| rank.lines.start(stamp));
                }
                (self.has_ended, self.start_line) = (false, line.number);
            }
            Marker::End => self.has_ended = true,
            Marker::Progress if self.progress_line(line).is_some() => {
                out.format.get_or_insert("torchtitan");
                out.rows += 1;
                (self.has_ended, self.starting) = (false, None);
                return true;
            }
            Marker::Progress => {}
        }
        false
    }

    /// `step: 2  loss: 17.63  grad_norm: 65.6  memory: 14.95GiB(7.79%)  tps: 48,465  tflops: 425.98  mfu: 32.77%`
    fn progress_line(&mut self, line: &LogLine<'_>) -> Option<()> {
        let (before, fields) =
            line.whole.split_once("step:").filter(|(before, _)| !before.trim_end().ends_with("validate"))?;
        let mut words = fields.split_ascii_whitespace();
        let iteration = Some(words.next()?.parse().ok()?);
        // Primus names the global rank.
        let named_rank = || before.split_once("[rank-")?.1.split_once('/')?.0.parse().ok();
        let mut progress =
            Progress { rank: self.rank.or_else(named_rank).or(line.rank), iteration, ..Progress::default() };
        let (mut memory, mut has_loss) = (Reading::ABSENT, false);
        while let Some(key) = words.find(|word| word.ends_with(':')) {
            let word = words.next().unwrap_or_default();
            let grouped = || Reading::from(amount(&word.replace(',', "")));
            match key {
                // Pipeline stages other than the last print a negative placeholder.
                "loss:" => (progress.loss, has_loss) = (amount(word).into(), true),
                "memory:" => memory = word.split_once("GiB").and_then(|(gib, _)| amount(gib)).into(),
                "tps:" | "wps:" => progress.tokens_per_second = grouped(),
                "tflops:" => progress.flops_per_second = grouped().map(|tera| tera * 1e12),
                "mfu:" => progress.mfu = word.strip_suffix('%').and_then(amount).map(|percent| percent / 100.0).into(),
                _ => {}
            }
        }
        has_loss.then_some(())?;
        let Rank { lines, peak, restarts, span } = self.ranks.entry(progress.rank).or_default();
        let stamp = time::last_stamp(before);
        let is_restart = !lines.is_late(&progress, stamp) && lines.add(progress, stamp, None) == Advance::Restart;
        *peak = if is_restart { memory } else { peak.max(memory) };
        let has_resumed = span.is_some_and(|(_, last)| last < self.start_line);
        span.get_or_insert((line.number, 0)).1 = line.number;
        self.restarts += u32::from((is_restart || has_resumed) && *restarts == self.restarts);
        *restarts = self.restarts;
        Some(())
    }

    pub fn add_records(&self, records: &mut RecordSet, content: &mut Content) {
        let is_back = |rank: &&Rank| rank.restarts == self.restarts;
        // Where the ranks' own logs follow each other, a restart in one says nothing about those before it.
        let start = self.ranks.values().filter(is_back).filter_map(|rank| Some(rank.span?.0)).min();
        let is_present = |rank: &Rank| is_back(&rank) || rank.span.map(|(_, last)| last) < start;
        let present = || self.ranks.iter().filter(|(_, rank)| is_present(rank));
        content.measured = content.measured.max(present().filter_map(|(_, rank)| rank.lines.measured()).max());
        for progress in present().filter_map(|(_, rank)| rank.lines.record()) {
            records.put(Progress { target: self.target, has_ended: self.has_ended, ..progress }.into());
        }
        for (&rank, Rank { peak, .. }) in present().filter(|(_, rank)| rank.peak.get().is_some()) {
            let reserved_bytes = peak.map(|gib| gib * 1024.0 * MIB);
            let peak = MemoryPeak { config: self.config.clone(), rank, reserved_bytes, ..MemoryPeak::default() };
            records.put(Record::MemoryPeak(peak));
        }
    }
}
