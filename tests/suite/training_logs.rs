//! Training logs and nvidia-smi logs, with made-up numbers.

use crate::support::*;

#[test]
fn megatron_forks_spell_progress_in_their_own_ways() {
    for line in [
        " iteration 7/ 90 | elapsed time per iteration (ms): 1500.0 | lm loss: 2.0E+00 | throughput per GPU (TFLOP/s/GPU): 3.0 |",
        "[default7]: iteration 7/ 90 | elapsed time per iteration (s): 1.50 | lm loss: 2.0 | TFLOPs: 3.00 |",
        "[2027-01-01 10:00:00][INFO] iteration=7/90 | elapsed_time_per_iteration_ms=1500 | lm loss=2.0 | TFLOPs=3 |",
        "3: iteration 7/ 90 | elapsed time per iteration (ms): 1500.0/9.9 | TFLOPs: 3/1 | lm loss: 2 | loss scale: 5 | lm lo",
    ] {
        dump_file(line).scrape().assert_has(
            "training_iteration rank= = 7\ntraining_target_iterations = 90\ntraining_step_seconds = 1.5\ntraining_loss = 2\ntraining_flops_per_second = 3e12",
        );
    }
    dump_file(megatron(1, [1.0]) + &megatron(2, [1.0]).replace("2.5E+00", "NAN"))
        .scrape()
        .assert_has("training_loss = none");
}

#[test]
fn megatron_timers_in_each_shape_and_a_new_run_in_the_file() {
    let memory = |rank| {
        format!(
            "[Rank {rank}] (after 1 iterations) memory (MB) | allocated: 1 | max allocated: 2 | reserved: 3 | max reserved: 4.5"
        )
    };
    let block = |time| {
        format!("times across ranks (ms):\n  forward/backward:\n     rank  0: 10.00\nnoise\n     rank 11: {time}\n")
    };
    let first = [megatron(8, [1.0]), block(40), memory(0), memory(5), "\n".into(), megatron(9, [1.0]), block(20)]
        .concat()
        + "max time across ranks (ms):\n    optimizer ......: 3.00\n    retries: 7\n";
    dump_file(&first).scrape().assert_has(
        "rank_timer_seconds rank=11 timer=forward/backward stat=last = 0.02
         rank_timer_seconds rank=11 stat=avg = 0.03
         rank_timer_slowest_step rank=11 = 8
         rank_timer_seconds rank= = 0.003
         rank_memory_peak_bytes rank=5 kind=reserved = 4718592",
    );
    let again = dump_file([first, memory(0), "\n".into(), megatron(1, [2.0])].concat()).scrape();
    again.assert_has(
        "training_iteration = 1\nrank_timer_seconds = none\nrank_memory_peak_bytes kind=allocated = 2097152",
    );
}

#[test]
fn torchtitan_without_placeholders_or_validation() {
    let log = "Trainer is initialized with local batch size 8, total steps 20 (warmup 2)\n\
        0: [rank0]:step: 10  loss:  3.5  memory: 2.00GiB(1%)  wps: 1,200  mfu: N/A\n\
        1: [rank0]:step: 10  loss: -4.0  memory: 1.00GiB(1%)  wps: 1,200  mfu: N/A\n\
        0: [rank0]:validate step: 11  loss:  9.0  memory: 9.00GiB(1%)  tps: 5\n";
    dump_file(log).scrape().assert_has(
        "training_iteration rank= = 10\ntraining_target_iterations = 20\ntraining_loss = 3.5\ntraining_tokens_per_second = 1200
         training_mfu_ratio = none\nrank_memory_peak_bytes kind=reserved = 2147483648",
    );
}

#[test]
fn a_job_that_restarts_into_new_logs_has_unbroken_series() {
    let mut simulation = Simulation::with(Tree::new(), "slurm-{run}.out", UNLIMITED);
    simulation.write("slurm-99.out", megatron(1, [5.0; 3]));
    simulation.pass(3.0).assert_has("training_iteration file=slurm-*.out = 3");
    simulation.write("slurm-100.out", "loading\n");
    simulation.pass(1200.0).assert_has("training_iteration file=slurm-*.out = 3\nfinding = none");
    simulation.append("slurm-100.out", megatron(4, [5.0]));
    simulation.pass(61.0).assert_has("training_iteration file=slurm-*.out = 4\nfile_clashing_series = none");
}

#[test]
fn a_rotated_log_does_not_blank_its_series() {
    let schemes = [("train.log.2.gz", "train.log.1", false), ("train.log-20261231.gz", "train.log-20270101", true)];
    for (older, rotated, copies) in schemes {
        let mut simulation = Simulation::new(Tree::new());
        simulation.write(older, gzip(megatron(1, [5.0])));
        simulation.write("train.log", megatron(2, [5.0; 2]));
        simulation.wait(3.0);
        let (from, to) = (simulation.tree.path("train.log"), simulation.tree.path(rotated));
        if copies { std::fs::copy(from, to).map(drop) } else { std::fs::rename(from, to) }.unwrap();
        simulation.write("train.log", "");
        for _ in 0..30 {
            simulation.pass(0.5).assert_has("training_iteration file=train.log = 3\ntraining_iteration = 3");
        }
        simulation.append("train.log", megatron(4, [5.0]));
        simulation.pass(3.0).assert_has("training_iteration = 4");
    }
    let (first, second) = (megatron(1, [5.0]), megatron(2, [5.0]));
    for names in [["train.log.0", "train.log.1"], ["train.log.00", "train.log.01"], ["train.log-0", "train.log-1"]] {
        let mut by_node = Simulation::new(Tree::with(&[(names[1], &second)]));
        by_node.write(names[0], &first);
        assert_eq!(by_node.pass(3.0).labels("training_iteration", "file"), names);
        std::fs::remove_file(by_node.tree.path(names[0])).unwrap();
        assert_eq!(by_node.pass(3.0).labels("training_iteration", "file"), ["train.log"]);
    }
}

#[test]
fn nvidia_smi_logs_are_a_window_for_each_gpu() {
    let header = "timestamp, index, utilization.gpu [%], power.draw [W]\n";
    let sweep = |second: u32| {
        format!(
            "2027/01/01 10:00:{second:02}.100, 0, {second} %, 100.50 W\n2027/01/01 10:00:{second:02}.200, 1, [N/A], [Not Supported]\n"
        )
    };
    let sweeps = |seconds: std::ops::Range<u32>| seconds.map(sweep).collect::<String>();
    dump_file([header, &sweeps(0..10), header, &sweeps(41..51)].concat()).scrape().assert_has(
        "window_gpu_utilization_ratio = 0.25\nwindow_power_watts = 100.5\nwindow_gpu_samples gpu=1 = 20\nwindow_coverage_ratio gpu=0 = 1
         window_sm_active_ratio = none\nfinding = none\nresult_timestamp_seconds = 1798797650",
    );
    dump_file([header, &sweeps(0..10), &sweeps(41..51)].concat()).scrape().assert_has("finding kind=dropout gpu=0 = 1");
}

#[test]
fn a_query_of_nvidia_smi_at_the_top_does_not_hide_the_job() {
    let query = "name, memory.total [MiB], power.draw [W]\nToy GPU, 81559 MiB, 70 W\n";
    let log = format!("{query}{}", megatron(1, [5.0; 3]));
    dump_file(&log).scrape().assert_has("training_iteration = 3\nfile_rejected_rows = none\nwindow_power_watts = none");
    assert_cuts_change_nothing("log", log.as_bytes());
    dump_file(query).scrape().assert_has("window_power_watts = 70");
}

#[test]
fn a_node_that_prints_a_step_late_is_no_restart() {
    let line = |step: u32, gib: u32| {
        format!(
            "[titan] 2026-01-02 03:04:05,0 - root - INFO - step: {step}  loss: 2.5  memory: {gib}GiB(1%)  tps: 60\n"
        )
    };
    let log = [line(1, 70), line(2, 10), line(1, 10), line(3, 10), line(2, 10)].concat();
    dump_file(log).scrape().assert_has(&format!("training_iteration = 3\nrank_memory_peak_bytes = {}", 70u64 << 30));
}

#[test]
fn a_log_rotated_by_date_is_an_earlier_part_of_its_job() {
    let tree = Tree::with(&[("train.log.2026-01-31", &megatron(1, [5.0])), ("train.log", &megatron(1000, [5.0]))]);
    tree.dump("").assert_has("training_iteration = 1000\nfinding = none");
}

fn titan(rank: u32, step: u32) -> String {
    format!("[rank{rank}]:step: {step}  loss: 2.5  memory: 9GiB(1%)  tps: 60\n")
}

#[test]
fn a_requeued_job_that_hangs_as_it_starts_has_stalled() {
    for (log, start) in [
        (megatron(1, [5.0; 9]) + "[exiting program after 60 minutes]\n", "[before the start of training step]\n"),
        (titan(0, 1) + "Training completed\n", "Training starts at step 2\n"),
    ] {
        let mut simulation = Simulation::new(Tree::new());
        simulation.write("train.log", log);
        simulation.pass(4000.0).assert_has("finding = none");
        simulation.append("train.log", start);
        simulation.pass(1700.0).assert_has("finding = none");
        simulation.pass(200.0).assert_has("finding kind=stalled = 1");
    }
}

#[test]
fn ranks_that_do_not_come_back_after_a_restart_are_dropped() {
    let (start, before) = ("Training starts at step 1\n", [titan(0, 50), titan(1, 50), titan(2, 50)].concat());
    for (log, ranks) in [
        ([&*before, &titan(0, 1), &titan(1, 1)].concat(), "0 1"),
        ([&*before, start, start, &titan(1, 51), &titan(0, 51), &titan(1, 52)].concat(), "0 1"),
        // The ranks' own logs, one after the other.
        ([start, &titan(0, 1), &titan(0, 2), start, &titan(2, 1), &titan(2, 2)].concat(), "0 2"),
        ([&titan(0, 1), start, &titan(0, 2), &titan(2, 1), start, &titan(2, 2)].concat(), "0 2"),
    ] {
        let scrape = dump_file(log).scrape();
        assert_eq!(scrape.labels("training_iteration", "rank").join(" "), ranks);
        assert_eq!(scrape.labels("rank_memory_peak_bytes", "rank").join(" "), ranks);
    }
}

#[test]
fn a_start_does_not_make_old_progress_new() {
    let log = format!("[2026-01-01 00:00:00]{}", megatron(1, [5.0]))
        + "[before the start of training step] datetime: 2026-02-01 00:00:00\n";
    dump_file(log).scrape().assert_has("result_timestamp_seconds = 1767225600");
}

#[test]
fn the_time_before_a_resume_is_not_the_jobs_interval() {
    let log = format!(
        "2026-01-01 00:00:00 {}2026-01-09 00:00:00 Training starts at step 2\n2026-01-09 00:01:00 {}",
        titan(0, 1),
        titan(0, 2)
    );
    let (_, report) = check(&[&Tree::with(&[("train.log", &log)]).text("")]);
    assert!(said(&report, "stalled")[0].contains("for over 30 min"), "{report}");
}
