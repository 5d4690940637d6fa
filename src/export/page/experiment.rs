//! One experiment's records, grouped as the page draws them. Times are in seconds.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::query::{Page, Query};
use crate::export::Snapshot;
use crate::export::report::{self, label_map};
use crate::metrics::{Label, LabelValue, point_labels, run_labels};
use crate::record::{
    About, Against, CollectivePoint, Curve, FindingKind, Measure, MemoryPeak, Progress, RankStep, Reading, Record, Run,
    RunState, Text, Timer, Window,
};
use crate::results::{Entry, Labels};

/// A chart with more bars than this cannot be read, so only the worst are sent.
const MAX_MEMBERS: usize = 64;

/// A curve with more sizes than this is thinned.
const MAX_POINTS: usize = 256;

/// Records of one chart, by their shared labels and what else sets the chart apart.
type Groups<'a, K, T> = BTreeMap<(&'a Labels, K), Vec<&'a T>>;
type Config<'a> = Option<&'a str>;

#[derive(Default)]
struct Gathered<'a> {
    steps: Groups<'a, Config<'a>, RankStep>,
    memory: Groups<'a, Config<'a>, MemoryPeak>,
    curves: Groups<'a, &'a Curve, CollectivePoint>,
    /// Across files, since each node stores its own.
    windows: BTreeMap<(Labels, &'a str), Vec<&'a Window>>,
    timers: Groups<'a, &'a str, Timer>,
    training: Groups<'a, (), Progress>,
    runs: Vec<(&'a Labels, &'a Run, RunState)>,
    scores: HashMap<(&'a Labels, Config<'a>, u32), Reading>,
    slowdowns: HashMap<(&'a Labels, &'a Curve, Option<u64>, bool), Reading>,
    stragglers: HashMap<(&'a Labels, Config<'a>), u32>,
    flagged_curves: HashSet<(&'a Labels, &'a Curve)>,
}

pub fn describe(snapshot: &Snapshot, query: &Query) -> impl Serialize {
    let mut all = Gathered::default();
    snapshot.entries_of(&query.name).for_each(|(labels, entry)| all.add(labels, entry));
    let mut steps: Vec<_> = all.steps.iter().collect();
    steps.sort_by_key(|(key, _)| !all.stragglers.contains_key(key));
    let mut curves: Vec<_> = all.curves.iter().collect();
    curves.sort_by_key(|(key, _)| !all.flagged_curves.contains(key));
    let mut windows: Vec<_> = all.windows.iter().collect();
    windows.sort_by_cached_key(|(_, rows)| rows.iter().map(|row| (coverage(row) * 10.0).round() as u8).min());
    let mut runs = all.runs.clone();
    runs.sort_by_key(|(.., state)| *state == RunState::Finished);
    json!({
        "steps": query.page(steps, |(key, ranks)| all.describe_steps(*key, ranks)),
        "layouts": query.page(report::layouts(snapshot.entries_of(&query.name), None), |layout| layout),
        "memory": query.page(all.memory.iter().collect(), |(key, peaks)| describe_memory(*key, peaks)),
        "curves": query.page(curves, |(key, points)| all.describe_curve(*key, points)),
        "windows": query.page(windows, |((labels, name), rows)| describe_window(labels, name, rows)),
        "timers": query.page(all.timers.iter().collect(), |(key, ranks)| describe_timer(*key, ranks)),
        "training": query.page(all.training.iter().collect(), |(key, ranks)| describe_training(key.0, ranks)),
        "runs": query.page(runs, describe_run),
    })
}

impl<'a> Gathered<'a> {
    fn add(&mut self, labels: &'a Labels, entry: &'a Entry) {
        match entry {
            Entry::Records(chunk) => chunk.iter().for_each(|record| self.add_record(labels, record)),
            Entry::Measures(measures) => measures.iter().for_each(|measure| self.add_measure(labels, measure)),
            Entry::Run(run, state) => self.runs.push((labels, run, *state)),
            Entry::Finding(finding) => match &finding.about {
                About::Rank { config, rank } if finding.kind == FindingKind::Straggler => {
                    self.stragglers.insert((labels, config.as_deref()), *rank);
                }
                About::Curve(curve) => drop(self.flagged_curves.insert((labels, curve))),
                _ => {}
            },
            _ => {}
        }
    }

    fn add_record(&mut self, labels: &'a Labels, record: &'a Record) {
        match record {
            Record::RankStep(it) => self.steps.entry((labels, it.config.as_deref())).or_default().push(it),
            Record::MemoryPeak(it) => self.memory.entry((labels, it.config.as_deref())).or_default().push(it),
            Record::Collective(it) => self.curves.entry((labels, &it.curve)).or_default().push(it),
            Record::Window(it) => {
                let shared = labels.0.iter().filter(|(name, _)| it.end.is_none() || &**name != "file");
                self.windows.entry((Labels(shared.cloned().collect()), &it.name)).or_default().push(it);
            }
            Record::Timer(it) => self.timers.entry((labels, &it.name)).or_default().push(it),
            Record::Progress(it) => self.training.entry((labels, ())).or_default().push(it),
            _ => {}
        }
    }

    fn add_measure(&mut self, labels: &'a Labels, measure: &'a Measure) {
        match measure {
            Measure::StragglerScore { config, rank, score } => {
                self.scores.insert((labels, config.as_deref(), *rank), *score);
            }
            Measure::CurveSlowdown { curve, size_bytes, against, ratio } => {
                self.slowdowns.insert((labels, curve, *size_bytes, *against == Against::Peers), *ratio);
            }
            _ => {}
        }
    }

    fn describe_steps(&self, (labels, config): (&Labels, Config<'_>), ranks: &[&RankStep]) -> Value {
        let score = |step: &RankStep| self.scores.get(&(labels, config, step.rank?))?.get();
        let ranks = worst(ranks, |step| score(step).or(step.step.get()), |step| step.rank).map(|step| {
            json!({
                "rank": step.rank, "stage": step.stage, "step": step.step.get(), "compute": step.compute.get(),
                "exposed_communication": step.exposed_communication.get(), "idle": step.idle.get(),
                "score": score(step),
            })
        });
        let straggler = self.stragglers.get(&(labels, config));
        json!({"labels": label_map(labels, [text("config", config)]), "straggler": straggler, "ranks": ranks})
    }

    fn describe_curve(&self, (labels, curve): (&Labels, &Curve), points: &[&CollectivePoint]) -> Value {
        let mut points = points.to_vec();
        points.sort_by_key(|point| point.size_bytes);
        let describe = |point: &&CollectivePoint| {
            let ratio = |is_peers| self.slowdowns.get(&(labels, curve, point.size_bytes, is_peers))?.get();
            json!({
                "size_bytes": point.size_bytes, "min": point.latency.min.get(), "avg": point.latency.avg.get(),
                "max": point.latency.max.get(), "bus_bandwidth": point.bus_bandwidth().get(),
                "algorithm_bandwidth": point.algorithm_bandwidth().get(),
                // The baseline's own time is `avg` over the slowdown, and its bandwidth that many times higher.
                "baseline_slowdown": ratio(false), "peers_slowdown": ratio(true),
            })
        };
        let items = points.iter().step_by(points.len().div_ceil(MAX_POINTS)).map(describe).collect();
        json!({
            "labels": label_map(labels, point_labels(curve, None)),
            "has_finding": self.flagged_curves.contains(&(labels, curve)),
            "points": Page { total: points.len(), items },
        })
    }
}

fn describe_memory((labels, config): (&Labels, Config<'_>), peaks: &[&MemoryPeak]) -> Value {
    let ranks = worst(peaks, |peak| peak.allocated_bytes.or(peak.reserved_bytes).get(), |peak| peak.rank).map(|peak| {
        json!({
            "rank": peak.rank, "allocated_bytes": peak.allocated_bytes.get(),
            "reserved_bytes": peak.reserved_bytes.get(),
        })
    });
    json!({"labels": label_map(labels, [text("config", config)]), "ranks": ranks})
}

fn coverage(row: &Window) -> f64 {
    row.coverage().get().unwrap_or(1.0)
}

fn describe_window(labels: &Labels, name: &str, rows: &[&Window]) -> Value {
    let place = |row: &Window| -> (Option<Text>, _, Option<Text>) { (row.node.clone(), row.rank, row.gpu.clone()) };
    let nodes = worst(rows, |row| Some(-coverage(row)), place).map(|row| {
        json!({
            "node": row.node, "rank": row.rank, "gpu": row.gpu, "participant": row.participant,
            "coverage": row.coverage().get(), "sm_active": row.sm_active.get(),
            "tensor_active": row.tensor_active.get(), "utilization": row.utilization.get(),
            "power_watts": row.power_watts.get(), "fabric_bytes_per_second": row.fabric_bytes_per_second.get(),
            "clock_state": row.clock_state,
        })
    });
    json!({"labels": label_map(labels, [text("window", Some(name))]), "nodes": nodes})
}

fn describe_timer((labels, name): (&Labels, &str), ranks: &[&Timer]) -> Value {
    let ranks = worst(ranks, |it| it.spread.avg.or(it.last).or(it.spread.max).get(), |it| it.rank).map(|timer| {
        json!({
            "rank": timer.rank, "min": timer.spread.min.get(), "avg": timer.spread.avg.get(),
            "max": timer.spread.max.get(), "last": timer.last.get(),
        })
    });
    json!({"labels": label_map(labels, [text("timer", Some(name))]), "ranks": ranks})
}

fn describe_training(labels: &Labels, ranks: &[&Progress]) -> Value {
    let ranks = worst(ranks, |progress| progress.step_seconds.get(), |progress| progress.rank).map(|progress| {
        json!({
            "rank": progress.rank, "iteration": progress.iteration, "target": progress.target,
            "step": progress.step_seconds.get(), "loss": progress.loss.get(),
            "tokens_per_second": progress.tokens_per_second.get(),
            "flops_per_second": progress.flops_per_second.get(), "mfu": progress.mfu.get(), "time": progress.time,
        })
    });
    json!({"labels": label_map(labels, []), "ranks": ranks})
}

fn describe_run((labels, run, state): (&Labels, &Run, RunState)) -> Value {
    let own = run_labels(run.tool, &run.collective, run.ranks);
    json!({"labels": label_map(labels, own), "state": state.name(), "cause": state.cause(), "error": run.error})
}

fn text<'a>(name: &'static str, value: Option<&'a str>) -> Label<'a> {
    (name, value.map(LabelValue::Text))
}

/// The members with the highest `badness`, in the order of their `place`.
fn worst<'a, T, P: Ord>(all: &[&'a T], badness: impl Fn(&T) -> Option<f64>, place: impl Fn(&T) -> P) -> Page<&'a T> {
    let mut rated: Vec<_> = all.iter().map(|&member| (badness(member).unwrap_or(f64::MIN), member)).collect();
    rated.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let mut items: Vec<_> = rated.into_iter().take(MAX_MEMBERS).map(|(_, member)| member).collect();
    items.sort_by_key(|member| place(member));
    Page { total: all.len(), items }
}
