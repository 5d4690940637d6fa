//! Which records are current: labels, repeated runs, clashes and limits. No I/O.

mod budget;
mod entry;
mod layouts;
mod log;
mod member;
mod rosters;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

pub use entry::{Entry, FileHealth, FileState, Labels, Update};

use crate::record::{Record, Text};
use crate::tail::{Origin, Report};
use budget::Budget;
use layouts::Layouts;
use log::Log;
use rosters::Rosters;
use source::Source;

#[derive(Clone, Copy)]
pub struct Policy {
    pub max_age: Option<Duration>,
    pub max_series: usize,
    /// How many series a record gives, which only the metric catalog knows.
    pub count_series: fn(&Record) -> usize,
}

/// Takes reports on files, and hands out only the entries that they change.
pub struct Results {
    policy: Policy,
    /// By real path. Of several ways to one file only the first counts.
    reports: HashMap<Text, Vec<Report>>,
    sources: HashMap<Arc<Labels>, Source>,
    changed: HashSet<Arc<Labels>>,
    /// When each source next has a result grow too old.
    expiries: BTreeSet<(i64, Arc<Labels>)>,
    budget: Budget,
    layouts: Layouts,
    rosters: Rosters,
    /// By the path that loses them.
    clashing_series: HashMap<Text, usize>,
    file_counts: BTreeMap<FileState, usize>,
    log: Log,
}

/// A file lost this many series to a newer one, or got them back if the number is negative.
struct Clash {
    loser: Text,
    winner: Text,
    series: isize,
}

impl Results {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            reports: HashMap::default(),
            sources: HashMap::default(),
            changed: HashSet::default(),
            expiries: BTreeSet::new(),
            budget: Budget::new(policy.max_series),
            layouts: Layouts::default(),
            rosters: Rosters::default(),
            clashing_series: HashMap::default(),
            file_counts: FileState::ALL.map(|state| (state, 0)).into(),
            log: Log::default(),
        }
    }

    pub fn put(&mut self, report: Report) {
        self.replace(&report.origin.clone(), Some(report));
    }

    pub fn remove(&mut self, origin: &Origin) {
        self.replace(origin, None);
    }

    fn replace(&mut self, origin: &Origin, report: Option<Report>) {
        let ways = self.reports.entry(origin.path.clone()).or_insert_with(|| Vec::with_capacity(1));
        let before = ways.first().cloned();
        ways.retain(|way| way.origin.precedence != origin.precedence);
        ways.extend(report);
        ways.sort_by(|a, b| a.origin.precedence.cmp(&b.origin.precedence));
        let after = ways.first().cloned();
        self.log.report(before.as_ref(), after.as_ref());
        for path in self.rosters.replace(before.as_ref(), after.as_ref()) {
            let affected = self.labels_of(&path);
            self.changed.extend(affected);
        }

        let labels = after.as_ref().map(|report| Labels::of_file(&report.origin));
        if let Some(old) =
            before.map(|report| Labels::of_file(&report.origin)).filter(|old| Some(old) != labels.as_ref())
        {
            self.source(old).leave(&origin.path);
        }
        match labels.zip(after) {
            Some((labels, report)) => self.source(labels).join(report),
            None => drop(self.reports.remove(&origin.path)),
        }
    }

    fn source(&mut self, labels: Labels) -> &mut Source {
        let labels = self.sources.get_key_value(&labels).map_or_else(|| Arc::new(labels), |(known, _)| known.clone());
        self.changed.insert(labels.clone());
        self.sources.entry(labels).or_default()
    }

    fn labels_of(&self, path: &Text) -> Option<Arc<Labels>> {
        let labels = Labels::of_file(&self.reports.get(path)?.first()?.origin);
        Some(self.sources.get_key_value(&labels)?.0.clone())
    }

    pub fn file_counts(&self) -> &BTreeMap<FileState, usize> {
        &self.file_counts
    }

    /// Whether something that may hold results could not be read.
    pub fn is_incomplete(&self) -> bool {
        let mut reports = self.reports.values().filter_map(|ways| ways.first());
        reports.any(|report| report.problem.as_ref().is_some_and(|problem| problem.hides_results()))
    }

    /// What changed since the last call, as of the Unix time `now`.
    pub fn updates(&mut self, now: f64) -> Vec<Update> {
        let oldest = self.policy.max_age.map_or(f64::MIN, |age| now - age.as_secs_f64());
        let expired = self.expiries.iter().take_while(|(time, _)| (*time as f64) < oldest);
        self.changed.extend(expired.map(|(_, labels)| labels.clone()));

        let mut changed = std::mem::take(&mut self.changed);
        for labels in &changed {
            let Some(source) = self.sources.get_mut(labels) else { continue };
            let expiry = |source: &Source| Some((source.oldest_served()?.floor() as i64, labels.clone()));
            if self.policy.max_age.is_some() {
                expiry(source).map(|expiry| self.expiries.remove(&expiry));
            }
            source.select(oldest, self.policy.count_series, &self.rosters, &mut self.budget);
            self.expiries.extend(self.policy.max_age.and_then(|_| expiry(source)));
        }
        for path in self.budget.settle() {
            changed.extend(self.labels_of(&path));
        }
        self.log.series_limit(self.budget.left_out(), self.policy.max_series);

        let mut updates = Vec::with_capacity(changed.len());
        let mut clashes = Vec::new();
        for labels in changed {
            let Some(source) = self.sources.get_mut(&labels) else { continue };
            let entries = source.publish(&self.budget, &mut self.layouts, &mut self.file_counts, &mut clashes);
            if source.is_empty() {
                self.sources.remove(&labels);
            }
            updates.push(Update { labels, entries });
        }
        self.layouts.publish(&mut updates, &mut clashes);
        self.publish_clashes(clashes, &mut updates);
        updates
    }

    fn publish_clashes(&mut self, clashes: Vec<Clash>, updates: &mut Vec<Update>) {
        let mut before = HashMap::default();
        for clash in clashes {
            let count = self.clashing_series.entry(clash.loser.clone()).or_default();
            before.entry(clash.loser.clone()).or_insert(*count);
            *count = count.wrapping_add_signed(clash.series);
            if clash.series > 0 {
                self.log.clash(&clash.loser, &clash.winner);
            }
        }
        for (path, old) in before {
            let count = self.clashing_series[&path];
            if count == 0 {
                self.clashing_series.remove(&path);
            }
            if count != old {
                let entries = (count > 0).then_some(Entry::Clash { series: count }).into_iter().collect();
                updates.push(Update { labels: Arc::new(Labels::of_path(path)), entries });
            }
        }
    }
}
