//! One file among those that share their labels, and the part of it that is current.

use std::sync::Arc;

use super::entry::{FileHealth, FileState};
use crate::formats::Refusal;
use crate::record::{Chunk, Measurement, Reading, Record, Text, UnixSeconds};
use crate::tail::Report;

pub type SeriesCounter = fn(&Record) -> usize;

/// The sum of a stretch of records from one measurement and run.
#[derive(Clone)]
pub struct Tally {
    pub measurement: Measurement,
    pub measured: Option<UnixSeconds>,
    pub series: usize,
    /// The longest step or the highest memory peak.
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
            let (measurement, measured, series) = (record.measurement(), record.measured(), count_series(record));
            let worst = match record {
                Record::RankStep(step) => step.step,
                Record::LayoutStep(step) => step.seconds,
                Record::MemoryPeak(peak) => peak.allocated_bytes,
                _ => Reading::ABSENT,
            };
            match tallies.last_mut().filter(|last| last.measurement == measurement && last.measured == measured) {
                Some(last) => (last.series, last.worst) = (last.series + series, last.worst.max(worst)),
                None => tallies.push(Tally { measurement, measured, series, worst }),
            }
        }
        Self { chunk, tallies: tallies.into() }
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
    /// The newer file that took series from this one, and how many.
    pub clash: Option<(Text, usize)>,
}

impl Member {
    pub fn new(report: Report) -> Self {
        Self { report, digests: Vec::new(), current: Vec::new(), has_expired: false, clash: None }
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

    /// When a result was measured, else written.
    pub fn time_of(&self, measured: Option<UnixSeconds>) -> f64 {
        measured.map_or(self.modified(), |time| time as f64)
    }

    pub fn current_tallies(&self) -> impl Iterator<Item = &Tally> {
        self.current.iter().flat_map(|digest| digest.tallies.iter())
    }

    pub fn current_times(&self) -> impl Iterator<Item = f64> {
        self.current_tallies().map(|tally| self.time_of(tally.measured))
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
            Some(None) if self.has_expired => FileState::TooOld,
            Some(None) if self.digests.is_empty() => FileState::Empty,
            Some(None) => FileState::Superseded,
            Some(Some(Refusal::Binary)) => FileState::Binary,
            Some(Some(Refusal::Unrecognised)) => FileState::Unrecognised,
            _ => FileState::Faulty,
        }
    }

    /// Only files that are served or faulty have one, or a large archive would fill the scrape.
    pub fn health(&self, state: FileState) -> Option<FileHealth> {
        let Report { content, problem, modified, .. } = &self.report;
        let refusal = content.as_ref().and_then(|content| match content.refusal {
            Some(Refusal::NearMiss(_)) => Some("bad_header"),
            Some(Refusal::OverLimit(_)) => Some("over_limit"),
            _ => None,
        });
        let problem = problem.as_ref().map(|problem| problem.name()).or(refusal);
        let shown = content.as_ref().filter(|_| matches!(state, FileState::Served | FileState::Empty));
        (shown.is_some() || problem.is_some()).then(|| FileHealth {
            path: self.path().clone(),
            format: shown.and_then(|content| content.format),
            rows: shown.map_or(0, |content| content.rows),
            rejected: shown.map(|content| content.faults.rejected.clone()).unwrap_or_default(),
            modified: *modified,
            problem,
        })
    }
}

/// Orders files from old to new, the same way in every process. Times are in microseconds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age {
    measured: i64,
    modified: i64,
    pub path: Text,
}
