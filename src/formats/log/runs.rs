//! The runs of benchmarks in one log: where each starts and ends, and which of them repeat each other.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::latest::{Latest, Place};
use super::line::{LogLine, Stream};
use super::markers::{Marker, Tool};
use super::{hccl, imb, nccl, osu};
use crate::formats::{Content, Faults, Output};
use crate::record::{CollectivePoint, Curve, Ending, Facts, Failure, Record, RecordSet, Repeat, Run, Text};

/// One for each node of a large cluster. Past that, runs that are still open are taken as cut off.
const MAX_OPEN_RUNS: usize = 16_384;

/// Of each curve, at least this many of the latest runs are kept for its baseline.
const KEPT_RUNS: u32 = 1000;
const RECORDS_BETWEEN_PRUNINGS: usize = 20_000;

/// Intel MPI's list of ranks belongs to a run whose banner follows within this many lines.
const STARTUP_REACH: u64 = 200;

/// Reads one run of one tool.
pub trait Benchmark: dyn_clone::DynClone + Send {
    /// Whether the line, which could start a run, is rather part of this one.
    fn goes_on_with(&self, banner: &str) -> bool;

    fn line(&mut self, line: &LogLine<'_>, run: &mut Run, out: &mut Output);

    /// Whether an error on this line can be the run's own.
    fn can_fail_at(&self, _line: u64) -> bool {
        true
    }

    /// Whether no later line can belong to the run. Without a footer, that is never known.
    fn is_over(&self) -> bool {
        false
    }

    /// The points so far. What they show about the run is added to it.
    fn points(&self, run: &mut Run) -> Vec<CollectivePoint>;

    fn count(&self) -> usize;
}

dyn_clone::clone_trait_object!(Benchmark);

impl Run {
    /// The first failure is the cause of any others.
    pub(super) fn fail(&mut self, failure: Failure, line: u64, error: Option<&'static str>) {
        if !matches!(self.ending, Ending::Failed(_)) {
            (self.ending, self.line, self.error) = (Ending::Failed(failure), line, error);
        }
    }

    pub(super) fn end(&mut self, ending: Ending) {
        if !matches!(self.ending, Ending::Failed(_)) {
            self.ending = ending;
        }
    }
}

#[derive(Clone)]
struct Open {
    tool: Tool,
    run: Run,
    benchmark: Box<dyn Benchmark>,
    place: Place,
}

/// A curve's latest repeat. A script that runs one size at a time fills it over several runs.
#[derive(Clone, Default)]
struct Sweep {
    repeat: Repeat,
    /// Empty if no run can add to it.
    sizes: HashSet<Option<u64>>,
    repeats: u32,
}

#[derive(Clone)]
pub struct Runs {
    facts: Arc<Facts>,
    open: HashMap<Stream, Open>,
    open_nccl_runs: usize,
    held_points: usize,
    /// How many records the last pruning left.
    kept_records: usize,
    sweeps: HashMap<Arc<Curve>, Sweep>,
    latest: Latest,
    /// Each rank's host, and the line that named the last.
    startup: (Vec<Text>, u64),
}

impl Runs {
    pub fn new(facts: &Arc<Facts>) -> Self {
        let (open, sweeps, latest, startup) = Default::default();
        Self { facts: facts.clone(), open, open_nccl_runs: 0, held_points: 0, kept_records: 0, sweeps, latest, startup }
    }

    pub fn is_listening(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn count(&self) -> usize {
        self.held_points + self.latest.count() + self.startup.0.len()
    }

    pub fn line(&mut self, line: &LogLine<'_>, marker: Option<Marker>, out: &mut Output) {
        match marker {
            Some(Marker::Banner(tool)) => self.banner(tool, line, out),
            Some(Marker::Startup) => return self.startup_line(line),
            Some(Marker::Error(error)) => return self.error(line, error),
            Some(Marker::NcclError) => return self.nccl_error(line, out),
            _ => {}
        }
        let Some(open) = self.open.get_mut(&line.stream) else { return };
        open.place.lines = *open.place.lines.start()..=line.number;
        self.held_points -= open.benchmark.count();
        open.benchmark.line(line, &mut open.run, out);
        self.held_points += open.benchmark.count();
        out.format.get_or_insert(open.run.tool);
        if open.benchmark.is_over() {
            self.close(line.stream, out);
        }
    }

    fn banner(&mut self, tool: Tool, line: &LogLine<'_>, out: &mut Output) {
        let text = line.text.trim_ascii();
        let is_banner = match tool {
            Tool::Imb => imb::is_banner(text),
            Tool::Osu => osu::is_banner(text),
            Tool::Nccl => nccl::is_banner(line),
            Tool::Hccl => hccl::is_banner(text),
        };
        let goes_on = |open: &Open| open.tool == tool && open.benchmark.goes_on_with(text);
        if is_banner && !self.open.get(&line.stream).is_some_and(goes_on) {
            self.start(tool, line, out);
        }
    }

    fn start(&mut self, tool: Tool, line: &LogLine<'_>, out: &mut Output) {
        self.close(line.stream, out);
        if self.open.len() == MAX_OPEN_RUNS {
            out.faults.note(line.number, format!("the limit of {MAX_OPEN_RUNS} open runs is reached; all are closed"));
            self.in_order().into_iter().for_each(|stream| self.close(stream, out));
        }
        let (hosts, listed_at) = std::mem::take(&mut self.startup);
        let hosts = if listed_at + STARTUP_REACH >= line.number { hosts } else { Vec::new() };
        let mut run = Run {
            ranks: Some(hosts.len() as u32).filter(|&ranks| ranks > 0).or(self.facts.rank_count()),
            hosts: BTreeSet::from_iter(hosts).into_iter().collect(),
            ending: Ending::Open,
            line: line.number,
            ..Run::default()
        };
        let benchmark = match tool {
            Tool::Imb => imb::start(&mut run),
            Tool::Osu => osu::start(&mut run),
            Tool::Nccl => nccl::start(&mut run, &self.facts),
            Tool::Hccl => hccl::start(&mut run, &self.facts),
        };
        self.open_nccl_runs += usize::from(tool == Tool::Nccl);
        let place = Place { stream: line.stream, writer: line.writer(), lines: line.number..=line.number };
        self.open.insert(line.stream, Open { tool, run, benchmark, place });
    }

    /// `MPI startup(): 3   3783   node-1   {1,5}`
    fn startup_line(&mut self, line: &LogLine<'_>) {
        let mut words = line.text.split_ascii_whitespace().skip(2);
        let (Some(rank), Some(pid), Some(host)) =
            (words.next(), words.next(), words.next().and_then(|text| line.name(text)))
        else {
            return;
        };
        let (hosts, listed_at) = &mut self.startup;
        if (rank, pid) == ("Rank", "Pid") {
            hosts.clear();
        } else if rank.parse() == Ok(hosts.len()) && pid.parse::<u32>().is_ok() {
            hosts.push(host);
            *listed_at = line.number;
        }
    }

    /// Any rank or the launcher may report it, so with only one run open it is that run's.
    fn error(&mut self, line: &LogLine<'_>, error: &'static str) {
        let first_stream = LogLine::new(0, line.whole.split_inclusive(": ").next().unwrap_or_default()).stream;
        let only = self.open.keys().next().copied().filter(|_| self.open.len() == 1);
        let stream = [line.stream, first_stream].into_iter().find(|stream| self.open.contains_key(stream)).or(only);
        let open = stream.and_then(|stream| self.open.get_mut(&stream));
        if let Some(open) =
            open.filter(|open| open.run.ending != Ending::Finished && open.benchmark.can_fail_at(line.number))
        {
            open.run.fail(Failure::Error, line.number, Some(error));
        }
    }

    /// nccl-tests can fail before it has printed anything else.
    fn nccl_error(&mut self, line: &LogLine<'_>, out: &mut Output) {
        if !line.text.starts_with("Test ") {
            return;
        }
        if self.open_nccl_runs == 0 {
            self.start(Tool::Nccl, &LogLine::bare(line.number, line.text), out);
            out.format.get_or_insert(nccl::NAME);
        }
        self.error(line, "NCCL or the GPU reported an error");
    }

    fn in_order(&self) -> Vec<Stream> {
        let mut streams: Vec<_> = self.open.keys().copied().collect();
        streams.sort_by_key(|stream| (*self.open[stream].place.lines.start(), *stream));
        streams
    }

    fn close(&mut self, stream: Stream, out: &mut Output) {
        let Some(Open { mut run, benchmark, place, tool }) = self.open.remove(&stream) else { return };
        let first_line = *place.lines.start();
        self.open_nccl_runs -= usize::from(tool == Tool::Nccl);
        self.held_points -= benchmark.count();
        match run.ending {
            Ending::Open => run.fail(Failure::Silence, first_line, None),
            _ => run.end(Ending::Finished),
        }
        let points = benchmark.points(&mut run);
        advise(&points, first_line, &mut out.faults);
        add_points(points, &run, &mut self.sweeps, &HashMap::default(), |point| out.records.put_new(point));
        self.latest.remember(run, place);
        if out.records.count() > 2 * self.kept_records + RECORDS_BETWEEN_PRUNINGS {
            out.records.prune(|record| {
                let Record::Collective(point) = record else { return true };
                let is_recent =
                    |sweep: &Sweep| point.repeat == sweep.repeat || point.repeat.number + KEPT_RUNS > sweep.repeats;
                self.sweeps.get(&point.curve).is_none_or(is_recent)
            });
            self.kept_records = out.records.count();
        }
    }

    /// Adds the runs that are still open, as if the log ended here.
    pub fn add_open(&self, records: &mut RecordSet, content: &mut Content) {
        let (mut sweeps, mut latest) = (HashMap::default(), self.latest.clone());
        for stream in self.in_order() {
            let Open { run, benchmark, place, .. } = &self.open[&stream];
            let mut run = run.clone();
            let points = benchmark.points(&mut run);
            if run.ending != Ending::Open {
                advise(&points, *place.lines.start(), &mut content.faults);
            }
            add_points(points, &run, &mut sweeps, &self.sweeps, |point| records.put(point));
            latest.remember(run, place.clone());
        }
        content.runs = latest.verdicts();
    }
}

/// Numbers the points' repeats. A curve that is not in `sweeps` is taken from `earlier` first.
fn add_points(
    mut points: Vec<CollectivePoint>,
    run: &Run,
    sweeps: &mut HashMap<Arc<Curve>, Sweep>,
    earlier: &HashMap<Arc<Curve>, Sweep>,
    mut add: impl FnMut(Record),
) {
    let has_failed = matches!(run.ending, Ending::Failed(_));
    for points in points.chunk_by_mut(|a, b| a.curve == b.curve) {
        // One copy of the curve for all its runs.
        let curve = sweeps.get_key_value(&points[0].curve).map_or(&points[0].curve, |(curve, _)| curve).clone();
        let sweep = sweeps.entry(curve.clone()).or_insert_with(|| earlier.get(&curve).cloned().unwrap_or_default());
        let sizes = || points.iter().map(|point| point.size_bytes);
        let mut repeat = sweep.repeat;
        if has_failed || sweep.sizes.is_empty() || sizes().any(|size| sweep.sizes.contains(&size)) {
            sweep.repeats += 1;
            repeat = Repeat::at(run.measured);
            repeat.number = sweep.repeats;
            if !has_failed {
                sweep.repeat = repeat;
                sweep.sizes.clear();
            }
        }
        if run.ending == Ending::Finished {
            sweep.sizes.extend(sizes());
        }
        for point in points {
            let extras = point.extras.take();
            add(Record::Collective(CollectivePoint {
                curve: curve.clone(),
                repeat,
                ending: run.ending,
                extras,
                ..*point
            }));
        }
    }
}

fn advise(points: &[CollectivePoint], line: u64, faults: &mut Faults) {
    let Some(curve) = points.first().map(|point| &point.curve) else { return };
    for (is_missing, fact, capture) in
        [(curve.collective.is_none(), "collective", "collective"), (curve.ranks.is_none(), "rank count", "ranks")]
    {
        if is_missing {
            let advice = format!(
                "{} does not state the {fact}, so there is no bus bandwidth; \
                 put {{{capture}}} in the watched path, or set `{capture}` under `files` in the config",
                curve.tool
            );
            faults.note(line, advice);
        }
    }
}
