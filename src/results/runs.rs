//! The state of the latest benchmark runs among the files that share their labels.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::member::Member;
use super::repeats::order_of_runs;
use crate::record::{Ending, Failure, Run, RunState, Text};

/// A tool without a footer has finished once its file has been silent this long.
const UNMARKED_SILENCE: f64 = 60.0;

#[derive(Clone, Debug, PartialEq)]
pub struct LatestRun {
    pub run: Arc<Run>,
    pub state: RunState,
    pub path: Text,
    /// When it was measured, else written.
    pub time: f64,
}

/// Each file that is no `{run}`, and those of each pattern's newest run, with or without results.
pub fn newest_members(members: &[Member]) -> Vec<&Member> {
    let order = order_of_runs(members);
    let candidates = || members.iter().zip(&order).filter(|(member, _)| !member.report.origin.is_baseline);
    let all_state_time = candidates().all(|(member, _)| !member.has_results() || member.newest_stated_time().is_some());
    let mut newest = BTreeMap::new();
    for (member, place) in candidates().filter(|(member, _)| member.report.origin.run.is_some()) {
        let time = member.newest_stated_time().unwrap_or(member.modified() as i64);
        let this = (all_state_time.then_some(time), place);
        newest.entry(member.report.origin.precedence.0).and_modify(|best| *best = this.max(*best)).or_insert(this);
    }
    let is_newest = |(member, place): &(&Member, &usize)| {
        let origin = &member.report.origin;
        origin.run.is_none() || newest[&origin.precedence.0].1 == *place
    };
    candidates().filter(is_newest).map(|(member, _)| member).collect()
}

/// The runs, and when the passing of time alone will next change one.
pub fn latest_runs(
    members: &[Member],
    cut_off: &HashSet<Text>,
    silence: f64,
    now: f64,
) -> (Vec<LatestRun>, Option<f64>) {
    let (mut latest, mut next_change) = (BTreeMap::new(), None::<f64>);
    if members.iter().all(|member| member.runs().is_empty()) {
        return (Vec::new(), None);
    }
    let mut newest = newest_members(members);
    newest.sort_by(|a, b| a.modified().total_cmp(&b.modified()));
    for (member, run) in newest.into_iter().flat_map(|member| member.runs().iter().map(move |run| (member, run))) {
        let mut after_silence = |seconds: f64, state| {
            let time = member.modified() + seconds;
            if now >= time {
                return state;
            }
            next_change = Some(next_change.map_or(time, |other| other.min(time)));
            RunState::Running
        };
        let state = match run.ending {
            Ending::Finished => RunState::Finished,
            Ending::Failed(failure) => RunState::Failed(failure),
            Ending::Unmarked if !cut_off.contains(member.path()) => after_silence(UNMARKED_SILENCE, RunState::Finished),
            Ending::Open | Ending::Unmarked => after_silence(silence, RunState::Failed(Failure::Silence)),
        };
        let time = run.measured.map_or(member.modified(), |time| time as f64);
        latest.insert(run.identity(), LatestRun { run: run.clone(), state, path: member.path().clone(), time });
    }
    (latest.into_values().collect(), next_change)
}
