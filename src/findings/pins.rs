//! The runs that `--baseline` pins, and which of them are like a given one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::regressions::{Scale, entries, is_comparable, scale};
use super::shortlist::{Pin, Shortlists};
use crate::record::{Measurement, Text};
use crate::results::{Labels, Results, Trial};
use crate::tail::Origin;

#[derive(Default)]
pub struct Pins {
    shelves: HashMap<Measurement, Shelf>,
    /// The measurements that each source has pins of.
    pinned: HashMap<Arc<Labels>, Vec<Measurement>>,
}

/// The pins of one measurement.
#[derive(Default)]
struct Shelf {
    sources: BTreeMap<Arc<Labels>, Vec<Arc<Pin>>>,
    /// By the names of a result's captures, so that thousands of results need not each go through all pins.
    indexes: HashMap<Vec<Text>, Option<Index>>,
}

/// The pins by their scale, and by their values of those captures that they have too.
struct Index {
    names: BTreeSet<Text>,
    alike: HashMap<(Scale, Vec<Text>), Shortlists>,
}

impl Pins {
    /// Returns the sources that have to be judged again.
    pub fn update(&mut self, results: &Results, changed: &HashSet<Arc<Labels>>) -> Vec<Arc<Labels>> {
        let mut has_changed = false;
        for labels in changed {
            let mut pins = pins_of(results, labels);
            let own: Vec<_> = pins.keys().cloned().collect();
            for measurement in self.pinned.remove(labels).into_iter().flatten() {
                pins.entry(measurement).or_default();
            }
            self.pinned.extend((!own.is_empty()).then(|| (labels.clone(), own)));
            for (measurement, pins) in pins {
                let shelf = self.shelves.entry(measurement.clone()).or_default();
                if shelf.sources.remove(labels).unwrap_or_default() != pins {
                    shelf.indexes.clear();
                    has_changed = true;
                }
                shelf.sources.extend((!pins.is_empty()).then(|| (labels.clone(), pins)));
                if shelf.sources.is_empty() {
                    self.shelves.remove(&measurement);
                }
            }
        }
        if has_changed { results.all_labels().cloned().collect() } else { Vec::new() }
    }

    /// The pinned runs of the measurement: those from the same series or experiment if there are any.
    pub fn baseline(&mut self, measurement: &Measurement, labels: &Labels, trial: &Trial<'_>) -> Vec<Arc<Pin>> {
        let Some(Shelf { sources, indexes }) = self.shelves.get_mut(measurement) else { return Vec::new() };
        let (own, own_scale) = (&*trial.member.report.origin, scale(trial));
        let is_other = |pin: &Pin| (&pin.origin.path, pin.repeat) != (&own.path, trial.repeat);
        // A run is no baseline for itself, and captured labels say that things are not alike.
        let fits = |pin: &&Arc<Pin>| {
            let agrees = |(name, value): &(Text, Text)| captures(own).all(|own| own.0 != *name || own.1 == *value);
            pin.scale == own_scale && captures(&pin.origin).all(agrees) && is_other(pin)
        };
        let pick = |pins: Vec<Arc<Pin>>| Shortlists::new(measurement, &pins).pick(own, is_other);
        let of_series: Vec<_> =
            own.run.iter().filter_map(|_| sources.get(labels)).flatten().filter(fits).cloned().collect();
        if !of_series.is_empty() {
            return pick(of_series);
        }
        let all = || sources.values().flatten();
        let names = Vec::from_iter(captures(own).map(|(name, _)| name.clone()));
        match indexes.entry(names).or_insert_with_key(|names| Index::new(measurement, all().collect(), names)) {
            Some(Index { names, alike }) => {
                alike.get(&(own_scale, values(own, names))).map(|alike| alike.pick(own, is_other)).unwrap_or_default()
            }
            None => pick(all().filter(fits).cloned().collect()),
        }
    }
}

impl Index {
    /// Nothing if only some of the pins have one of the captures.
    fn new(measurement: &Measurement, pins: Vec<&Arc<Pin>>, wanted: &[Text]) -> Option<Self> {
        let theirs = pins.iter().flat_map(|pin| captures(&pin.origin)).map(|(name, _)| name);
        let names: BTreeSet<_> = theirs.filter(|name| wanted.contains(name)).cloned().collect();
        let mut groups = HashMap::<_, Vec<_>>::default();
        for pin in pins {
            let values = Some(values(&pin.origin, &names)).filter(|values| values.len() == names.len())?;
            groups.entry((pin.scale, values)).or_default().push(pin.clone());
        }
        let alike = groups.into_iter().map(|(key, pins)| (key, Shortlists::new(measurement, &pins))).collect();
        Some(Self { names, alike })
    }
}

fn pins_of(results: &Results, labels: &Labels) -> HashMap<Measurement, Vec<Arc<Pin>>> {
    let mut pins = HashMap::<_, Vec<_>>::default();
    for lineage in results.source(labels).map(|source| source.pinned_lineages(is_comparable)).unwrap_or_default() {
        for trial in lineage.trials.iter().filter(|trial| trial.is_ready) {
            let (origin, repeat, scale) = (&trial.member.report.origin, trial.repeat, scale(trial));
            let samples = entries(lineage.measurement, trial).into_iter().map(|entry| entry.sample);
            let own = samples.map(|sample| Arc::new(Pin { origin: origin.clone(), repeat, scale, sample }));
            pins.entry(lineage.measurement.clone()).or_default().extend(own);
        }
    }
    pins
}

/// Peers are meant to be alike, so theirs does not count.
fn captures(origin: &Origin) -> impl Iterator<Item = &(Text, Text)> {
    origin.labels.iter().filter(|(name, _)| &**name != "peer")
}

fn values(origin: &Origin, names: &BTreeSet<Text>) -> Vec<Text> {
    names.iter().filter_map(|name| Some(captures(origin).find(|own| own.0 == *name)?.1.clone())).collect()
}
