//! Runs of a benchmark, and how they ended.

use std::sync::Arc;

use super::{Text, UnixSeconds};

/// Tells apart the runs of one measurement in one file. A greater one is newer.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repeat {
    /// Counted along a log.
    pub number: u32,
    /// Zero if the file states no time. An `Option` would make every record larger.
    measured: u32,
}

impl Repeat {
    pub fn at(measured: Option<UnixSeconds>) -> Self {
        Self { number: 0, measured: measured.and_then(|time| time.try_into().ok()).unwrap_or(0) }
    }

    pub fn measured(self) -> Option<UnixSeconds> {
        (self.measured > 0).then_some(self.measured.into())
    }
}

/// What a file says about the end of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Finished,
    /// Its footer has not come.
    Open,
    /// Nothing follows it, and its tool prints no footer.
    Unmarked,
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Error,
    WrongValues,
    Silence,
}

/// An ending, read in the light of how long the file has been silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    Finished,
    Running,
    Failed(Failure),
}

impl RunState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Running => "running",
            Self::Failed(_) => "failed",
        }
    }

    pub fn cause(self) -> Option<&'static str> {
        match self {
            Self::Failed(Failure::Error) => Some("error"),
            Self::Failed(Failure::WrongValues) => Some("wrong_values"),
            Self::Failed(Failure::Silence) => Some("silence"),
            _ => None,
        }
    }
}

/// One start of a benchmark program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub tool: &'static str,
    /// Absent if it is not known, or if the run has several.
    pub collective: Option<Text>,
    pub ranks: Option<u32>,
    /// In order, each once.
    pub hosts: Arc<[Text]>,
    pub measured: Option<UnixSeconds>,
    pub ending: Ending,
    /// Where it failed, else where it began.
    pub line: u64,
    /// What went wrong, in our words: a job's own could hold anything.
    pub error: Option<&'static str>,
}

impl Run {
    /// Runs with one identity would give the same series.
    pub fn identity(&self) -> (&'static str, Option<Text>, Option<u32>) {
        (self.tool, self.collective.clone(), self.ranks)
    }
}
