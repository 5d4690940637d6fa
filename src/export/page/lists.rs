//! The lists of experiments and of files.

use std::collections::BTreeMap;

use serde::Serialize;

use super::query::{Page, Query};
use crate::export::Snapshot;
use crate::export::report::{self, FileReport};
use crate::results::Entry;

#[derive(Default, Serialize)]
pub struct Experiment<'a> {
    name: &'a str,
    findings: usize,
    /// The Unix time of its newest result.
    newest: Option<f64>,
}

/// Those with findings first, then the newest.
pub fn experiments<'a>(snapshot: &'a Snapshot, query: &Query) -> Page<Experiment<'a>> {
    let mut by_name = BTreeMap::<&str, Experiment<'_>>::new();
    for (labels, entry) in snapshot.entries() {
        let (findings, time) = match entry {
            Entry::Measured(time) => (0, Some(*time)),
            Entry::Finding(finding) => (1, Some(finding.time)),
            Entry::Run(..) => (0, None),
            _ => continue,
        };
        let Some(name) = labels.get("experiment").filter(|name| query.finds(name)) else { continue };
        let experiment = by_name.entry(name).or_insert(Experiment { name, ..Experiment::default() });
        experiment.findings += findings;
        if time > experiment.newest {
            experiment.newest = time;
        }
    }
    let mut all: Vec<_> = by_name.into_values().collect();
    all.sort_by_key(|it| (it.findings == 0, it.newest.map(|time| time as i64).map(std::cmp::Reverse).ok_or(())));
    query.page(all, |experiment| experiment)
}

/// Those that need attention first, then by state.
pub fn files<'a>(snapshot: &'a Snapshot, query: &Query) -> Page<FileReport<'a>> {
    let mut files = report::files(snapshot);
    files.retain(|file| {
        (query.state.is_empty() || query.state == file.health.state.name()) && query.finds(&file.health.path)
    });
    files.sort_by_cached_key(|file| (!file.needs_attention(), file.health.state));
    query.page(files, |file| file.report())
}
