//! Each format's values, worked out by hand.

use crate::support::*;

#[test]
fn step_trace() {
    let rows = "dp2-tp4-RC,0,500000,300000,40000,340000,200000,900000,100000\n\
                dp2-tp4-RC,1,600000,500000,0,500000,-0.2,1100000,0\n";
    let scrape = dump_file(format!("model/summary.csv\n\n{TRACE}{rows}")).scrape();
    assert_eq!(scrape.values("rank_step_seconds experiment=results file=a.csv config=dp2-tp4-RC"), [1.0, 1.1]);
    assert_eq!(scrape.values("rank_phase_seconds phase=compute"), [0.5, 0.6]);
    assert_eq!(scrape.values("rank_phase_seconds phase=exposed_communication"), [0.3, 0.5]);
    assert_eq!(scrape.values("rank_phase_seconds phase=idle"), [0.2, 0.0]);
    assert_eq!(scrape.values("rank_overlap_seconds"), [0.04, 0.0]);
    assert_eq!(scrape.values("rank_bubble_seconds"), [0.1, 0.0]);
    assert_eq!(scrape.one("config_step_seconds experiment=results file= config=dp2-tp4-RC"), 1.1);
    assert_eq!(scrape.one("config_info dp=2 tp=4 pp= recompute=true"), 1.0);
    assert_eq!(scrape.one("file_rows format=step_trace_summary"), 2.0);
}

#[test]
fn a_step_without_its_bubble_is_unknown() {
    let scrape = dump_file(format!("{TRACE}a,0,5,3,0,3,2,9,\n")).scrape();
    assert_eq!(scrape.values("rank_phase_seconds").len(), 3);
    assert!(scrape.values("rank_step_seconds").is_empty() && scrape.values("config_step_seconds").is_empty());
}

#[test]
fn peak_memory_and_step_time() {
    let scrape = dump_file(memory("a,0,1024.5\na,1,2048\nb,0,1\nb,0,3\n")).scrape();
    assert_eq!(scrape.peaks(), [1024.5, 2048.0, 3.0]);
    assert_eq!(scrape.labels("rank_memory_peak_bytes", "kind"), ["allocated"]);
    assert_eq!(scrape.values("config_memory_peak_bytes"), [2048.0 * MIB, 3.0 * MIB]);

    let scrape = dump_file("optimization_config,iteration_time_ms\na,1500.5\nb,20\nTotal,1520.5\n").scrape();
    assert_eq!(scrape.values("config_step_seconds"), [1.5005, 0.02]);
    let scrape = dump_file("optimization_config,rank_id,iteration_time_ms\na,0,30\na,1,20\n").scrape();
    assert_eq!(scrape.one("config_step_seconds"), 0.03);
}

const TIMERS: [&str; 6] = [
    r#""rank_3_fwd_time_step_010(second)": 0.5"#,
    r#""rank_3_fwd_time_step_002(second)": 1.5"#,
    r#""rank_3_fwd_time_step_003(ms)": 250"#,
    r#""rank_3_fwd_time_step_004(second)": null"#,
    r#""rank_3_send_step_kv_step_000(MB)": 1.5"#,
    r#""rank_3_send_step_kv_step_001(MB)": 2"#,
];

#[test]
fn timers_as_a_document_a_line_or_a_fragment() {
    let line = format!("{{{}}}", TIMERS.join(","));
    let document = format!("{{\n  {}\n}}\n", TIMERS.join(",\n  "));
    let fragment = format!("text\n|---|\n{},\n|\n\"rank_3_fwd_ti", TIMERS.join(",\n|\n"));
    for text in [&line, &document, &fragment, &format!("{line}\n{line}\n"), &document.replace(": ", ":\n")] {
        let scrape = dump_file(text).scrape();
        let stat = |stat| scrape.one(&format!("rank_timer_seconds rank=3 timer=fwd_time stat={stat}"));
        assert_eq!(["min", "avg", "max", "last"].map(stat), [0.25, 0.75, 1.5, 0.5], "{text}");
        assert_eq!(scrape.one("rank_timer_samples"), 3.0);
        assert_eq!(scrape.one("rank_timer_slowest_step"), 2.0);
        assert_eq!(scrape.one("rank_transfer_bytes rank=3 transfer=send_step_kv"), 3.5 * MIB);
        assert!(scrape.values("file_rejected_rows").is_empty());
    }
}

#[test]
fn one_line_of_timers_may_pass_the_line_limit() {
    let entries: Vec<_> = (0..100_000).map(|step| format!(r#""rank_0_send_step_{step}(B)": {step}"#)).collect();
    let scrape = dump_file(format!("{{{}}}", entries.join(", "))).scrape();
    assert_eq!(scrape.one("rank_transfer_bytes"), 99_999.0 * 100_000.0 / 2.0);
}

#[test]
fn a_bad_timer_entry_costs_itself() {
    let run = dump_file(
        "{\"rank_0_a_step_0(second)\": 1,\n\"rank_0_a_step_1(furlong)\": 2,\n\"rank_0_a_step_2(second)\": oops,\n\
         \"rank_0_a_step_3(second)\": 1,810.5}",
    );
    assert_eq!(run.scrape().one("rank_timer_samples"), 1.0);
    assert_eq!(run.scrape().one("file_rejected_rows reason=bad_value"), 3.0);
    run.assert_logged_once("a.csv:2: row left out: rank_0_a_step_1(furlong) \"furlong\" is not a unit");
}

#[test]
fn windows() {
    let run = dump_file(
        "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,disk_busiest_device,\
         disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state\n\
         train,n1,0,1,0.5,0.25,300,1.5,sda,2,750,7.5,Observed\n\
         train,n2,1,False,,N/A,9223372036854775794,0,,,1001,10.01,missing\n\
         train,n3,2,1,55,20,300,1.5,sda,2,750,7.5,observed\n",
    );
    let scrape = run.scrape();
    for (metric, expected) in [
        ("sm_active_ratio node=n1 window=train rank=0", &[0.5][..]),
        ("tensor_active_ratio", &[0.25]),
        ("power_watts", &[300.0]),
        ("fabric_bytes_per_second", &[1.5e6, 0.0]),
        ("disk_write_bytes_per_second device=sda", &[2e6]),
        ("gpu_samples", &[750.0, 1001.0]),
        ("sample_rate_hertz", &[7.5, 10.01]),
        ("coverage_ratio", &[0.75, 1.0]),
        ("participant", &[1.0, 0.0]),
    ] {
        assert_eq!(scrape.values(&format!("window_{metric}")), expected, "{metric}");
    }
    assert_eq!(scrape.labels("window_clock_state", "state"), ["missing", "observed"]);
    run.assert_logged_once("a.csv:4: row left out: sm_active \"55\" is not a ratio");
}

#[test]
fn imb_bandwidth_by_collective() {
    // 1000 bytes on 4 ranks in 100 µs: 1e7 B/s, or 4e7 where the size is each rank's.
    let cases = [
        ("Allreduce", "allreduce", 1e7, 1.5e7),
        ("Bcast", "broadcast", 1e7, 1e7),
        ("Reduce", "reduce", 1e7, 1e7),
        ("Reduce_scatter", "reduce_scatter", 1e7, 0.75e7),
        ("Reduce_scatter_block", "reduce_scatter_block", 4e7, 3e7),
        ("Allgatherv", "allgatherv", 4e7, 3e7),
        ("ALLTOALL", "alltoall", 4e7, 3e7),
        ("Gather", "gather", 4e7, 3e7),
        ("Scatterv", "scatterv", 4e7, 3e7),
    ];
    let rows: String = cases.iter().map(|case| format!("{},4,1000,90,120,100,26_01_02_03-04-05\n", case.0)).collect();
    let no_bandwidth = "Barrier,4,,1,3,2,\nAllreduce,8,0,1,3,2,\nAllreduce,16,8,0,0,0,\nMystery,4,8,1,3,2,\n";
    let tree = Tree::with(&[("a.csv", &format!("{IMB}{rows}")), ("b.csv", &format!("{IMB}{no_bandwidth}"))]);
    let scrape = dump(&[&tree.text("")]).scrape();
    for (_, name, algorithm, bus) in cases {
        let point = format!("tool=imb collective={name} ranks=4 size_bytes=1000");
        assert_close(scrape.one(&format!("collective_algorithm_bandwidth_bytes_per_second {point}")), algorithm);
        assert_close(scrape.one(&format!("collective_bus_bandwidth_bytes_per_second {point}")), bus);
        assert_eq!(scrape.values(&format!("collective_latency_seconds {point}")), [100e-6, 120e-6, 90e-6]);
    }
    assert_eq!(scrape.one("result_timestamp_seconds file=a.csv"), 1_767_323_045.0);
    assert_eq!(scrape.values("collective_latency_seconds file=b.csv stat=avg").len(), 4);
    assert_eq!(scrape.one("collective_latency_seconds collective=barrier size_bytes= stat=avg"), 2e-6);
    assert!(scrape.values("collective_bus_bandwidth_bytes_per_second file=b.csv").is_empty());
}

#[test]
fn of_runs_in_one_file_each_curve_has_its_newest() {
    let rows = "Bcast,4,8,1,1,1,2026-02-01\nBcast,4,8,2,2,2,2026-01-01\nBcast,4,16,3,3,3,2026-01-01\nBcast,8,8,4,4,4,2026-01-01\n";
    assert_eq!(dump_file(format!("{IMB}{rows}")).scrape().values("collective_latency_seconds stat=avg"), [1e-6, 4e-6]);
}

#[test]
fn bytes_cut_anywhere_give_the_same_content() {
    let examples =
        ["toy-campaign/windows.csv", "toy-fabric/imb.csv", "toy-llm/peak_memory.csv", "toy-ring/step_times.json"];
    let mut files = examples.map(|name| std::fs::read(project("examples/results").join(name)).unwrap()).to_vec();
    let awkward =
        "\u{feff}title\r\nconfig;rank_id;peak_memory_mb\r\né;0;1.234\r\"a\r\nb\";1;2,5\r\n\"open;2;3\r\n😀;3;4";
    files.push(awkward.into());
    files.push(awkward.encode_utf16().flat_map(u16::to_le_bytes).collect());
    for file in files {
        let read = read_in_parts;
        let whole = read(&[&file]);
        assert!(whole.rows >= 3);
        for cut in 2..file.len() {
            assert_eq!(read(&[&file[..cut], &file[cut..]]), whole, "cut at {cut}");
        }
    }
}

#[test]
fn corpus_lm_simbench() {
    let Some(folder) = shared("corpus/lm-simbench") else { return };
    let scrape = dump(&[folder.to_str().unwrap()]).scrape();
    assert_eq!(scrape.values("config_step_seconds").len(), 40);
    assert_close(scrape.one("config_step_seconds config=dp8-tp1-pp1-cp1-noRC"), 5.378775);
    assert_close(scrape.one("config_step_seconds config=dp1-tp2-pp1-cp4-RC"), 29.5065);
    assert_eq!(scrape.peaks().len(), 24);
    assert_eq!(scrape.one("config_memory_peak_bytes config=dp1-tp1-pp8-cp1-RC"), 20050.12841796875 * MIB);
    assert!(scrape.values("file_clashing_series").is_empty());
}
