//! Entries and their records, to series.

use std::collections::BTreeMap;

use super::{Label, LabelValue, Metric, Sample, Sink};
use crate::record::{CollectivePoint, Layout, Reading, Record, Spread, Text, Window};
use crate::results::{Entry, FileHealth, FileState};

fn text<'a>(name: &'static str, value: &'a str) -> Label<'a> {
    (name, Some(LabelValue::Text(value)))
}

fn maybe_text<'a>(name: &'static str, value: &'a Option<Text>) -> Label<'a> {
    (name, value.as_deref().map(LabelValue::Text))
}

fn number(name: &'static str, value: Option<impl Into<u64>>) -> Label<'static> {
    (name, value.map(|value| LabelValue::Number(value.into())))
}

/// Writes the series of one subject, and passes over absent values.
struct About<'a, S>(&'a mut S, &'a [Label<'a>]);

impl<S: Sink> About<'_, S> {
    fn value(&mut self, metric: Metric, value: impl Into<Reading>) {
        if let Some(value) = value.into().get() {
            self.0.series(metric, self.1, None, value);
        }
    }

    fn aspect(&mut self, metric: Metric, aspect: Label<'_>, value: impl Into<Reading>) {
        if let Some(value) = value.into().get() {
            self.0.series(metric, self.1, Some(aspect), value);
        }
    }

    fn spread(&mut self, metric: Metric, spread: Spread) {
        for (stat, value) in [("min", spread.min), ("avg", spread.avg), ("max", spread.max)] {
            self.aspect(metric, text("stat", stat), value);
        }
    }
}

/// Whether the labels of the entry's update go before its own.
pub fn takes_shared_labels(entry: &Entry) -> bool {
    !matches!(entry, Entry::File(_))
}

pub fn entry_series(entry: &Entry, sink: &mut impl Sink) {
    match entry {
        Entry::Records(chunk) => chunk.iter().for_each(|record| record_series(record, sink)),
        Entry::Measured(time) => About(sink, &[]).value(Metric::ResultTimestamp, *time),
        Entry::Layout { config, step_seconds, memory_bytes } => {
            let layout = Layout::parse(config);
            let recompute = layout.recompute.map(|on| LabelValue::Text(if on { "true" } else { "false" }));
            let sizes: [_; 5] = std::array::from_fn(|at| number(Layout::DIMENSIONS[at], layout.sizes[at]));
            About(sink, &sizes).aspect(Metric::ConfigInfo, ("recompute", recompute), 1.0);
            About(sink, &[]).value(Metric::ConfigStep, *step_seconds);
            About(sink, &[]).value(Metric::ConfigMemoryPeak, *memory_bytes);
        }
        Entry::File(health) => file_series(health, sink),
        Entry::Clash { series } => About(sink, &[]).value(Metric::FileClashingSeries, *series as f64),
    }
}

fn record_series(record: &Record, sink: &mut impl Sink) {
    match record {
        Record::RankStep(step) => {
            let labels = [text("config", &step.config), number("rank", Some(step.rank))];
            let mut about = About(sink, &labels);
            about.value(Metric::RankStep, step.step);
            about.aspect(Metric::RankPhase, text("phase", "compute"), step.compute);
            about.aspect(Metric::RankPhase, text("phase", "exposed_communication"), step.exposed_communication);
            about.aspect(Metric::RankPhase, text("phase", "idle"), step.idle);
            about.value(Metric::RankOverlap, step.overlap);
            about.value(Metric::RankBubble, step.bubble);
        }
        Record::MemoryPeak(peak) => {
            let labels = [text("config", &peak.config), number("rank", Some(peak.rank))];
            About(sink, &labels).aspect(Metric::RankMemoryPeak, text("kind", "allocated"), peak.allocated_bytes);
        }
        // It reaches the scrape through its layout's entry.
        Record::LayoutStep(_) => {}
        Record::Timer(timer) => {
            let labels = [number("rank", Some(timer.rank)), text("timer", &timer.name)];
            let mut about = About(sink, &labels);
            about.spread(Metric::RankTimer, timer.spread);
            about.aspect(Metric::RankTimer, text("stat", "last"), timer.last);
            about.value(Metric::RankTimerSamples, f64::from(timer.samples));
            about.value(Metric::RankTimerSlowestStep, timer.slowest_step.map(f64::from));
        }
        Record::Transfer(transfer) => {
            let labels = [number("rank", Some(transfer.rank)), text("transfer", &transfer.name)];
            About(sink, &labels).value(Metric::RankTransfer, transfer.bytes);
        }
        Record::Window(window) => window_series(window, sink),
        Record::Collective(point) => collective_series(point, sink),
    }
}

pub(super) fn window_series(window: &Window, sink: &mut impl Sink) {
    let labels = [text("window", &window.name), text("node", &window.node), number("rank", window.rank)];
    let mut about = About(sink, &labels);
    about.value(Metric::WindowSmActive, window.sm_active);
    about.value(Metric::WindowTensorActive, window.tensor_active);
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

fn collective_series(point: &CollectivePoint, sink: &mut impl Sink) {
    let curve = &*point.curve;
    let labels = [
        text("tool", curve.tool),
        text("collective", &curve.collective),
        number("ranks", curve.ranks),
        number("nodes", curve.nodes),
        maybe_text("datatype", &curve.datatype),
        maybe_text("op", &curve.op),
        maybe_text("off_cache", &curve.off_cache),
        number("size_bytes", point.size_bytes),
    ];
    let mut about = About(sink, &labels);
    about.spread(Metric::CollectiveLatency, point.latency);
    about.value(Metric::CollectiveAlgorithmBandwidth, point.algorithm_bandwidth());
    about.value(Metric::CollectiveBusBandwidth, point.bus_bandwidth());
}

fn file_series(health: &FileHealth, sink: &mut impl Sink) {
    let labels = [text("path", &health.path), ("format", health.format.map(LabelValue::Text))];
    let mut about = About(sink, &labels);
    about.value(Metric::FileRows, health.format.map(|_| health.rows as f64));
    for &(reason, rows) in &health.rejected {
        about.aspect(Metric::FileRejectedRows, text("reason", reason.name()), rows as f64);
    }
    about.value(Metric::FileModified, health.modified);
    if let Some(problem) = health.problem {
        About(sink, &labels[..1]).aspect(Metric::FileProblem, text("reason", problem), 1.0);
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
