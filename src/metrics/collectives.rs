//! Benchmark points and runs, to series.

use super::subject::{Subject, maybe_text, number, text};
use super::{Label, LabelValue, Metric, Sink};
use crate::record::{CollectivePoint, Curve, Run, RunState, Text};

pub fn point_labels(curve: &Curve, size_bytes: Option<u64>) -> [Label<'_>; 13] {
    [
        text("tool", curve.tool),
        maybe_text("collective", &curve.collective),
        number("ranks", curve.ranks),
        number("nodes", curve.nodes),
        maybe_text("datatype", &curve.datatype),
        maybe_text("op", &curve.op),
        ("placement", curve.placement.map(LabelValue::Text)),
        maybe_text("off_cache", &curve.off_cache),
        maybe_text("mode", &curve.mode),
        number("groups", curve.groups),
        maybe_text("buffer", &curve.buffer),
        maybe_text("gpu_model", &curve.gpu_model),
        number("size_bytes", size_bytes),
    ]
}

pub fn collective_series(point: &CollectivePoint, sink: &mut impl Sink) {
    let labels = point_labels(&point.curve, point.size_bytes);
    let mut about = Subject(sink, &labels);
    about.spread(Metric::CollectiveLatency, point.latency);
    about.value(Metric::CollectiveAlgorithmBandwidth, point.algorithm_bandwidth());
    about.value(Metric::CollectiveBusBandwidth, point.bus_bandwidth());
    let Some(extras) = &point.extras else { return };
    about.value(Metric::CollectiveMessageRate, extras.messages_per_second);
    about.value(Metric::CollectiveOverlap, extras.overlap);
    for (metric, tails) in [
        (Metric::CollectiveTailLatency, &extras.tail_seconds),
        (Metric::CollectiveTailBandwidth, &extras.tail_bandwidths),
    ] {
        tails.iter().for_each(|(percentile, value)| about.aspect(metric, text("percentile", percentile), *value));
    }
}

pub fn run_labels<'a>(tool: &'a str, collective: &'a Option<Text>, ranks: Option<u32>) -> [Label<'a>; 3] {
    [text("tool", tool), maybe_text("collective", collective), number("ranks", ranks)]
}

pub fn run_series(run: &Run, state: RunState, sink: &mut impl Sink) {
    let cause = ("cause", state.cause().map(LabelValue::Text));
    let [tool, collective, ranks] = run_labels(run.tool, &run.collective, run.ranks);
    let labels = [tool, collective, ranks, cause];
    Subject(sink, &labels).aspect(Metric::RunState, text("state", state.name()), 1.0);
    run.hosts.iter().for_each(|host| Subject(sink, &labels[..3]).aspect(Metric::RunHost, text("node", host), 1.0));
}
