//! Collective benchmark points, and the one definition of their bandwidth.

use std::sync::Arc;

use super::{Reading, Text, UnixSeconds};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spread {
    pub min: Reading,
    pub avg: Reading,
    pub max: Reading,
}

/// One collective under one set of conditions, measured over many sizes.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Curve {
    pub tool: &'static str,
    pub collective: Text,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    pub datatype: Option<Text>,
    pub op: Option<Text>,
    pub off_cache: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectivePoint {
    pub curve: Arc<Curve>,
    /// As the tool prints it.
    pub size_bytes: Option<u64>,
    /// Whether the printed size is one rank's part of the data rather than all of it.
    pub size_is_per_rank: bool,
    /// Seconds, across ranks.
    pub latency: Spread,
    pub measured: Option<UnixSeconds>,
}

impl CollectivePoint {
    /// All the data over the average time, in bytes per second.
    pub fn algorithm_bandwidth(&self) -> Reading {
        let bandwidth = || {
            bus_factor(&self.curve.collective)?;
            let size = self.size_bytes.filter(|&size| size > 0)? as f64;
            let parts = if self.size_is_per_rank { self.curve.ranks? } else { 1 };
            Some(size * f64::from(parts) / self.latency.avg.get()?)
        };
        bandwidth().into()
    }

    /// The algorithm bandwidth scaled to what each link carries, as nccl-tests defines it.
    pub fn bus_bandwidth(&self) -> Reading {
        match (bus_factor(&self.curve.collective), self.curve.ranks) {
            (Some(factor), Some(ranks)) => self.algorithm_bandwidth().map(|rate| rate * factor(ranks.into())),
            _ => Reading::ABSENT,
        }
    }
}

/// The bus factor as a function of the rank count, for collectives that have a bandwidth.
fn bus_factor(collective: &str) -> Option<fn(f64) -> f64> {
    match collective {
        "allreduce" => Some(|n| 2.0 * (n - 1.0) / n),
        "broadcast" | "reduce" | "sendrecv" | "pingpong" | "pingping" => Some(|_| 1.0),
        "allgather"
        | "allgatherv"
        | "alltoall"
        | "alltoallv"
        | "gather"
        | "gatherv"
        | "scatter"
        | "scatterv"
        | "reduce_scatter"
        | "reduce_scatter_block" => Some(|n| (n - 1.0) / n),
        _ => None,
    }
}

/// One spelling for all tools: `Bcast` is `broadcast`, `all_reduce` is `allreduce`.
pub fn collective_name(printed: &str) -> String {
    let lower = printed.to_lowercase();
    let letters = lower.strip_prefix("mpi_").unwrap_or(&lower).replace(|c: char| !c.is_alphanumeric(), "");
    match letters.as_str() {
        "bcast" => "broadcast".into(),
        "reducescatter" => "reduce_scatter".into(),
        "reducescatterblock" => "reduce_scatter_block".into(),
        known if bus_factor(known).is_some() => letters,
        _ => lower,
    }
}
