//! Sorts the runs of each measurement from old to new, and picks the one to serve.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::member::Member;
use crate::formats::Role;
use crate::record::{Ending, Measurement, Reading, Record, Repeat, Text, UnixSeconds, median};

/// The ranks' profiles of one step are written within this time of each other.
const ONE_PROFILE_SECONDS: f64 = 3600.0;

/// One run of one measurement in one file.
pub struct Trial<'a> {
    pub member: &'a Member,
    /// The member's position in its source.
    pub(super) position: usize,
    pub repeat: Repeat,
    pub ending: Ending,
    /// The longest step, the highest memory peak or the largest size.
    pub worst: Reading,
    /// Whether a curve stops, without a footer and for the first time, before the sizes that earlier runs reached.
    pub is_short: bool,
    /// Whether it is complete enough to be served in place of an older one.
    pub is_ready: bool,
    stretches: Vec<&'a [Record]>,
}

impl<'a> Trial<'a> {
    pub fn records(&self) -> impl Iterator<Item = &'a Record> + use<'a, '_> {
        self.stretches.iter().copied().flatten()
    }

    pub fn time(&self) -> f64 {
        self.member.time_of(self.repeat)
    }

    fn file_marks_its_ends(&self) -> bool {
        self.member.report.content.as_ref().is_some_and(|it| !it.runs.is_empty() || it.role == Role::TrainingLog)
    }

    fn stated_time(&self) -> Option<UnixSeconds> {
        self.member.stated_time(self.repeat)
    }
}

/// Runs that repeat each other, from old to new.
pub struct Lineage<'a> {
    pub measurement: &'a Measurement,
    pub trials: Vec<Trial<'a>>,
    /// The position of the newest that is ready, else of the newest.
    pub served: usize,
}

impl<'a> Lineage<'a> {
    /// The file whose newest run looks as if it hung.
    pub(super) fn cut_off(&self) -> Option<&'a Text> {
        let newest = self.trials.last().filter(|trial| trial.is_short && trial.ending == Ending::Unmarked)?;
        Some(newest.member.path())
    }

    /// The served trial, and those of the other files of its run, such as other ranks'.
    pub(super) fn served_parts(&self) -> impl Iterator<Item = &Trial<'a>> {
        let served = &self.trials[self.served];
        let mut seen = HashSet::default();
        let others = self.trials.iter().rev().filter(move |trial| {
            trial.position != served.position
                && trial.member.run() == served.member.run()
                && seen.insert(trial.position)
        });
        [served].into_iter().chain(others)
    }

    /// Where each rank has a file, the slowest of their latest ones stands for the run.
    pub(super) fn with_whole_runs(self) -> Self {
        if !is_step(self.measurement) || self.trials.len() == 1 {
            return self;
        }
        let run = |trial: &Trial<'a>| (trial.member.run(), trial.repeat);
        let rank = |trial: &Trial<'a>| match trial.records().next() {
            Some(Record::RankStep(step)) if trial.member.is_profile() => (step.rank, None),
            _ => (None, Some(trial.position)),
        };
        let recency = |trial: &Trial<'a>| (trial.member.profile_order(), trial.member.modified());
        let served = run(&self.trials[self.served]);
        let mut latest = greatest_of_each(self.trials, |trial| (run(trial), rank(trial)), recency);
        // A rank that is no longer profiled, as after the job has shrunk, has no say in it.
        let newest = greatest_of_each(latest.iter().collect(), |trial| run(trial), |trial| recency(trial));
        let since: HashMap<_, _> = newest.into_iter().map(|it| (run(it), it.time() - ONE_PROFILE_SECONDS)).collect();
        latest.retain(|trial| !trial.member.is_profile() || trial.time() >= since[&run(trial)]);
        let trials = greatest_of_each(latest, run, |trial| trial.worst.get());
        Self { served: trials.iter().position(|trial| run(trial) == served).unwrap_or_default(), trials, ..self }
    }
}

/// In the order in which the keys first come.
fn greatest_of_each<T, K: Hash + Eq, W: PartialOrd>(
    all: Vec<T>,
    key: impl Fn(&T) -> K,
    weight: impl Fn(&T) -> W,
) -> Vec<T> {
    let (mut places, mut kept) = (HashMap::default(), Vec::new());
    for item in all {
        let place = *places.entry(key(&item)).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(known) if weight(&item) >= weight(known) => *known = item,
            Some(_) => {}
            None => kept.push(item),
        }
    }
    kept
}

fn is_step(measurement: &Measurement) -> bool {
    matches!(measurement, Measurement::RankSteps(_) | Measurement::LayoutStep(_))
}

/// For each member, the place of its run among the others, from old to new, by their names alone.
pub fn order_of_runs(members: &[Member]) -> Vec<usize> {
    let mut positions: Vec<_> = (0..members.len()).collect();
    positions.sort_by(|&a, &b| {
        let ((a, rotation_a), (b, rotation_b)) = (members[a].run(), members[b].run());
        let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
        natord::compare(a, b).then((a, Reverse(rotation_a)).cmp(&(b, Reverse(rotation_b))))
    });
    let mut order = vec![0; members.len()];
    for (place, run) in positions.chunk_by(|&a, &b| members[a].run() == members[b].run()).enumerate() {
        run.iter().for_each(|&position| order[position] = place);
    }
    order
}

/// The lineages of the members that `counts` accepts, for the measurements that `wants` accepts.
pub fn lineages<'a>(
    members: &'a [Member],
    counts: impl Fn(&Member) -> bool,
    wants: impl Fn(&Measurement) -> bool,
) -> Vec<Lineage<'a>> {
    let has_rotated = members.iter().any(|member| member.report.origin.rotation > 0);
    let mut families = HashMap::<_, Vec<Trial<'a>>>::default();
    let mut places = HashMap::default();
    for (position, member) in members.iter().enumerate().filter(|(_, member)| counts(member)) {
        let origin = &member.report.origin;
        places.clear();
        for (tally, records) in member.digests.iter().flat_map(|digest| digest.stretches()) {
            if !wants(&tally.measurement) {
                continue;
            }
            // Files that are neither runs, rotated nor one rank's steps are rivals, each with a lineage of its own.
            let is_kin = origin.run.is_some() || has_rotated || origin.file.is_none() && is_step(&tally.measurement);
            let family = if is_kin { (origin.precedence.0, None) } else { (0, Some(position)) };
            let trials = families.entry((&tally.measurement, family)).or_default();
            let place = *places.entry((&tally.measurement, tally.repeat)).or_insert_with(|| {
                let (repeat, ending, worst, stretches) = (tally.repeat, tally.ending, Reading::ABSENT, Vec::new());
                trials.push(Trial {
                    member,
                    position,
                    repeat,
                    ending,
                    worst,
                    is_short: false,
                    is_ready: false,
                    stretches,
                });
                trials.len() - 1
            });
            trials[place].worst = trials[place].worst.max(tally.worst);
            trials[place].stretches.push(records);
        }
    }
    let order = order_of_runs(members);
    let unfinished = members.iter().zip(&order).filter(|(member, _)| !member.report.is_finished);
    let unfinished: HashSet<_> = unfinished.map(|(_, &place)| place).collect();
    let lineage = |((measurement, _), mut trials): ((&'a Measurement, _), Vec<Trial<'a>>)| {
        let all_state_time = trials.iter().all(|trial| trial.stated_time().is_some());
        trials
            .sort_by_key(|trial| (trial.stated_time().filter(|_| all_state_time), order[trial.position], trial.repeat));
        for at in 0..trials.len() {
            trials[at].is_short = matches!(measurement, Measurement::Curve(_)) && is_short(&trials[..=at]);
            let trial = &mut trials[at];
            trial.is_ready = match trial.ending {
                Ending::Finished => {
                    trial.file_marks_its_ends()
                        || *measurement == Measurement::Training
                        || !unfinished.contains(&order[trial.position])
                }
                Ending::Unmarked => !trial.is_short,
                Ending::Open | Ending::Failed(_) => false,
            };
        }
        let served = trials.iter().rposition(|trial| trial.is_ready).unwrap_or(trials.len() - 1);
        Lineage { measurement, trials, served }
    };
    families.into_iter().map(lineage).collect()
}

/// Judges the last of the trials.
fn is_short(trials: &[Trial<'_>]) -> bool {
    let Some((last, earlier)) = trials.split_last() else { return false };
    let has_footer = last.ending == Ending::Finished && last.file_marks_its_ends();
    if has_footer || earlier.last().is_some_and(|before| before.worst == last.worst) {
        return false;
    }
    let finished = earlier.iter().rev().take(20).filter(|trial| trial.is_ready).take(5);
    let usual = median(&mut Vec::from_iter(finished.filter_map(|trial| trial.worst.get())));
    last.worst.get().zip(usual).is_some_and(|(largest, usual)| largest < usual)
}
