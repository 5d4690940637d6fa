//! Which records are current: labels, repeated runs, clashes and limits. No I/O.

mod budget;
mod entry;
mod layouts;
mod log;
mod member;
mod profiles;
mod repeats;
mod rosters;
mod rotations;
mod runs;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

pub use entry::{Entry, FileHealth, FileState, Labels, Update};
pub use member::Member;
pub use repeats::{Lineage, Trial};
pub use runs::LatestRun;
pub use source::Source;

use crate::record::{Record, Text};
use crate::tail::{Origin, Report};
use budget::Budget;
use layouts::Layouts;
use log::Log;
use profiles::Profiles;
use rosters::Rosters;
use rotations::Rotations;

#[derive(Clone)]
pub struct Policy {
    pub max_age: Option<Duration>,
    pub max_series: usize,
    /// A benchmark whose file is silent this long before its footer has failed.
    pub silence: Duration,
    /// The values of `--baseline`. Each names a `{run}`, a path, or both.
    pub baselines: Vec<String>,
    /// How many series a record gives, which only the metric catalog knows.
    pub count_series: fn(&Record) -> usize,
}

/// Takes reports on files, and hands out only the entries that they change.
pub struct Results {
    policy: Policy,
    /// By real path. Of several ways to one file only the first counts.
    reports: HashMap<Text, Vec<Report>>,
    profiles: Profiles,
    rotations: Rotations,
    /// By real path, as completed by those two.
    placed: HashMap<Text, Report>,
    sources: HashMap<Arc<Labels>, Source>,
    changed: HashSet<Arc<Labels>>,
    /// When the passing of time next changes each source.
    reviews: BTreeSet<(i64, Arc<Labels>)>,
    budget: Budget,
    layouts: Layouts,
    rosters: Rosters,
    /// By the path that loses them.
    clashing_series: HashMap<Text, (usize, Text)>,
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
            reports: HashMap::default(),
            profiles: Profiles::default(),
            rotations: Rotations::default(),
            placed: HashMap::default(),
            sources: HashMap::default(),
            changed: HashSet::default(),
            reviews: BTreeSet::new(),
            budget: Budget::new(policy.max_series),
            layouts: Layouts::default(),
            rosters: Rosters::default(),
            clashing_series: HashMap::default(),
            file_counts: FileState::ALL.map(|state| (state, 0)).into(),
            log: Log::default(),
            policy,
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
        ways.retain(|way| way.origin.precedence != origin.precedence);
        ways.extend(report);
        ways.sort_by(|a, b| a.origin.precedence.cmp(&b.origin.precedence));
        let first = ways.first().cloned();
        if first.is_none() {
            self.reports.remove(&origin.path);
        }
        for (path, report) in self.profiles.replace(&origin.path, first) {
            for (path, report) in self.rotations.replace(path, report) {
                self.place(path, report);
            }
        }
    }

    fn place(&mut self, path: Text, after: Option<Report>) {
        let before = self.placed.remove(&path);
        self.log.report(before.as_ref(), after.as_ref());
        for path in self.rosters.replace(&path, after.as_ref()) {
            let affected = self.labels_of(&path);
            self.changed.extend(affected);
        }
        let labels = after.as_ref().map(|report| Labels::of_file(&report.origin));
        if let Some(old) =
            before.map(|report| Labels::of_file(&report.origin)).filter(|old| Some(old) != labels.as_ref())
        {
            self.changed_source(old).leave(&path);
        }
        if let Some((labels, report)) = labels.zip(after) {
            let is_named = |run: &Text| self.policy.baselines.iter().any(|name| **name == **run);
            let is_pinned = report.origin.run.as_ref().is_some_and(is_named)
                || self.reports[&path].iter().any(|way| way.origin.is_baseline);
            self.changed_source(labels).join(report.clone(), is_pinned);
            self.placed.insert(path, report);
        }
    }

    fn changed_source(&mut self, labels: Labels) -> &mut Source {
        let labels = self.sources.get_key_value(&labels).map_or_else(|| Arc::new(labels), |(known, _)| known.clone());
        self.changed.insert(labels.clone());
        self.sources.entry(labels).or_default()
    }

    fn labels_of(&self, path: &Text) -> Option<Arc<Labels>> {
        let labels = Labels::of_file(&self.placed.get(path)?.origin);
        Some(self.sources.get_key_value(&labels)?.0.clone())
    }

    pub fn review_all(&mut self) {
        self.changed.extend(self.sources.keys().cloned());
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn has_pins(&self) -> bool {
        !self.policy.baselines.is_empty()
    }

    pub fn source(&self, labels: &Labels) -> Option<&Source> {
        self.sources.get(labels)
    }

    pub fn all_labels(&self) -> impl Iterator<Item = &Arc<Labels>> {
        self.sources.keys()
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
        let due = self.reviews.iter().take_while(|(time, _)| *time as f64 <= now);
        self.changed.extend(due.map(|(_, labels)| labels.clone()));

        let mut changed = std::mem::take(&mut self.changed);
        for labels in &changed {
            let Some(source) = self.sources.get_mut(labels) else { continue };
            let review = |source: &Source| Some((source.next_change?.floor() as i64, labels.clone()));
            review(source).map(|review| self.reviews.remove(&review));
            source.select(&self.policy, now, &self.rosters, &mut self.budget);
            self.reviews.extend(review(source));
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
        let mut losers = HashSet::default();
        for Clash { loser, winner, series } in clashes {
            let (count, latest_winner) = self.clashing_series.entry(loser.clone()).or_default();
            *count = count.wrapping_add_signed(series);
            if series > 0 {
                self.log.clash(&loser, &winner);
                *latest_winner = winner;
            }
            losers.insert(loser);
        }
        for path in losers {
            let (series, winner) = self.clashing_series[&path].clone();
            if series == 0 {
                self.clashing_series.remove(&path);
            }
            let entries = (series > 0).then_some(Entry::Clash { series, winner }).into_iter().collect();
            updates.push(Update { labels: Arc::new(Labels::of_path(path)), entries });
        }
    }
}
