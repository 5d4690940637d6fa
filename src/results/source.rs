//! The files that share one set of labels: usually one, else runs, ranks or rivals.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Clash;
use super::budget::Budget;
use super::entry::{Entry, FileState};
use super::layouts::{self, LayoutKey, Layouts};
use super::member::{Age, Member, SeriesCounter};
use super::rosters::Rosters;
use crate::record::{Measurement, Text, UnixSeconds};
use crate::tail::Report;

#[derive(Default)]
pub struct Source {
    /// Ordered by path.
    members: Vec<Member>,
    /// What was last added to the shared accounts, to be taken out before the next time.
    budgeted: Vec<Age>,
    claimed: Vec<(LayoutKey, Text)>,
    counted: Vec<FileState>,
    clashes: Vec<(Text, Text, usize)>,
}

/// One file's newest run of a measurement.
#[derive(Clone, Copy)]
struct Run {
    member: usize,
    measured: Option<UnixSeconds>,
}

impl Source {
    pub fn join(&mut self, report: Report) {
        match self.members.binary_search_by(|member| member.path().cmp(&report.origin.path)) {
            Ok(position) => self.members[position].report = report,
            Err(position) => {
                if self.members.is_empty() {
                    self.members.reserve_exact(1);
                }
                self.members.insert(position, Member::new(report));
            }
        }
    }

    pub fn leave(&mut self, path: &Text) {
        if let Ok(position) = self.members.binary_search_by(|member| member.path().cmp(path)) {
            self.members.remove(position);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn oldest_served(&self) -> Option<f64> {
        self.members.iter().flat_map(Member::current_times).reduce(f64::min)
    }

    /// Finds the current part of each file, and applies for room for it.
    pub fn select(&mut self, oldest: f64, count_series: SeriesCounter, rosters: &Rosters, budget: &mut Budget) {
        self.members.iter_mut().for_each(|member| member.digest(count_series));
        let (wanted, has_rivals) = self.newest_runs();
        for (member, mut wanted) in self.members.iter_mut().zip(wanted) {
            wanted.retain(|measurement, _| !rosters.overrules(&member.report.origin, measurement));
            let count = wanted.len();
            wanted.retain(|_, measured| member.time_of(*measured) >= oldest);
            (member.has_expired, member.clash) = (wanted.len() < count, None);
            let is_wanted = |measurement: &Measurement, measured| wanted.get(measurement) == Some(&measured);
            let current = member.digests.iter().filter_map(|digest| {
                match digest.tallies.iter().filter(|tally| is_wanted(&tally.measurement, tally.measured)).count() {
                    0 => None,
                    count if count == digest.tallies.len() => Some(digest.clone()),
                    _ => digest.filtered(count_series, |record| is_wanted(&record.measurement(), record.measured())),
                }
            });
            member.current = current.collect();
            member.current.shrink_to_fit();
        }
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

    /// For each member, the run to serve of each measurement; and whether two members share one.
    fn newest_runs(&self) -> (Vec<HashMap<Measurement, Option<UnixSeconds>>>, bool) {
        let mut runs = HashMap::<&Measurement, Vec<Run>>::default();
        for (member, Member { digests, .. }) in self.members.iter().enumerate() {
            for tally in digests.iter().flat_map(|digest| digest.tallies.iter()) {
                let known = runs.entry(&tally.measurement).or_default();
                match known.last_mut().filter(|run| run.member == member) {
                    Some(run) => run.measured = run.measured.max(tally.measured),
                    None => known.push(Run { member, measured: tally.measured }),
                }
            }
        }
        let mut wanted = vec![HashMap::default(); self.members.len()];
        let mut has_rivals = false;
        for (measurement, mut runs) in runs {
            self.keep_newest(&mut runs);
            has_rivals |= runs.len() > 1;
            for run in runs {
                wanted[run.member].insert(measurement.clone(), run.measured);
            }
        }
        (wanted, has_rivals)
    }

    /// Of the files that one pattern's `{run}` tells apart, keeps those of the newest finished run.
    fn keep_newest(&self, runs: &mut Vec<Run>) {
        if runs.len() == 1 {
            return;
        }
        let report = |run: &Run| &self.members[run.member].report;
        let identity = |run: &Run| Some((report(run).origin.precedence.0, report(run).origin.run.as_deref()?));
        let unfinished: HashSet<_> = runs.iter().filter(|run| !report(run).is_finished).map(identity).collect();
        let all_state_time = runs.iter().all(|run| run.measured.is_some());
        let mut newest = HashMap::<usize, (bool, Option<UnixSeconds>, &str)>::default();
        for run in runs.iter() {
            let Some((root, name)) = identity(run) else { continue };
            let this = (!unfinished.contains(&identity(run)), run.measured.filter(|_| all_state_time), name);
            let best = newest.entry(root).or_insert(this);
            let by_name = || natord::compare(this.2, best.2).then(this.2.cmp(best.2));
            if (this.0, this.1).cmp(&(best.0, best.1)).then_with(by_name) == Ordering::Greater {
                *best = this;
            }
        }
        runs.retain(|run| identity(run).is_none_or(|(root, name)| newest[&root].2 == name));
    }

    /// Leaves each subject to the newest file that has it.
    fn settle_clashes(&mut self, count_series: SeriesCounter) {
        let mut order: Vec<_> = (0..self.members.len()).filter(|&at| !self.members[at].current.is_empty()).collect();
        order.sort_by_cached_key(|&at| Reverse(self.members[at].age()));
        let mut owners = HashMap::default();
        let mut losses = Vec::new();
        for at in order {
            let member = &self.members[at];
            let mut clash = None;
            for record in member.current.iter().flat_map(|digest| digest.chunk.iter()) {
                let owner = *owners.entry(record.subject()).or_insert(at);
                if owner != at {
                    clash.get_or_insert((self.members[owner].path().clone(), 0)).1 += count_series(record);
                }
            }
            if clash.is_some() {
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
    pub fn publish(
        &mut self,
        budget: &Budget,
        layouts: &mut Layouts,
        file_counts: &mut BTreeMap<FileState, usize>,
        clashes: &mut Vec<Clash>,
    ) -> Vec<Entry> {
        self.claimed.drain(..).for_each(|(layout, path)| layouts.withdraw(layout, &path));
        self.counted.drain(..).for_each(|state| *file_counts.entry(state).or_default() -= 1);
        let signed = |sign: isize| {
            move |(loser, winner, series): (Text, Text, usize)| Clash { loser, winner, series: sign * series as isize }
        };
        clashes.extend(self.clashes.drain(..).map(signed(-1)));

        let (mut entries, mut healths) = (Vec::new(), Vec::new());
        let mut newest = None::<f64>;
        for member in &self.members {
            let state = member.state(budget.admits(member.path()));
            if state == FileState::Served {
                entries.extend(member.current.iter().map(|digest| Entry::Records(digest.chunk.clone())));
                newest = member.current_times().chain(newest).reduce(f64::max);
                self.claimed.extend(layouts.claim(member).into_iter().map(|layout| (layout, member.path().clone())));
            }
            *file_counts.entry(state).or_default() += 1;
            self.counted.push(state);
            healths.extend(member.health(state).map(|health| Entry::File(Arc::new(health))));
            self.clashes.extend(member.clash.clone().map(|(winner, series)| (member.path().clone(), winner, series)));
        }
        self.claimed.shrink_to_fit();
        clashes.extend(self.clashes.iter().cloned().map(signed(1)));
        entries.extend(newest.map(Entry::Measured).into_iter().chain(healths));
        entries
    }
}
