//! The sampling of one GPU.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::bitmasks::event::EventTypes;
use nvml_wrapper::enum_wrappers::device::{Clock, EccCounter, MemoryError, TemperatureSensor};
use nvml_wrapper::enums::event::XidError;
use nvml_wrapper::sys_exports::field_id::{
    NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, NVML_FI_DEV_POWER_INSTANT,
};
use nvml_wrapper::{Device, EventSet, Nvml};
use tracing::warn;

use super::activity::Activity;
use super::calls::{Calls, field};
use super::{Driver, SENSOR};
use crate::sensors::measure::{Aspect, DeviceId, Measures, Quantity, Value};
use crate::sensors::retry::Slow;
use crate::sensors::sampler::{Ended, Failure, Sampler};

const THROTTLE_REASONS: [(ThrottleReasons, &str); 7] = [
    (ThrottleReasons::SW_POWER_CAP, "sw_power_cap"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "sw_thermal"),
    (ThrottleReasons::HW_SLOWDOWN, "hw_slowdown"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "hw_thermal"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "hw_power_brake"),
    (ThrottleReasons::SYNC_BOOST, "sync_boost"),
    (ThrottleReasons::APPLICATIONS_CLOCKS_SETTING, "clocks_setting"),
];

const GPU_SCOPE: u32 = 0;
const ALL_LINKS: u32 = u32::MAX;
const MAX_EVENTS_PER_READ: usize = 100;

/// What outlasts a failure of the GPU.
pub struct Gpu {
    index: u32,
    /// Counts by UUID and code: after a reset, another GPU may have this index.
    xids: BTreeMap<String, BTreeMap<u64, u64>>,
    /// Once it has answered, the GPU's own counter is never replaced by an estimate.
    has_energy_counter: bool,
}

impl Gpu {
    pub fn new(index: u32) -> Self {
        Self { index, xids: BTreeMap::new(), has_energy_counter: false }
    }

    pub(super) fn sample(&mut self, sampler: &mut Sampler, driver: &Driver, nvml: &Nvml) -> Ended {
        let device = nvml.device_by_index(self.index)?;
        let uuid = device.uuid()?;
        let id = Arc::new(DeviceId::named(SENSOR, &uuid));
        let mut info = Measures::default();
        let (model, slot) = (device.name().ok(), device.pci_info().ok().map(|pci| pci.bus_id));
        let index = Some(self.index.to_string());
        info.info(
            Quantity::GpuInfo,
            [("vendor", Some(SENSOR.into())), ("model", model), ("pci_bus_id", slot), ("index", index)],
        );
        let events = nvml.create_event_set().ok();
        let events = events.and_then(|set| device.register_events(EventTypes::CRITICAL_XID_ERROR, set).ok());
        let xids = self.xids.entry(uuid).or_default();

        let (mut calls, mut activity, mut slow) = (Calls::new(id.clone()), Activity::default(), Slow::every(1));
        let mut has_gpm = false;
        loop {
            calls.now = sampler.wait()?;
            driver.check_wanted()?;
            let mut measures = Measures::default();
            has_gpm = has_gpm || calls.make("gpm support", || device.gpm_support()) == Some(true);
            if has_gpm {
                activity.read(&device, &mut calls, &mut measures);
                activity.next_read().inspect(|&earliest| sampler.not_before(earliest));
            }
            read_fast(&device, &mut calls, &mut self.has_energy_counter, &mut measures);
            let is_silent = measures.0.is_empty();
            measures.add(slow.get(calls.now, |measures| {
                measures.add(&info);
                read_slow(&device, &mut calls, has_gpm, measures);
                if let Some(events) = &events {
                    read_xids(&id, events, xids, measures);
                }
            }));
            if is_silent || calls.fatal.is_some() {
                // The Xid that explains the loss is logged, and counted for when the GPU is back.
                events.inspect(|events| read_xids(&id, events, xids, &mut measures));
                return Err(calls.fatal.map_or(Failure::Broken("every NVML call fails".into()), Failure::from));
            }
            sampler.post(&[(id.clone(), measures)]);
        }
    }
}

fn read_fast(device: &Device<'_>, calls: &mut Calls, has_energy_counter: &mut bool, measures: &mut Measures) {
    // The plain call is a one-second mean on Ampere and newer, but instant on GPUs too old for the field.
    let instant = calls.make("instant power", || field(device, NVML_FI_DEV_POWER_INSTANT, GPU_SCOPE));
    let milliwatts =
        instant.or_else(|| calls.make("power", || device.power_usage()).filter(|&raw| raw != u32::MAX).map(u64::from));
    let watts = milliwatts.map(|milliwatts| milliwatts as f64 / 1e3);
    measures.level(Quantity::GpuPower, watts);
    let millijoules = calls.make("energy", || device.total_energy_consumption()).filter(|&raw| raw != u64::MAX);
    *has_energy_counter |= millijoules.is_some();
    measures.count(Quantity::GpuEnergy, Aspect::Only, millijoules, 1e-3);
    measures.level(Quantity::GpuEnergy, watts.filter(|_| !*has_energy_counter));

    let percent = calls.make("utilization", || device.utilization_rates()).map(|rates| rates.gpu);
    measures.level(Quantity::GpuUtilization, percent.filter(|&percent| percent <= 100).map(|it| f64::from(it) / 100.0));
    if let Some(memory) = calls.make("memory", || device.memory_info()).filter(|memory| memory.used <= memory.total) {
        measures.level(Quantity::GpuMemoryUsed, Some(memory.used as f64));
        measures.level(Quantity::GpuMemorySize, Some(memory.total as f64));
    }
    if let Some(reasons) = calls.make("throttle reasons", || device.current_throttle_reasons()) {
        for (flag, reason) in THROTTLE_REASONS {
            let level = Value::Level(reasons.contains(flag).into());
            measures.put(Quantity::GpuThrottled, Aspect::Word("reason", reason), Some(level));
        }
    }
}

fn read_slow(device: &Device<'_>, calls: &mut Calls, has_gpm: bool, measures: &mut Measures) {
    let level =
        |raw: Option<u32>, unit: f64| raw.filter(|&raw| raw != u32::MAX).map(|raw| Value::Level(f64::from(raw) * unit));
    let celsius = calls.make("temperature", || device.temperature(TemperatureSensor::Gpu));
    measures.put(Quantity::GpuTemperature, Aspect::Word("place", "gpu"), level(celsius, 1.0));
    let limit = calls.make("power limit", || device.enforced_power_limit());
    measures.put(Quantity::GpuPowerLimit, Aspect::Only, level(limit, 1e-3));
    for (clock, name) in [(Clock::SM, "sm"), (Clock::Memory, "memory")] {
        let megahertz = calls.make(if name == "sm" { "sm clock" } else { "memory clock" }, || device.clock_info(clock));
        measures.put(Quantity::GpuClock, Aspect::Word("clock", name), level(megahertz, 1e6));
    }
    for (error, kind) in [(MemoryError::Corrected, "corrected"), (MemoryError::Uncorrected, "uncorrected")] {
        let count =
            calls.make(kind, || device.total_ecc_errors(error, EccCounter::Volatile)).filter(|&raw| raw != u64::MAX);
        measures.count(Quantity::GpuEccErrors, Aspect::Word("kind", kind), count, 1.0);
    }
    let links =
        [(NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, "transmit"), (NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, "receive")];
    for (id, direction) in links.into_iter().filter(|_| !has_gpm) {
        let kibibytes = calls.make(direction, || field(device, id, ALL_LINKS));
        measures.count(Quantity::GpuNvlinkBytes, Aspect::Word("direction", direction), kibibytes, 1024.0);
    }
}

fn read_xids(gpu: &DeviceId, events: &EventSet<'_>, xids: &mut BTreeMap<u64, u64>, measures: &mut Measures) {
    for event in std::iter::from_fn(|| events.wait(0).ok()).take(MAX_EVENTS_PER_READ) {
        let code = match event.event_data {
            Some(XidError::Value(code)) => code,
            // NVML's own number for an Xid that it does not know.
            Some(XidError::Unknown) => 999,
            None => continue,
        };
        let count = xids.entry(code).or_default();
        *count += 1;
        // A faulty kernel can raise one Xid without end.
        if count.is_power_of_two() {
            warn!("{gpu}: Xid {code}, number {count} of that code");
        }
    }
    measures.count(Quantity::GpuXidEvents, Aspect::Only, Some(xids.values().sum()), 1.0);
    for (code, &count) in xids.iter() {
        measures.count(
            Quantity::GpuXidErrors,
            Aspect::Labels([("xid", code.to_string().into())].into()),
            Some(count),
            1.0,
        );
    }
}
