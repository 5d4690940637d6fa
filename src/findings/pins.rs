//! The runs that `--baseline` pins, and which of them are like a given one.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::judge::Sample;
use super::regressions::{entries, is_comparable, scale};
use crate::record::{Measurement, Repeat, median};
use crate::results::{Labels, Results, Trial};
use crate::tail::Origin;

/// Pinned runs that typically differ by more than this are of different things rather than repeats.
const UNLIKE: f64 = 0.12;

/// More would hardly move a baseline, and every result pays for each.
const MAX_PINS: usize = 100;

struct Pin {
    origin: Arc<Origin>,
    repeat: Repeat,
    scale: Option<(bool, Option<u64>)>,
    sample: Sample,
}

#[derive(Default)]
pub struct Pins {
    pins: HashMap<Measurement, BTreeMap<Arc<Labels>, Vec<Pin>>>,
    /// The measurements that each source has pins of.
    pinned: HashMap<Arc<Labels>, Vec<Measurement>>,
}

impl Pins {
    /// Returns the sources that have to be judged again.
    pub fn update(&mut self, results: &Results, changed: &HashSet<Arc<Labels>>) -> Vec<Arc<Labels>> {
        let mut has_changed = false;
        for labels in changed {
            for measurement in self.pinned.remove(labels).unwrap_or_default() {
                self.pins.get_mut(&measurement).and_then(|sources| sources.remove(labels));
                has_changed = true;
            }
            for lineage in
                results.source(labels).map(|source| source.pinned_lineages(is_comparable)).unwrap_or_default()
            {
                let pins = self.pins.entry(lineage.measurement.clone()).or_default().entry(labels.clone()).or_default();
                for trial in lineage.trials.iter().filter(|trial| trial.is_ready) {
                    let (origin, repeat, scale) = (&trial.member.report.origin, trial.repeat, scale(trial));
                    let pin = |entry: super::regressions::Entry| Pin {
                        origin: origin.clone(),
                        repeat,
                        scale,
                        sample: entry.sample,
                    };
                    pins.extend(entries(lineage.measurement, trial).into_iter().map(pin));
                }
                self.pinned.entry(labels.clone()).or_default().push(lineage.measurement.clone());
                has_changed = true;
            }
        }
        if has_changed { results.all_labels().cloned().collect() } else { Vec::new() }
    }

    /// The pinned runs of the measurement: those from the same series or experiment if there are any.
    pub fn baseline(&self, measurement: &Measurement, labels: &Labels, trial: &Trial<'_>) -> Vec<&Sample> {
        let own = &trial.member.report.origin;
        let all = self
            .pins
            .get(measurement)
            .into_iter()
            .flatten()
            .flat_map(|(labels, pins)| pins.iter().map(move |pin| (labels, pin)));
        // A run is no baseline for itself, and captured labels say that things are not alike.
        let is_alike = |pin: &Pin| {
            pin.origin.labels.iter().all(|(name, value)| {
                &**name == "peer" || own.labels.iter().all(|own| own.0 != *name || own.1 == *value)
            })
        };
        let own_scale = scale(trial);
        let mut pins: Vec<_> = all
            .filter(|(_, pin)| {
                pin.scale == own_scale && is_alike(pin) && (&pin.origin.path, pin.repeat) != (&own.path, trial.repeat)
            })
            .collect();
        narrow(&mut pins, |(theirs, _)| ***theirs == *labels && own.run.is_some());
        narrow(&mut pins, |(_, pin)| pin.origin.experiment == own.experiment);
        // Nothing in the log of a training job says which model it is.
        if !matches!(measurement, Measurement::Curve(_)) || differ(spread_evenly(&pins)) {
            narrow(&mut pins, |(_, pin)| pin.origin.file == own.file);
        }
        spread_evenly(&pins).collect()
    }
}

fn spread_evenly<'a>(pins: &[(&Arc<Labels>, &'a Pin)]) -> impl Iterator<Item = &'a Sample> {
    pins.iter().step_by(pins.len().div_ceil(MAX_PINS).max(1)).map(|(_, pin)| &pin.sample)
}

fn narrow<T>(candidates: &mut Vec<T>, is_closer: impl Fn(&T) -> bool) {
    if candidates.iter().any(&is_closer) {
        candidates.retain(is_closer);
    }
}

fn differ<'a>(samples: impl Iterator<Item = &'a Sample>) -> bool {
    let mut levels: Vec<_> =
        samples.filter_map(|sample| median(&mut Vec::from_iter(sample.0.iter().map(|(_, cost)| *cost)))).collect();
    let centre = median(&mut levels).unwrap_or_default();
    median(&mut Vec::from_iter(levels.iter().map(|level| (level - centre).abs()))).is_some_and(|spread| spread > UNLIKE)
}
