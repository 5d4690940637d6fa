//! The phrases that make a line worth reading, all searched for in one pass.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::{megatron, torchtitan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Banner(Tool),
    /// Intel MPI's list of ranks and hosts.
    Startup,
    /// With our words for what went wrong.
    Error(&'static str),
    NcclError,
    Inspector,
    Megatron(megatron::Marker),
    Torchtitan(torchtitan::Marker),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Imb,
    Osu,
    Nccl,
    Hccl,
}

const KILLED: Marker = Marker::Error("a process was killed");
const ABORTED: Marker = Marker::Error("MPI aborted");

const PHRASES: [(&str, Marker); 42] = [
    ("MPI Benchmark", Marker::Banner(Tool::Imb)),
    ("# Benchmarking ", Marker::Banner(Tool::Imb)),
    ("# OSU ", Marker::Banner(Tool::Osu)),
    ("nThread ", Marker::Banner(Tool::Nccl)),
    ("ccl-tests version", Marker::Banner(Tool::Nccl)),
    ("rccl-tests: Version", Marker::Banner(Tool::Nccl)),
    ("Collective test starting", Marker::Banner(Tool::Nccl)),
    ("# Using devices", Marker::Banner(Tool::Nccl)),
    ("  algbw ", Marker::Banner(Tool::Nccl)),
    ("the minbytes is", Marker::Banner(Tool::Hccl)),
    ("data_size(Bytes)", Marker::Banner(Tool::Hccl)),
    ("MPI startup():", Marker::Startup),
    ("Test NCCL failure", Marker::NcclError),
    ("Test CUDA failure", Marker::NcclError),
    ("Test HIP failure", Marker::NcclError),
    ("Test timeout", Marker::NcclError),
    ("BAD TERMINATION", KILLED),
    ("exited on signal", KILLED),
    ("Segmentation fault", KILLED),
    ("MPI_ABORT was invoked", ABORTED),
    ("called MPI_Abort", ABORTED),
    ("Fatal error in ", ABORTED),
    ("MPI_ERRORS_ARE_FATAL", ABORTED),
    ("exited with non-zero status", Marker::Error("a process exited with an error")),
    ("Exited with exit code", Marker::Error("a process exited with an error")),
    (" CANCELLED AT ", Marker::Error("Slurm cancelled it")),
    ("hccl interface return err", Marker::Error("HCCL reported an error")),
    ("coll_perf\"", Marker::Inspector),
    ("p2p_perf\"", Marker::Inspector),
    ("elapsed time per iteration", Marker::Megatron(megatron::Marker::Progress)),
    ("elapsed_time_per_iteration", Marker::Megatron(megatron::Marker::Progress)),
    ("memory (MB) |", Marker::Megatron(megatron::Marker::Memory)),
    ("across ranks (ms):", Marker::Megatron(megatron::Marker::TimerBlock)),
    ("time (ms) |", Marker::Megatron(megatron::Marker::TimerLine)),
    ("[before the start of training step]", Marker::Megatron(megatron::Marker::Start)),
    ("[after training is done]", Marker::Megatron(megatron::Marker::End)),
    ("[exiting program ", Marker::Megatron(megatron::Marker::End)),
    ("tps: ", Marker::Torchtitan(torchtitan::Marker::Progress)),
    ("wps: ", Marker::Torchtitan(torchtitan::Marker::Progress)),
    (", total steps ", Marker::Torchtitan(torchtitan::Marker::Target)),
    ("Training starts at step", Marker::Torchtitan(torchtitan::Marker::Start)),
    ("Training completed", Marker::Torchtitan(torchtitan::Marker::End)),
];

static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let phrases = PHRASES.iter().map(|(phrase, _)| phrase);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(phrases).expect("the phrases are few and short")
});

pub fn find(line: &str) -> Option<Marker> {
    SEARCH.find(line).map(|found| PHRASES[found.pattern()].1)
}
