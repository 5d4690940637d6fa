//! Benchmark output in shapes that the producers have, with made-up numbers.

use crate::support::*;

const TIME: &str = "collective_latency_seconds";

fn imb(version: &str, blocks: &str) -> String {
    format!(
        "#    Intel(R) MPI Benchmarks {version}, MPI-1 part\n# Calling sequence was:\n\n# IMB-MPI1 -off_cache\n#  100\n\n\
         # Minimum message length in bytes:   0\n# MPI_Datatype for reductions    :   MPI_FLOAT\n{blocks}\n\
         # All processes entering MPI_Finalize\n"
    )
}

const SCATTER: &str = "# Benchmarking Reduce_scatter\n# #processes = 4\n# ( 4 additional processes waiting in MPI_Barrier)\n \
    #bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n 1000 10 1.00 3.00 2.00\n 2000 time-out.; Time limit\n";

#[test]
fn the_size_of_imb_reduce_scatter_depends_on_the_version() {
    for (version, rate) in [("2018", "0.5e9"), ("2019", "0.5e9"), ("2019 Update 1", "2e9"), ("2021.11", "2e9")] {
        let run = dump_file(imb(version, SCATTER));
        run.scrape().assert_has(&format!(
            "collective_algorithm_bandwidth_bytes_per_second ranks=4 off_cache=100 datatype=float = {rate}
             {TIME} size_bytes=2000 = none
             run_state state=finished = 1"
        ));
        run.assert_logged_once("time limit");
    }
    dump_file(SCATTER).scrape().assert_has("collective_algorithm_bandwidth_bytes_per_second = none");
}

#[test]
fn imb_tables_go_by_their_columns() {
    let blocks = "# Benchmarking Iallreduce\n# #processes = 2\n #bytes #repetitions t_ovrl[usec] t_pure[usec] t_CPU[usec] overlap[%]\n 8 1 9.00 4.00 5.00 25.00\n\
        # Benchmarking Uniband\n# #processes = 2\n #bytes #repetitions Mbytes/sec Msg/sec\n 8 1 2.00 7\n\
        # Benchmarking Unidir_Put\n# #processes = 2\n#    MODE: AGGREGATE\n #bytes #repetitions t[usec] Mbytes/sec defects\n 8 1 5.00 1.00 0.00\n\
        #    MODE: NON-AGGREGATE\n #bytes #repetitions t[usec] Mbytes/sec defects\n 8 1 6.00 1.00 3.00\n 16 1 7.00\n";
    dump_file(imb("4.1", blocks)).scrape().assert_has(&format!(
        "{TIME} collective=allreduce mode=non_blocking = 4e-6
         collective_overlap_ratio = 0.25
         collective_bus_bandwidth_bytes_per_second collective=uniband = 2097152
         {TIME} collective=unidir_put mode=aggregate = 5e-6
         {TIME} mode=non_aggregate = 6e-6
         file_rejected_rows reason=field_count = 1
         finding kind=wrong_values tool=imb = 1"
    ));
}

#[test]
fn prefixes_colours_and_noise_change_nothing() {
    let plain = [nccl(&["a", "b"], 1.0), osu([1.0, 2.0, 3.0]), imb("2021.11", SCATTER)].concat();
    let expected = dump_file(&plain).scrape().measurements();
    assert_eq!(expected.labels(TIME, "tool"), ["imb", "nccl_tests", "osu"]);
    for prefix in [
        " 0: ",
        "node-1: ",
        "[1,0]<stdout>:",
        "[rank0]:",
        "\x1b[36m(head, rank=0, pid=9)\x1b[0m [1,0]<stdout>:",
        "\x1b[38;2;1;2;3m",
    ] {
        let noise = "2027-01-01 export TOKEN=secret\n12 nodes are up\n";
        let text: String = plain.lines().map(|line| format!("{prefix}{line}\r\n{noise}")).collect();
        let run = dump_file(&text);
        assert_eq!(run.scrape().measurements(), expected, "{prefix}");
        assert!(!run.text.contains("secret") && !run.log.contains("secret") && !run.text.contains("rejected"));
        assert_cuts_change_nothing(prefix, text.as_bytes());
    }
    assert_eq!(dump_file(gzip(&plain)).scrape().measurements(), expected);
}

#[test]
fn interleaved_runs_of_several_hosts_are_kept_apart() {
    let (good, bad) = (nccl(&["a"], 1.0), nccl(&["b"], 9.0).replace("all_reduce", "broadcast"));
    let text: String = good.lines().zip(bad.lines()).map(|(good, bad)| format!("a: {good}\nb: {bad}\n")).collect();
    dump_file(text).scrape().assert_has(&format!(
        "{TIME} collective=allreduce ranks=1 placement=in_place size_bytes=1048576 = 104.86e-6
         {TIME} collective=broadcast placement=in_place size_bytes=1048576 = 943.72e-6"
    ));
}

#[test]
fn nccl_columns_of_every_age() {
    let ranks = "# Using devices\n#   Rank  0 on a device  0 [0x06] Toy\n#   Rank  1 on a device  1 [0x07] Toy\n";
    for (table, values) in [
        (
            "# bytes N type root time algbw busbw res\n 400 100 float 0 0.020 0.02 0.02 0e+00",
            "collective=broadcast placement= = 20e-6",
        ),
        (
            "#  in-place\n# size count type redop root time algbw busbw #wrong algo proto nchannels\n 400 100 float sum 0 7.5 0.05 0.05 0 RING LL 2",
            "collective=reduce placement=in_place = 7.5e-6",
        ),
        (
            "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong i_min i_max i_p99 i_cv% timestamp\n \
             400 50 float sum -1 7.5 0.05 0.03 0 1 2 3 4 8.5 0.05 0.03 0 1 2 3 4 2027-01-01 10:00:00",
            "collective=reduce_scatter placement=in_place = 8.5e-6",
        ),
        // On two ranks and unchecked, allreduce and sendrecv look the same.
        (
            "# size count type redop root time algbw busbw #wrong\n 400 100 float sum -1 7.5 0.05 0.05 N/A",
            "collective= ranks=2 = 7.5e-6",
        ),
    ] {
        dump_file(format!("{ranks}{table}\n{NCCL_FOOTER}")).scrape().assert_has(&format!("{TIME} {values}"));
    }
}

#[test]
fn nccl_rows_cut_up_by_logs_and_tags_are_joined() {
    let whole = nccl(&["7up", "b"], 1.0);
    let cut = whole.replace("sum  -1 ", "sum  -17up:1:2 [0] NCCL INFO x\nb:1:2 [0] NCCL INFO 1 2 3\n");
    let tagged: String = whole
        .lines()
        .map(|line| format!("[1,0]<stdout>:{}\n", line.replace("-1 ", "-1[1,1]<stdout>:hello[1,0]<stdout>: ")))
        .collect();
    for text in [cut, tagged] {
        assert_eq!(dump_file(text).scrape().measurements(), dump_file(&whole).scrape().measurements());
    }
}

#[test]
fn split_communicators_count_one_group() {
    let text = nccl(&["a", "a", "b", "b"], 1.0)
        .replace("Rank  2 Group  0", "Rank  2 Group  1")
        .replace("Rank  3 Group  0", "Rank  3 Group  1");
    assert_eq!(dump_file(text).scrape().values(&format!("{TIME} ranks=2 groups=2 nodes=1")).len(), 12);
}

#[test]
fn missing_facts_come_from_the_path_or_the_config_and_are_never_guessed() {
    let hccl = "the minbytes is 1000, maxbytes is 2000, iters is 20, warmup_iters is 5\n\
        data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n1000 | 1.00 | 0.9 | success\n2000 | 1.00 | 1.8 | NULL\n";
    let tree = Tree::with(&[("all_reduce-4.txt", hccl)]);
    let bare = dump(&[&tree.text("")]);
    bare.scrape().assert_has(&format!(
        "{TIME} collective= ranks= size_bytes=1000 = 1e-6\ncollective_bus_bandwidth_bytes_per_second = none"
    ));
    bare.assert_logged_once("put {ranks} in the watched path");
    bare.assert_logged_once("put {collective} in the watched path");
    let config = tree.config("files:\n  - {match: '*.txt', ranks: 4, collective: AllReduce}\n");
    for scrape in [tree.dump("{collective}-{ranks}.txt"), dump(&[&tree.text(""), &config]).scrape()] {
        scrape.assert_has("collective_bus_bandwidth_bytes_per_second collective=allreduce ranks=4 size_bytes=2000 = 3e9\nrun_state state=finished = 1");
    }
    dump_file(hccl.replace("NULL", "failed")).scrape().assert_has("finding kind=wrong_values = 1");
}

#[test]
fn a_run_ends_finished_or_failed_with_its_cause() {
    let start = nccl_start(&["a", "b"], 1.0);
    for (text, state) in [
        (start.clone() + NCCL_FOOTER + "srun: error: a: task 0: Exited with exit code 1\n", "state=finished"),
        (start.clone() + "b: Test CUDA failure common.cu:1 'secret'\n", "state=failed cause=error"),
        ("b: Test CUDA failure common.cu:1 'secret'\n".into(), "state=failed cause=error"),
        (start.replace("  0\n", "  1e+07\n") + NCCL_FOOTER, "state=failed cause=wrong_values"),
        (start.clone() + "# Out of bounds values : 3 FAILED\n", "state=failed cause=wrong_values"),
        (start.clone(), "state=failed cause=silence"),
        (start.clone() + &nccl(&["a", "b"], 1.0), "state=finished"),
        (osu([1.0, 2.0]) + "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n", "state=failed cause=error"),
        (osu([1.0]).replace("(us)", "(us) Validation").replace("1.00", "1.00 Fail"), "state=failed cause=wrong_values"),
        (osu([1.0, 2.0]) + "4 7.00\n", "state=finished"),
    ] {
        let scrape = dump_file(&text).scrape();
        scrape.assert_has(&format!("run_state {state} = 1"));
        assert_eq!(scrape.values("finding").len(), usize::from(state.contains("failed")), "{text}");
        assert!(scrape.has("result_timestamp_seconds"));
    }
}

#[test]
fn a_first_run_is_served_live_and_a_later_one_once_it_has_finished() {
    let point = format!("{TIME} placement=in_place size_bytes=1048576");
    let mut simulation = Simulation::new(Tree::new());
    simulation.write("job.out", nccl_start(&["a", "b"], 1.0));
    simulation.pass(3.0).assert_has(&format!("{point} = 104.86e-6\nrun_state state=running = 1"));
    simulation.append("job.out", NCCL_FOOTER.to_owned() + &nccl_start(&["a", "b"], 1.05));
    simulation.pass(590.0).assert_has(&format!("{point} = 104.86e-6\nrun_state state=running = 1\nfinding = none"));
    simulation.pass(20.0).assert_has(&format!("{point} = 104.86e-6\nfinding kind=failed_run = 1"));
    simulation.append("job.out", NCCL_FOOTER);
    simulation.pass(70.0).assert_has(&format!("{point} = 110.1e-6\nrun_state state=finished = 1\nfinding = none"));
}

#[test]
fn inspector_series_stay_bounded_and_follow_the_job() {
    let line = |kind: &str, name: &str, size: u64, time: u64| {
        format!(
            "{{\"header\":{{\"n_ranks\":4,\"nnodes\":1}},\"{kind}_perf\":{{\"{kind}\":\"{name}\",\"{kind}_msg_size_bytes\":{size},\"{kind}_exec_time_us\":{time}}}}}\n"
        )
    };
    let mut text: String = (0..2000).map(|at| line("coll", "AllGather", 1000, if at < 1000 { 1 } else { 4 })).collect();
    text.extend((0..5000).map(|at| line("p2p", "Send", 10_000 * (at + 1), at + 1)));
    let scrape = dump_file(text + "{\"dump_stats\":{}}\n{\"header\":{\"n_r\n").scrape();
    scrape.assert_has(
        "collective_algorithm_bandwidth_bytes_per_second collective=allgather = 1e9\nfile_rejected_rows = 1",
    );
    let rates = scrape.values("collective_bus_bandwidth_bytes_per_second collective=send");
    assert!((33..45).contains(&rates.len()), "{}", rates.len());
    rates.into_iter().for_each(|rate| assert_close(rate, 1e10));
}

#[test]
fn a_log_of_many_runs_keeps_the_latest_of_each_curve_in_bounded_space() {
    let log = nccl(&["a"], 1.0) + &osu([1.0; 19]).repeat(8000) + &osu([2.0; 19]);
    let kept: usize = read_in_parts(&[log.as_bytes()]).records.iter().map(|chunk| chunk.len()).sum();
    assert!((19 * 1000..19 * 4000).contains(&kept), "{kept}");
    dump_file(log).scrape().assert_has(
        "collective_latency_seconds tool=osu size_bytes=4 = 2e-6
         collective_latency_seconds tool=nccl_tests size_bytes=1048576 placement=in_place = 104.86e-6
         finding kind=regression = 1",
    );
}

#[test]
fn a_rerun_makes_good_a_failure_whatever_its_process_id_but_another_host_does_not() {
    let failed = nccl_start(&["a", "b"], 1.0).split("#   ").next().unwrap().to_owned()
        + "Test NCCL failure common.cu:1 'unhandled system error'\n";
    let under = |prefix: &str, log: &str| log.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    for (first, second, failures) in [
        ("", "", 0),
        ("[prterun-n1-100@1,0]<stdout>: ", "[prterun-n1-200@1,0]<stdout>: ", 0),
        ("Jan 31 03:04:05 n1 bash[12]: ", "Jan 31 03:14:05 n1 bash[13]: ", 0),
        ("(worker, pid=7) ", "(worker, pid=8) ", 0),
        ("Jan 31 03:04:05 n1 bash[12]: ", "Jan 31 03:14:05 n2 bash[13]: ", 1),
        ("n1: ", "n2: ", 1),
    ] {
        let scrape = dump_file(under(first, &failed) + &under(second, &nccl(&["a", "b"], 1.0))).scrape();
        assert_eq!(scrape.values("finding kind=failed_run").len(), failures, "{first}");
        assert!(dump_file(under(first, &failed)).scrape().has("finding kind=failed_run"), "{first}");
    }
}

#[test]
fn a_row_without_its_times_is_counted() {
    let log = nccl(&["a", "b"], 1.0).replace("     2097152  ", "  77  7  float  sum  -1\n     2097152  ");
    let run = dump_file(log);
    run.assert_logged_once("it ends before its first time");
    assert_eq!(run.scrape().one("file_rejected_rows"), 1.0);
}

#[test]
fn the_ranks_that_a_log_lists_win_over_its_path() {
    let list: String = (0..4).map(|rank| format!("[0] MPI startup(): {rank} 77 n{rank} {{0}}\n")).collect();
    let tree = Tree::with(&[("8.out", &(list + &osu([1.0; 19])))]);
    assert_eq!(tree.dump("{ranks}.out").labels("collective_latency_seconds", "ranks"), ["4"]);
}

#[test]
fn bad_rows_do_not_crowd_out_advice() {
    dump_file(osu([1.0; 3]) + &"64 1 2 3\n".repeat(30) + &osu([1.0; 19]))
        .assert_logged_once("does not state the rank count");
}
