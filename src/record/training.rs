//! What training jobs measure. Times are in seconds.

use std::sync::Arc;

use super::{Reading, Spread, Text, UnixSeconds};

/// One rank's share of one training step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankStep {
    pub config: Option<Text>,
    pub rank: Option<u32>,
    /// The pipeline stage, where a file states it.
    pub stage: Option<u16>,
    pub step: Reading,
    pub compute: Reading,
    pub exposed_communication: Reading,
    pub idle: Reading,
    pub overlap: Reading,
    pub bubble: Reading,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryPeak {
    pub config: Option<Text>,
    pub rank: Option<u32>,
    pub allocated_bytes: Reading,
    pub reserved_bytes: Reading,
}

/// The most memory that one part of a rank's software had reserved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleMemory {
    pub rank: Option<u32>,
    pub module: Text,
    pub bytes: Reading,
}

/// The step time of a whole layout, where a file states it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayoutStep {
    pub config: Text,
    pub seconds: Reading,
}

/// One named timer: a rank's over its steps or, without a rank, that of the job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timer {
    pub rank: Option<u32>,
    pub name: Text,
    pub spread: Spread,
    pub last: Reading,
    pub samples: Option<u32>,
    pub slowest_step: Option<u32>,
}

/// What one rank sent or received under one name, summed over its steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub rank: u32,
    pub name: Text,
    pub bytes: Reading,
}

/// A job's latest progress line. Tokens and flops are per device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub rank: Option<u32>,
    pub iteration: Option<u64>,
    pub target: Option<u64>,
    pub step_seconds: Reading,
    pub loss: Reading,
    pub tokens_per_second: Reading,
    pub flops_per_second: Reading,
    pub mfu: Reading,
    /// As stated in the latest progress line, or in a start of the job since.
    pub time: Option<UnixSeconds>,
    /// Whether the log says that the job ended on purpose.
    pub has_ended: bool,
    pub pace: Pace,
}

impl Progress {
    /// Without warm-up and checkpoints, once there are lines enough to tell.
    pub fn usual_step_seconds(&self) -> Reading {
        if self.pace.is_per_step { self.pace.recent.or(self.step_seconds) } else { self.step_seconds }
    }
}

/// How fast a job has been going, as a cost: seconds per step where those are printed, else per token.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    pub is_per_step: bool,
    /// Costs at other batch sizes are not comparable.
    pub batch_size: Option<u64>,
    /// The cost a third of the way up among the latest lines, once warm-up is over.
    pub recent: Reading,
    /// The medians of blocks of lines from all over the time before.
    pub earlier: Arc<[Reading]>,
    /// Since the job last started.
    pub lines: u64,
    pub seconds_between_lines: Reading,
}
