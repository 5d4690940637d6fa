//! The Prometheus and OpenMetrics text formats. Their sample lines are the same.

use crate::metrics::{Kind, Label, LabelValue, Metric, Sample, Sink, entry_series, takes_shared_labels};
use crate::results::{Entry, Labels};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Prometheus,
    OpenMetrics,
}

impl Dialect {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Prometheus => "text/plain; version=0.0.4; charset=utf-8",
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
        }
    }

    pub(super) fn write_heading(self, metric: Metric, out: &mut Vec<u8>) {
        let metric = metric.declaration();
        let name = match (self, metric.kind) {
            (Self::OpenMetrics, Kind::Counter) => metric.name.trim_end_matches("_total"),
            _ => metric.name,
        };
        for part in ["# HELP ", name, " ", metric.help, "\n# TYPE ", name, " ", metric.kind.name(), "\n"] {
            out.extend_from_slice(part.as_bytes());
        }
    }

    pub(super) fn ending(self) -> &'static [u8] {
        match self {
            Self::Prometheus => b"",
            Self::OpenMetrics => b"# EOF\n",
        }
    }
}

/// Writes the entry's series of one metric.
pub fn write_entry(metric: Metric, shared: &Labels, entry: &Entry, out: &mut Vec<u8>) {
    let shared = shared.0.iter().filter(|_| takes_shared_labels(entry));
    entry_series(entry, &mut Writer::new(metric, shared.map(|(name, value)| (&**name, &**value)), out));
}

pub fn write_sample(sample: &Sample, out: &mut Vec<u8>) {
    let labels = sample.labels.iter().map(|(name, value)| (*name, &**value));
    Writer::new(sample.metric, labels, out).series(sample.metric, &[], None, sample.value);
}

struct Writer<'a> {
    metric: Metric,
    /// The name and the shared labels, each label followed by a comma.
    start: Vec<u8>,
    out: &'a mut Vec<u8>,
}

impl<'a> Writer<'a> {
    fn new<'b>(metric: Metric, shared: impl Iterator<Item = (&'b str, &'b str)>, out: &'a mut Vec<u8>) -> Self {
        let mut start = Vec::with_capacity(256);
        start.extend_from_slice(metric.declaration().name.as_bytes());
        start.push(b'{');
        shared.for_each(|(name, value)| write_label(name, LabelValue::Text(value), &mut start));
        Self { metric, start, out }
    }

    fn line(&mut self, subject: &[Label<'_>], aspect: Option<Label<'_>>, value: f64) {
        let out = &mut *self.out;
        out.extend_from_slice(&self.start);
        for &(name, value) in subject.iter().chain(&aspect) {
            if let Some(value) = value {
                write_label(name, value, out);
            }
        }
        if out.pop() == Some(b',') {
            out.push(b'}');
        }
        out.push(b' ');
        let whole = value as i64;
        if whole as f64 == value && whole.unsigned_abs() < 1 << 53 {
            out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
        } else {
            out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
        }
        out.push(b'\n');
    }
}

impl Sink for Writer<'_> {
    #[inline]
    fn series(&mut self, metric: Metric, subject: &[Label<'_>], aspect: Option<Label<'_>>, value: f64) {
        if metric == self.metric {
            self.line(subject, aspect, value);
        }
    }
}

fn write_label(name: &str, value: LabelValue<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"=\"");
    match value {
        LabelValue::Number(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        LabelValue::Text(text) => {
            let mut rest = text.as_bytes();
            while let Some(at) = memchr::memchr3(b'\\', b'"', b'\n', rest) {
                out.extend_from_slice(&rest[..at]);
                out.extend_from_slice(&[b'\\', if rest[at] == b'\n' { b'n' } else { rest[at] }]);
                rest = &rest[at + 1..];
            }
            out.extend_from_slice(rest);
        }
    }
    out.extend_from_slice(b"\",");
}
