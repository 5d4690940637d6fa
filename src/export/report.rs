//! A snapshot in the terms of a person, for `check` and the status page.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::Snapshot;
use crate::metrics::{Label, finding_labels};
use crate::record::{Against, Curve, Finding, Measure, Outcome, Text};
use crate::results::{Entry, FileHealth, FileState, Labels};

#[derive(Serialize)]
pub struct FindingReport<'a> {
    pub kind: &'static str,
    pub message: &'a str,
    /// Those of its `rankwatch_finding` series.
    pub labels: BTreeMap<&'a str, String>,
    pub time: f64,
}

impl<'a> FindingReport<'a> {
    pub fn new(shared: &'a Labels, finding: &'a Finding) -> Self {
        let labels = label_map(shared, finding_labels(finding));
        Self { kind: finding.kind.name(), message: &finding.sentence, labels, time: finding.time }
    }
}

pub fn label_map<'a, 'b>(shared: &'a Labels, own: impl IntoIterator<Item = Label<'b>>) -> BTreeMap<&'a str, String> {
    let own = own.into_iter().filter_map(|(name, value)| Some((name, value?.to_string())));
    shared.0.iter().map(|(name, value)| (&**name, value.to_string())).chain(own).collect()
}

/// The worst first.
pub fn findings(snapshot: &Snapshot) -> Vec<(&Arc<Labels>, &Finding)> {
    let mut findings: Vec<_> = snapshot
        .entries()
        .filter_map(|(labels, entry)| if let Entry::Finding(it) = entry { Some((labels, &**it)) } else { None })
        .collect();
    findings.sort_by(|(_, a), (_, b)| a.kind.cmp(&b.kind).then(b.extent.total_cmp(&a.extent)));
    findings
}

#[derive(Serialize)]
pub struct FileReport<'a> {
    pub path: &'a str,
    pub state: &'static str,
    pub format: Option<&'static str>,
    pub rows: Option<u64>,
    pub rejected_rows: u64,
    /// Why it gives nothing, and what is wrong with it or would help.
    pub remarks: Vec<String>,
}

/// A file, and how many series it lost to which newer one.
pub struct File<'a> {
    pub health: &'a FileHealth,
    clash: Option<(usize, &'a Text)>,
}

/// In the order of their labels.
pub fn files(snapshot: &Snapshot) -> Vec<File<'_>> {
    let (mut healths, mut clashes) = (Vec::new(), BTreeMap::new());
    for (labels, entry) in snapshot.entries() {
        match entry {
            Entry::File(health) => healths.push(&**health),
            Entry::Clash { series, winner } => drop(clashes.insert(labels.get("path"), (*series, winner))),
            _ => {}
        }
    }
    healths.into_iter().map(|health| File { health, clash: clashes.get(&Some(&health.path)).copied() }).collect()
}

impl<'a> File<'a> {
    /// Whether its user should hear about it.
    pub fn needs_attention(&self) -> bool {
        let FileHealth { state, content, problem, .. } = self.health;
        let has_faults =
            content.as_ref().is_some_and(|content| !content.faults.named.is_empty()) && *state <= FileState::Empty;
        has_faults
            || problem.is_some()
            || self.clash.is_some()
            || matches!(state, FileState::Faulty | FileState::NotReady | FileState::OverSeriesLimit)
    }

    pub fn report(&self) -> FileReport<'a> {
        let FileHealth { path, state, content, problem, .. } = self.health;
        let content = content.as_deref();
        let mut remarks = Vec::from_iter(problem.as_ref().map(|problem| problem.to_string()));
        remarks.extend(content.and_then(|content| content.refusal.as_ref()).map(|refusal| refusal.cause().to_owned()));
        remarks.extend(self.clash.map(|(series, winner)| {
            format!("{series} series are also claimed by the newer {winner}; tell the files apart with a capture, or use {{run}} or {{rank}}")
        }));
        let reason = match state {
            FileState::Empty if content.is_some_and(|content| content.runs.is_empty()) => Some("no usable rows"),
            FileState::Empty => Some("its run has no results"),
            FileState::Superseded if self.clash.is_none() => Some("a newer run is served"),
            FileState::TooOld => Some("older than --max-age"),
            FileState::OverSeriesLimit => Some("left out by --max-series"),
            _ => None,
        };
        remarks.extend(reason.map(String::from));
        remarks.extend(
            content
                .iter()
                .flat_map(|content| &content.faults.named)
                .map(|fault| format!("line {}: {}", fault.line, fault.message)),
        );
        let format = content.and_then(|content| content.format);
        let (rows, rejected_rows) =
            (format.and(content).map(|content| content.rows), content.map_or(0, |it| it.faults.rejected_rows()));
        FileReport { path, state: state.name(), format, rows, rejected_rows, remarks }
    }
}

#[derive(Serialize)]
pub struct LayoutReport<'a> {
    pub experiment: &'a str,
    /// The experiment, with `*` for the layout where each has a folder of its own.
    pub sweep: String,
    pub config: &'a str,
    pub step_seconds: Option<f64>,
    pub memory_peak_bytes: Option<f64>,
    /// `fits`, `exceeds` or `unknown`, if there is a limit.
    pub fit: Option<&'static str>,
}

/// By sweep, and in each the fastest first.
pub fn layouts<'a>(
    entries: impl Iterator<Item = (&'a Arc<Labels>, &'a Entry)>,
    memory_limit: Option<f64>,
) -> Vec<LayoutReport<'a>> {
    let mut layouts = Vec::new();
    for (labels, entry) in entries {
        let (Entry::Layout { config, step_seconds, memory_bytes }, Some(experiment)) =
            (entry, labels.get("experiment"))
        else {
            continue;
        };
        let fit = memory_limit
            .map(|limit| memory_bytes.get().map_or("unknown", |peak| if peak <= limit { "fits" } else { "exceeds" }));
        layouts.push(LayoutReport {
            experiment,
            sweep: Vec::from_iter(experiment.split('/').map(|it| if *it == **config { "*" } else { it })).join("/"),
            config,
            step_seconds: step_seconds.get(),
            memory_peak_bytes: memory_bytes.get(),
            fit,
        });
    }
    let or_last = |value: Option<f64>| value.unwrap_or(f64::MAX);
    layouts.sort_by(|a, b| {
        let by = |value: fn(&LayoutReport<'_>) -> Option<f64>| or_last(value(a)).total_cmp(&or_last(value(b)));
        a.sweep.cmp(&b.sweep).then(by(|it| it.step_seconds)).then(by(|it| it.memory_peak_bytes))
    });
    layouts
}

#[derive(Default, Serialize)]
pub struct HostReport<'a> {
    pub node: &'a str,
    pub tested: u32,
    pub slow: u32,
    pub failed: u32,
}

#[derive(Default, Serialize)]
pub struct Comparisons<'a> {
    /// Whether anything was compared with a baseline, and with peers.
    pub with_baseline: bool,
    pub with_peers: bool,
    /// The nodes of `{peer}` runs, with the highest share of bad runs first.
    pub hosts: Vec<HostReport<'a>>,
}

fn point(measure: &Measure) -> Option<(&Curve, Option<u64>)> {
    if let Measure::CurveSlowdown { curve, size_bytes, .. } = measure { Some((curve, *size_bytes)) } else { None }
}

pub fn comparisons(snapshot: &Snapshot) -> Comparisons<'_> {
    let (mut all, mut hosts) = (Comparisons::default(), BTreeMap::<&str, HostReport<'_>>::new());
    let lists = snapshot
        .entries()
        .filter_map(|(_, entry)| if let Entry::Measures(measures) = entry { Some(&**measures) } else { None });
    let of_one_curve = |a: &Measure, b: &Measure| point(a).zip(point(b)).is_some_and(|(a, b)| a.0 == b.0);
    let lists = lists.filter(|list| !matches!(list, [Measure::StragglerScore { .. }, ..]));
    for measures in lists.flat_map(|list| list.chunk_by(of_one_curve)) {
        let sizes: Vec<_> = measures.iter().take(2).filter_map(|measure| Some(point(measure)?.1)).collect();
        match &measures[0] {
            Measure::CurveSlowdown { .. } if !Curve::can_be_judged_at(&sizes) => {}
            Measure::CurveSlowdown { against: Against::Peers, .. } => all.with_peers = true,
            Measure::PeerRuns { node, outcome, count } => {
                let host = hosts.entry(node).or_insert(HostReport { node, ..HostReport::default() });
                *match outcome {
                    Outcome::Tested => &mut host.tested,
                    Outcome::Slow => &mut host.slow,
                    Outcome::Failed => &mut host.failed,
                } += count;
            }
            _ => all.with_baseline = true,
        }
    }
    all.hosts = hosts.into_values().collect();
    let badness = |host: &HostReport<'_>| f64::from(host.slow + host.failed) / f64::from(host.tested);
    all.hosts.sort_by(|a, b| badness(b).total_cmp(&badness(a)).then(b.tested.cmp(&a.tested)));
    all
}
