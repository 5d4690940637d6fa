//! The lists of experiments and of files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::query::{Page, Query};
use crate::export::Snapshot;
use crate::export::report::{self, FileReport};
use crate::results::{Entry, FileState};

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
    // Jobs that run side by side keep their order, whichever of them wrote last.
    let recent = jiff::Timestamp::now().as_second() - 600;
    all.sort_by_key(|it| (it.findings == 0, Reverse(it.newest.map(|time| recent.min(time as i64)))));
    query.page(all, |experiment| experiment)
}

/// Those that need attention first, then by state.
pub fn files<'a>(snapshot: &'a Snapshot, query: &Query) -> Page<FileReport<'a>> {
    let mut files = report::files(snapshot);
    files.retain(|file| {
        (query.state.is_empty() || query.state == file.health.state.name()) && query.finds(&file.health.path)
    });
    files.sort_by_cached_key(|file| {
        let (state, needs_attention) = (file.health.state, file.needs_attention());
        (!needs_attention, needs_attention && state == FileState::Served, state)
    });
    query.page(files, |file| file.report())
}
