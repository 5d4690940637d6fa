//! The output of nccl-tests and rccl-tests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::line::LogLine;
use super::nccl_rows::{Group, Table};
use super::points::Points;
use super::runs::Benchmark;
use super::{amount, word_after};
use crate::formats::Output;
use crate::record::{CollectivePoint, Curve, Ending, Extras, Facts, Failure, Run, Spread, Text, collective_name};

pub const NAME: &str = "nccl_tests";

/// How the lines that can start a run begin, in the order in which they are printed.
const OPENINGS: [&[&str]; 5] = [
    &["nccl-tests version", "rccl-tests version", "Version "],
    &["Collective test starting"],
    &["nThread "],
    &["Using devices"],
    &["size ", "bytes "],
];

fn opening(text: &str) -> Option<usize> {
    let text = text.trim_start_matches(['#', ' ']);
    OPENINGS.iter().position(|starts| starts.iter().any(|start| text.starts_with(start)))
}

pub fn is_banner(line: &LogLine<'_>) -> bool {
    match opening(line.text) {
        // rccl-tests prints its version under the rank lines, and its name reads as a launcher's prefix.
        Some(0) => !line.text.starts_with("Version "),
        Some(2) => line.text.contains(" nGpus "),
        Some(4) => Table::from_header(line.text.trim()).is_some(),
        opening => opening.is_some(),
    }
}

pub fn start(run: &mut Run, facts: &Facts) -> Box<dyn Benchmark> {
    run.tool = NAME;
    run.collective = facts.collective.as_deref().map(|name| collective_name(name).into());
    Box::<Nccl>::default()
}

#[derive(Clone, Default)]
struct Nccl {
    last_opening: Option<usize>,
    /// Each rank's group and host.
    ranks: BTreeMap<u32, (u32, Text)>,
    hosts: BTreeSet<Text>,
    models: BTreeSet<Text>,
    placements: Vec<&'static str>,
    table: Option<Table>,
    /// By type, operation, position and size.
    groups: BTreeMap<(Text, Option<Text>, usize, u64), Group>,
    /// The sum and the number of all algorithm bandwidths, and the footer's mean bus bandwidth.
    rates: (f64, f64),
    mean_bus_bandwidth: Option<f64>,
}

impl Benchmark for Nccl {
    fn goes_on_with(&self, banner: &str) -> bool {
        self.last_opening.is_some() && opening(banner) > self.last_opening
    }

    fn line(&mut self, line: &LogLine<'_>, run: &mut Run, out: &mut Output) {
        let text = line.text.trim_ascii();
        if text.starts_with('#') || text.starts_with("nThread ") {
            return self.comment(text, line, run, out);
        }
        let Some(table) = &mut self.table else { return };
        for group in table.line(line, &self.hosts, &mut out.faults) {
            if group.is_wrong {
                run.fail(Failure::WrongValues, line.number, None);
            }
            out.rows += u64::from(group.position == 0);
            self.rates = (self.rates.0 + group.size as f64 / group.seconds, self.rates.1 + 1.0);
            self.groups.insert((group.datatype.clone(), group.op.clone(), group.position, group.size), group);
        }
    }

    fn is_over(&self) -> bool {
        self.mean_bus_bandwidth.is_some()
    }

    fn points(&self, run: &mut Run) -> Vec<CollectivePoint> {
        // Under NCCL_TESTS_SPLIT, each group is a communicator.
        let first_group = self.ranks.values().next().map(|(group, _)| *group);
        let members = || self.ranks.values().filter(|(group, _)| Some(*group) == first_group);
        let is_complete = self.ranks.last_key_value().is_some_and(|(&last, _)| last as usize + 1 == self.ranks.len());
        let listed = |count: usize| is_complete.then_some(count as u32);
        let groups = self.ranks.values().map(|(group, _)| group).collect::<BTreeSet<_>>().len();
        run.ranks = listed(members().count()).or(run.ranks);
        run.collective = run.collective.take().or_else(|| self.certain_collective(run.ranks?).map(Text::from));
        if !self.hosts.is_empty() {
            run.hosts = self.hosts.iter().cloned().collect();
        }
        if self.models.iter().any(|model| model.contains("AMD") || model.contains("Instinct")) {
            run.tool = "rccl_tests";
        }
        let is_cpu_time = self.table.as_ref().is_some_and(|table| table.is_cpu_time);
        let mut curve = Arc::new(Curve {
            tool: run.tool,
            collective: run.collective.clone(),
            ranks: run.ranks,
            nodes: listed(members().map(|(_, host)| host).collect::<BTreeSet<_>>().len()),
            mode: is_cpu_time.then(|| "cputime".into()),
            groups: listed(groups).filter(|&groups| groups > 1),
            gpu_model: if self.models.len() > 1 { Some("mixed".into()) } else { self.models.first().cloned() },
            ..Curve::default()
        });
        // These two count their bytes in ways of their own.
        let keeps_printed = is_cpu_time || matches!(run.collective.as_deref(), Some("hypercube" | "alltoallv"));
        let point = |group: &Group| {
            let placement = self.placements.get(group.position).copied();
            if (curve.datatype.as_ref(), &curve.op, curve.placement) != (Some(&group.datatype), &group.op, placement) {
                let (datatype, op) = (Some(group.datatype.clone()), group.op.clone());
                curve = Arc::new(Curve { datatype, op, placement, ..Curve::clone(&curve) });
            }
            let printed = || Extras {
                algorithm_bandwidth: group.algorithm_bandwidth.into(),
                bus_bandwidth: group.bus_bandwidth.into(),
                ..Extras::default()
            };
            CollectivePoint {
                curve: curve.clone(),
                size_bytes: Some(group.size),
                latency: Spread { avg: group.seconds.into(), ..Spread::default() },
                extras: (keeps_printed && group.size > 0).then(|| Box::new(printed())),
                ..CollectivePoint::default()
            }
        };
        let mut points = Points::default();
        self.groups.values().map(point).for_each(|point| points.put(point));
        points.to_vec()
    }

    fn count(&self) -> usize {
        self.groups.len() + self.ranks.len()
    }
}

impl Nccl {
    fn comment(&mut self, text: &str, line: &LogLine<'_>, run: &mut Run, out: &mut Output) {
        let bare = text.trim_start_matches(['#', ' ']);
        self.last_opening = self.last_opening.max(opening(text));
        if bare.starts_with("Rank ") {
            self.rank(bare, line);
        } else if bare.starts_with("rccl-tests") {
            run.tool = "rccl_tests";
        } else if let Some(binary) = word_after(bare, "Collective test starting:") {
            let program = binary.rsplit('/').next().unwrap_or_default();
            run.collective = line.name(&collective_name(program.split("_perf").next().unwrap_or_default()));
        } else if self.table.is_none() && (bare.starts_with("out-of-place") || bare.starts_with("in-place")) {
            let placement = |word| if word == "in-place" { "in_place" } else { "out_of_place" };
            self.placements =
                bare.split_ascii_whitespace().filter(|word| word.ends_with("-place")).map(placement).collect();
            self.placements.dedup();
        } else if let Some(table) = Table::from_header(text) {
            if table.group_count() > self.placements.len().max(1) {
                self.placements = vec!["out_of_place", "in_place"];
            }
            self.table = Some(table).filter(|table| table.group_count() <= 2);
            if self.table.is_none() {
                out.faults.note(line.number, "a table with times for more than two placements is not read".into());
            }
        } else if bare.starts_with("Out of bounds values") {
            if bare.ends_with("FAILED") {
                run.fail(Failure::WrongValues, line.number, None);
            }
            run.end(Ending::Finished);
        } else if bare.starts_with("Avg bus bandwidth") {
            self.mean_bus_bandwidth = Some(word_after(bare, ":").and_then(amount).unwrap_or_default() * 1e9);
            run.end(Ending::Finished);
        }
    }

    /// `Rank  0 Group  0 Pid 1375 on node-1 device  0 [0000:41:00] NVIDIA H100`
    fn rank(&mut self, text: &str, line: &LogLine<'_>) -> Option<()> {
        let (rank, host) = (word_after(text, "Rank")?.parse().ok()?, word_after(text, " on ")?);
        let group = word_after(text, " Group ").and_then(|group| group.parse().ok()).unwrap_or(0);
        let host = self.hosts.get(host).cloned().or_else(|| line.name(host))?;
        self.hosts.insert(host.clone());
        self.ranks.insert(rank, (group, host));
        self.models.extend(text.split_once(']').and_then(|(_, model)| line.name(model)));
        Some(())
    }

    /// Older versions do not name the collective, but often only one fits their columns.
    fn certain_collective(&self, ranks: u32) -> Option<&'static str> {
        let table = self.table.as_ref().filter(|_| ranks > 1)?;
        let row = self.groups.values().filter(|group| group.position == 0).max_by_key(|group| group.size)?;
        let element = element_bytes(&row.datatype)?;
        let shares = row.size.checked_div(row.count.checked_mul(element)?)?;
        let n = f64::from(ranks);
        // The printed bandwidths have two decimals, which the footer's mean can make up for.
        let has_factor = |factor: f64| match self.mean_bus_bandwidth {
            _ if row.algorithm_bandwidth > 1e9 => {
                (row.bus_bandwidth / row.algorithm_bandwidth / factor - 1.0).abs() < 0.02
            }
            Some(mean) => (mean / (self.rates.0 / self.rates.1) / factor - 1.0).abs() < 0.02,
            None => false,
        };
        let in_place = self.groups.get(&(row.datatype.clone(), row.op.clone(), 1, row.size));
        let may_be_hypercube = row.bus_bandwidth == row.algorithm_bandwidth;
        match (shares == 1, shares == u64::from(ranks), row.op.is_some(), row.has_root) {
            (true, _, true, true) => Some("reduce"),
            (true, _, false, true) => Some("broadcast"),
            (true, _, true, false) if ranks > 2 && has_factor(2.0 * (n - 1.0) / n) => Some("allreduce"),
            (true, _, _, false) if ranks > 2 && has_factor(1.0) => Some("sendrecv"),
            // Of those that are left, sendrecv and alltoall never check in place.
            (true, _, true, false) if in_place.is_some_and(|group| group.is_checked) => Some("allreduce"),
            (_, true, true, false) => Some("reduce_scatter"),
            (_, true, false, false) if may_be_hypercube => None,
            (_, true, false, false) if !table.has_root_column => {
                Some(if table.has_op_column { "alltoall" } else { "allgather" })
            }
            (_, true, false, false) if row.is_checked => {
                in_place.map(|it| if it.is_checked { "allgather" } else { "alltoall" })
            }
            _ => None,
        }
    }
}

fn element_bytes(datatype: &str) -> Option<u64> {
    match datatype {
        "int8" | "uint8" | "char" | "f8e4m3" | "f8e5m2" | "fp8_e4m3" | "fp8_e5m2" => Some(1),
        "half" | "bfloat16" => Some(2),
        "float" | "int32" | "uint32" | "int" => Some(4),
        "double" | "int64" | "uint64" => Some(8),
        _ => None,
    }
}
