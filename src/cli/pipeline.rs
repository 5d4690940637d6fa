//! Takes the tail's events through the results to snapshots, the same way for every command.

use std::collections::BTreeMap;

use crate::export::{Snapshot, Store};
use crate::metrics::{Metric, Sample, file_count_samples};
use crate::record::Text;
use crate::results::{Policy, Results};
use crate::tail::{Event, Now};

pub struct Pipeline {
    pub results: Results,
    store: Store,
    last_scans: BTreeMap<Text, f64>,
    pub has_first_scan: bool,
}

impl Pipeline {
    pub fn new(policy: Policy) -> Self {
        Self {
            results: Results::new(policy),
            store: Store::default(),
            last_scans: BTreeMap::new(),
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
        self.store.apply(self.results.updates(now.unix_seconds()));
        self.store.snapshot(file_count_samples(self.results.file_counts()))
    }

    pub fn scan_samples(&self) -> impl Iterator<Item = Sample> {
        self.last_scans.iter().map(|(root, &time)| Sample::new(Metric::LastScan, time).with("root", root.clone()))
    }
}
