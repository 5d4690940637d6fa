//! PyTorch traces, against HolisticTraceAnalysis computing the same breakdown.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use crate::data;
use crate::made_up::near;
use crate::process::{Server, run_to_end};

/// The peer needs many times a trace's size in memory.
const MAX_PEER_MEGABYTES: usize = 100;

pub fn run(folder: &Path) {
    println!("| Trace | rankwatch | Peer | Ratio | Memory | Peer's memory | Ratio |\n|--:|--:|--:|--:|--:|--:|--:|");
    for megabytes in [10, 100, 1000] {
        write_trace(&folder.join("rank0.json"), megabytes * 1_000_000);
        let server = Server::rankwatch(&[folder]);
        let (seconds, memory, scrape) = (server.seconds_to_ready, server.peak_megabytes(), server.text());
        let compute = scrape.lines().find(|line| line.contains("phase=\"compute\"")).unwrap().rsplit(' ').next();
        let compute: f64 = compute.unwrap().parse().unwrap();
        if megabytes > MAX_PEER_MEGABYTES {
            println!("| {megabytes} MB | {seconds:.2} s | | | {memory:.0} MB | | |");
            continue;
        }
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/hta_breakdown.py");
        let output = run_to_end(Command::new("python3").arg(script).arg(folder)).output;
        let [their_compute, theirs, their_memory]: [f64; 3] =
            serde_json::from_str(output.lines().last().unwrap()).unwrap();
        assert!((their_compute - compute).abs() < 1e-6 * compute, "{their_compute} s of compute, against {compute}");
        let ratios = (theirs / seconds, their_memory / memory);
        println!(
            "| {megabytes} MB | {seconds:.2} s | {theirs:.1} s | {:.0}x | {memory:.0} MB | {their_memory:.0} MB | {:.0}x |",
            ratios.0, ratios.1
        );
    }
}

/// No step is marked, so that both programs take the whole trace.
fn write_trace(path: &Path, bytes: usize) {
    let (mut file, mut written) = (BufWriter::new(File::create(path).unwrap()), 0);
    write!(file, "{{\"schemaVersion\": 1, \"distributedInfo\": {{\"rank\": 0}}, \"traceEvents\": [").unwrap();
    for id in 1.. {
        let (time, length) = (1_000_000 + 100 * id as u64, near(70.0, 0.1).round());
        let (kernel, stream) = match id % 8 {
            0 => ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", 20),
            _ => ("void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)", 7),
        };
        let event = |category: &str, name: &str, thread: u32, start: u64, length: f64, more: &str| {
            format!(
                "\n  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", \"pid\": 0, \"tid\": {thread},\n    \
                 \"ts\": {start}, \"dur\": {length},\n    \"args\": {{\n      \"External id\": {id}, {more}\n    }}\n  }}"
            )
        };
        let on_gpu = format!(
            "\"queued\": 0, \"device\": 0, \"context\": 1, \"stream\": {stream}, \"correlation\": {id}, \
             \"registers per thread\": 32, \"blocks per SM\": 7.757576, \"grid\": [1024, 1, 1], \"block\": [128, 1, 1]"
        );
        let events = [
            event(
                "cpu_op",
                "aten::add_",
                99,
                time - 60,
                30.0,
                "\"Sequence number\": 5, \"Input Dims\": [[4096, 4096], []]",
            ),
            event(
                "cuda_runtime",
                "cudaLaunchKernel",
                99,
                time - 50,
                8.0,
                &format!("\"cbid\": 211, \"correlation\": {id}"),
            ),
            event("kernel", kernel, stream, time, if stream == 20 { 2.0 * length } else { length }, &on_gpu),
        ];
        let text = events.join(",");
        written += text.len();
        write!(file, "{text}{}", if written < bytes { "," } else { "\n]}\n" }).unwrap();
        if written >= bytes {
            break;
        }
    }
    file.flush().unwrap();
    assert!(fs::metadata(path).unwrap().len() >= bytes as u64);
    data::make_old(path);
}
