//! The sensors' running sums over the last hour, so that a mark seen late still gets its samples.

use std::collections::VecDeque;

use super::Millis;
use crate::sensors::Sum;

/// Entries are kept at the sampling rate for this long, then one a second.
const DETAILED: Millis = 120 * 1000;
const KEPT: Millis = 3600 * 1000;

type Entry = (Millis, Vec<Sum>);

#[derive(Default)]
pub struct History {
    thinned: VecDeque<Entry>,
    detailed: VecDeque<Entry>,
}

impl History {
    pub fn push(&mut self, now: Millis, sums: Vec<Sum>) {
        // After the clock is set back, the times ahead of it will come again.
        for entries in [&mut self.detailed, &mut self.thinned] {
            entries.truncate(entries.partition_point(|(at, _)| *at < now));
        }
        self.detailed.push_back((now, sums));
        // The newest old entry stays, to show where a gap began.
        while self.detailed.get(1).is_some_and(|(at, _)| at + DETAILED < now) {
            let (old, next) = (self.detailed.pop_front(), self.detailed[0].0);
            self.thinned.extend(old.filter(|_| self.thinned.back().is_none_or(|(last, _)| next > last + 1000)));
        }
        while self.thinned.get(1).is_some_and(|(at, _)| at + KEPT < now) {
            self.thinned.pop_front();
        }
    }

    /// The sums as they stood at a time, or the oldest known. Nothing if that time is yet to come.
    pub fn at(&self, time: Millis) -> Option<Vec<Sum>> {
        let entries = || self.thinned.iter().chain(&self.detailed);
        let (until, later) = entries().find(|(at, _)| *at >= time)?;
        let Some((from, earlier)) = entries().rev().find(|(at, _)| *at < time) else { return Some(later.clone()) };
        let share = (time - from) as f64 / (until - from) as f64;
        let earlier = earlier.iter().copied().chain(std::iter::repeat(Sum::default()));
        Some(earlier.zip(later).map(|(earlier, later)| earlier.plus(share, later.plus(-1.0, earlier))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(history: &History, time: Millis) -> Option<f64> {
        history.at(time).map(|sums| sums[0].amount)
    }

    #[test]
    fn an_hour_is_kept_in_bounded_space_and_a_gap_stays_a_gap() {
        let mut history = History::default();
        let ticks = (0..72_000).filter(|tick| !(50_005..60_000).contains(tick));
        for (count, tick) in ticks.enumerate() {
            history.push(tick * 100, vec![Sum { amount: count as f64, seconds: 0.0 }]);
        }
        assert!(history.thinned.len() + history.detailed.len() < 5000);
        assert_eq!(samples(&history, 4_000_050), Some(40_000.5));
        assert!(samples(&history, 5_999_000).unwrap() - samples(&history, 5_001_000).unwrap() <= 1.0);
        assert_eq!(samples(&history, 7_200_000), None);
        assert!(samples(&history, 0).unwrap() > 35_000.0);
    }

    #[test]
    fn a_clock_set_back_keeps_the_times_in_order() {
        let mut history = History::default();
        for (time, amount) in [(1000, 0.0), (2000, 10.0), (1500, 11.0), (2500, 21.0)] {
            history.push(time, vec![Sum { amount, seconds: 0.0 }]);
        }
        assert_eq!(samples(&history, 2000), Some(16.0));
    }
}
