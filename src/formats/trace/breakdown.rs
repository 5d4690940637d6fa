//! Splits a step of the GPU's time into compute, exposed communication and idle.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::record::{RankStep, Reading};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Compute,
    Communication,
    Copy,
}

const NO_CORRELATION: u32 = u32::MAX;

/// Packed, because a large trace has millions.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Activity {
    start: i64,
    /// With the kind of work in its two lowest bits.
    duration: i64,
    correlation: u32,
}

impl Activity {
    fn end(self) -> i64 {
        self.start.saturating_add(self.duration >> 2)
    }

    fn is(self, work: Work) -> bool {
        self.duration & 3 == work as i64
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Launch {
    time: i64,
    correlation: u32,
}

/// Times are in nanoseconds.
#[derive(Default)]
pub struct Timeline {
    activities: Vec<Activity>,
    launches: Vec<Launch>,
    /// On the host, by number.
    steps: BTreeMap<u32, Range<i64>>,
}

pub struct Step {
    pub number: Option<u32>,
    pub end_nanoseconds: i64,
    pub times: RankStep,
}

impl Timeline {
    pub fn add_work(&mut self, work: Work, start: i64, duration: i64, correlation: Option<u32>) {
        let duration = duration.min(i64::MAX >> 2) << 2 | work as i64;
        self.activities.push(Activity { start, duration, correlation: correlation.unwrap_or(NO_CORRELATION) });
    }

    pub fn add_launch(&mut self, time: i64, correlation: u32) {
        self.launches.push(Launch { time, correlation });
    }

    pub fn add_step(&mut self, number: u32, start: i64, duration: i64) {
        self.steps.insert(number, start..start.saturating_add(duration));
    }

    pub fn count(&self) -> usize {
        self.activities.len() + self.launches.len() + self.steps.len()
    }

    /// The latest complete step, or the whole trace if none is marked.
    pub fn latest_step(mut self) -> Option<Step> {
        let mut steps: Vec<_> = std::mem::take(&mut self.steps).into_iter().collect();
        steps.sort_by_key(|(_, span)| span.start);
        if self.activities.is_empty() {
            let (number, span) = &steps[latest_complete(&Vec::from_iter(steps.iter().map(|(_, span)| length(span))))?];
            let times = RankStep { step: seconds(length(span)), ..RankStep::default() };
            return Some(Step { number: Some(*number), end_nanoseconds: span.end, times });
        }
        // The GPU lags behind the host, so work belongs to the step that launched it.
        self.launches.sort_unstable_by_key(|launch| launch.correlation);
        let step_of = |activity: &Activity| {
            let launch = self.launches.binary_search_by_key(&{ activity.correlation }, |launch| launch.correlation);
            let time = launch.map_or(activity.start, |at| self.launches[at].time);
            steps.partition_point(|(_, span)| span.start <= time).checked_sub(1).filter(|&at| time <= steps[at].1.end)
        };
        let mut counts = vec![0; steps.len()];
        self.activities.iter().filter_map(step_of).for_each(|at| counts[at] += 1);
        let chosen = latest_complete(&counts);
        if chosen.is_some() {
            self.activities.retain(|activity| step_of(activity) == chosen);
        }
        let (end_nanoseconds, times) = split(&mut self.activities);
        Some(Step { number: chosen.map(|at| steps[at].0), end_nanoseconds, times })
    }
}

/// The profiler opens one more step than it records, and can be stopped in the middle of one.
fn latest_complete(amounts: &[i64]) -> Option<usize> {
    let last = amounts.iter().rposition(|&amount| amount > 0)?;
    let is_cut_off = last + 1 == amounts.len() && last > 0 && (amounts[last] as f64) < 0.8 * amounts[last - 1] as f64;
    Some(last - usize::from(is_cut_off))
}

fn split(activities: &mut [Activity]) -> (i64, RankStep) {
    activities.sort_unstable_by_key(|activity| activity.start);
    let union = |counts: fn(Activity) -> bool| {
        let (mut covered, mut until) = (0i64, i64::MIN);
        for activity in activities.iter().copied().filter(|&activity| counts(activity)) {
            covered = covered.saturating_add(length(&(until.max(activity.start)..activity.end())));
            until = until.max(activity.end());
        }
        covered
    };
    let (compute, communication) = (union(|it| it.is(Work::Compute)), union(|it| it.is(Work::Communication)));
    let busy = union(|it| !it.is(Work::Copy));
    let end = activities.iter().map(|activity| activity.end()).max().unwrap_or_default();
    let span = length(&(activities.first().map_or(end, |first| first.start)..end));
    let times = RankStep {
        step: seconds(span),
        compute: seconds(compute),
        exposed_communication: seconds(busy - compute),
        idle: seconds(span - busy),
        overlap: seconds(communication - (busy - compute)),
        ..RankStep::default()
    };
    (end, times)
}

fn length(span: &Range<i64>) -> i64 {
    span.end.saturating_sub(span.start).max(0)
}

fn seconds(nanoseconds: i64) -> Reading {
    (nanoseconds as f64 / 1e9).into()
}
