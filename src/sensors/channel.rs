//! One quantity of one device over time: its latest value, its time-weighted total and its recent peak.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::measure::{Aspect, Measure, Quantity, Value};

/// Peaks cover this much of the past, so that any scrape interval up to it misses no burst.
const PEAK_SPAN: Duration = Duration::from_secs(60);

/// Across a longer gap between samples, nothing is known about a level.
const MAX_GAP_SECONDS: f64 = 1.0;

/// A fall of a counter is a 32-bit wrap if it implies no more than this many times the recent peak rate.
const PLAUSIBLE_WRAP: f64 = 2.0;

/// After a true reset, a count below this is soon reached again. Its fall was a glitch only if it was this brief.
const SMALL_COUNT: u64 = 1000;
const GLITCH: Duration = Duration::from_secs(10);

/// An amount, and the time over which it was seen to add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub amount: f64,
    pub seconds: f64,
}

impl Sum {
    /// Adds `other` times `weight`.
    pub fn plus(self, weight: f64, other: Self) -> Self {
        Self { amount: self.amount + weight * other.amount, seconds: self.seconds + weight * other.seconds }
    }

    pub fn mean(self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.amount / self.seconds)
    }
}

#[derive(Clone, Debug)]
pub struct ChannelView {
    pub quantity: Quantity,
    pub aspect: Aspect,
    /// A level, or a counter's rate.
    pub latest: Option<f64>,
    pub total: f64,
    pub peak: Option<f64>,
}

pub struct Channel {
    pub quantity: Quantity,
    pub aspect: Aspect,
    latest: Option<f64>,
    total: f64,
    /// Falling from front to back: each is the highest since its time.
    peaks: VecDeque<(Instant, f64)>,
    last_read: Option<Range<Instant>>,
    last_count: Option<u64>,
    /// The count before a fall, in case the fall was a glitch and the counter comes back.
    before_fall: Option<(u64, Instant)>,
}

impl Channel {
    pub fn new(measure: &Measure) -> Self {
        let (quantity, aspect, peaks) = (measure.quantity, measure.aspect.clone(), VecDeque::new());
        Self { quantity, aspect, latest: None, total: 0.0, peaks, last_read: None, last_count: None, before_fall: None }
    }

    /// Takes a value that was read some time within `read`. Returns what was observed since the previous one.
    pub fn take(&mut self, value: Value, read: &Range<Instant>) -> Sum {
        let previous = self.last_read.replace(read.clone());
        let seconds = previous.as_ref().map_or(0.0, |previous| (read.end - previous.end).as_secs_f64());
        // A rate is taken over the longest span it can have had, so that a delayed read makes no spike.
        let longest = previous.map_or(0.0, |previous| (read.end - previous.start).as_secs_f64());
        let (latest, step) = match value {
            Value::Level(level) => {
                let seconds = if seconds <= MAX_GAP_SECONDS { seconds } else { 0.0 };
                (Some(level), Sum { amount: level * seconds, seconds })
            }
            Value::Mean { level, seconds } => (Some(level), Sum { amount: level * seconds, seconds }),
            Value::Count { raw, unit } => match self.increase(raw, unit, longest, read.end) {
                Some(amount) => (Some(amount / longest), Sum { amount, seconds }),
                None => (None, Sum::default()),
            },
        };
        self.total += step.amount;
        self.latest = latest.filter(|latest| latest.is_finite());
        if let Some(latest) = self.latest {
            while self.peaks.back().is_some_and(|&(_, peak)| peak <= latest) {
                self.peaks.pop_back();
            }
            self.peaks.push_back((read.end, latest));
        }
        while self.peaks.front().is_some_and(|&(at, _)| at + PEAK_SPAN < read.end) {
            self.peaks.pop_front();
        }
        if longest <= MAX_GAP_SECONDS { step } else { Sum::default() }
    }

    /// Nothing for the first count, and for a reset.
    fn increase(&mut self, raw: u64, unit: f64, seconds: f64, now: Instant) -> Option<f64> {
        let Some(last) = self.last_count.replace(raw) else {
            self.total = raw as f64 * unit;
            return None;
        };
        if let Some(rise) = raw.checked_sub(last) {
            let is_glitch = |&(before, fell): &(u64, Instant)| before >= SMALL_COUNT || now < fell + GLITCH;
            let before = self.before_fall.take_if(|_| rise > 0).filter(is_glitch);
            let resumed = before.and_then(|(before, _)| raw.checked_sub(before));
            self.total += resumed.map_or(0.0, |missed| missed as f64 * unit);
            return resumed.is_none().then_some(rise as f64 * unit);
        }
        let wrapped = u32::try_from(last).ok().map(|last| f64::from((raw as u32).wrapping_sub(last)) * unit);
        let peak = self.peaks.front().map_or(0.0, |&(_, peak)| peak);
        let wrapped = wrapped.filter(|&amount| amount <= PLAUSIBLE_WRAP * peak * seconds);
        self.before_fall = wrapped.is_none().then_some((last, now));
        wrapped
    }

    /// Nothing unless the channel had a value in the read that ended at `last_read`.
    pub fn view(&self, last_read: Instant) -> Option<ChannelView> {
        self.last_read.as_ref().filter(|read| read.end == last_read)?;
        let (aspect, peak) = (self.aspect.clone(), self.peaks.front().map(|&(_, peak)| peak));
        Some(ChannelView { quantity: self.quantity, aspect, latest: self.latest, total: self.total, peak })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds values at the given tenths of a second, and returns the total and the peak.
    fn feed(values: impl IntoIterator<Item = (u32, Value)>) -> (f64, Option<f64>) {
        let measure = Measure { quantity: Quantity::DiskRead, aspect: Aspect::Only, value: Value::Level(0.0) };
        let (mut channel, start) = (Channel::new(&measure), Instant::now());
        let mut at = start;
        for (tick, value) in values {
            at = start + crate::sensors::PERIOD * tick;
            channel.take(value, &(at..at));
        }
        let view = channel.view(at).unwrap();
        ((view.total * 1e6).round() / 1e6, view.peak.map(f64::round))
    }

    fn counts(raws: &[u64]) -> (f64, Option<f64>) {
        feed((0..).zip(raws.iter().map(|&raw| Value::Count { raw, unit: 1.0 })))
    }

    #[test]
    fn a_wrap_is_bridged() {
        let top = 1 << 32;
        assert_eq!(counts(&[top - 150, top - 50, 50, 150]), (top as f64 + 150.0, Some(1000.0)));
    }

    #[test]
    fn resets_and_glitches_make_no_spike() {
        assert_eq!(counts(&[5000, 5100, 7, 107]), (5200.0, Some(1000.0)));
        assert_eq!(counts(&[4_000_000_000, 4_000_000_100, 0, 100]), (4_000_000_200.0, Some(1000.0)));
        assert_eq!(counts(&[5000, 5100, 0, 0, 5400, 5500]), (5500.0, Some(1000.0)));
    }

    #[test]
    fn an_error_that_comes_again_after_a_reset_counts_again() {
        let total = |count, back_at| {
            feed([(0, count), (1, 0), (back_at, count)].map(|(at, raw)| (at, Value::Count { raw, unit: 1.0 }))).0
        };
        assert_eq!((total(1, 600), total(1, 50), total(1 << 40, 600)), (2.0, 1.0, (1u64 << 40) as f64));
    }

    #[test]
    fn a_burst_stays_in_the_peak_for_its_span() {
        let burst = |ticks| feed((0..ticks).map(|tick| (tick, Value::Level(if tick == 5 { 700.0 } else { 100.0 }))));
        assert_eq!(burst(601), (6060.0, Some(700.0)));
        assert_eq!(burst(607).1, Some(100.0));
    }

    #[test]
    fn a_level_is_not_carried_across_a_gap_but_a_count_is() {
        assert_eq!(feed([(0, 10.0), (1, 10.0), (100, 10.0)].map(|(at, level)| (at, Value::Level(level)))).0, 1.0);
        assert_eq!(
            feed([(0, 0), (100, 500)].map(|(at, raw)| (at, Value::Count { raw, unit: 2.0 }))),
            (1000.0, Some(100.0))
        );
    }

    #[test]
    fn a_read_that_was_held_up_makes_no_spike() {
        let count = |raw| Value::Count { raw, unit: 1.0 };
        let mut channel =
            Channel::new(&Measure { quantity: Quantity::DiskRead, aspect: Aspect::Only, value: count(0) });
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs_f64(seconds);
        for (raw, read) in [(0, at(0.0)..at(0.0)), (10, at(0.1)..at(10.0)), (1010, at(10.1)..at(10.1))] {
            channel.take(count(raw), &read);
        }
        assert_eq!(channel.view(at(10.1)).unwrap().peak, Some(100.0));
    }
}
