//! The series limit: past it, the oldest files are left out, whole.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::member::Age;
use crate::record::Text;

pub struct Budget {
    limit: usize,
    /// A file that moves between sources is briefly in both.
    wanted: BTreeMap<Age, Vec<usize>>,
    total: usize,
    has_changed: bool,
    left_out: HashSet<Text>,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, wanted: BTreeMap::new(), total: 0, has_changed: false, left_out: HashSet::default() }
    }

    pub fn apply(&mut self, file: Age, series: usize) {
        self.wanted.entry(file).or_default().push(series);
        self.total += series;
        self.has_changed = true;
    }

    pub fn withdraw(&mut self, file: &Age) {
        let Some(applications) = self.wanted.get_mut(file) else { return };
        self.total -= applications.remove(0);
        if applications.is_empty() {
            self.wanted.remove(file);
        }
        self.has_changed = true;
    }

    /// Decides anew, and returns the files whose fate changed.
    pub fn settle(&mut self) -> Vec<Text> {
        if !std::mem::take(&mut self.has_changed) {
            return Vec::new();
        }
        let sizes = || self.wanted.iter().map(|(file, series)| (&file.path, series.iter().sum::<usize>()));
        let mut left_out = HashSet::default();
        if self.total > self.limit {
            // A file that could never fit must not push out the ones that can.
            let mut total = self.total;
            let too_large = sizes().filter(|&(_, series)| series > self.limit);
            for (path, series) in too_large.chain(sizes().filter(|&(_, series)| series <= self.limit)) {
                if total <= self.limit {
                    break;
                }
                total -= series;
                left_out.insert(path.clone());
            }
        }
        let changed = left_out.symmetric_difference(&self.left_out).cloned().collect();
        self.left_out = left_out;
        changed
    }

    pub fn admits(&self, path: &Text) -> bool {
        !self.left_out.contains(path)
    }

    pub fn left_out(&self) -> &HashSet<Text> {
        &self.left_out
    }
}
