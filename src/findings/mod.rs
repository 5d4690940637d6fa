//! Results to findings, for `check`, the status page and the alerts alike. No I/O.

mod failures;
mod judge;
mod peers;
mod pins;
mod regressions;
mod shortlist;
mod stalls;
mod stragglers;
mod windows;
pub mod words;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::record::{Finding, Measure};
use crate::results::{Entry, Labels, Results, Update};
use peers::Peers;
use pins::Pins;
use stragglers::Stragglers;

/// Measures are handed on in pieces, so that a scrape redoes only those that changed.
const MEASURES_PER_ENTRY: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// How much less than its stage a rank must wait, as a share of the step.
    pub straggler: f64,
    /// The least slowdown that counts, however steady the baseline: 0.1 is 10%.
    pub slowdown: f64,
    /// Multiplies what a slowdown must be against the baseline's own noise.
    pub noise: f64,
    pub min_coverage: f64,
    pub min_window_samples: f64,
    /// Seconds without a progress line, at least.
    pub stall: f64,
    /// The same while a job starts.
    pub startup_grace: f64,
    /// After this many seconds a lasting regression becomes the baseline.
    pub baseline_memory: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            straggler: 0.1,
            slowdown: 0.1,
            noise: 1.0,
            min_coverage: 0.9,
            min_window_samples: 50.0,
            stall: 900.0,
            startup_grace: 1800.0,
            baseline_memory: 30.0 * 86_400.0,
        }
    }
}

/// What was concluded about one set of labels.
#[derive(Clone, Default)]
struct Verdicts {
    findings: Vec<Finding>,
    measures: Vec<Arc<[Measure]>>,
    /// When the passing of time alone will next change them.
    next_change: Option<f64>,
}

impl Verdicts {
    fn add_measures(&mut self, measures: &[Measure]) {
        self.measures.extend(measures.chunks(MEASURES_PER_ENTRY).map(Arc::from));
    }

    fn review_at(&mut self, time: f64) {
        self.next_change = Some(self.next_change.map_or(time, |other| other.min(time)));
    }

    fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.measures.is_empty() && self.next_change.is_none()
    }
}

/// Follows the results, and judges again only what changed.
#[derive(Default)]
pub struct Findings {
    thresholds: Thresholds,
    own: HashMap<Arc<Labels>, Verdicts>,
    stragglers: Stragglers,
    peers: Peers,
    pins: Pins,
    reviews: BTreeSet<(i64, Arc<Labels>)>,
}

impl Findings {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, ..Self::default() }
    }

    /// Takes the updates that the results have just given, and returns its own.
    pub fn updates(&mut self, results: &Results, changed: &[Update], now: f64) -> Vec<Update> {
        let mut due: HashSet<_> = changed.iter().map(|update| update.labels.clone()).collect();
        due.extend(self.reviews.iter().take_while(|(time, _)| *time as f64 <= now).map(|(_, labels)| labels.clone()));
        if results.has_pins() {
            let concerned = self.pins.update(results, &due);
            due.extend(concerned);
        }
        let mut touched = HashSet::default();
        for labels in due {
            let review = |verdicts: &Verdicts| Some((verdicts.next_change?.ceil() as i64, labels.clone()));
            let (before, after) = (self.own.remove(&labels), self.judge(results, &labels, now));
            before.as_ref().and_then(review).map(|review| self.reviews.remove(&review));
            self.reviews.extend(review(&after));
            if before.is_some() || !after.is_empty() {
                touched.insert(labels.clone());
            }
            if !after.is_empty() {
                self.own.insert(labels, after);
            }
        }
        touched.extend(self.peers.compare(&self.thresholds));
        touched.into_iter().map(|labels| Update { entries: self.entries(&labels), labels }).collect()
    }

    fn judge(&mut self, results: &Results, labels: &Arc<Labels>, now: f64) -> Verdicts {
        let (mut verdicts, thresholds) = (Verdicts::default(), &self.thresholds);
        let source = results.source(labels);
        self.stragglers.judge(labels, source, thresholds, &mut verdicts);
        let lineages = source.map(|source| source.served_lineages(regressions::is_comparable)).unwrap_or_default();
        self.peers.update(labels, source, &lineages);
        if let Some(source) = source {
            windows::judge(source, thresholds, &mut verdicts);
            failures::judge(source, &mut verdicts);
            stalls::judge(source, results.policy(), thresholds, now, &mut verdicts);
            let mut rated = HashSet::default();
            for lineage in &lineages {
                let pins = results.has_pins().then_some(&mut self.pins);
                regressions::judge(lineage, labels, pins, thresholds, &mut rated, &mut verdicts);
            }
        }
        verdicts
    }

    fn entries(&self, labels: &Labels) -> Vec<Entry> {
        let all = || self.own.get(labels).into_iter().chain(self.peers.verdicts(labels));
        let mut findings: Vec<_> = all().flat_map(|verdicts| verdicts.findings.iter().cloned()).collect();
        // Rival files can bring two findings about one thing, which would be one series twice.
        findings
            .sort_by(|a, b| a.kind.cmp(&b.kind).then(b.extent.total_cmp(&a.extent)).then(a.sentence.cmp(&b.sentence)));
        let mut seen = HashSet::default();
        findings.retain(|finding| seen.insert((finding.kind.name(), finding.about.clone())));
        let measures = all().flat_map(|verdicts| verdicts.measures.iter().cloned().map(Entry::Measures));
        measures.chain(findings.into_iter().map(|finding| Entry::Finding(Arc::new(finding)))).collect()
    }
}
