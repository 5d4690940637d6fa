//! Telemetry over a named span of time.

use super::{Reading, Text, UnixSeconds};

/// One node's telemetry, or one GPU's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub name: Text,
    pub node: Option<Text>,
    pub rank: Option<u32>,
    pub gpu: Option<Text>,
    pub participant: Option<bool>,
    pub sm_active: Reading,
    pub tensor_active: Reading,
    pub utilization: Reading,
    pub utilization_peak: Reading,
    pub memory_peak_bytes: Reading,
    pub memory_size_bytes: Reading,
    pub power_watts: Reading,
    pub fabric_bytes_per_second: Reading,
    pub busiest_disk: Option<Text>,
    pub disk_write_bytes_per_second: Reading,
    pub gpu_samples: Reading,
    pub sample_rate_hertz: Reading,
    /// The rate that the collector kept while it ran, if that is not the nominal one.
    pub own_hertz: Reading,
    pub clock_state: Option<Text>,
    pub end: Option<UnixSeconds>,
}

impl Window {
    /// The rate at which collectors are meant to sample.
    pub const NOMINAL_HERTZ: f64 = 10.0;

    /// The share of the expected samples that were taken.
    pub fn coverage(&self) -> Reading {
        self.sample_rate_hertz.map(|hertz| (hertz / self.own_hertz.get().unwrap_or(Self::NOMINAL_HERTZ)).min(1.0))
    }
}
