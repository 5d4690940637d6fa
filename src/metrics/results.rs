//! Entries and their records, to series.

use std::collections::BTreeMap;

use super::collectives::{collective_series, run_series};
use super::findings::{finding_series, measure_series};
use super::subject::{Subject, maybe_text, number, text};
use super::{Label, LabelValue, Metric, Sample, Sink};
use crate::formats::Refusal;
use crate::record::{Layout, Progress, Record, Window};
use crate::results::{Entry, FileHealth, FileState};

/// Whether the labels of the entry's update go before its own.
pub fn takes_shared_labels(entry: &Entry) -> bool {
    !matches!(entry, Entry::File(_))
}

pub fn entry_series(entry: &Entry, sink: &mut impl Sink) {
    match entry {
        Entry::Records(chunk) => chunk.iter().for_each(|record| record_series(record, sink)),
        Entry::Measured(time) => Subject(sink, &[]).value(Metric::ResultTimestamp, *time),
        Entry::Layout { config, step_seconds, memory_bytes } => {
            let layout = Layout::parse(config);
            let recompute = layout.recompute.map(|on| LabelValue::Text(if on { "true" } else { "false" }));
            let sizes: [_; 5] = std::array::from_fn(|at| number(Layout::DIMENSIONS[at], layout.sizes[at]));
            Subject(sink, &sizes).aspect(Metric::ConfigInfo, ("recompute", recompute), 1.0);
            Subject(sink, &[]).value(Metric::ConfigStep, *step_seconds);
            Subject(sink, &[]).value(Metric::ConfigMemoryPeak, *memory_bytes);
        }
        Entry::File(health) => file_series(health, sink),
        Entry::Clash { series, .. } => Subject(sink, &[]).value(Metric::FileClashingSeries, *series as f64),
        Entry::Run(run, state) => run_series(run, *state, sink),
        Entry::Finding(finding) => finding_series(finding, sink),
        Entry::Measures(measures) => measures.iter().for_each(|measure| measure_series(measure, sink)),
    }
}

fn record_series(record: &Record, sink: &mut impl Sink) {
    match record {
        Record::RankStep(step) => {
            let labels = [maybe_text("config", &step.config), number("rank", step.rank)];
            let mut about = Subject(sink, &labels);
            about.value(Metric::RankStep, step.step);
            about.aspect(Metric::RankPhase, text("phase", "compute"), step.compute);
            about.aspect(Metric::RankPhase, text("phase", "exposed_communication"), step.exposed_communication);
            about.aspect(Metric::RankPhase, text("phase", "idle"), step.idle);
            about.value(Metric::RankOverlap, step.overlap);
            about.value(Metric::RankBubble, step.bubble);
            about.value(Metric::RankStage, step.stage.map(f64::from));
        }
        Record::MemoryPeak(peak) => {
            let labels = [maybe_text("config", &peak.config), number("rank", peak.rank)];
            Subject(sink, &labels).aspect(Metric::RankMemoryPeak, text("kind", "allocated"), peak.allocated_bytes);
            Subject(sink, &labels).aspect(Metric::RankMemoryPeak, text("kind", "reserved"), peak.reserved_bytes);
        }
        Record::ModuleMemory(peak) => {
            Subject(sink, &[number("rank", peak.rank), text("module", &peak.module)])
                .value(Metric::RankModuleMemoryPeak, peak.bytes);
        }
        Record::Progress(progress) => progress_series(progress, sink),
        Record::User(user) => {
            let metric = Metric::User(user.gauge);
            let labels =
                metric.declaration().labels.iter().zip(&*user.labels).map(|(name, value)| maybe_text(name, value));
            Subject(sink, &labels.collect::<Vec<_>>()).value(metric, user.value);
        }
        // It reaches the scrape through its layout's entry.
        Record::LayoutStep(_) => {}
        Record::Timer(timer) => {
            let labels = [number("rank", timer.rank), text("timer", &timer.name)];
            let mut about = Subject(sink, &labels);
            about.spread(Metric::RankTimer, timer.spread);
            about.aspect(Metric::RankTimer, text("stat", "last"), timer.last);
            about.value(Metric::RankTimerSamples, timer.samples.map(f64::from));
            about.value(Metric::RankTimerSlowestStep, timer.slowest_step.map(f64::from));
        }
        Record::Transfer(transfer) => {
            let labels = [number("rank", Some(transfer.rank)), text("transfer", &transfer.name)];
            Subject(sink, &labels).value(Metric::RankTransfer, transfer.bytes);
        }
        Record::Window(window) => window_series(window, sink),
        Record::Collective(point) => collective_series(point, sink),
    }
}

pub(super) fn window_series(window: &Window, sink: &mut impl Sink) {
    let labels = [
        text("window", &window.name),
        maybe_text("node", &window.node),
        number("rank", window.rank),
        maybe_text("gpu", &window.gpu),
    ];
    let mut about = Subject(sink, &labels);
    about.value(Metric::WindowSmActive, window.sm_active);
    about.value(Metric::WindowTensorActive, window.tensor_active);
    about.value(Metric::WindowUtilization, window.utilization);
    about.value(Metric::WindowUtilizationPeak, window.utilization_peak);
    about.value(Metric::WindowMemoryPeak, window.memory_peak_bytes);
    about.value(Metric::WindowMemorySize, window.memory_size_bytes);
    about.value(Metric::WindowPower, window.power_watts);
    about.value(Metric::WindowFabric, window.fabric_bytes_per_second);
    about.aspect(
        Metric::WindowDiskWrite,
        maybe_text("device", &window.busiest_disk),
        window.disk_write_bytes_per_second,
    );
    about.value(Metric::WindowGpuSamples, window.gpu_samples);
    about.value(Metric::WindowSampleRate, window.sample_rate_hertz);
    about.value(Metric::WindowCoverage, window.coverage());
    about.value(Metric::WindowParticipant, window.participant.map(f64::from));
    if let Some(state) = &window.clock_state {
        about.aspect(Metric::WindowClockState, text("state", state), 1.0);
    }
}

fn progress_series(progress: &Progress, sink: &mut impl Sink) {
    let labels = [number("rank", progress.rank)];
    let mut about = Subject(sink, &labels);
    about.value(Metric::TrainingIteration, progress.iteration.map(|iteration| iteration as f64));
    about.value(Metric::TrainingTarget, progress.target.map(|target| target as f64));
    about.value(Metric::TrainingStep, progress.step_seconds);
    about.value(Metric::TrainingLoss, progress.loss);
    about.value(Metric::TrainingTokens, progress.tokens_per_second);
    about.value(Metric::TrainingFlops, progress.flops_per_second);
    about.value(Metric::TrainingMfu, progress.mfu);
}

/// Only files that are served or faulty have series, or a large archive would fill the scrape.
fn file_series(health: &FileHealth, sink: &mut impl Sink) {
    let refusal = health.content.as_ref().and_then(|content| match content.refusal {
        Some(Refusal::NearMiss(_)) => Some("bad_header"),
        Some(Refusal::OverLimit(_)) => Some("over_limit"),
        _ => None,
    });
    let problem = health.problem.as_ref().map(|problem| problem.name()).or(refusal);
    let shown = health.content.as_ref().filter(|_| matches!(health.state, FileState::Served | FileState::Empty));
    let labels =
        [text("path", &health.path), ("format", shown.and_then(|content| content.format).map(LabelValue::Text))];
    let mut about = Subject(sink, &labels);
    about.value(Metric::FileRows, shown.map(|content| content.rows as f64));
    for &(reason, rows) in shown.iter().flat_map(|content| &content.faults.rejected) {
        about.aspect(Metric::FileRejectedRows, text("reason", reason.name()), rows as f64);
    }
    about.value(Metric::FileModified, health.modified.filter(|_| shown.is_some() || problem.is_some()));
    if let Some(problem) = problem {
        Subject(sink, &labels[..1]).aspect(Metric::FileProblem, text("reason", problem), 1.0);
    }
}

pub fn count_series(record: &Record) -> usize {
    struct Counter(usize);
    impl Sink for Counter {
        fn series(&mut self, _: Metric, _: &[Label<'_>], _: Option<Label<'_>>, _: f64) {
            self.0 += 1;
        }
    }
    let mut counter = Counter(0);
    record_series(record, &mut counter);
    counter.0
}

pub fn file_count_samples(counts: &BTreeMap<FileState, usize>) -> Vec<Sample> {
    counts.iter().map(|(state, &count)| Sample::new(Metric::Files, count as f64).with("state", state.name())).collect()
}
