//! Made-up input in every format that is read line by line.

use crate::data;
use crate::made_up::{self, Load, near};

pub struct Case {
    pub title: &'static str,
    /// The format that must be recognised, if any.
    pub format: Option<&'static str>,
    pub header: &'static str,
    /// A row, or for a benchmark a whole run.
    pub part: fn(usize) -> String,
}

fn noise(at: usize) -> String {
    format!(
        "[2026-01-02 03:04:05,678] INFO loader.py:{}: shard {at} (of many), {:.0} samples | ok\n",
        at % 500,
        near(1e9, 0.1)
    )
}

fn nccl(_: usize) -> String {
    made_up::nccl_run("all_reduce", &["toy01".into(), "toy02".into()], 1.0, 0.02)
}

fn sizes(row: impl Fn(u64, f64) -> String) -> String {
    (2..=20).map(|power| row(1 << power, near(10.0 + f64::from(1 << power) / 1e3, 0.02))).collect()
}

fn megatron(at: usize) -> String {
    let time = jiff::Timestamp::from_second(1_767_225_600 + 2 * at as i64).unwrap();
    made_up::megatron_line(at + 1, 10_000_000, 2.0, time)
}

pub const CASES: &[Case] = &[
    Case {
        title: "step trace",
        format: Some("step_trace_summary"),
        header: made_up::STEP_HEADER,
        part: |at| data::step_row(at / 1024 % 16, at % 1024),
    },
    Case {
        title: "peak memory, quoted, decimal commas",
        format: Some("peak_memory"),
        header: "optimization_config;rank_id;peak_memory_mb\n",
        part: |at| format!("\"{}\";{};{}\n", data::layout(at / 1024 % 16), at % 1024, near(4e4, 0.1)).replace('.', ","),
    },
    Case {
        title: "step timers",
        format: Some("step_timers"),
        header: "{\n",
        part: |at| made_up::timer_entry(at / 256 % 1024, "fwd_comp", at % 256, 0.5),
    },
    Case {
        title: "telemetry windows",
        format: Some("telemetry_windows"),
        header: made_up::WINDOW_HEADER,
        part: |at| {
            let load = Load { seconds: 3600.0, activity: 0.7, fabric_megabytes: 14_000.0, disk_megabytes: 4.0 };
            made_up::window_row(&format!("job-{}", at / 512 % 32), &format!("node{}", at % 512), at % 512, load, 9.95)
        },
    },
    Case {
        title: "IMB CSV",
        format: Some("imb_csv"),
        header: "benchmark_type,proc_num,msg_size_bytes,repetitions,t_min_usec,t_max_usec,t_avg_usec,mpi_datatype,\
                 mpi_red_datatype,mpi_red_op,creation_time,n_nodes,off_cache_flag\n",
        part: |at| {
            let (nodes, rest) = (at % 512 + 1, "MPI_BYTE,MPI_FLOAT,MPI_SUM,26_01_02_03-04-05");
            sizes(|size, time| {
                format!("Allreduce,{},{size},1000,{time:.2},{time:.2},{time:.2},{rest},{nodes},-1\n", nodes * 72)
            })
        },
    },
    Case {
        title: "IMB output",
        format: Some("imb"),
        header: "",
        part: |_| {
            let rows = sizes(|size, time| format!("{size:13}{:13}{time:13.2}{time:13.2}{time:13.2}\n", 1000));
            format!(
                "#    Intel(R) MPI Benchmarks 2021.7, MPI-1 part\n# Benchmarking Allreduce\n# #processes = 64\n       \
                 #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]\n{rows}\n# All processes entering MPI_Finalize\n"
            )
        },
    },
    Case {
        title: "OSU",
        format: Some("osu"),
        header: "",
        part: |_| {
            let rows = sizes(|size, time| format!("{size:<10}{time:18.2}\n"));
            format!("\n# OSU MPI Allreduce Latency Test v7.4\n# Size       Avg Latency(us)\n{rows}")
        },
    },
    Case { title: "nccl-tests", format: Some("nccl_tests"), header: "", part: nccl },
    Case {
        title: "nccl-tests under srun, 100 NCCL INFO lines to each of its own",
        format: Some("nccl_tests"),
        header: "",
        part: |at| {
            let info = |rank| {
                format!("{rank:3}: toy01:{at}:4021 [{rank}] NCCL INFO Channel 03/0 : 5[5] -> 6[6] via P2P/CUMEM\n")
            };
            nccl(at).lines().map(|line| format!("  0: {line}\n{}", (0..100).map(info).collect::<String>())).collect()
        },
    },
    Case {
        title: "hccl_test",
        format: Some("hccl_test"),
        header: "",
        part: |_| {
            let rows = sizes(|size, time| {
                format!("{size:<17} |     {time:<12.2} |     {:<16.5} | success\n", size as f64 / time / 1e3)
            });
            format!(
                "the minbytes is 4, maxbytes is 1048576, iters is 20, warmup_iters is 5\n\
                 data_size(Bytes): |   aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n{rows}"
            )
        },
    },
    Case {
        title: "NCCL Inspector",
        format: Some("nccl_inspector"),
        header: "",
        part: |at| {
            format!(
                "{{\"header\":{{\"id\":\"0x7f8c496ae9f661\",\"rank\":2,\"n_ranks\":8,\"nnodes\":1}},\"metadata\":{{\
                 \"dump_timestamp_us\":1767225600000000,\"hostname\":\"toy01\",\"pid\":1639453}},\"coll_perf\":{{\
                 \"coll\":\"AllReduce\",\"coll_sn\":{at},\"coll_msg_size_bytes\":{},\"coll_exec_time_us\":{:.0},\
                 \"coll_algobw_gbs\":277.2,\"coll_busbw_gbs\":485.1}}}}\n",
                1024 + at * 7919 % 10_000_000,
                near(600.0, 0.1)
            )
        },
    },
    Case { title: "Megatron", format: Some("megatron"), header: "", part: megatron },
    Case {
        title: "Megatron, 20 other lines to each of its own",
        format: Some("megatron"),
        header: "",
        part: |at| megatron(at) + &(at..at + 20).map(noise).collect::<String>(),
    },
    Case {
        title: "torchtitan, 8 ranks, in colour",
        format: Some("torchtitan"),
        header: "",
        part: |at| {
            format!(
                "[rank{}]:[titan] 2026-01-02 03:04:05,678 - root - INFO - \x1b[31mstep: {}  \x1b[32mloss:  {:.4}  \x1b[36mmemory: \
                 40.00GiB(50.00%)  \x1b[34mtps: 6,{:.0}  \x1b[36mtflops: 350.00  \x1b[35mmfu: 35.00%\x1b[39m\n",
                at % 8,
                at / 8 + 1,
                near(3.0, 0.01),
                near(500.0, 0.1)
            )
        },
    },
    Case {
        title: "nvidia-smi",
        format: Some("nvidia_smi"),
        header: "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]\n",
        part: |at| {
            let time = jiff::Timestamp::from_second(1_767_225_600 + at as i64 / 8).unwrap();
            format!(
                "{}.125, {}, 97 %, 71234 MiB, {:.2} W\n",
                time.strftime("%Y/%m/%d %H:%M:%S"),
                at % 8,
                near(600.0, 0.05)
            )
        },
    },
    Case { title: "text of no known format", format: None, header: "", part: noise },
];
