//! What one node observed within one window, and the record that follows from it.

use serde::{Deserialize, Serialize};

use super::Millis;
use super::marks::{Seat, WindowId};
use crate::record::{Reading, Text, Window};
use crate::sensors::{Role, Sum, Track};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally(Vec<(Track, Sum)>);

impl Tally {
    /// This tally, and what the running sums gained from `before` to `after`.
    pub fn and(&self, tracks: &[Track], before: &[Sum], after: &[Sum]) -> Self {
        let mut all = self.clone();
        for (position, (track, sum)) in tracks.iter().zip(after).enumerate() {
            let gained = sum.plus(-1.0, before.get(position).copied().unwrap_or_default());
            match all.0.iter_mut().find(|(known, _)| known == track) {
                Some((_, sum)) => *sum = sum.plus(1.0, gained),
                None => all.0.push((track.clone(), gained)),
            }
        }
        all
    }

    fn of(&self, role: Role) -> impl Iterator<Item = (&Text, Sum)> {
        self.0.iter().filter(move |((known, _), _)| *known == role).map(|((_, name), sum)| (name, *sum))
    }

    /// Each device's mean over the time in which it was read.
    fn means(&self, role: Role) -> impl Iterator<Item = f64> {
        self.of(role).filter_map(|(_, sum)| sum.mean())
    }

    pub fn window(&self, id: &WindowId, seat: &Seat, until: Millis) -> Window {
        let counts = |role| average(self.of(role).map(|(_, sum)| sum.amount)).get();
        let samples = counts(Role::GpuSamples).or(counts(Role::HostSamples)).unwrap_or(0.0).max(0.0);
        let highest = |role, value: fn(Sum) -> Option<f64>| {
            let values = self.of(role).filter_map(|(name, sum)| Some((name.clone(), value(sum)?)));
            values.reduce(|best, next| if next.1 > best.1 { next } else { best })
        };
        let (busiest_disk, disk_rate) = highest(Role::DiskWrite, Sum::mean).unzip();
        let clock = highest(Role::ClockState, |sum| Some(sum.amount).filter(|&seconds| seconds > 0.0));
        let seconds = until.saturating_sub(id.start) as f64 / 1e3;
        // More samples than the span can hold mean that the clock was set back in it.
        let is_span_true = samples <= 1.2 * Window::NOMINAL_HERTZ * seconds + 5.0;
        Window {
            name: id.name.clone(),
            node: Some(seat.node.clone()),
            rank: seat.rank,
            participant: Some(seat.is_participant),
            sm_active: average(self.means(Role::SmActive)).map(|ratio| ratio.clamp(0.0, 1.0)),
            tensor_active: average(self.means(Role::TensorActive)).map(|ratio| ratio.clamp(0.0, 1.0)),
            power_watts: average(self.means(Role::Power)),
            fabric_bytes_per_second: self.means(Role::Fabric).reduce(|sum, rate| sum + rate).into(),
            busiest_disk,
            disk_write_bytes_per_second: disk_rate.into(),
            gpu_samples: samples.round().into(),
            sample_rate_hertz: is_span_true.then(|| samples / seconds).into(),
            clock_state: clock.map(|(state, _)| state),
            ..Window::default()
        }
    }
}

fn average(values: impl Iterator<Item = f64>) -> Reading {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (sum / count).into()
}
