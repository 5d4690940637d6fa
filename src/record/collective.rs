//! Collective benchmark points, and the one definition of their bandwidth.

use std::sync::Arc;

use super::{Ending, Reading, Repeat, Spread, Text};

/// One collective under one set of conditions, measured over many sizes.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Curve {
    pub tool: &'static str,
    pub collective: Option<Text>,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    pub datatype: Option<Text>,
    pub op: Option<Text>,
    pub placement: Option<&'static str>,
    pub off_cache: Option<Text>,
    pub mode: Option<Text>,
    /// How many communicators of `ranks` ranks ran at once.
    pub groups: Option<u32>,
    pub buffer: Option<Text>,
    pub gpu_model: Option<Text>,
}

impl Curve {
    /// Single sizes spike, unless one is so large that the time is that of the wire.
    pub fn can_be_judged_at(sizes: &[Option<u64>]) -> bool {
        sizes.len() > 1 || sizes.first().is_some_and(|size| *size >= Some(16 << 20))
    }
}

/// How the printed size relates to all the data of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SizeMeaning {
    #[default]
    Total,
    PerRank,
    Unknown,
}

impl SizeMeaning {
    /// As MPI counts: by the buffer of one rank. Tools differ on `reduce_scatter`.
    pub fn in_mpi(collective: &str, reduce_scatter: Self, reduce_scatter_block: Self) -> Self {
        match collective.strip_suffix(['v', 'w']).unwrap_or(collective) {
            "allgather" | "alltoall" | "gather" | "scatter" => Self::PerRank,
            "reduce_scatter" => reduce_scatter,
            "reduce_scatter_block" => reduce_scatter_block,
            _ => Self::Total,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CollectivePoint {
    pub curve: Arc<Curve>,
    /// As the tool prints it.
    pub size_bytes: Option<u64>,
    pub size_meaning: SizeMeaning,
    /// Seconds, across ranks.
    pub latency: Spread,
    pub extras: Option<Box<Extras>>,
    pub repeat: Repeat,
    pub ending: Ending,
}

/// What only some tests print.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// In bytes per second, where they cannot be derived from a time.
    pub algorithm_bandwidth: Reading,
    pub bus_bandwidth: Reading,
    pub messages_per_second: Reading,
    pub overlap: Reading,
    /// By percentile, across iterations.
    pub tail_seconds: Vec<(Text, Reading)>,
    pub tail_bandwidths: Vec<(Text, Reading)>,
}

impl Extras {
    pub fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
}

impl CollectivePoint {
    fn stated(&self, value: fn(&Extras) -> Reading) -> Reading {
        self.extras.as_deref().map(value).unwrap_or_default()
    }

    /// All the data over the average time, in bytes per second.
    pub fn algorithm_bandwidth(&self) -> Reading {
        let derived = || {
            if let Some(collective) = &self.curve.collective {
                bus_factor(collective)?;
            }
            let size = self.size_bytes.filter(|&size| size > 0)? as f64;
            let parts = match self.size_meaning {
                SizeMeaning::Total => 1,
                SizeMeaning::PerRank => self.curve.ranks?,
                SizeMeaning::Unknown => return None,
            };
            Some(size * f64::from(parts) / self.latency.avg.get()?)
        };
        self.stated(|extras| extras.algorithm_bandwidth).or(derived().into())
    }

    /// The algorithm bandwidth scaled to what each link carries, as nccl-tests defines it.
    pub fn bus_bandwidth(&self) -> Reading {
        let derived = match (self.curve.collective.as_deref().and_then(bus_factor), self.curve.ranks) {
            (Some(factor), Some(ranks)) => self.algorithm_bandwidth().map(|rate| rate * factor(ranks.into())),
            _ => Reading::ABSENT,
        };
        self.stated(|extras| extras.bus_bandwidth).or(derived)
    }

    /// What a slowdown raises: the average time or, where none is printed, the time per byte.
    pub fn cost(&self) -> Option<f64> {
        let per_byte = self.stated(|extras| extras.algorithm_bandwidth).map(f64::recip);
        self.latency.avg.or(per_byte).get().filter(|&cost| cost > 0.0)
    }
}

/// The bus factor as a function of the rank count, for collectives that have a bandwidth.
fn bus_factor(collective: &str) -> Option<fn(f64) -> f64> {
    match collective {
        "allreduce" => Some(|n| 2.0 * (n - 1.0) / n),
        "broadcast" | "reduce" | "sendrecv" | "pingpong" | "pingping" | "exchange" | "send" | "recv" | "uniband"
        | "biband" => Some(|_| 1.0),
        "allgather"
        | "allgatherv"
        | "alltoall"
        | "alltoallv"
        | "alltoallw"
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

/// `MPI_FLOAT` is `float`, as other tools call it.
pub fn mpi_name(printed: &str) -> String {
    printed.to_lowercase().trim_start_matches("mpi_").to_owned()
}
