//! Gives each rank's profile its job's labels, and what the other files of its profiler folder state.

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

#[derive(Default)]
pub struct Profiles {
    folders: HashMap<FolderKey, Folder>,
    /// By path.
    folder_of: HashMap<Text, FolderKey>,
}

/// The path, and the `{rank}`: under that capture, one folder may hold the files of many.
type FolderKey = (Text, Option<Text>);

/// Files that have a say in each other.
#[derive(Default)]
struct Folder {
    reports: BTreeMap<Text, Report>,
    known: Known,
}

/// What a folder's files say together.
#[derive(Default, PartialEq)]
struct Known {
    identity: Identity,
    measured: Option<UnixSeconds>,
    step: Option<u32>,
}

impl Profiles {
    /// Takes a file's report, or that it is gone. Returns the completed reports of all files that this concerns.
    pub fn replace(&mut self, path: &Text, report: Option<Report>) -> Vec<(Text, Option<Report>)> {
        let mut concerned = Vec::from_iter(self.folder_of.remove(path));
        for key in &concerned {
            self.folders.get_mut(key).and_then(|folder| folder.reports.remove(path));
        }
        let mut completed = Vec::with_capacity(1);
        match report {
            Some(report) if matches!(role(&report), Some(Role::Profile { .. } | Role::SideFile(_))) => {
                let key = (profiler_folder(path).0.into(), report.origin.facts.rank.clone());
                self.folders.entry(key.clone()).or_default().reports.insert(path.clone(), report);
                self.folder_of.insert(path.clone(), key.clone());
                concerned.push(key);
            }
            report => completed.push((path.clone(), report.map(place_trace))),
        }
        concerned.dedup();
        for key in concerned {
            let Some(Folder { reports, known }) = self.folders.get_mut(&key) else { continue };
            let has_changed = std::mem::replace(known, Known::of(reports)) != *known;
            let due: Vec<_> =
                if has_changed { reports.iter().collect() } else { Vec::from_iter(reports.get_key_value(path)) };
            let complete = |report: &Report| complete_profile(report, known).unwrap_or_else(|| report.clone());
            completed.extend(due.into_iter().map(|(path, report)| (path.clone(), Some(complete(report)))));
            if reports.is_empty() {
                self.folders.remove(&key);
            }
        }
        completed
    }
}

impl Known {
    fn of(reports: &BTreeMap<Text, Report>) -> Self {
        let mut known = Self::default();
        for content in reports.values().filter_map(|report| report.content.as_deref()) {
            match &content.role {
                Role::SideFile(side) => {
                    let Identity { rank, stage, config } = known.identity;
                    let config = config.or(side.config.clone());
                    known.identity = Identity { rank: rank.or(side.rank), stage: stage.or(side.stage), config };
                    known.measured = known.measured.or(content.measured);
                }
                Role::Profile { step } => known.step = known.step.max(*step),
                _ => {}
            }
        }
        known
    }
}

fn role(report: &Report) -> Option<&Role> {
    report.content.as_ref().map(|content| &content.role)
}

/// The folder, and how many levels the file lies below the one above that.
fn profiler_folder(path: &str) -> (&str, usize) {
    let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
    parent
        .strip_suffix(PROFILER_OUTPUT)
        .and_then(|above| above.strip_suffix('/'))
        .map_or((parent, 1), |above| (above, 2))
}

fn complete_profile(report: &Report, known: &Known) -> Option<Report> {
    let content = report.content.as_deref().filter(|content| matches!(content.role, Role::Profile { .. }))?;
    let &Known { identity: ref known, measured, step } = known;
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
