//! The toy cluster's jobs and benchmarks, with a straggler, a regression, a slow node and a dropout planted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use crate::made_up::{self, GPUS_PER_NODE, Load, Step};

const NIGHTS: usize = 11;
const STEP: Duration = Duration::from_secs(2);
const FIRST_ITERATIONS: usize = 200;
const TARGET_ITERATIONS: usize = 50_000;
const PROFILE_EVERY_ITERATIONS: usize = 30;
const LOG: &str = "training/toy-llm/train.log";

/// tp, pp, recompute, seconds of compute and of a step, and GiB. The fastest does not fit in 80 GiB.
const LAYOUTS: [(usize, usize, &str, f64, f64, f64); 6] = [
    (2, 2, "noRC", 1.15, 1.62, 91.0),
    (4, 2, "noRC", 1.18, 1.84, 68.0),
    (2, 2, "RC", 1.50, 2.00, 57.0),
    (2, 4, "RC", 1.52, 2.31, 39.0),
    (8, 1, "RC", 1.58, 2.55, 34.0),
    (4, 2, "RC", 1.54, 3.20, 42.0),
];
const STRAGGLING_LAYOUT: usize = 5;

/// Each with the fields of a [`Load`].
const WINDOWS: [(&str, [f64; 4]); 6] = [
    ("1-idle", [300.0, 0.0, 0.0, 0.1]),
    ("2-allreduce", [120.0, 0.08, 38_000.0, 0.1]),
    ("3-training", [1800.0, 0.71, 14_000.0, 4.0]),
    ("4-checkpoint", [90.0, 0.03, 900.0, 2100.0]),
    ("5-training", [1800.0, 0.70, 14_000.0, 4.0]),
    ("6-inference", [600.0, 0.34, 300.0, 0.5]),
];
const DROPOUT_WINDOW: &str = "5-training";

pub struct Cluster {
    root: PathBuf,
    ranks: usize,
    nodes: Vec<String>,
    straggler: usize,
    slow_node: usize,
    dropout_node: usize,
}

impl Cluster {
    pub fn new(root: PathBuf, ranks: usize, count: usize) -> Self {
        let width = count.to_string().len().max(2);
        let nodes = (1..=count).map(|number| format!("toy{number:0width$}")).collect();
        Self { root, ranks, nodes, straggler: ranks * 5 / 8 + 1, slow_node: count / 3, dropout_node: count * 2 / 3 }
    }

    pub fn planted(&self) -> String {
        format!(
            "rank {} straggles, the largest nightly allreduce is 1.5x slower, {} is slow, and {} lost samples in {DROPOUT_WINDOW}",
            self.straggler, self.nodes[self.slow_node], self.nodes[self.dropout_node]
        )
    }

    pub fn write_all(&self) -> io::Result<()> {
        self.write_profile()?;
        self.write_benchmarks()?;
        self.write_windows()?;
        let now = Timestamp::now();
        let line = |done| progress_line(done, now - STEP * (FIRST_ITERATIONS - done) as u32);
        self.write(LOG, &(1..=FIRST_ITERATIONS).map(line).collect::<String>(), 0)
    }

    pub fn train(&self) -> io::Result<()> {
        let mut log = File::options().append(true).open(self.root.join(LOG))?;
        for iteration in FIRST_ITERATIONS + 1..=TARGET_ITERATIONS {
            std::thread::sleep(STEP);
            log.write_all(progress_line(iteration, Timestamp::now()).as_bytes())?;
            if iteration.is_multiple_of(PROFILE_EVERY_ITERATIONS) {
                self.write_profile()?;
            }
        }
        Ok(())
    }

    /// nccl-tests prints no date, so a file's own age is that of its run.
    fn write(&self, name: &str, text: &str, age_seconds: u64) -> io::Result<()> {
        let (path, draft) = (self.root.join(name), self.root.join(format!("{name}.tmp")));
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&draft, text)?;
        File::open(&draft)?.set_modified(SystemTime::now() - Duration::from_secs(age_seconds))?;
        fs::rename(draft, path)
    }

    fn write_profile(&self) -> io::Result<()> {
        let mut steps = made_up::STEP_HEADER.to_owned();
        let mut memory = "optimization_config,rank_id,peak_memory_mb\n".to_owned();
        for (number, (tp, pp, recompute, compute, whole, gib)) in LAYOUTS.into_iter().enumerate() {
            let layout = format!("dp{}-tp{tp}-pp{pp}-{recompute}", self.ranks / (tp * pp));
            for rank in 0..self.ranks {
                let idle = 0.09 + if (number, rank) == (STRAGGLING_LAYOUT, self.straggler) { whole / 3.0 } else { 0.0 };
                steps +=
                    &made_up::step_row(&layout, rank, Step { whole, compute, idle, bubble: 0.05 * (pp - 1) as f64 });
                // Early stages hold the activations of more microbatches.
                let share = 1.0 - 0.14 * (rank * pp / self.ranks) as f64;
                memory += &format!("{layout},{rank},{:.1}\n", made_up::near(gib * 1024.0 * share, 0.003));
            }
        }
        let mut timers = String::new();
        for (rank, step) in (0..self.ranks).flat_map(|rank| (0..8).map(move |step| (rank, step))) {
            let loading = if rank == self.straggler { 1.1 } else { 0.05 };
            let all = [("forward", 0.5), ("backward", 1.0), ("data_loading", loading)];
            timers.extend(all.map(|(timer, seconds)| made_up::timer_entry(rank, timer, step, seconds)));
            timers += &format!("\"rank_{rank}_send_activations_step_{step:03}(MB)\": 512,\n");
        }
        self.write("training/toy-llm/step_trace_time_summary.csv", &steps, 0)?;
        self.write("training/toy-llm/peak_memory.csv", &memory, 0)?;
        self.write("training/toy-llm/step_times.json", &format!("{{\n{}\n}}\n", timers.trim_end_matches(",\n")), 0)
    }

    fn write_benchmarks(&self) -> io::Result<()> {
        let counts: Vec<_> = [1, 2, 4, 8].into_iter().filter(|&count| count <= self.nodes.len()).collect();
        for program in ["all_reduce", "all_gather"] {
            for count in &counts {
                let has_regressed = program == "all_reduce" && counts.last() == Some(count);
                let slowdown = |night| if has_regressed && night == NIGHTS { 1.5 } else { 1.0 };
                // Runs appended to one file are each other's baseline without a {run} capture.
                let runs =
                    (1..=NIGHTS).map(|night| made_up::nccl_run(program, &self.nodes[..*count], slowdown(night), 0.02));
                self.write(
                    &format!("nightly/{program}-{}.log", count * GPUS_PER_NODE),
                    &runs.collect::<String>(),
                    600,
                )?;
            }
        }
        self.nodes.chunks(1).enumerate().try_for_each(|(number, node)| {
            let slowdown = if number == self.slow_node { 1.3 } else { 1.0 };
            self.write(
                &format!("node-check/{}.log", node[0]),
                &made_up::nccl_run("all_reduce", node, slowdown, 0.005),
                300,
            )
        })
    }

    fn write_windows(&self) -> io::Result<()> {
        let mut text = made_up::WINDOW_HEADER.to_owned();
        for (window, [seconds, activity, fabric_megabytes, disk_megabytes]) in WINDOWS {
            let load = Load { seconds, activity, fabric_megabytes, disk_megabytes };
            for (rank, node) in self.nodes.iter().enumerate() {
                let hertz = if (window, rank) == (DROPOUT_WINDOW, self.dropout_node) { 7.5 } else { 9.95 };
                text += &made_up::window_row(window, node, rank, load, hertz);
            }
        }
        self.write("telemetry/toy-campaign/windows.csv", &text, 0)
    }
}

fn progress_line(iteration: usize, time: Timestamp) -> String {
    made_up::megatron_line(iteration, TARGET_ITERATIONS, STEP.as_secs_f64(), time)
}
