//! Short ways to write labels and series.

use super::{Label, LabelValue, Metric, Sink};
use crate::record::{Reading, Spread, Text};

pub fn text<'a>(name: &'static str, value: &'a str) -> Label<'a> {
    (name, Some(LabelValue::Text(value)))
}

pub fn maybe_text<'a>(name: &'static str, value: &'a Option<Text>) -> Label<'a> {
    (name, value.as_deref().map(LabelValue::Text))
}

pub fn number(name: &'static str, value: Option<impl Into<u64>>) -> Label<'static> {
    (name, value.map(|value| LabelValue::Number(value.into())))
}

/// Writes the series of one subject, and passes over absent values.
pub struct Subject<'a, S>(pub &'a mut S, pub &'a [Label<'a>]);

impl<S: Sink> Subject<'_, S> {
    pub fn value(&mut self, metric: Metric, value: impl Into<Reading>) {
        if let Some(value) = value.into().get() {
            self.0.series(metric, self.1, None, value);
        }
    }

    pub fn aspect(&mut self, metric: Metric, aspect: Label<'_>, value: impl Into<Reading>) {
        if let Some(value) = value.into().get() {
            self.0.series(metric, self.1, Some(aspect), value);
        }
    }

    pub fn spread(&mut self, metric: Metric, spread: Spread) {
        for (stat, value) in [("min", spread.min), ("avg", spread.avg), ("max", spread.max)] {
            self.aspect(metric, text("stat", stat), value);
        }
    }
}
