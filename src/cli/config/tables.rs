//! The config's `tables`, checked and turned into formats and gauges.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::{Config, Word, at, suggest};
use crate::formats::user::{Binding, Dimension, Shape, Unit, UserTable, is_column_name};
use crate::metrics::{Declaration, Kind, MAX_USER_GAUGES, is_prometheus_label};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    name: Word,
    record: Option<Word>,
    #[serde(default)]
    labels: BTreeMap<String, Word>,
    values: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a column and its unit, such as {column: time_ms, unit: ms}")]
struct Value {
    column: Word,
    unit: Option<Word>,
}

/// Prometheus gives these endings a meaning that a gauge does not have.
const TAKEN_ENDINGS: [&str; 5] = ["_total", "_sum", "_count", "_bucket", "_created"];

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The config is read once, and its words last as long as the process.
fn keep(text: &str) -> &'static str {
    text.to_owned().leak()
}

pub fn add(table: Table, config: &mut Config) -> Result<()> {
    let Table { name, record, labels, values } = table;
    if !is_name(&name.value) || config.tables.iter().any(|other| other.name == name.value) {
        return Err(at(&name, "each table needs a name of its own, made of letters, digits and `_`"));
    }
    if values.is_empty() {
        return Err(at(&name, "the table has no values; add one, such as `time: {column: time_ms, unit: ms}`"));
    }
    let shape = record.as_ref().map_or(Ok(Shape::Gauges), |record| {
        let found = Shape::NAMED.iter().find(|(name, _)| *name == record.value).map(|(_, shape)| *shape);
        found.ok_or_else(|| {
            at(record, format!("no such record; {}", suggest(&record.value, Shape::NAMED.map(|(name, _)| name))))
        })
    })?;
    let mut bindings = Vec::new();
    for (label, column) in &labels {
        check_label(label, column, shape)?;
        bindings.push(Binding { target: keep(label), column: column_name(column)?, unit: None, gauge: None });
    }
    let label_names = Vec::leak(bindings.iter().map(|binding| binding.target).collect());
    for (target, value) in &values {
        let unit = unit(target, value, shape)?;
        let gauge = (shape == Shape::Gauges)
            .then(|| add_gauge(target, &value.column, unit, label_names, config))
            .transpose()?;
        bindings.push(Binding { target: keep(target), column: column_name(&value.column)?, unit: Some(unit), gauge });
    }
    if shape == Shape::Collective && values.contains_key("size") && values.contains_key("size_per_rank") {
        return Err(at(&name, "give either size or size_per_rank"));
    }
    config.tables.push(Box::leak(Box::new(UserTable { name: keep(&name.value), shape, bindings })));
    Ok(())
}

fn column_name(column: &Word) -> Result<&'static str> {
    let complaint = || at(column, "a column's name needs a letter or a digit, and no more than 96 of them");
    is_column_name(&column.value).then(|| keep(&column.value)).ok_or_else(complaint)
}

fn check_label(label: &str, column: &Word, shape: Shape) -> Result<()> {
    let complaint = match shape {
        Shape::Gauges if !is_name(label) => "is no label name: use a letter, then letters, digits or `_`".into(),
        Shape::Gauges if is_prometheus_label(label) || ["experiment", "file", "peer"].contains(&label) => {
            format!("is taken; use another name, such as `my_{label}`")
        }
        Shape::Gauges => return Ok(()),
        _ if shape.labels().contains(&label) => return Ok(()),
        _ => format!("is no label of this record; {}", suggest(label, shape.labels().iter().copied())),
    };
    Err(at(column, format!("`{label}` {complaint}")))
}

fn unit(target: &str, value: &Value, shape: Shape) -> Result<Unit> {
    let needed = match shape.values().iter().find(|(name, _)| *name == target) {
        None if shape != Shape::Gauges => {
            let choices = suggest(target, shape.values().iter().map(|(name, _)| *name));
            return Err(at(&value.column, format!("`{target}` is no value of this record; {choices}")));
        }
        found => found.map(|(_, dimension)| *dimension),
    };
    let fitting = || Unit::ALL.iter().filter(|unit| needed.is_none_or(|needed| unit.dimension == needed));
    let choices = |word: &str| suggest(word, fitting().map(|unit| unit.name));
    match (&value.unit, needed) {
        (None, None | Some(Dimension::Plain)) => Ok(Unit::NONE),
        (None, Some(_)) => Err(at(&value.column, format!("`{target}` needs a unit. {}", choices("")))),
        (Some(word), Some(Dimension::Plain)) => Err(at(word, format!("`{target}` has no unit; leave it out"))),
        (Some(word), _) => {
            let found = fitting().find(|unit| unit.name == word.value.replace(['µ', 'μ'], "u"));
            found.copied().ok_or_else(|| {
                at(word, format!("`{}` is no unit for `{target}`; {}", word.value, choices(&word.value)))
            })
        }
    }
}

fn add_gauge(
    target: &str,
    column: &Word,
    unit: Unit,
    labels: &'static [&'static str],
    config: &mut Config,
) -> Result<u8> {
    let suffix = unit.dimension.suffix();
    let name = format!("rankwatch_user_{}{suffix}", target.strip_suffix(suffix).unwrap_or(target));
    let complaint = if !is_name(target) {
        "is no metric name: use a letter, then letters, digits or `_`".into()
    } else if name.contains("__") || name.ends_with('_') {
        "would be renamed on its way through OTLP; put one `_` between words, and none at the end".into()
    } else if TAKEN_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        "ends like a counter or a histogram; use a plural, such as `errors` for `error_count`".into()
    } else if config.gauges.iter().any(|other| other.name == name) {
        format!("would give {name} a second time; use another name")
    } else if config.gauges.len() == MAX_USER_GAUGES {
        format!("is past the limit of {MAX_USER_GAUGES} gauges")
    } else {
        let help = "From a table in the config.";
        config.gauges.push(Declaration {
            section: "Users' tables",
            name: name.leak(),
            kind: Kind::Gauge,
            labels,
            help,
        });
        return Ok(config.gauges.len() as u8 - 1);
    };
    Err(at(column, format!("`{target}` {complaint}")))
}
