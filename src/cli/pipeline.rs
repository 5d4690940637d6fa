//! Takes the tail's events through the results to snapshots, the same way for every command.

use std::collections::BTreeMap;

use crate::export::{Snapshot, Store};
use crate::findings::{Findings, Thresholds};
use crate::metrics::{Metric, Sample, file_count_samples};
use crate::record::Text;
use crate::results::{Policy, Results};
use crate::tail::{Event, Now};

pub struct Pipeline {
    pub results: Results,
    findings: Findings,
    /// One for each of the two, since both have entries under the same labels.
    stores: [Store; 2],
    last_scans: BTreeMap<Text, f64>,
    last_time: f64,
    pub has_first_scan: bool,
}

impl Pipeline {
    pub fn new(policy: Policy, thresholds: Thresholds) -> Self {
        Self {
            results: Results::new(policy),
            findings: Findings::new(thresholds),
            stores: Default::default(),
            last_scans: BTreeMap::new(),
            last_time: 0.0,
            has_first_scan: false,
        }
    }

    pub fn take(&mut self, event: Event) {
        match event {
            Event::Report(report) => self.results.put(report),
            Event::Gone(origin) => self.results.remove(&origin),
            Event::Scanned { root, time } => drop(self.last_scans.insert(root, time)),
            Event::FirstScanEnded => self.has_first_scan = true,
        }
    }

    /// What follows from the files, the settings and the time, and from nothing else.
    pub fn snapshot(&mut self, now: Now) -> Snapshot {
        let [results, findings] = &mut self.stores;
        // Reviews are planned only for times to come, so a clock that is set back calls for one of everything.
        if std::mem::replace(&mut self.last_time, now.unix_seconds()) > now.unix_seconds() + 1.0 {
            self.results.review_all();
        }
        let updates = self.results.updates(now.unix_seconds());
        findings.apply(self.findings.updates(&self.results, &updates, now.unix_seconds()));
        results.apply(updates);
        Snapshot::new(&[results, findings], file_count_samples(self.results.file_counts()))
    }

    pub fn scan_samples(&self) -> impl Iterator<Item = Sample> {
        self.last_scans.iter().map(|(root, &time)| Sample::new(Metric::LastScan, time).with("root", root.clone()))
    }
}
