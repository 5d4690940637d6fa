//! Completes the reports of files whose labels or records depend on their content and on the files around them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::DateTime;

use crate::formats::{Content, Identity, Refusal, Role, local_time};
use crate::record::{Record, Text, UnixSeconds};
use crate::tail::{Origin, Report};

const PROFILER_OUTPUT: &str = "ASCEND_PROFILER_OUTPUT";
const NO_RANK: &str = "its rank is not known: there is no profiler_info_N.json in its profiler folder. \
                       Watch a path that holds that file, or put {rank} in the path";

/// Files that have a say in each other: one profiler folder, or the numbered copies of one log.
#[derive(Default)]
pub struct Kin {
    families: HashMap<Text, BTreeMap<Text, Report>>,
    /// By path.
    family_of: HashMap<Text, Text>,
}

impl Kin {
    /// Takes a file's report, or that it is gone. Returns the completed reports of all files that this concerns.
    pub fn replace(&mut self, path: &Text, report: Option<Report>) -> Vec<(Text, Option<Report>)> {
        let mut concerned = Vec::from_iter(self.family_of.remove(path));
        for family in &concerned {
            self.families.get_mut(family).and_then(|members| members.remove(path));
        }
        let mut completed = Vec::with_capacity(1);
        match report.as_ref().and_then(family).zip(report.clone()) {
            Some((family, report)) => {
                self.families.entry(family.clone()).or_default().insert(path.clone(), report);
                self.family_of.insert(path.clone(), family.clone());
                concerned.push(family);
            }
            None => completed.push((path.clone(), report.map(place_trace))),
        }
        concerned.dedup();
        for family in concerned {
            let members = &self.families[&family];
            let complete =
                |report| complete_profile(report, members).or_else(|| place_rotated(report, &family, members));
            completed
                .extend(members.iter().map(|(path, report)| (path.clone(), complete(report).or(Some(report.clone())))));
            if members.is_empty() {
                self.families.remove(&family);
            }
        }
        completed
    }
}

fn role(report: &Report) -> Option<&Role> {
    report.content.as_ref().map(|content| &content.role)
}

fn family(report: &Report) -> Option<Text> {
    let path = &*report.origin.path;
    match role(report)? {
        Role::Profile { .. } | Role::SideFile(_) => Some(format!("{}/", profiler_folder(path).0).into()),
        Role::TrainingLog => rotation(path).map(|(log, _)| log.into()),
        // Whatever it holds, it shows that the numbers count nodes.
        _ => rotation(path).filter(|&(_, age)| age == 0).map(|(log, _)| log.into()),
    }
}

/// The folder, and how many levels the file lies below the one above that.
fn profiler_folder(path: &str) -> (&str, usize) {
    let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
    parent
        .strip_suffix(PROFILER_OUTPUT)
        .and_then(|above| above.strip_suffix('/'))
        .map_or((parent, 1), |above| (above, 2))
}

fn complete_profile(report: &Report, family: &BTreeMap<Text, Report>) -> Option<Report> {
    let content = report.content.as_deref().filter(|content| matches!(content.role, Role::Profile { .. }))?;
    let (mut known, mut measured, mut step) = (Identity::default(), None, None);
    for content in family.values().filter_map(|report| report.content.as_deref()) {
        match &content.role {
            Role::SideFile(side) => {
                let config = known.config.or(side.config.clone());
                known = Identity { rank: known.rank.or(side.rank), stage: known.stage.or(side.stage), config };
                measured = measured.or(content.measured);
            }
            Role::Profile { step: own } => step = step.max(*own),
            _ => {}
        }
    }
    let Some(rank) = known.rank.or(report.origin.facts.rank_number()) else {
        return Some(Report {
            content: Some(Arc::new(Content::refused(Refusal::NotReady(NO_RANK)))),
            ..report.clone()
        });
    };
    let mut records: Vec<_> = content.records.iter().flat_map(|chunk| chunk.iter().cloned()).collect();
    for record in &mut records {
        let (own_rank, config) = match record {
            Record::RankStep(step) => {
                step.stage = known.stage;
                (&mut step.rank, &mut step.config)
            }
            Record::MemoryPeak(peak) => (&mut peak.rank, &mut peak.config),
            Record::ModuleMemory(peak) => (&mut peak.rank, &mut None),
            _ => continue,
        };
        (*own_rank, *config) = (Some(rank), config.take().or(known.config.clone()));
    }
    // Rows of one subject may have differed only in what has just been filled in.
    let mut set = crate::record::RecordSet::default();
    records.into_iter().for_each(|record| set.put(record));
    let (folder, levels) = profiler_folder(&report.origin.path);
    let measured = named_time(folder).or(measured);
    let content = Content { records: set.chunks(), measured, role: Role::Profile { step }, ..content.clone() };
    Some(Report { origin: among_ranks(&report.origin, levels), content: Some(Arc::new(content)), ..report.clone() })
}

/// `worker_123_20260131140500123_ascend_pt`
fn named_time(folder: &str) -> Option<UnixSeconds> {
    let digits = folder.strip_suffix("_ascend_pt")?.rsplit('_').next()?;
    local_time(format!("{}T{}", digits.get(..8)?, digits.get(8..14)?).parse::<DateTime>().ok()?)
}

fn place_trace(report: Report) -> Report {
    if !matches!(role(&report), Some(Role::Trace { .. })) {
        return report;
    }
    // torchtitan makes a folder for each profiled step, and others make one for each rank.
    let folder = report.origin.experiment.rsplit('/').next().unwrap_or_default();
    let is_numbered = |start: &&str| {
        folder.strip_prefix(start).is_some_and(|rest| rest.trim_start_matches(['_', '-']).parse::<u64>().is_ok())
    };
    let levels = usize::from(["iteration", "step", "rank"].iter().any(is_numbered));
    Report { origin: among_ranks(&report.origin, levels), ..report }
}

/// The origin of one rank's file, whose job's folder is this many levels above its own.
fn among_ranks(origin: &Arc<Origin>, levels: usize) -> Arc<Origin> {
    if origin.facts.rank.is_some() {
        return origin.clone();
    }
    let depth = origin.precedence.1.matches('/').count();
    let experiment = match origin.experiment.rsplitn(levels + 1, '/').last() {
        Some(above) if depth > levels => above.into(),
        _ => origin.top.clone(),
    };
    Arc::new(Origin { experiment, file: None, ..Origin::clone(origin) })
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

fn place_rotated(report: &Report, log: &str, family: &BTreeMap<Text, Report>) -> Option<Report> {
    let (file, rotation) = rotation(report.origin.file.as_deref()?)?;
    // Rotation counts from 1. With a 0 among them, the numbers are those of nodes.
    (role(report)? == &Role::TrainingLog && !family.contains_key(&*format!("{log}.0"))).then_some(())?;
    let origin = Origin { file: Some(file.into()), rotation, ..Origin::clone(&report.origin) };
    Some(Report { origin: Arc::new(origin), ..report.clone() })
}
