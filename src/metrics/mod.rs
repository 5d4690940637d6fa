//! The catalog of metrics, and the way from records to series. Nothing here knows HTTP.

mod catalog;
mod collectives;
mod findings;
mod process;
mod reference;
mod results;
mod sensors;
mod subject;

pub use catalog::{
    Declaration, Kind, MAX_USER_GAUGES, Metric, declare_user_gauges, is_prometheus_label, is_reserved_label,
};
pub use collectives::{point_labels, run_labels};
pub use findings::finding_labels;
pub use process::process_samples;
pub use reference::reference_page;
pub use results::{count_series, entry_series, file_count_samples, takes_shared_labels};
pub use sensors::{sensor_samples, window_samples};

use std::fmt;

use crate::record::Text;

#[derive(Clone, Copy, Debug)]
pub enum LabelValue<'a> {
    Text(&'a str),
    Number(u64),
}

impl fmt::Display for LabelValue<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(out),
            Self::Number(number) => number.fmt(out),
        }
    }
}

/// A label without a value is left out.
pub type Label<'a> = (&'static str, Option<LabelValue<'a>>);

/// Receives series: the labels of what was measured, one more for which aspect of it, and the value.
pub trait Sink {
    fn series(&mut self, metric: Metric, subject: &[Label<'_>], aspect: Option<Label<'_>>, value: f64);
}

/// A series that is made anew for each scrape.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub metric: Metric,
    pub labels: Vec<(&'static str, Text)>,
    pub value: f64,
}

/// Gathers series as samples.
impl Sink for Vec<Sample> {
    fn series(&mut self, metric: Metric, subject: &[Label<'_>], aspect: Option<Label<'_>>, value: f64) {
        let label = |&(name, value): &Label<'_>| Some((name, value?.to_string().into()));
        self.push(Sample { metric, labels: subject.iter().chain(&aspect).filter_map(label).collect(), value });
    }
}

impl Sample {
    pub fn new(metric: Metric, value: f64) -> Self {
        Self { metric, labels: Vec::new(), value }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Text>) -> Self {
        self.labels.push((name, value.into()));
        self
    }
}
