//! Conclusions drawn from the other records.

use std::sync::Arc;

use super::{Curve, Reading, Text};

/// From the most to the least grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    WrongValues,
    FailedRun,
    Stalled,
    Regression,
    SlowPeer,
    Straggler,
    Dropout,
    ClockMissing,
    ShortWindow,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongValues => "wrong_values",
            Self::FailedRun => "failed_run",
            Self::Stalled => "stalled",
            Self::Regression => "regression",
            Self::SlowPeer => "slow_peer",
            Self::Straggler => "straggler",
            Self::Dropout => "dropout",
            Self::ClockMissing => "clock_missing",
            Self::ShortWindow => "short_window",
        }
    }
}

/// The part of a file that a finding is about.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum About {
    /// The file's job as a whole, or one of its layouts.
    Job {
        config: Option<Text>,
    },
    Rank {
        config: Option<Text>,
        rank: u32,
    },
    Curve(Arc<Curve>),
    Run {
        tool: &'static str,
        collective: Option<Text>,
        ranks: Option<u32>,
    },
    Window {
        name: Text,
        node: Option<Text>,
        rank: Option<u32>,
        gpu: Option<Text>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    pub about: About,
    /// What, where, by how much and against what.
    pub sentence: String,
    /// Orders the findings of one kind; higher is worse.
    pub extent: f64,
    /// The Unix time of the result that shows it.
    pub time: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Against {
    Baseline,
    Peers,
}

impl Against {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Peers => "peers",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Tested,
    Slow,
    Failed,
}

/// A number behind a finding, whether or not it led to one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    StragglerScore { config: Option<Text>, rank: u32, score: Reading },
    CurveSlowdown { curve: Arc<Curve>, size_bytes: Option<u64>, against: Against, ratio: Reading },
    StepSlowdown { config: Option<Text>, ratio: Reading },
    PeerRuns { node: Text, outcome: Outcome, count: u32 },
}
