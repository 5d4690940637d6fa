//! Series to OTLP requests of a size that every receiver takes.

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{
    self as proto, AggregationTemporality, DataPointFlags, Gauge, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum,
    metric::Data, number_data_point::Value,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;

use super::delivery::Round;
use super::series::{Series, State};
use crate::metrics::{Kind, Metric};

const MAX_POINTS: usize = 5000;

/// gRPC servers commonly refuse a message over 4 MiB.
const MAX_LABEL_BYTES: usize = 2 << 20;

/// What the encoding adds to a label, at most.
const LABEL_OVERHEAD: usize = 12;

pub struct Batches {
    resource: Resource,
    start_time: u64,
    /// By the position of their metric.
    points: Vec<Vec<NumberDataPoint>>,
    count: usize,
    label_bytes: usize,
    /// Points already sent, kept for the room in their strings. Allocating it anew takes most of a push's time.
    spare: Vec<NumberDataPoint>,
}

fn now() -> u64 {
    jiff::Timestamp::now().as_nanosecond().try_into().unwrap_or(0)
}

impl Batches {
    pub fn new(attributes: &[(String, String)]) -> Self {
        let mut resource = Resource::default();
        for (at, (name, value)) in attributes.iter().enumerate() {
            set_attribute(&mut resource.attributes, at, name, value);
        }
        let points = vec![Vec::new(); Metric::all().len()];
        Self { resource, start_time: now(), points, count: 0, label_bytes: 0, spare: Vec::new() }
    }

    pub fn send_all(&mut self, state: &State, earlier: &State, round: &mut Round<'_>) {
        let time = now();
        state.each(|series| self.add(series, Some(series.value), time, round));
        state.each_ended(earlier, |series| self.add(series, None, time, round));
        self.flush(round);
        self.spare = Vec::new();
    }

    /// A point without a value ends its series.
    fn add(&mut self, series: &Series<'_>, value: Option<f64>, time: u64, round: &mut Round<'_>) {
        if round.has_given_up() {
            return round.drop_point();
        }
        let (mut point, mut labels) = (self.spare.pop().unwrap_or_default(), 0);
        series.labels(|name, value| {
            set_attribute(&mut point.attributes, labels, name, value);
            labels += 1;
            self.label_bytes += name.len() + value.len() + LABEL_OVERHEAD;
        });
        point.attributes.truncate(labels);
        let is_counter = series.metric.declaration().kind == Kind::Counter;
        point.start_time_unix_nano = if is_counter { self.start_time.min(time) } else { 0 };
        point.time_unix_nano = time;
        point.value = value.map(Value::AsDouble);
        point.flags = if value.is_some() { 0 } else { DataPointFlags::NoRecordedValueMask as u32 };
        self.points[series.metric.position()].push(point);
        self.count += 1;
        if self.count == MAX_POINTS || self.label_bytes > MAX_LABEL_BYTES {
            self.flush(round);
        }
    }

    fn flush(&mut self, round: &mut Round<'_>) {
        if self.count == 0 {
            return;
        }
        let filled = Metric::all().into_iter().zip(&mut self.points).filter(|(_, points)| !points.is_empty());
        let metrics = filled.map(|(metric, points)| describe(metric, std::mem::take(points))).collect();
        let (name, version) = (env!("CARGO_PKG_NAME").into(), env!("CARGO_PKG_VERSION").into());
        let scope = Some(InstrumentationScope { name, version, ..Default::default() });
        let scope_metrics = vec![ScopeMetrics { scope, metrics, ..Default::default() }];
        let all = ResourceMetrics { resource: Some(self.resource.clone()), scope_metrics, ..Default::default() };
        let request = ExportMetricsServiceRequest { resource_metrics: vec![all] };
        round.send(&request.encode_to_vec(), self.count as u64);
        (self.count, self.label_bytes) = (0, 0);
        for metric in request.resource_metrics.into_iter().flat_map(|all| all.scope_metrics).flat_map(|it| it.metrics) {
            if let Some(Data::Gauge(Gauge { data_points }) | Data::Sum(Sum { data_points, .. })) = metric.data {
                self.spare.extend(data_points);
            }
        }
    }
}

/// The unit stays empty: the name holds it, and Prometheus would add it to the name once more.
fn describe(metric: Metric, data_points: Vec<NumberDataPoint>) -> proto::Metric {
    let declaration = metric.declaration();
    let aggregation_temporality = AggregationTemporality::Cumulative.into();
    let data = Some(match declaration.kind {
        Kind::Gauge => Data::Gauge(Gauge { data_points }),
        Kind::Counter => Data::Sum(Sum { data_points, aggregation_temporality, is_monotonic: true }),
    });
    proto::Metric { name: declaration.name.into(), description: declaration.help.into(), data, ..Default::default() }
}

fn set_attribute(attributes: &mut Vec<KeyValue>, at: usize, name: &str, text: &str) {
    if at == attributes.len() {
        let value = Some(AnyValue { value: Some(any_value::Value::StringValue(String::new())) });
        attributes.push(KeyValue { value, ..Default::default() });
    }
    name.clone_into(&mut attributes[at].key);
    if let Some(AnyValue { value: Some(any_value::Value::StringValue(held)) }) = &mut attributes[at].value {
        text.clone_into(held);
    }
}
