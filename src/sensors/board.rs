//! Where samplers post what they read. Its lock is never held across a call to a device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::PERIOD;
use super::channel::{Channel, ChannelView, Sum};
use super::measure::{Aspect, DeviceId, Measure, Measures, Quantity};
use crate::record::Text;

/// A device whose read takes longer than this is down, and its values are withdrawn.
const HUNG_AFTER: Duration = Duration::from_secs(2);

/// What a running sum means to a telemetry window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    GpuSamples,
    HostSamples,
    SmActive,
    TensorActive,
    Power,
    Fabric,
    DiskWrite,
    ClockState,
}

/// A role, and the name of the device or the state that has it.
pub type Track = (Role, Text);

pub struct DeviceView {
    pub id: Arc<DeviceId>,
    pub is_up: bool,
    pub samples: u64,
    pub missed_samples: u64,
    pub read_seconds: f64,
    /// Empty while the device is down.
    pub channels: Vec<ChannelView>,
}

#[derive(Default)]
pub struct Board(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the name that stands in for each probe's devices until it has found them.
    probes: BTreeMap<Arc<DeviceId>, Probe>,
    devices: BTreeMap<Arc<DeviceId>, Device>,
    /// Only ever added to, so that a position keeps its meaning.
    tracks: Vec<(Track, Sum)>,
    is_stopping: bool,
}

#[derive(Default)]
struct Probe {
    reading_since: Option<Instant>,
    has_answered: bool,
    has_failed: bool,
    /// Whether it holds something that should be given back before the process ends.
    is_attached: bool,
    devices: Vec<Arc<DeviceId>>,
}

impl Probe {
    fn is_down(&self, now: Instant) -> bool {
        self.has_failed || self.reading_since.is_some_and(|since| since + HUNG_AFTER < now)
    }
}

struct Device {
    last_read: Range<Instant>,
    /// The probe whose latest read had it. After a reset, GPUs can swap probes.
    present_to: Option<Arc<DeviceId>>,
    was_up: bool,
    samples: u64,
    missed_samples: u64,
    missed_shown: u64,
    /// By what part of a period the last read was behind. A steady slow pace adds up to missed samples.
    lateness: f64,
    read_seconds: f64,
    sample_track: Option<usize>,
    channels: Vec<(Channel, Option<usize>)>,
}

impl Board {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false if the probe is known already.
    pub(super) fn enrol(&self, probe: &Arc<DeviceId>) -> bool {
        let mut state = self.lock();
        !state.probes.contains_key(probe) && state.probes.insert(probe.clone(), Probe::default()).is_none()
    }

    /// Returns false if sampling is to stop.
    pub(super) fn begin(&self, probe: &Arc<DeviceId>, now: Instant) -> bool {
        let mut state = self.lock();
        let goes_on = !state.is_stopping;
        let probe = state.probes.entry(probe.clone()).or_default();
        probe.reading_since = Some(now);
        probe.is_attached |= goes_on;
        goes_on
    }

    /// Ends a read. The probe's devices that are not among the `readings` are down.
    pub(super) fn post(&self, name: &Arc<DeviceId>, readings: &[(Arc<DeviceId>, Measures)], read: Range<Instant>) {
        let State { probes, devices, tracks, .. } = &mut *self.lock();
        let probe = probes.entry(name.clone()).or_default();
        (probe.reading_since, probe.has_answered, probe.has_failed) = (None, true, false);
        for id in probe.devices.drain(..) {
            devices.entry(id).and_modify(|device| device.leave(name));
        }
        probe.devices.extend(readings.iter().map(|(id, _)| id.clone()));
        let has_gpu_trouble = || probes.iter().any(|(id, probe)| id.is_gpu() && probe.is_down(read.end));
        for (id, measures) in readings {
            let device = devices.entry(id.clone()).or_insert_with(|| Device::new(id, measures, &read, tracks));
            device.take(id, measures, &read, tracks);
            // The host's samples stand in for the GPUs' only on a node that has none.
            if let Some(track) = device.sample_track.filter(|_| id.is_gpu() || !has_gpu_trouble()) {
                tracks[track].1.amount += 1.0;
            }
            device.present_to = Some(name.clone());
        }
    }

    /// Ends a probe's work for now, with a failure or because there was nothing to read.
    pub(super) fn detach(&self, name: &Arc<DeviceId>, has_failed: bool) {
        let State { probes, devices, .. } = &mut *self.lock();
        let probe = probes.entry(name.clone()).or_default();
        (probe.reading_since, probe.has_answered, probe.has_failed, probe.is_attached) =
            (None, true, has_failed, false);
        for id in &probe.devices {
            devices.entry(id.clone()).and_modify(|device| device.leave(name));
        }
    }

    pub fn view(&self, now: Instant) -> Vec<DeviceView> {
        let State { probes, devices, .. } = &mut *self.lock();
        let mut views: Vec<_> = devices.iter_mut().map(|(id, device)| device.view(id, now)).collect();
        for (id, probe) in probes.iter().filter(|(id, probe)| probe.devices.is_empty() && !devices.contains_key(*id)) {
            if probe.is_down(now) {
                let (id, channels) = (id.clone(), Vec::new());
                views.push(DeviceView { id, is_up: false, samples: 0, missed_samples: 0, read_seconds: 0.0, channels });
            }
        }
        views
    }

    /// The running sums, in the order of [`Self::tracks`].
    pub fn sums(&self) -> Vec<Sum> {
        self.lock().tracks.iter().map(|&(_, sum)| sum).collect()
    }

    pub fn tracks(&self) -> Vec<Track> {
        self.lock().tracks.iter().map(|(track, _)| track.clone()).collect()
    }

    /// Waits, but not for a device that hangs.
    pub fn await_first_samples(&self) {
        self.await_all(|probe| probe.has_answered);
    }

    /// Lets drivers be shut down in order. Being killed can freeze a GPU under MIG.
    pub fn stop(&self) {
        self.lock().is_stopping = true;
        self.await_all(|probe| !probe.is_attached);
    }

    fn await_all(&self, is_done: impl Fn(&Probe) -> bool) {
        let deadline = Instant::now() + 5 * PERIOD;
        while !self.lock().probes.values().all(&is_done) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn add_track(tracks: &mut Vec<(Track, Sum)>, role: Role, name: &str) -> usize {
    tracks.push(((role, name.into()), Sum::default()));
    tracks.len() - 1
}

impl Device {
    fn new(id: &DeviceId, measures: &Measures, read: &Range<Instant>, tracks: &mut Vec<(Track, Sum)>) -> Self {
        let role = measures.0.iter().find_map(|measure| match measure.quantity {
            Quantity::GpuInfo => Some(Role::GpuSamples),
            // The one sensor that every node has.
            Quantity::ClockState => Some(Role::HostSamples),
            _ => None,
        });
        Self {
            last_read: read.clone(),
            present_to: None,
            was_up: true,
            samples: 0,
            missed_samples: 0,
            missed_shown: 0,
            lateness: 0.0,
            read_seconds: 0.0,
            sample_track: role.map(|role| add_track(tracks, role, id.name.as_deref().unwrap_or_default())),
            channels: Vec::new(),
        }
    }

    fn take(&mut self, id: &DeviceId, measures: &Measures, read: &Range<Instant>, tracks: &mut Vec<(Track, Sum)>) {
        let missed = self.missed_until(read.start);
        self.missed_samples += missed;
        self.lateness = (self.periods_until(read.start) - 1.0 - missed as f64).max(-0.5);
        self.last_read = read.clone();
        self.samples += 1;
        self.read_seconds += (read.end - read.start).as_secs_f64();
        for measure in &measures.0 {
            let is_its = |channel: &Channel| channel.quantity == measure.quantity && channel.aspect == measure.aspect;
            let position = self.channels.iter().position(|(channel, _)| is_its(channel)).unwrap_or_else(|| {
                let track = track_of(id, measure).map(|(role, name)| add_track(tracks, role, &name));
                self.channels.push((Channel::new(measure), track));
                self.channels.len() - 1
            });
            let (channel, track) = &mut self.channels[position];
            let observed = channel.take(measure.value, read);
            if let Some((_, sum)) = track.map(|track| &mut tracks[track]) {
                *sum = sum.plus(1.0, observed);
            }
        }
    }

    fn leave(&mut self, probe: &Arc<DeviceId>) {
        self.present_to.take_if(|own| own == probe);
    }

    /// A sample is missed once the one after it is half due.
    fn missed_until(&self, now: Instant) -> u64 {
        (self.periods_until(now) - 0.5).max(0.0) as u64
    }

    fn periods_until(&self, now: Instant) -> f64 {
        self.lateness + (now - self.last_read.start).div_duration_f64(PERIOD)
    }

    fn view(&mut self, id: &Arc<DeviceId>, now: Instant) -> DeviceView {
        let is_up = self.present_to.is_some() && now <= self.last_read.end + HUNG_AFTER;
        match (std::mem::replace(&mut self.was_up, is_up), is_up) {
            (true, false) if self.present_to.is_some() => warn!("{id}: does not answer"),
            (true, false) => warn!("{id}: down"),
            (false, true) => info!("{id}: up again"),
            _ => {}
        }
        // A slow read may yet turn out to have begun in time, but a counter must not fall.
        self.missed_shown = self.missed_shown.max(self.missed_samples + if is_up { 0 } else { self.missed_until(now) });
        let channels =
            self.channels.iter().filter(|_| is_up).filter_map(|(channel, _)| channel.view(self.last_read.end));
        DeviceView {
            id: id.clone(),
            is_up,
            samples: self.samples,
            missed_samples: self.missed_shown,
            read_seconds: self.read_seconds,
            channels: channels.collect(),
        }
    }
}

fn track_of(id: &DeviceId, measure: &Measure) -> Option<(Role, String)> {
    let name = id.name.as_deref().unwrap_or_default();
    Some(match (measure.quantity, &measure.aspect) {
        (Quantity::GpuSmActive, _) => (Role::SmActive, name.into()),
        (Quantity::GpuTensorActive, _) => (Role::TensorActive, name.into()),
        (Quantity::GpuPower, _) => (Role::Power, name.into()),
        (Quantity::DiskWritten, _) => (Role::DiskWrite, name.into()),
        (Quantity::FabricTransmitted, _) => (Role::Fabric, format!("{id}, out")),
        (Quantity::FabricReceived, _) => (Role::Fabric, format!("{id}, in")),
        (Quantity::ClockState, Aspect::Word(_, state)) => (Role::ClockState, (*state).into()),
        _ => return None,
    })
}
