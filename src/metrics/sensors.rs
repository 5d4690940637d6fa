//! Live readings and open windows, to series.

use super::results::window_series;
use super::{Metric, Sample};
use crate::record::Text;
use crate::sensors::{Aspect, DeviceView, Quantity};
use crate::windows::Status;

/// The metrics for a quantity's time-weighted total, its latest value and its recent peak.
fn metrics(quantity: Quantity) -> [Option<Metric>; 3] {
    use {Metric as M, Quantity as Q};
    let (total, latest) = (|metric| [Some(metric), None, None], |metric| [None, Some(metric), None]);
    match quantity {
        Q::GpuInfo => latest(M::GpuInfo),
        Q::GpuSmActive => [M::GpuSmActiveTime, M::GpuSmActive, M::GpuSmActivePeak].map(Some),
        Q::GpuTensorActive => [M::GpuTensorActiveTime, M::GpuTensorActive, M::GpuTensorActivePeak].map(Some),
        Q::GpuUtilization => [Some(M::GpuUtilizationTime), Some(M::GpuUtilization), None],
        Q::GpuPower => [None, Some(M::GpuPower), Some(M::GpuPowerPeak)],
        Q::GpuPowerLimit => latest(M::GpuPowerLimit),
        Q::GpuEnergy => total(M::GpuEnergy),
        Q::GpuMemoryUsed => [None, Some(M::GpuMemoryUsed), Some(M::GpuMemoryPeak)],
        Q::GpuMemorySize => latest(M::GpuMemorySize),
        Q::GpuTemperature => latest(M::GpuTemperature),
        Q::GpuClock => latest(M::GpuClock),
        Q::GpuThrottled => total(M::GpuThrottled),
        Q::GpuNvlinkBytes => total(M::GpuNvlinkBytes),
        Q::GpuPcieBytes => total(M::GpuPcieBytes),
        Q::GpuEccErrors => total(M::GpuEccErrors),
        Q::GpuXidErrors => total(M::GpuXidErrors),
        Q::GpuXidEvents => total(M::GpuXidEvents),
        Q::FabricTransmitted => [Some(M::FabricTransmitted), None, Some(M::FabricTransmitPeak)],
        Q::FabricReceived => [Some(M::FabricReceived), None, Some(M::FabricReceivePeak)],
        Q::FabricErrors => total(M::FabricErrors),
        Q::FabricCongestion => total(M::FabricCongestion),
        Q::DiskWritten => [Some(M::DiskWritten), None, Some(M::DiskWritePeak)],
        Q::DiskRead => [Some(M::DiskRead), None, Some(M::DiskReadPeak)],
        Q::DiskBusy => total(M::DiskBusy),
        Q::CpuTime => total(M::HostCpuTime),
        Q::CpuBusy => [None, None, Some(M::HostCpuPeak)],
        Q::MemoryUsed => [None, Some(M::HostMemoryUsed), Some(M::HostMemoryPeak)],
        Q::MemorySize => latest(M::HostMemorySize),
        Q::ClockState => latest(M::ClockState),
        Q::ClockOffset => latest(M::ClockOffset),
        Q::ClockErrorBound => latest(M::ClockErrorBound),
        Q::ClockSynchronized => latest(M::ClockSynchronized),
    }
}

pub fn sensor_samples(node: &Text, devices: Vec<DeviceView>) -> Vec<Sample> {
    let mut samples = Vec::new();
    for device in devices {
        let identity = [
            ("node", Some(node.clone())),
            ("device", device.id.name.clone()),
            ("port", device.id.port.clone()),
            ("link", device.id.link.map(Text::from)),
        ];
        let identity: Vec<_> = identity.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let sample = |metric, value| Sample { metric, labels: identity.clone(), value };
        let health = [
            (Metric::SensorUp, device.is_up.into()),
            (Metric::SensorSamples, device.samples as f64),
            (Metric::SensorMissedSamples, device.missed_samples as f64),
            (Metric::SensorReadTime, device.read_seconds),
        ];
        samples.extend(health.map(|(metric, value)| sample(metric, value).with("sensor", device.id.sensor)));
        for channel in device.channels {
            let values = metrics(channel.quantity).into_iter().zip([Some(channel.total), channel.latest, channel.peak]);
            for mut sample in values.filter_map(|(metric, value)| Some(sample(metric?, value?))) {
                match &channel.aspect {
                    Aspect::Only => {}
                    Aspect::Word(name, value) => sample.labels.push((name, (*value).into())),
                    Aspect::Labels(labels) => sample.labels.extend_from_slice(labels),
                }
                samples.push(sample);
            }
        }
    }
    samples
}

pub fn window_samples(node: &Text, status: &Status) -> Vec<Sample> {
    let health =
        [(Metric::WindowsFolderUp, status.is_folder_up.into()), (Metric::WindowsUnstored, status.unstored as f64)];
    let mut samples = health.map(|(metric, value)| Sample::new(metric, value).with("node", node.clone())).to_vec();
    status.open.iter().for_each(|window| window_series(window, &mut samples));
    samples
}
