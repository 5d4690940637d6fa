//! The typed measurements that every other part shares, in base units.

mod collective;
mod finding;
mod layout;
mod reading;
mod run;
mod set;
mod training;
mod window;

use std::sync::Arc;

pub use collective::{CollectivePoint, Curve, Extras, SizeMeaning, collective_name, mpi_name};
pub use finding::{About, Against, Finding, FindingKind, Measure, Outcome};
pub use layout::Layout;
pub use reading::{Reading, Running, Spread, median};
pub use run::{Ending, Failure, Repeat, Run, RunState};
pub use set::{Chunk, RecordSet};
pub use training::{LayoutStep, MemoryPeak, ModuleMemory, Pace, Progress, RankStep, Timer, Transfer};
pub use window::Window;

/// Shared text that is never empty: Prometheus reads an empty label as no label.
pub type Text = Arc<str>;

/// Seconds since the Unix epoch.
pub type UnixSeconds = i64;

/// A value of a gauge that the config declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserValue {
    /// The gauge's position among the config's.
    pub gauge: u8,
    /// In the order in which the gauge declares its labels.
    pub labels: Arc<[Option<Text>]>,
    pub value: Reading,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    RankStep(RankStep),
    MemoryPeak(MemoryPeak),
    ModuleMemory(ModuleMemory),
    LayoutStep(LayoutStep),
    Timer(Timer),
    Transfer(Transfer),
    Progress(Box<Progress>),
    Window(Box<Window>),
    Collective(CollectivePoint),
    User(UserValue),
}

/// What a record is about. Records with one subject would give the same series.
#[derive(Debug, Hash, PartialEq, Eq)]
pub enum Subject<'a> {
    RankStep(Option<&'a str>, Option<u32>),
    MemoryPeak(Option<&'a str>, Option<u32>),
    ModuleMemory(&'a str, Option<u32>),
    LayoutStep(&'a str),
    Timer(&'a str, Option<u32>),
    Transfer(&'a str, u32),
    Progress(Option<u32>),
    /// Its name, node, rank and GPU.
    Window(&'a str, Option<&'a str>, Option<u32>, Option<&'a str>),
    Collective(&'a Curve, Option<u64>),
    User(u8, &'a [Option<Text>]),
}

/// The records that a newer run replaces together, so that two runs never mix in one picture.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measurement {
    RankSteps(Option<Text>),
    MemoryPeaks(Option<Text>),
    ModuleMemory,
    LayoutStep(Text),
    Timers,
    Training,
    /// With its node where the time is stated: nodes store their rows on their own.
    Window(Text, Option<Text>),
    Curve(Arc<Curve>),
    User(u8),
}

impl Record {
    pub fn subject(&self) -> Subject<'_> {
        match self {
            Self::RankStep(step) => Subject::RankStep(step.config.as_deref(), step.rank),
            Self::MemoryPeak(peak) => Subject::MemoryPeak(peak.config.as_deref(), peak.rank),
            Self::ModuleMemory(peak) => Subject::ModuleMemory(&peak.module, peak.rank),
            Self::LayoutStep(step) => Subject::LayoutStep(&step.config),
            Self::Timer(timer) => Subject::Timer(&timer.name, timer.rank),
            Self::Transfer(transfer) => Subject::Transfer(&transfer.name, transfer.rank),
            Self::Progress(progress) => Subject::Progress(progress.rank),
            Self::Window(it) => Subject::Window(&it.name, it.node.as_deref(), it.rank, it.gpu.as_deref()),
            Self::Collective(point) => Subject::Collective(&point.curve, point.size_bytes),
            Self::User(value) => Subject::User(value.gauge, &value.labels),
        }
    }

    pub fn measurement(&self) -> Measurement {
        match self {
            Self::RankStep(step) => Measurement::RankSteps(step.config.clone()),
            Self::MemoryPeak(peak) => Measurement::MemoryPeaks(peak.config.clone()),
            Self::ModuleMemory(_) => Measurement::ModuleMemory,
            Self::LayoutStep(step) => Measurement::LayoutStep(step.config.clone()),
            Self::Timer(_) | Self::Transfer(_) => Measurement::Timers,
            Self::Progress(_) => Measurement::Training,
            Self::Window(window) => Measurement::Window(window.name.clone(), window.end.and(window.node.clone())),
            Self::Collective(point) => Measurement::Curve(point.curve.clone()),
            Self::User(value) => Measurement::User(value.gauge),
        }
    }

    /// A quick test, which may miss.
    fn is_of_one_run_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Collective(a), Self::Collective(b)) if Arc::ptr_eq(&a.curve, &b.curve) && a.repeat == b.repeat)
    }

    /// Which of its file's runs the record is from.
    pub fn repeat(&self) -> Repeat {
        match self {
            Self::Collective(point) => point.repeat,
            Self::Window(window) => Repeat::at(window.end),
            _ => Repeat::default(),
        }
    }
}

/// What a file's path or the config says about it. A file's own statement comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub ranks: Option<Text>,
    pub collective: Option<Text>,
    pub rank: Option<Text>,
    pub node: Option<Text>,
    pub config: Option<Text>,
    /// The header line of a table that has none.
    pub header: Option<Text>,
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

    /// Takes from `other` what is not known yet.
    pub fn complete(&mut self, other: &Self) {
        let Self { ranks, collective, rank, node, config, header } = self;
        let others = [&other.ranks, &other.collective, &other.rank, &other.node, &other.config, &other.header];
        for (own, other) in [ranks, collective, rank, node, config, header].into_iter().zip(others) {
            *own = own.take().or_else(|| other.clone());
        }
    }

    pub fn rank_number(&self) -> Option<u32> {
        self.rank.as_ref()?.parse().ok()
    }

    pub fn rank_count(&self) -> Option<u32> {
        self.ranks.as_ref()?.parse().ok().filter(|&count| count > 0)
    }
}
