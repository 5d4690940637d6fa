//! The typed measurements that every other part shares, in base units.

mod collective;
mod layout;
mod set;

use std::sync::Arc;

pub use collective::{CollectivePoint, Curve, Spread, collective_name};
pub use layout::Layout;
pub use set::{Chunk, RecordSet};

/// Shared text that is never empty: Prometheus reads an empty label as no label.
pub type Text = Arc<str>;

/// Seconds since the Unix epoch.
pub type UnixSeconds = i64;

/// A finite number or nothing, in half the space of an `Option<f64>`.
#[derive(Clone, Copy, Debug)]
pub struct Reading(f64);

impl Reading {
    pub const ABSENT: Self = Self(f64::NAN);

    pub fn get(self) -> Option<f64> {
        self.0.is_finite().then_some(self.0)
    }

    pub fn map(self, convert: impl FnOnce(f64) -> f64) -> Self {
        self.get().map(convert).into()
    }

    /// The larger of the two, or the one that is present.
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl Default for Reading {
    fn default() -> Self {
        Self::ABSENT
    }
}

impl PartialEq for Reading {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// Holds because absent equals absent. It lets shared records be compared by address first.
impl Eq for Reading {}

impl From<f64> for Reading {
    fn from(value: f64) -> Self {
        if value.is_finite() { Self(value) } else { Self::ABSENT }
    }
}

impl From<Option<f64>> for Reading {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::ABSENT, Self::from)
    }
}

impl std::ops::Add for Reading {
    type Output = Self;

    /// Absent unless both are present.
    fn add(self, other: Self) -> Self {
        (self.0 + other.0).into()
    }
}

/// One rank's share of one training step, in seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankStep {
    pub config: Text,
    pub rank: u32,
    pub step: Reading,
    pub compute: Reading,
    pub exposed_communication: Reading,
    pub idle: Reading,
    pub overlap: Reading,
    pub bubble: Reading,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryPeak {
    pub config: Text,
    pub rank: u32,
    pub allocated_bytes: Reading,
}

/// The step time of a whole layout, where a file states it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayoutStep {
    pub config: Text,
    pub seconds: Reading,
}

/// One named timer of one rank, summarised over its steps, in seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timer {
    pub rank: u32,
    pub name: Text,
    pub spread: Spread,
    pub last: Reading,
    pub samples: u32,
    pub slowest_step: Option<u32>,
}

/// What one rank sent or received under one name, summed over its steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub rank: u32,
    pub name: Text,
    pub bytes: Reading,
}

/// One node's telemetry over one named span of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub name: Text,
    pub node: Text,
    pub rank: Option<u32>,
    pub participant: Option<bool>,
    pub sm_active: Reading,
    pub tensor_active: Reading,
    pub power_watts: Reading,
    pub fabric_bytes_per_second: Reading,
    pub busiest_disk: Option<Text>,
    pub disk_write_bytes_per_second: Reading,
    pub gpu_samples: Reading,
    pub sample_rate_hertz: Reading,
    pub clock_state: Option<Text>,
    pub end: Option<UnixSeconds>,
}

impl Window {
    /// The rate at which collectors are meant to sample.
    pub const NOMINAL_HERTZ: f64 = 10.0;

    /// The share of the expected samples that were taken.
    pub fn coverage(&self) -> Reading {
        self.sample_rate_hertz.map(|hertz| (hertz / Self::NOMINAL_HERTZ).min(1.0))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    RankStep(RankStep),
    MemoryPeak(MemoryPeak),
    LayoutStep(LayoutStep),
    Timer(Timer),
    Transfer(Transfer),
    Window(Box<Window>),
    Collective(CollectivePoint),
}

/// What a record is about. Records with one subject would give the same series.
#[derive(Debug, Hash, PartialEq, Eq)]
pub enum Subject<'a> {
    RankStep(&'a str, u32),
    MemoryPeak(&'a str, u32),
    LayoutStep(&'a str),
    Timer(&'a str, u32),
    Transfer(&'a str, u32),
    Window(&'a str, &'a str, Option<u32>),
    Collective(&'a Curve, Option<u64>),
}

/// The records that a newer run replaces together, so that two runs never mix in one picture.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Measurement {
    RankSteps(Text),
    MemoryPeaks(Text),
    LayoutStep(Text),
    Timers,
    /// With its node where the time is stated: nodes store their rows on their own.
    Window(Text, Option<Text>),
    Curve(Arc<Curve>),
}

impl Record {
    pub fn subject(&self) -> Subject<'_> {
        match self {
            Self::RankStep(step) => Subject::RankStep(&step.config, step.rank),
            Self::MemoryPeak(peak) => Subject::MemoryPeak(&peak.config, peak.rank),
            Self::LayoutStep(step) => Subject::LayoutStep(&step.config),
            Self::Timer(timer) => Subject::Timer(&timer.name, timer.rank),
            Self::Transfer(transfer) => Subject::Transfer(&transfer.name, transfer.rank),
            Self::Window(window) => Subject::Window(&window.name, &window.node, window.rank),
            Self::Collective(point) => Subject::Collective(&point.curve, point.size_bytes),
        }
    }

    pub fn measurement(&self) -> Measurement {
        match self {
            Self::RankStep(step) => Measurement::RankSteps(step.config.clone()),
            Self::MemoryPeak(peak) => Measurement::MemoryPeaks(peak.config.clone()),
            Self::LayoutStep(step) => Measurement::LayoutStep(step.config.clone()),
            Self::Timer(_) | Self::Transfer(_) => Measurement::Timers,
            Self::Window(window) => Measurement::Window(window.name.clone(), window.end.map(|_| window.node.clone())),
            Self::Collective(point) => Measurement::Curve(point.curve.clone()),
        }
    }

    /// When the record was measured, if its file says so. It tells the runs in one file apart.
    pub fn measured(&self) -> Option<UnixSeconds> {
        match self {
            Self::Collective(point) => point.measured,
            Self::Window(window) => window.end,
            _ => None,
        }
    }
}

/// What a file's path says about it. A file's own statement comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub ranks: Option<Text>,
    pub collective: Option<Text>,
    pub rank: Option<Text>,
    pub node: Option<Text>,
    pub config: Option<Text>,
}

impl Facts {
    /// The fact that the path capture `name` supplies, if it is one.
    pub fn named(&mut self, name: &str) -> Option<&mut Option<Text>> {
        match name {
            "ranks" => Some(&mut self.ranks),
            "collective" => Some(&mut self.collective),
            "rank" => Some(&mut self.rank),
            "node" => Some(&mut self.node),
            "config" => Some(&mut self.config),
            _ => None,
        }
    }
}
