//! SM and tensor activity, and link traffic, from GPM on Hopper and newer GPUs.

use std::time::{Duration, Instant};

use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::gpm_metrics_get;
use nvml_wrapper::{Device, GpmSample};

use super::calls::Calls;
use crate::sensors::measure::{Aspect, Measures, Quantity, Value};

/// NVIDIA calls readings invalid unless their two samples are more than 100 ms apart.
const MIN_SPACING: Duration = Duration::from_micros(100_050);

const MIB: f64 = 1024.0 * 1024.0;
const SENT: Aspect = Aspect::Word("direction", "transmit");
const RECEIVED: Aspect = Aspect::Word("direction", "receive");

/// Each with how many of its units make a base unit, and the most that can be true.
const METRICS: [(GpmMetricId, Quantity, Aspect, f64, f64); 6] = [
    (GpmMetricId::SmUtil, Quantity::GpuSmActive, Aspect::Only, 100.0, 1.0),
    (GpmMetricId::AnyTensorUtil, Quantity::GpuTensorActive, Aspect::Only, 100.0, 1.0),
    (GpmMetricId::PcieTxPerSec, Quantity::GpuPcieBytes, SENT, 1.0 / MIB, 1e13),
    (GpmMetricId::PcieRxPerSec, Quantity::GpuPcieBytes, RECEIVED, 1.0 / MIB, 1e13),
    (GpmMetricId::NvlinkTotalTxPerSec, Quantity::GpuNvlinkBytes, SENT, 1.0 / MIB, 1e14),
    (GpmMetricId::NvlinkTotalRxPerSec, Quantity::GpuNvlinkBytes, RECEIVED, 1.0 / MIB, 1e14),
];

/// A busy GPU can read a little over 100%.
const OVERSHOOT: f64 = 1.05;

#[derive(Default)]
pub struct Activity<'nvml> {
    /// With the time at which the call for it returned.
    previous: Option<(GpmSample<'nvml>, Instant)>,
}

impl<'nvml> Activity<'nvml> {
    pub fn next_read(&self) -> Option<Instant> {
        self.previous.as_ref().map(|(_, taken)| *taken + MIN_SPACING)
    }

    /// The first call gives nothing: a reading takes two samples.
    pub fn read(&mut self, device: &Device<'nvml>, calls: &mut Calls, measures: &mut Measures) {
        let Some(sample) = calls.make("gpm sample", || device.gpm_sample()) else { return };
        let taken = Instant::now();
        if let Some((previous, then)) = &self.previous {
            let ids = METRICS.map(|(id, ..)| id);
            let results = calls.make("gpm metrics", || gpm_metrics_get(device.nvml(), previous, &sample, &ids));
            let seconds = (taken - *then).as_secs_f64();
            for (result, (_, quantity, aspect, per_unit, most)) in results.into_iter().flatten().zip(METRICS) {
                let level = result.ok().map(|metric| metric.value / per_unit);
                let level = level.filter(|level| (0.0..=most * OVERSHOOT).contains(level));
                measures.put(quantity, aspect, level.map(|level| Value::Mean { level: level.min(most), seconds }));
            }
        }
        self.previous = Some((sample, taken));
    }
}
