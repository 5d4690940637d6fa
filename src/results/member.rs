//! One file among those that share their labels, and the part of it that is current.

use std::sync::Arc;

use super::entry::{FileHealth, FileState};
use crate::formats::{Refusal, Role};
use crate::record::{Chunk, Ending, Measurement, Reading, Record, Repeat, Run, Text, UnixSeconds};
use crate::tail::Report;

pub type SeriesCounter = fn(&Record) -> usize;

/// The sum of a stretch of records from one measurement and run.
#[derive(Clone)]
pub struct Tally {
    pub measurement: Measurement,
    pub repeat: Repeat,
    pub ending: Ending,
    records: u16,
    pub series: usize,
    /// The longest step, the highest memory peak or the largest size.
    pub worst: Reading,
}

/// A chunk with its tallies, so that an append is judged without going through the old records.
#[derive(Clone)]
pub struct Digest {
    pub chunk: Chunk,
    pub tallies: Arc<[Tally]>,
}

impl Digest {
    pub fn new(chunk: Chunk, count_series: SeriesCounter) -> Self {
        let mut tallies = Vec::<Tally>::new();
        for record in chunk.iter() {
            let (measurement, repeat, series) = (record.measurement(), record.repeat(), count_series(record));
            let (worst, ending) = match record {
                Record::RankStep(step) => (step.step, Ending::Finished),
                Record::LayoutStep(step) => (step.seconds, Ending::Finished),
                Record::MemoryPeak(peak) => (peak.allocated_bytes.or(peak.reserved_bytes), Ending::Finished),
                Record::Progress(progress) => (progress.usual_step_seconds(), Ending::Finished),
                Record::Collective(point) => (point.size_bytes.map(|size| size as f64).into(), point.ending),
                _ => (Reading::ABSENT, Ending::Finished),
            };
            match tallies.last_mut().filter(|last| last.measurement == measurement && last.repeat == repeat) {
                Some(last) => {
                    (last.records, last.series, last.worst) =
                        (last.records + 1, last.series + series, last.worst.max(worst))
                }
                None => tallies.push(Tally { measurement, repeat, ending, records: 1, series, worst }),
            }
        }
        Self { chunk, tallies: tallies.into() }
    }

    /// Each tally with its records.
    pub fn stretches(&self) -> impl Iterator<Item = (&Tally, &[Record])> {
        let mut rest = self.chunk.as_slice();
        self.tallies.iter().map(move |tally| (tally, rest.split_off(..usize::from(tally.records)).unwrap_or_default()))
    }

    /// The same digest if all records stay, and nothing if none does.
    pub fn filtered(&self, count_series: SeriesCounter, mut stays: impl FnMut(&Record) -> bool) -> Option<Self> {
        let kept: Vec<_> = self.chunk.iter().filter(|record| stays(record)).collect();
        match kept.len() {
            0 => None,
            count if count == self.chunk.len() => Some(self.clone()),
            _ => Some(Self::new(Arc::new(kept.into_iter().cloned().collect()), count_series)),
        }
    }
}

pub struct Member {
    pub report: Report,
    pub digests: Vec<Digest>,
    /// What is left after newer runs, the age limit and clashes.
    pub current: Vec<Digest>,
    pub has_expired: bool,
    /// Whether `--baseline` names it.
    pub is_pinned: bool,
    /// As last published.
    pub is_served: bool,
    /// The newer file that took series from this one, and how many.
    pub clash: Option<(Text, usize)>,
}

impl Member {
    pub fn new(report: Report, is_pinned: bool) -> Self {
        Self {
            report,
            digests: Vec::new(),
            current: Vec::new(),
            has_expired: false,
            is_pinned,
            is_served: false,
            clash: None,
        }
    }

    pub fn path(&self) -> &Text {
        &self.report.origin.path
    }

    /// Brings the digests up to date with the report.
    pub fn digest(&mut self, count_series: SeriesCounter) {
        let chunks = self.report.content.as_ref().map_or(&[][..], |content| &content.records);
        self.digests.truncate(chunks.len());
        self.digests.reserve_exact(chunks.len() - self.digests.len());
        for (position, chunk) in chunks.iter().enumerate() {
            match self.digests.get_mut(position) {
                Some(known) if Arc::ptr_eq(&known.chunk, chunk) => {}
                Some(known) => *known = Digest::new(chunk.clone(), count_series),
                None => self.digests.push(Digest::new(chunk.clone(), count_series)),
            }
        }
    }

    pub fn modified(&self) -> f64 {
        self.report.modified.unwrap_or_default()
    }

    /// Files that agree in this are parts of one run.
    pub fn run(&self) -> (Option<&str>, u32) {
        (self.report.origin.run.as_deref(), self.report.origin.rotation)
    }

    pub fn runs(&self) -> &[Arc<Run>] {
        self.report.content.as_ref().map_or(&[], |content| &content.runs)
    }

    pub fn has_results(&self) -> bool {
        self.report.content.as_ref().is_some_and(|content| content.has_results())
    }

    /// Whether its content shows that it is one rank's, of which there may be newer ones.
    pub fn is_profile(&self) -> bool {
        self.report
            .content
            .as_ref()
            .is_some_and(|content| matches!(content.role, Role::Trace { .. } | Role::Profile { .. }))
    }

    /// Traces whose names differ in their words, at the same step, are rather of different jobs.
    pub fn is_earlier_profile_than(&self, newer: &Self) -> bool {
        let words = |member: &Self| member.path().replace(|c: char| !c.is_alphabetic(), "");
        let is_unordered =
            self.profiled_step() == newer.profiled_step() && self.stated_time(Repeat::default()).is_none();
        self.is_profile() && newer.is_profile() && !(is_unordered && words(self) != words(newer))
    }

    /// Of a rank's profiles, the greatest is the latest.
    pub fn profile_order(&self) -> (Option<UnixSeconds>, Option<u32>) {
        (self.stated_time(Repeat::default()).filter(|_| self.is_profile()), self.profiled_step())
    }

    pub fn profiled_step(&self) -> Option<u32> {
        match self.report.content.as_ref()?.role {
            Role::Trace { step } | Role::Profile { step } => step,
            _ => None,
        }
    }

    pub fn stated_time(&self, repeat: Repeat) -> Option<UnixSeconds> {
        repeat.measured().or_else(|| self.report.content.as_ref()?.measured)
    }

    pub fn newest_stated_time(&self) -> Option<UnixSeconds> {
        let of_records =
            self.digests.iter().flat_map(|digest| digest.tallies.iter()).map(|tally| self.stated_time(tally.repeat));
        of_records.chain(self.runs().iter().map(|run| run.measured)).max().flatten()
    }

    /// When a result was measured, else written.
    pub fn time_of(&self, repeat: Repeat) -> f64 {
        self.stated_time(repeat).map_or(self.modified(), |time| time as f64)
    }

    pub fn current_tallies(&self) -> impl Iterator<Item = &Tally> {
        self.current.iter().flat_map(|digest| digest.tallies.iter())
    }

    pub fn current_times(&self) -> impl Iterator<Item = f64> {
        self.current_tallies().map(|tally| self.time_of(tally.repeat))
    }

    pub fn age(&self) -> Option<Age> {
        let newest = self.current_times().reduce(f64::max)?;
        Some(Age {
            measured: (newest * 1e6) as i64,
            modified: (self.modified() * 1e6) as i64,
            path: self.path().clone(),
        })
    }

    pub fn state(&self, is_admitted: bool) -> FileState {
        match self.report.content.as_ref().map(|content| &content.refusal) {
            _ if !self.current.is_empty() && is_admitted => FileState::Served,
            _ if !self.current.is_empty() => FileState::OverSeriesLimit,
            Some(None) if self.report.origin.is_baseline => FileState::Baseline,
            Some(None) if self.report.content.as_ref().is_some_and(|it| matches!(it.role, Role::SideFile(_))) => {
                FileState::SideFile
            }
            Some(None) if self.has_expired => FileState::TooOld,
            Some(None) if self.digests.is_empty() => FileState::Empty,
            Some(None) => FileState::Superseded,
            Some(Some(Refusal::Binary)) => FileState::Binary,
            Some(Some(Refusal::Unrecognised)) => FileState::Unrecognised,
            Some(Some(Refusal::NotReady(_))) => FileState::NotReady,
            _ => FileState::Faulty,
        }
    }

    pub fn health(&self, state: FileState) -> FileHealth {
        let Report { content, problem, modified, .. } = self.report.clone();
        FileHealth { path: self.path().clone(), state, content, modified, problem }
    }
}

/// Orders files from old to new, the same way in every process. Times are in microseconds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age {
    measured: i64,
    modified: i64,
    pub path: Text,
}
