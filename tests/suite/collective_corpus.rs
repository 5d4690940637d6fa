//! Real benchmark output, against values that were read from it without rankwatch.

use crate::support::*;

#[track_caller]
fn expect(file: &str, rows: f64, values: &str) {
    let Some(path) = shared(&format!("corpus/{file}")) else { return };
    // A copy of a known age: whether a run has failed depends on how long its file has been silent.
    let scrape = dump_file(std::fs::read(path).unwrap()).scrape();
    assert_eq!(scrape.one("file_rows"), rows, "{file}");
    scrape.assert_has(
        &values
            .replace("TIME", "collective_latency_seconds")
            .replace("RATE", "collective_algorithm_bandwidth_bytes_per_second"),
    );
}

#[test]
fn imb() {
    expect(
        "imb/pkb-2019u6-multi-allgather.txt",
        7.0,
        "
        TIME ranks=2 groups=60 stat=min off_cache=-1 = 30.48e-6
        TIME ranks=16 groups=7 stat=max = 93.56e-6
        TIME ranks=120 groups= stat=avg collective=allgather = 177.07e-6",
    );
    expect(
        "imb/pkb-2019u6-barrier.txt",
        2.0,
        "TIME groups=2 stat=avg size_bytes= = 80.9e-6\nTIME ranks=4 stat=max = 91.24e-6",
    );
    expect("imb/pkb-2019u6-pingpong.txt", 2.0, "TIME size_bytes=2048 stat=avg = 66.4e-6");
    expect(
        "imb/stackhpc-2019u5-biband.out",
        96.0,
        "
        RATE ranks=16 size_bytes=4194304 = 20305.1e6
        collective_messages_per_second ranks=8 size_bytes=0 = 17649028
        RATE size_bytes=0 = none
        TIME = none",
    );
    expect("imb/stackhpc-2019u5-pingpong.out", 24.0, "TIME size_bytes=4194304 = 672.03e-6");
    expect(
        "imb/azurehpc-2021.2-pingpong.txt",
        24.0,
        "TIME size_bytes=2048 = 3.49e-6\nresult_timestamp_seconds = 1631018506",
    );
    expect(
        "imb/local-2021.11-all.txt",
        243.0,
        "TIME collective=allgather size_bytes=16 stat=avg = 2.81e-6\nrun_state state=finished = 1",
    );
    expect(
        "imb/local-2021.11-multi1.txt",
        23.0,
        "
        TIME collective=pingpong size_bytes=0 stat=avg = 9.29e-6
        TIME collective=pingpong size_bytes=0 stat=min = 6.8e-6
        TIME collective=allreduce groups=2 size_bytes=16 stat=max = 0.54e-6
        TIME collective=barrier ranks=4 stat=avg = 18218.55e-6",
    );
}

#[test]
fn osu() {
    expect(
        "osu/local-7.4-tail-validate.txt",
        46.0,
        "
        TIME collective=allreduce mode= size_bytes=4 stat=min = 0.8e-6
        collective_tail_latency_seconds collective=broadcast datatype=float size_bytes=16 percentile=99 = 0.43e-6
        RATE collective=uniband size_bytes=64 ranks=2 = 13.22e6
        collective_tail_bandwidth_bytes_per_second size_bytes=64 percentile=50 = 13.52e6
        collective_bus_bandwidth_bytes_per_second collective=allreduce = none",
    );
    expect("osu/pkb-5.7.1-allreduce.txt", 2.0, "TIME ranks=8 nodes=2 size_bytes=8 stat=max = 130.89e-6");
    expect("osu/pkb-5.7.1-barrier.txt", 1.0, "TIME stat=avg size_bytes= = 41.14e-6");
    expect(
        "osu/pkb-5.7.1-iallreduce.txt",
        2.0,
        "
        TIME mode=non_blocking size_bytes=4 stat=avg = 50.52e-6
        collective_overlap_ratio size_bytes=4 = 0.6815",
    );
    expect("osu/pkb-5.7.1-mbw_mr.txt", 2.0, "RATE ranks=8 size_bytes=8 = 252.65e6");
    expect("osu/pkb-5.7.1-reduce_scatter.txt", 2.0, "RATE collective=reduce_scatter size_bytes=8 = 974421.437");
    expect("osu/eks-5.8-allreduce-flux.out", 19.0, "TIME ranks= size_bytes=1048576 = 7660.03e-6");
    expect(
        "osu/cyclecloud-5.8-cuda-many-runs.out",
        377.0,
        "TIME collective=allreduce buffer=device size_bytes=1048576 = 1070.68e-6",
    );
    expect(
        "osu/occl-5.9-iallreduce-aborted.txt",
        12.0,
        "
        TIME size_bytes=64 = 116.74e-6
        TIME size_bytes=131072 = 678.02e-6
        run_state state=failed = 1",
    );
    expect(
        "osu/ukri-7.5-datatype.txt",
        3.0,
        "
        TIME size_bytes=8 datatype=int = 33.58e-6
        TIME size_bytes=26214400 = 29942.75e-6
        TIME collective=alltoall datatype=char = 87258.19e-6",
    );
}

#[test]
fn nccl_tests() {
    let nccl = |file: &str, rows, values: &str| {
        expect(&format!("nccl-tests/{file}"), rows, &values.replace("OUT", "TIME placement=out_of_place"))
    };
    nccl("superbench-old-allgather.log", 34.0, "OUT collective=allgather ranks=8 size_bytes=8589934592 = 33646e-6");
    nccl(
        "superbench-old-alltoall.log",
        34.0,
        "TIME collective=alltoall placement=in_place size_bytes=131072 = 86.76e-6",
    );
    nccl("superbench-old-broadcast.log", 34.0, "OUT collective=broadcast size_bytes=131072 = 40.09e-6");
    nccl(
        "h100-2.17.6-failed-then-sci.log",
        10.0,
        "
        OUT collective=sendrecv nodes=2 size_bytes=33554432 = 3809.85e-6
        OUT size_bytes=17179869184 = 15.7613479
        run_state collective=alltoall state=failed cause=error = 1
        run_host_info collective=sendrecv node=cnode2-003 = 1",
    );
    nccl(
        "2.17.8-five-collectives-10nodes.log",
        50.0,
        "OUT collective=reduce_scatter ranks=10 size_bytes=1073741760 = 20189.8e-6",
    );
    nccl(
        "h100-2.18.3-rows-split-by-info.log",
        6.0,
        "
        OUT size_bytes=268435456 = 1346.49e-6
        TIME placement=in_place size_bytes=8589934592 = 41499.2e-6
        finding = none",
    );
    nccl("h100-2.18.3-allgather.txt", 31.0, "OUT collective=allgather ranks=4 size_bytes=262144 = 22.53e-6");
    nccl(
        "eks-old-mpirun-tag-output.log",
        30.0,
        "OUT collective=allreduce ranks=16 size_bytes=8 = 179.1e-6\nfinding = none",
    );
    nccl(
        "occl-fork-25-runs-half-rows.txt",
        25.0,
        "
        OUT collective=allreduce ranks=32 size_bytes=64 = 55.57e-6
        OUT collective=allreduce size_bytes=1073741824 = 515875e-6
        TIME placement=in_place = none",
    );
}

#[test]
fn hccl_test_and_inspector() {
    expect(
        "hccl-test/doc-allreduce-8npu.txt",
        14.0,
        "TIME collective= ranks= size_bytes=8192 = 764.55e-6\nrun_state state=finished = 1",
    );
    expect(
        "nccl-inspector/SYNTHETIC-cvs-sample.jsonl",
        6.0,
        "
        TIME collective=allreduce ranks=16 stat=min = 412e-6
        TIME collective=allreduce stat=avg = 425e-6
        TIME collective=allgather = none",
    );
    expect(
        "nccl-inspector/doc-records.jsonl",
        3.0,
        "
        collective_bus_bandwidth_bytes_per_second collective=allreduce = 485.119099e9
        collective_bus_bandwidth_bytes_per_second collective=reduce_scatter ranks=8 = 366.134533e9
        collective_bus_bandwidth_bytes_per_second ranks=32 = 18.469236e9",
    );
}

#[test]
fn derived_bandwidth_agrees_with_what_nccl_tests_printed() {
    let Some(folder) = shared("corpus/nccl-tests") else { return };
    let mut compared = 0;
    for path in files_under(&folder).iter().filter(|path| !path.to_string_lossy().contains("split-by-info")) {
        let scrape = dump(&[path.to_str().unwrap()]).scrape();
        for line in std::fs::read_to_string(path).unwrap().lines() {
            let words: Vec<_> = line.trim_start_matches("[1,0]<stdout>:").split_whitespace().collect();
            let Some(at) =
                words.iter().position(|word| word.contains('.') && word.len() - word.find('.').unwrap() == 3)
            else {
                continue;
            };
            // The time may have two decimals too, and then three such fields follow each other.
            let at = at + usize::from(words.get(at + 2).is_some_and(|word| word.contains('.')));
            let (Ok(size), Some(Ok(printed @ 3.0..))) =
                (words[0].parse::<u64>(), words.get(at + 1).map(|word| word.parse::<f64>()))
            else {
                continue;
            };
            let derived = scrape
                .values(&format!("collective_bus_bandwidth_bytes_per_second placement=out_of_place size_bytes={size}"));
            assert!(
                derived.iter().any(|rate| (rate / 1e9 / printed - 1.0).abs() < 0.01),
                "{path:?}: {line}: {derived:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 140, "only {compared} rows were compared");
}

#[test]
fn cuts_change_nothing() {
    for folder in ["imb", "osu", "nccl-tests", "hccl-test", "nccl-inspector"]
        .iter()
        .filter_map(|name| shared(&format!("corpus/{name}")))
    {
        for path in files_under(&folder) {
            assert_cuts_change_nothing(path.to_str().unwrap(), &std::fs::read(&path).unwrap());
        }
    }
}
