//! The files that share one set of labels: usually one, else runs, ranks or rivals.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::budget::Budget;
use super::entry::{Entry, FileState};
use super::layouts::{self, LayoutKey, Layouts};
use super::member::{Age, Member, SeriesCounter};
use super::repeats::{Lineage, lineages};
use super::rosters::Rosters;
use super::runs::{LatestRun, latest_runs, newest_members};
use super::{Clash, Policy};
use crate::record::{Measurement, Repeat, Text};
use crate::tail::{Origin, Report};

#[derive(Default)]
pub struct Source {
    /// Ordered by path.
    members: Vec<Member>,
    runs: Vec<LatestRun>,
    /// Those of them whose files have room under `--max-series`.
    served_runs: Vec<LatestRun>,
    /// When the passing of time alone will next change what is served.
    pub(super) next_change: Option<f64>,
    /// What was last added to the shared accounts, to be taken out before the next time.
    budgeted: Vec<Age>,
    claimed: Vec<(LayoutKey, Text)>,
    counted: Vec<FileState>,
    clashes: Vec<(Text, Text, usize)>,
}

#[derive(Default)]
struct Newest {
    /// For each member, the run to serve of each measurement.
    wanted: Vec<HashMap<Measurement, Repeat>>,
    /// Whether two members share a measurement.
    has_rivals: bool,
    cut_off: HashSet<Text>,
}

/// What findings are drawn from.
impl Source {
    /// The members differ in their paths and runs only.
    pub fn origin(&self) -> Option<&Origin> {
        self.members.iter().map(|member| &*member.report.origin).find(|origin| !origin.is_baseline)
    }

    pub fn served_members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_served)
    }

    pub fn latest_runs(&self) -> &[LatestRun] {
        &self.served_runs
    }

    /// One for each wanted measurement that is served. Of rivals, the newer has the say.
    pub fn served_lineages(&self, wants: impl Fn(&Measurement) -> bool) -> Vec<Lineage<'_>> {
        let served: HashSet<_> =
            self.served_members().flat_map(Member::current_tallies).map(|tally| &tally.measurement).collect();
        let is_wanted = |measurement: &Measurement| wants(measurement) && served.contains(measurement);
        let mut all = lineages(&self.members, |member| !member.report.origin.is_baseline, is_wanted);
        let ages: Vec<_> = self.members.iter().map(Member::age).collect();
        all.sort_by_key(|lineage| (Reverse(&ages[lineage.trials[lineage.served].position]), lineage.measurement));
        let mut seen = HashSet::default();
        all.into_iter().filter(|lineage| seen.insert(lineage.measurement)).map(Lineage::with_whole_runs).collect()
    }

    pub fn pinned_lineages(&self, wants: impl Fn(&Measurement) -> bool) -> Vec<Lineage<'_>> {
        let mut all = lineages(&self.members, |member| member.is_pinned, wants);
        // Only some of many pins are used, and it must be the same ones in every process.
        all.sort_by_key(|lineage| lineage.trials[0].position);
        all.into_iter().map(Lineage::with_whole_runs).collect()
    }

    /// The file of the newest `{run}`, if it has been read and holds nothing while earlier ones are served.
    pub fn newest_without_results(&self) -> Option<&Member> {
        self.served_members().find(|member| member.report.origin.run.is_some())?;
        let newest = newest_members(&self.members);
        let is_bare = |member: &&Member| !member.has_results() && member.report.problem.is_none();
        newest.iter().all(is_bare).then(|| newest.into_iter().max_by(|a, b| a.modified().total_cmp(&b.modified())))?
    }
}

impl Source {
    pub(super) fn join(&mut self, report: Report, is_pinned: bool) {
        match self.members.binary_search_by(|member| member.path().cmp(&report.origin.path)) {
            Ok(position) => (self.members[position].report, self.members[position].is_pinned) = (report, is_pinned),
            Err(position) => {
                if self.members.is_empty() {
                    self.members.reserve_exact(1);
                }
                self.members.insert(position, Member::new(report, is_pinned));
            }
        }
    }

    pub(super) fn leave(&mut self, path: &Text) {
        if let Ok(position) = self.members.binary_search_by(|member| member.path().cmp(path)) {
            self.members.remove(position);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Finds the current part of each file, and applies for room for it.
    pub(super) fn select(&mut self, policy: &Policy, now: f64, rosters: &Rosters, budget: &mut Budget) {
        let (count_series, max_age) = (policy.count_series, policy.max_age.map(|age| age.as_secs_f64()));
        let oldest = max_age.map_or(f64::MIN, |age| now - age);
        self.members.iter_mut().for_each(|member| member.digest(count_series));
        let Newest { wanted, has_rivals, cut_off } = self.newest_runs();
        (self.runs, self.next_change) = latest_runs(&self.members, &cut_off, policy.silence.as_secs_f64(), now);
        self.runs.retain(|run| run.time >= oldest);
        for (member, mut wanted) in self.members.iter_mut().zip(wanted) {
            wanted.retain(|measurement, _| !rosters.overrules(&member.report.origin, measurement));
            let count = wanted.len();
            wanted.retain(|_, repeat| member.time_of(*repeat) >= oldest);
            (member.has_expired, member.clash) = (wanted.len() < count, None);
            let is_wanted = |measurement: &Measurement, repeat| wanted.get(measurement) == Some(&repeat);
            let current = member.digests.iter().filter_map(|digest| {
                match digest.tallies.iter().filter(|tally| is_wanted(&tally.measurement, tally.repeat)).count() {
                    0 => None,
                    count if count == digest.tallies.len() => Some(digest.clone()),
                    _ => digest.filtered(count_series, |record| is_wanted(&record.measurement(), record.repeat())),
                }
            });
            member.current = current.collect();
            member.current.shrink_to_fit();
        }
        let times = self.members.iter().flat_map(Member::current_times).chain(self.runs.iter().map(|run| run.time));
        let expiry = max_age.and_then(|age| Some(times.reduce(f64::min)? + age));
        self.next_change = expiry.into_iter().chain(self.next_change).reduce(f64::min);
        if has_rivals {
            self.settle_clashes(count_series);
        }
        self.budgeted.drain(..).for_each(|age| budget.withdraw(&age));
        for member in &self.members {
            let Some(age) = member.age() else { continue };
            let records: usize = member.current_tallies().map(|tally| tally.series).sum();
            let timestamp = 1;
            budget.apply(age.clone(), records + timestamp + layouts::count_series(member));
            self.budgeted.push(age);
        }
        self.budgeted.shrink_to_fit();
    }

    fn newest_runs(&self) -> Newest {
        let mut newest = Newest { wanted: vec![HashMap::default(); self.members.len()], ..Newest::default() };
        let mut seen = HashSet::default();
        for lineage in lineages(&self.members, |member| !member.report.origin.is_baseline, |_| true) {
            newest.cut_off.extend(lineage.cut_off().cloned());
            for trial in lineage.served_parts() {
                newest.has_rivals |= !seen.insert(lineage.measurement);
                newest.wanted[trial.position].insert(lineage.measurement.clone(), trial.repeat);
            }
        }
        newest
    }

    /// Leaves each subject to the newest file that has it.
    fn settle_clashes(&mut self, count_series: SeriesCounter) {
        let mut order: Vec<_> = (0..self.members.len()).filter(|&at| !self.members[at].current.is_empty()).collect();
        order.sort_by_cached_key(|&at| Reverse((self.members[at].profile_order(), self.members[at].age())));
        let mut owners = HashMap::default();
        let mut losses = Vec::new();
        for at in order {
            let member = &self.members[at];
            let (mut clash, mut has_lost) = (None, false);
            for record in member.current.iter().flat_map(|digest| digest.chunk.iter()) {
                let owner = *owners.entry(record.subject()).or_insert(at);
                has_lost |= owner != at;
                // A rank's later profile is expected to take the place of its earlier one.
                if owner != at && !member.is_earlier_profile_than(&self.members[owner]) {
                    clash.get_or_insert((self.members[owner].path().clone(), 0)).1 += count_series(record);
                }
            }
            if has_lost {
                let is_own = |record: &crate::record::Record| owners.get(&record.subject()) == Some(&at);
                let kept = member.current.iter().filter_map(|digest| digest.filtered(count_series, is_own)).collect();
                losses.push((at, kept, clash));
            }
        }
        for (at, kept, clash) in losses {
            (self.members[at].current, self.members[at].clash) = (kept, clash);
        }
    }

    /// The source's entries. Its part in the shared accounts is replaced on the way.
    pub(super) fn publish(
        &mut self,
        budget: &Budget,
        layouts: &mut Layouts,
        file_counts: &mut BTreeMap<FileState, usize>,
        clashes: &mut Vec<Clash>,
    ) -> Vec<Entry> {
        // From the end, where a layout's list of thousands of ranks is cheap to shorten.
        self.claimed.drain(..).rev().for_each(|(layout, path)| layouts.withdraw(layout, &path));
        self.counted.drain(..).for_each(|state| *file_counts.entry(state).or_default() -= 1);
        let signed = |sign: isize| {
            move |(loser, winner, series): (Text, Text, usize)| Clash { loser, winner, series: sign * series as isize }
        };
        clashes.extend(self.clashes.drain(..).map(signed(-1)));

        let (mut entries, mut healths) = (Vec::new(), Vec::new());
        let mut newest = None::<f64>;
        for member in &mut self.members {
            let state = member.state(budget.admits(member.path()));
            member.is_served = state == FileState::Served;
            if state == FileState::Served {
                entries.extend(member.current.iter().map(|digest| Entry::Records(digest.chunk.clone())));
                newest = member.current_times().chain(newest).reduce(f64::max);
                self.claimed.extend(layouts.claim(member).into_iter().map(|layout| (layout, member.path().clone())));
            }
            *file_counts.entry(state).or_default() += 1;
            self.counted.push(state);
            healths.push(Entry::File(Arc::new(member.health(state))));
            self.clashes.extend(member.clash.clone().map(|(winner, series)| (member.path().clone(), winner, series)));
        }
        self.claimed.shrink_to_fit();
        clashes.extend(self.clashes.iter().cloned().map(signed(1)));
        self.served_runs = self.runs.iter().filter(|run| budget.admits(&run.path)).cloned().collect();
        entries.extend(self.served_runs.iter().map(|latest| Entry::Run(latest.run.clone(), latest.state)));
        // Alerts go by this time, and a run that failed is news too.
        let failures =
            self.served_runs.iter().map(|run| run.time).chain(self.newest_without_results().map(Member::modified));
        let newest = failures.chain(newest).reduce(f64::max);
        entries.extend(newest.map(Entry::Measured).into_iter().chain(healths));
        entries
    }
}
