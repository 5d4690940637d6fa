//! Each layout's totals. They carry no `file` label, so all files of an experiment have a say.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Clash;
use super::entry::{Entry, Labels, Update};
use super::member::{Age, Member};
use crate::record::{Measurement, Reading, Text};

/// A summary file agrees with the trace it was made from to within its rounding.
const AGREEMENT: f64 = 1e-4;

pub type LayoutKey = Arc<Labels>;

#[derive(Default)]
pub struct Layouts {
    layouts: HashMap<LayoutKey, Layout>,
    changed: HashSet<LayoutKey>,
}

#[derive(Default)]
struct Layout {
    config: Text,
    /// Ordered by path.
    claims: Vec<Claim>,
    /// Losers and winners, as last reported.
    clashes: Vec<(Text, Text)>,
}

struct Claim {
    age: Age,
    /// Whether the path says that the file holds only one rank's or one node's part.
    is_part: bool,
    totals: Totals,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    stated_step: Reading,
    worst_step: Reading,
    worst_memory: Reading,
}

impl Totals {
    fn step(&self) -> Reading {
        self.stated_step.or(self.worst_step)
    }
}

fn totals(member: &Member) -> BTreeMap<&Text, Totals> {
    let mut totals = BTreeMap::<_, Totals>::new();
    for tally in member.current_tallies() {
        let total = match (&tally.measurement, &member.report.origin.facts.config) {
            (Measurement::Training, Some(config)) => &mut totals.entry(config).or_default().worst_step,
            (Measurement::LayoutStep(config), _) => &mut totals.entry(config).or_default().stated_step,
            (Measurement::RankSteps(Some(config)), _) => &mut totals.entry(config).or_default().worst_step,
            (Measurement::MemoryPeaks(Some(config)), _) => &mut totals.entry(config).or_default().worst_memory,
            _ => continue,
        };
        *total = total.max(tally.worst);
    }
    totals
}

/// The series that the file's layouts give if no other file has them too.
pub fn count_series(member: &Member) -> usize {
    let count = |totals: &Totals| 1 + [totals.step(), totals.worst_memory].iter().flat_map(|total| total.get()).count();
    totals(member).values().map(count).sum()
}

impl Layouts {
    pub fn claim(&mut self, member: &Member) -> Vec<LayoutKey> {
        let Some(age) = member.age() else { return Vec::new() };
        let origin = &member.report.origin;
        let is_part = origin.facts.rank.is_some() || origin.facts.node.is_some() || member.is_profile();
        let claim = |(config, totals): (&Text, Totals)| {
            let labels = Labels::of_layout(origin, config);
            let key = self.layouts.get_key_value(&labels).map_or_else(|| Arc::new(labels), |(key, _)| key.clone());
            let new = || Layout { config: config.clone(), claims: Vec::with_capacity(1), clashes: Vec::new() };
            let claims = &mut self.layouts.entry(key.clone()).or_insert_with(new).claims;
            let position = claims.partition_point(|claim| claim.age.path < age.path);
            claims.insert(position, Claim { age: age.clone(), is_part, totals });
            self.changed.insert(key.clone());
            key
        };
        totals(member).into_iter().map(claim).collect()
    }

    pub fn withdraw(&mut self, key: LayoutKey, path: &Text) {
        if let Some(Layout { claims, .. }) = self.layouts.get_mut(&key) {
            // A file that moved between sources can have its new claim in already; that one stands first.
            let end = claims.partition_point(|claim| claim.age.path <= *path);
            claims.remove(end - 1);
        }
        self.changed.insert(key);
    }

    pub fn publish(&mut self, updates: &mut Vec<Update>, clashes: &mut Vec<Clash>) {
        for labels in std::mem::take(&mut self.changed) {
            let Some(layout) = self.layouts.get_mut(&labels) else { continue };
            clashes.extend(layout.clashes.drain(..).map(|(loser, winner)| Clash { loser, winner, series: -1 }));
            let mut entries = Vec::new();
            if layout.claims.is_empty() {
                self.layouts.remove(&labels);
            } else {
                let (step_seconds, memory_bytes) = (layout.settle(Totals::step), layout.settle(|all| all.worst_memory));
                entries.push(Entry::Layout { config: layout.config.clone(), step_seconds, memory_bytes });
                clashes.extend(layout.clashes.iter().cloned().map(|(loser, winner)| Clash {
                    loser,
                    winner,
                    series: 1,
                }));
            }
            updates.push(Update { labels, entries });
        }
    }
}

impl Layout {
    /// The newest file's total, or the worst of all parts if that file is one.
    fn settle(&mut self, total: fn(&Totals) -> Reading) -> Reading {
        let claims = || self.claims.iter().filter_map(|claim| Some((claim, total(&claim.totals).get()?)));
        let Some((newest, own)) = claims().max_by_key(|(claim, _)| &claim.age) else { return Reading::ABSENT };
        let is_fellow = |claim: &Claim| claim.is_part && newest.is_part;
        let served = claims().filter(|(claim, _)| is_fellow(claim)).fold(own, |worst, (_, value)| worst.max(value));
        let losers = claims().filter(|(claim, value)| !is_fellow(claim) && (value - served).abs() > AGREEMENT * served);
        let clashes: Vec<_> = losers.map(|(claim, _)| (claim.age.path.clone(), newest.age.path.clone())).collect();
        self.clashes.extend(clashes);
        served.into()
    }
}
