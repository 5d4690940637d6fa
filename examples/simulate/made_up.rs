//! Invented numbers in the formats of real tools, for the simulator and the benchmark.

use std::cell::RefCell;

use fastrand::Rng;

pub const GPUS_PER_NODE: usize = 8;

pub const STEP_HEADER: &str = "optimization_config,rank_id,computing,communication_not_overlapped,overlapped,\
                               communication,free,stage,bubble,communication_not_overlapped_and_exclude_receive\n";

pub const WINDOW_HEADER: &str = "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,\
                                 disk_busiest_device,disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state\n";

thread_local! {
    static RANDOM: RefCell<Rng> = const { RefCell::new(Rng::with_seed(1)) };
}

/// `spread` is the standard deviation, as a share of the value.
pub fn near(value: f64, spread: f64) -> f64 {
    let bell = RANDOM.with_borrow_mut(|rng| 2.0 * (rng.f64() + rng.f64() + rng.f64() - 1.5));
    value * (1.0 + spread * bell)
}

/// In seconds.
#[derive(Clone, Copy)]
pub struct Step {
    pub whole: f64,
    pub compute: f64,
    pub idle: f64,
    pub bubble: f64,
}

/// With as many digits as real rows have.
pub fn step_row(layout: &str, rank: usize, step: Step) -> String {
    let whole = (near(step.whole, 0.0005) * 4e6).round() / 4.0;
    let (compute, idle, bubble) = (near(step.compute, 0.008) * 1e6, near(step.idle, 0.02) * 1e6, step.bubble * 1e6);
    // A rank spends the rest of the step waiting for the others.
    let (exposed, overlap) = (whole - compute - idle, 0.15 * compute);
    let (communication, stage) = (exposed + overlap, whole - bubble);
    format!("{layout},{rank},{compute},{exposed},{overlap},{communication},{idle},{stage},{bubble:.1},{exposed}\n")
}

pub fn timer_entry(rank: usize, timer: &str, step: usize, seconds: f64) -> String {
    format!("\"rank_{rank}_{timer}_time_step_{step:03}(second)\": {:.5},\n", near(seconds, 0.02))
}

pub fn megatron_line(iteration: usize, target: usize, step_seconds: f64, time: jiff::Timestamp) -> String {
    let (step, time) = (near(step_seconds, 0.01), jiff::tz::TimeZone::system().to_datetime(time));
    let loss = near(1.8 + 9.0 / (1.0 + iteration as f64 / 20.0).sqrt(), 0.005);
    format!(
        " [{}] iteration {iteration:8}/{target:8} | consumed samples: {:12} | elapsed time per iteration (ms): {:.1} | \
         throughput per GPU (TFLOP/s/GPU): {:.1} | tokens per gpu per second (tgs): {:.1} | mfu: {:.2}% | \
         learning rate: 3.000000E-04 | global batch size:   512 | lm loss: {loss:.6E} | loss scale: 1.0 |\n",
        time.strftime("%Y-%m-%d %H:%M:%S"),
        512 * iteration,
        step * 1e3,
        820.0 / step,
        16_384.0 / step,
        83.0 / step,
    )
}

/// A whole run of `all_reduce` or `all_gather`.
pub fn nccl_run(program: &str, hosts: &[String], slowdown: f64, noise: f64) -> String {
    let (nodes, ranks, is_reduction) = (hosts.len() as f64, GPUS_PER_NODE * hosts.len(), program == "all_reduce");
    let factor = if is_reduction { 2.0 } else { 1.0 } * (ranks - 1) as f64 / ranks as f64;
    let link = if hosts.len() == 1 { 450e9 } else { 360e9 / nodes.powf(0.1) };
    let latency = if is_reduction { 5e-6 } else { 4e-6 } * (ranks as f64).log2() * nodes.powf(0.3);
    let mut text = format!(
        "# Collective test starting: {program}_perf\n\
         # nThread 1 nGpus 1 minBytes 1024 maxBytes 4294967296 step: 4(factor) warmup iters: 5 iters: 20\n\
         # Using devices\n"
    );
    for rank in 0..ranks {
        let (host, gpu) = (&hosts[rank / GPUS_PER_NODE], rank % GPUS_PER_NODE);
        text +=
            &format!("#  Rank {rank:2} Group  0 Pid {} on {host} device {gpu} [0000:1{gpu}:00] Toy GPU\n", 1000 + rank);
    }
    let columns = "     time   algbw   busbw  #wrong".repeat(2);
    text += &format!("#{:>74}{:>32}\n", "out-of-place", "in-place");
    text += &format!("#       size         count      type   redop    root{columns}\n");
    let mut mean_rate = 0.0;
    for size in (0..12).map(|power| 1024 * 4_usize.pow(power)) {
        let (count, op) = if is_reduction { (size / 4, "sum") } else { (size / 4 / ranks, "none") };
        text += &format!("{size:12}{count:14}     float{op:>8}      -1");
        for _placement in 0..2 {
            let seconds = near(slowdown * (latency + size as f64 * factor / link), noise);
            let rate = size as f64 * factor / seconds / 1e9;
            mean_rate += rate / 24.0;
            text += &format!(" {:8.2} {:7.2} {rate:7.2}       0", seconds * 1e6, rate / factor);
        }
        text.push('\n');
    }
    text + &format!("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : {mean_rate:.3}\n")
}

#[derive(Clone, Copy)]
pub struct Load {
    pub seconds: f64,
    pub activity: f64,
    pub fabric_megabytes: f64,
    pub disk_megabytes: f64,
}

pub fn window_row(window: &str, node: &str, rank: usize, load: Load, hertz: f64) -> String {
    let (active, hertz) = (near(load.activity, 0.02), near(hertz, 0.001));
    format!(
        "{window},{node},{rank},1,{active:.4},{:.4},{:.1},{:.1},nvme0n1,{:.2},{:.0},{hertz:.3},observed\n",
        0.55 * active,
        near(75.0 + 780.0 * active, 0.02),
        near(load.fabric_megabytes, 0.02),
        near(load.disk_megabytes, 0.02),
        load.seconds * hertz,
    )
}
