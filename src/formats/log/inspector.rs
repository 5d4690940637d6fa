//! NCCL Inspector's JSON lines: one for each operation of a live job, without end.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::Deserialize;

use super::line::LogLine;
use crate::formats::faults::Reason;
use crate::formats::{Content, Output};
use crate::record::{
    CollectivePoint, Curve, Extras, Record, RecordSet, Running, SizeMeaning, Text, UnixSeconds, collective_name,
};

pub const NAME: &str = "nccl_inspector";

/// A point sums up this many operations, so that it follows the job rather than its history.
const RECENT_OPERATIONS: usize = 256;

/// Further sizes of one collective are rounded up to powers of two, or changing shapes would make series without end.
const MAX_EXACT_SIZES: usize = 32;

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(default)]
    header: Header,
    #[serde(default)]
    metadata: Metadata,
    #[serde(borrow, alias = "p2p_perf")]
    coll_perf: Option<Operation<'a>>,
}

#[derive(Default, Deserialize)]
struct Header {
    n_ranks: Option<u32>,
    nnodes: Option<u32>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    dump_timestamp_us: Option<i64>,
}

#[derive(Deserialize)]
struct Operation<'a> {
    #[serde(alias = "p2p")]
    coll: &'a str,
    #[serde(alias = "p2p_msg_size_bytes")]
    coll_msg_size_bytes: u64,
    #[serde(alias = "p2p_exec_time_us")]
    coll_exec_time_us: f64,
    #[serde(alias = "p2p_timing_source")]
    coll_timing_source: Option<&'a str>,
}

/// Each operation's bytes and microseconds, by the size that it is served under.
type Sizes = BTreeMap<u64, VecDeque<(u64, f64)>>;

#[derive(Clone, Default)]
pub struct Inspector {
    /// The exact sizes and the rounded ones.
    curves: BTreeMap<Curve, [Sizes; 2]>,
    points: usize,
    latest: Option<UnixSeconds>,
}

impl Inspector {
    pub fn line(&mut self, line: &LogLine<'_>, out: &mut Output) {
        let text = line.text.trim_ascii();
        let (entry, operation) = match serde_json::from_str::<Entry<'_>>(text) {
            Ok(mut entry) => match entry.coll_perf.take() {
                Some(operation) => (entry, operation),
                None => return,
            },
            Err(_) if text.is_empty() || out.format != Some(NAME) && !text.starts_with("{\"header\"") => return,
            Err(_) => return out.faults.reject(line.number, Reason::BadValue.because("it is not an Inspector record")),
        };
        out.format.get_or_insert(NAME);
        out.rows += 1;
        self.latest = self.latest.max(entry.metadata.dump_timestamp_us.map(|microseconds| microseconds / 1_000_000));
        // Zero is what it writes when it has no time.
        if operation.coll_exec_time_us <= 0.0 {
            return;
        }
        let curve = Curve {
            tool: NAME,
            collective: line.name(&collective_name(operation.coll)),
            ranks: entry.header.n_ranks.filter(|&ranks| ranks > 0),
            nodes: entry.header.nnodes.filter(|&nodes| nodes > 0),
            mode: operation
                .coll_timing_source
                .filter(|source| *source != "kernel_gpu")
                .and_then(|text| line.name(text)),
            ..Curve::default()
        };
        let ([exact, rounded], size) = (self.curves.entry(curve).or_default(), operation.coll_msg_size_bytes);
        let operations = if exact.len() < MAX_EXACT_SIZES || exact.contains_key(&size) {
            exact.entry(size).or_default()
        } else {
            rounded.entry(size.checked_next_power_of_two().unwrap_or(u64::MAX)).or_default()
        };
        match operations.len() {
            0 => self.points += 1,
            RECENT_OPERATIONS => drop(operations.pop_front()),
            _ => {}
        }
        operations.push_back((size, operation.coll_exec_time_us));
    }

    pub fn count(&self) -> usize {
        self.points
    }

    pub fn add_records(&self, records: &mut RecordSet, content: &mut Content) {
        content.measured = content.measured.max(self.latest);
        for (curve, [exact, rounded]) in &self.curves {
            let rounded_mode =
                curve.mode.as_ref().map_or("rounded_size".into(), |mode| Text::from(format!("{mode}_rounded_size")));
            for (mode, sizes) in [(curve.mode.clone(), exact), (Some(rounded_mode), rounded)] {
                let curve = Arc::new(Curve { mode, ..curve.clone() });
                sizes
                    .iter()
                    .for_each(|(&size, operations)| records.put(Record::Collective(point(&curve, size, operations))));
            }
        }
    }
}

fn point(curve: &Arc<Curve>, size: u64, operations: &VecDeque<(u64, f64)>) -> CollectivePoint {
    let (mut bytes, mut times) = (Running::default(), Running::default());
    for &(size, microseconds) in operations {
        bytes.add(size as f64);
        times.add(microseconds);
    }
    let collective = curve.collective.as_deref().unwrap_or_default();
    let mut point = CollectivePoint {
        curve: curve.clone(),
        size_bytes: Some(size),
        size_meaning: SizeMeaning::in_mpi(collective, SizeMeaning::PerRank, SizeMeaning::PerRank),
        latency: times.spread().map(|microseconds| microseconds / 1e6),
        ..CollectivePoint::default()
    };
    // The bandwidth goes by the true sizes.
    if let Some(share) = bytes.spread().avg.get().map(|mean| mean / size as f64).filter(|&share| share < 1.0) {
        let algorithm_bandwidth = point.algorithm_bandwidth().map(|rate| rate * share);
        point.extras = Extras { algorithm_bandwidth, ..Extras::default() }.boxed();
    }
    point
}
