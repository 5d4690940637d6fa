//! What one read of a device gives, in base units.

use std::sync::Arc;

use crate::record::Text;

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceId {
    pub sensor: &'static str,
    /// Absent for the node as a whole.
    pub name: Option<Text>,
    pub port: Option<Text>,
    /// The kind of fabric.
    pub link: Option<&'static str>,
}

impl DeviceId {
    pub fn whole(sensor: &'static str) -> Self {
        Self { sensor, name: None, port: None, link: None }
    }

    pub fn named(sensor: &'static str, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::whole(sensor) }
    }

    pub(super) fn is_gpu(&self) -> bool {
        matches!(self.sensor, "nvidia" | "amd")
    }
}

impl std::fmt::Display for DeviceId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sensor {}", self.sensor)?;
        self.name.iter().try_for_each(|name| write!(f, ", device {name}"))?;
        self.port.iter().try_for_each(|port| write!(f, ", port {port}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    GpuInfo,
    GpuSmActive,
    GpuTensorActive,
    GpuUtilization,
    GpuPower,
    GpuPowerLimit,
    GpuEnergy,
    GpuMemoryUsed,
    GpuMemorySize,
    GpuTemperature,
    GpuClock,
    GpuThrottled,
    GpuNvlinkBytes,
    GpuPcieBytes,
    GpuEccErrors,
    GpuXidErrors,
    GpuXidEvents,
    FabricTransmitted,
    FabricReceived,
    FabricErrors,
    FabricCongestion,
    DiskWritten,
    DiskRead,
    DiskBusy,
    CpuTime,
    CpuBusy,
    MemoryUsed,
    MemorySize,
    ClockState,
    ClockOffset,
    ClockErrorBound,
    ClockSynchronized,
}

/// Tells apart several values of one quantity on one device.
#[derive(Clone, Debug, PartialEq)]
pub enum Aspect {
    Only,
    Word(&'static str, &'static str),
    Labels(Arc<[(&'static str, Text)]>),
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// As it is now.
    Level(f64),
    /// The device's own mean over the last `seconds`.
    Mean { level: f64, seconds: f64 },
    /// A device counter, which may wrap or be reset, and what one count is worth.
    Count { raw: u64, unit: f64 },
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub quantity: Quantity,
    pub aspect: Aspect,
    pub value: Value,
}

/// Collects one device's measures, and passes over those that could not be read.
#[derive(Clone, Default)]
pub struct Measures(pub Vec<Measure>);

impl Measures {
    pub fn put(&mut self, quantity: Quantity, aspect: Aspect, value: Option<Value>) {
        self.0.extend(value.map(|value| Measure { quantity, aspect, value }));
    }

    pub fn level(&mut self, quantity: Quantity, level: Option<f64>) {
        self.put(quantity, Aspect::Only, level.map(Value::Level));
    }

    pub fn count(&mut self, quantity: Quantity, aspect: Aspect, raw: Option<u64>, unit: f64) {
        self.put(quantity, aspect, raw.map(|raw| Value::Count { raw, unit }));
    }

    /// A constant 1 that carries what is known about the device.
    pub fn info<const N: usize>(&mut self, quantity: Quantity, labels: [(&'static str, Option<String>); N]) {
        let known =
            labels.into_iter().filter_map(|(name, value)| Some((name, value.filter(|it| !it.is_empty())?.into())));
        self.put(quantity, Aspect::Labels(known.collect()), Some(Value::Level(1.0)));
    }

    pub fn add(&mut self, others: &Self) {
        self.0.extend_from_slice(&others.0);
    }
}
