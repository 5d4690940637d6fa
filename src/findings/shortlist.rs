//! Narrows pinned runs that could all be a result's baseline down to the nearest.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::judge::Sample;
use super::regressions::Scale;
use crate::record::{Measurement, Repeat, Text, median};
use crate::tail::Origin;

/// Pinned runs that typically differ by more than this are of different things rather than repeats.
const UNLIKE: f64 = 0.12;

/// More would hardly move a baseline, and every result pays for each.
const MAX_PINS: usize = 100;

pub struct Pin {
    pub origin: Arc<Origin>,
    pub repeat: Repeat,
    pub scale: Scale,
    pub sample: Sample,
}

impl PartialEq for Pin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.origin, &other.origin)
            && (self.repeat, self.scale, &self.sample) == (other.repeat, other.scale, &other.sample)
    }
}

pub struct Shortlists {
    all: Shortlist,
    by_experiment: HashMap<Text, Shortlist>,
}

struct Shortlist {
    pins: Vec<Arc<Pin>>,
    /// Empty if the files are repeats of one thing.
    by_file: HashMap<Option<Text>, Vec<Arc<Pin>>>,
}

impl Shortlists {
    pub fn new(measurement: &Measurement, pins: &[Arc<Pin>]) -> Self {
        let shortlist = |pins: &[Arc<Pin>]| {
            let some = spread_evenly(pins);
            // Nothing in the log of a training job says which model it is.
            let goes_by_file = !matches!(measurement, Measurement::Curve(_)) || differ(&some);
            let by_file = goes_by_file.then(|| grouped(pins, |origin| origin.file.clone(), spread_evenly));
            Shortlist { pins: some, by_file: by_file.unwrap_or_default() }
        };
        Self { all: shortlist(pins), by_experiment: grouped(pins, |origin| origin.experiment.clone(), shortlist) }
    }

    /// The nearest list that has any pin which `counts`.
    pub fn pick(&self, result: &Origin, counts: impl Fn(&Pin) -> bool) -> Vec<Arc<Pin>> {
        let near = self.by_experiment.get(&result.experiment).into_iter().chain([&self.all]);
        let lists = near.flat_map(|near| near.by_file.get(&result.file).into_iter().chain([&near.pins]));
        let mut lists = lists.map(|pins| Vec::from_iter(pins.iter().filter(|pin| counts(pin)).cloned()));
        lists.find(|pins| !pins.is_empty()).unwrap_or_default()
    }
}

fn grouped<K: Hash + Eq, V>(
    pins: &[Arc<Pin>],
    key: impl Fn(&Origin) -> K,
    sum_up: impl Fn(&[Arc<Pin>]) -> V,
) -> HashMap<K, V> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    pins.iter().for_each(|pin| groups.entry(key(&pin.origin)).or_default().push(pin.clone()));
    groups.into_iter().map(|(key, pins)| (key, sum_up(&pins))).collect()
}

fn spread_evenly(pins: &[Arc<Pin>]) -> Vec<Arc<Pin>> {
    pins.iter().step_by(pins.len().div_ceil(MAX_PINS).max(1)).cloned().collect()
}

fn differ(pins: &[Arc<Pin>]) -> bool {
    let level = |pin: &Arc<Pin>| median(&mut Vec::from_iter(pin.sample.0.iter().map(|(_, cost)| *cost)));
    let mut levels: Vec<_> = pins.iter().filter_map(level).collect();
    let centre = median(&mut levels).unwrap_or_default();
    median(&mut Vec::from_iter(levels.iter().map(|level| (level - centre).abs()))).is_some_and(|spread| spread > UNLIKE)
}
