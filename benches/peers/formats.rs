//! Reading speed and memory for each format, through `serve` up to its first snapshot.

use std::path::Path;

use fastrand::Rng;

use crate::data;
use crate::process::Server;

struct Case {
    title: &'static str,
    /// The format that must be recognised, if any.
    format: Option<&'static str>,
    header: &'static str,
    row: fn(&mut Rng, usize) -> String,
}

const CASES: &[Case] = &[
    Case {
        title: "step trace",
        format: Some("step_trace_summary"),
        header: data::TRACE_HEADER,
        row: |rng, at| data::trace_row(rng, at / 1024 % 16, at % 1024),
    },
    Case {
        title: "peak memory, quoted, with decimal commas",
        format: Some("peak_memory"),
        header: "optimization_config;rank_id;peak_memory_mb\n",
        row: |rng, at| {
            format!("\"{}\";{};{},{}\n", data::layout(at / 1024 % 16), at % 1024, rng.u32(..80_000), rng.u32(..))
        },
    },
    Case {
        title: "step timers",
        format: Some("step_timers"),
        header: "{\n",
        row: |rng, at| {
            format!("\"rank_{}_fwd_comp_time_step_{:03}(second)\": {:.5},\n", at / 256 % 1024, at % 256, rng.f64())
        },
    },
    Case {
        title: "telemetry windows",
        format: Some("telemetry_windows"),
        header: "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,disk_busiest_device,\
                 disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state\n",
        row: |rng, at| {
            let (window, node, load) = (at / 512 % 32, at % 512, rng.f64());
            format!(
                "job-{window},node{node},{node},1,{load:.4},{load:.4},289.40,3524.74,sda,3.772,35887,9.962,observed\n"
            )
        },
    },
    Case {
        title: "IMB CSV",
        format: Some("imb_csv"),
        header: "benchmark_type,proc_num,msg_size_bytes,repetitions,t_min_usec,t_max_usec,t_avg_usec,mpi_datatype,\
                 mpi_red_datatype,mpi_red_op,creation_time,n_nodes,off_cache_flag\n",
        row: |rng, at| {
            let (nodes, size, time) = (at / 24 % 512 + 1, 1 << (at % 24), rng.f64() * 1e3);
            let ranks = nodes * 72;
            format!(
                "Allreduce,{ranks},{size},1000,{time:.2},{time:.2},{time:.2},MPI_BYTE,MPI_FLOAT,MPI_SUM,26_01_02_03-04-05,{nodes},-1\n"
            )
        },
    },
    Case {
        title: "text of no known format",
        format: None,
        header: "",
        row: |rng, at| {
            format!(
                "[2026-01-02 03:04:05,678] INFO loader.py:{}: shard {at} (of many), {} samples | ok\n",
                at % 500,
                rng.u32(..)
            )
        },
    },
];

pub fn run(folder: &Path) {
    println!("| Input | MB/CPU-s at 10 MB | at 100 MB | Peak memory at 10 MB | at 100 MB |\n|---|--:|--:|--:|--:|");
    for case in CASES {
        let [small, large] = [10, 100].map(|megabytes| measure(case, megabytes * 1_000_000, &folder.join("result")));
        println!("| {} | {:.0} | {:.0} | {:.0} MB | {:.0} MB |", case.title, small.0, large.0, small.1, large.1);
    }
}

fn measure(case: &Case, bytes: usize, path: &Path) -> (f64, f64) {
    let (mut rng, mut text, mut rows) = (Rng::with_seed(5), case.header.to_owned(), 0);
    while text.len() < bytes {
        text += &(case.row)(&mut rng, rows);
        rows += 1;
    }
    data::write_old(path, &text);
    let server = Server::rankwatch(&[path]);
    let measured = (text.len() as f64 / 1e6 / server.cpu_seconds(), server.peak_megabytes());
    let expected =
        case.format.map_or("{state=\"unrecognised\"} 1\n".into(), |name| format!("format=\"{name}\"}} {rows}\n"));
    assert!(server.text().contains(&expected), "{}: no {expected}", case.title);
    measured
}
