//! Makes the numbered or dated copies of a training log earlier parts of that log.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use crate::formats::Role;
use crate::record::Text;
use crate::tail::{Origin, Report};

#[derive(Default)]
pub struct Rotations {
    /// By the path of the log.
    families: HashMap<Text, Family>,
}

#[derive(Default)]
struct Family {
    logs: BTreeMap<Text, Report>,
    /// Rotation counts from 1. A file with a 0, whatever it holds, shows that the numbers are those of nodes.
    zeros: BTreeSet<Text>,
}

impl Rotations {
    /// Takes a file's report, or that it is gone. Returns the reports of all files that this concerns.
    pub fn replace(&mut self, path: Text, report: Option<Report>) -> Vec<(Text, Option<Report>)> {
        let Some((log, number)) = rotation(&path) else { return vec![(path, report)] };
        let family = self.families.entry(log.into()).or_default();
        let were_nodes = !family.zeros.is_empty();
        family.logs.remove(&path);
        family.zeros.remove(&path);
        family.zeros.extend((number == 0 && report.is_some()).then(|| path.clone()));
        let are_nodes = !family.zeros.is_empty();
        let place = |report: &Report| as_rotated(report).filter(|_| !are_nodes).unwrap_or_else(|| report.clone());
        let others = family.logs.iter().take_while(|_| are_nodes != were_nodes);
        let mut placed: Vec<_> = others.map(|(path, report)| (path.clone(), Some(place(report)))).collect();
        placed.push((path.clone(), report.as_ref().map(place)));
        family.logs.extend(report.filter(is_training_log).map(|report| (path.clone(), report)));
        if family.logs.is_empty() && !are_nodes {
            self.families.remove(log);
        }
        placed
    }
}

fn is_training_log(report: &Report) -> bool {
    report.content.as_ref().is_some_and(|content| content.role == Role::TrainingLog)
}

fn as_rotated(report: &Report) -> Option<Report> {
    let (file, rotation) = rotation(report.origin.file.as_deref()?).filter(|_| is_training_log(report))?;
    let origin = Origin { file: Some(file.into()), rotation, ..Origin::clone(&report.origin) };
    Some(Report { origin: Arc::new(origin), ..report.clone() })
}

/// The log that `train.log.2.gz` or `train.log-2026-01-31` was rotated from, and a number that is higher for older ones.
fn rotation(name: &str) -> Option<(&str, u32)> {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let log = name.trim_end_matches(|c: char| c.is_ascii_digit() || "-._".contains(c));
    let suffix = name[log.len()..].strip_prefix(['.', '-'])?;
    [".log", ".out", ".err", ".txt"].iter().find(|end| log.ends_with(*end))?;
    let digits = suffix.replace(['-', '_'], "");
    let number: u32 = digits.parse().ok()?;
    match digits.len() {
        ..=3 if digits == suffix => Some((log, number)),
        8 | 10 if digits.starts_with("20") => Some((log, u32::MAX - number)),
        _ => None,
    }
}
