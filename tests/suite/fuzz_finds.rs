//! Inputs that once broke a parser under `scripts/fuzz`.

use crate::support::*;

#[test]
fn an_imb_table_without_its_heading_still_names_its_tool() {
    let log = "# Intel(R) MPI Benchmarks 2021.7, MPI-1 part\n#bytes #repetitions t_avg[usec]\n4 1000 2.00\n";
    dump_file(log).scrape().assert_has("collective_latency_seconds tool=imb collective= = 2e-6");
}

#[test]
fn a_gzip_stream_that_is_damaged_early_is_not_taken_for_a_binary() {
    let mut bytes = gzip(megatron(1, [5.0; 20]));
    bytes[10] = 0xff;
    dump_file(bytes).assert_logged_once("its gzip stream is damaged");
}

#[test]
fn a_stray_line_about_placements_does_not_merge_the_two() {
    let scrape = dump_file(nccl_start(&["a", "b"], 1.0) + "# in-placed\n" + NCCL_FOOTER).scrape();
    assert_eq!(scrape.labels("collective_latency_seconds", "placement"), ["in_place", "out_of_place"]);
}

#[test]
fn a_gzipped_file_is_judged_by_its_whole_head_wherever_it_is_cut() {
    let bytes = gzip("\x01".repeat(9) + "\n" + &megatron(1, [5.0; 20]));
    let whole = read_in_parts(&[&bytes]);
    assert!(whole.has_results() && (2..bytes.len()).all(|at| read_in_parts(&[&bytes[..at], &bytes[at..]]) == whole));
    dump_file(gzip("\x01".repeat(9))).scrape().assert_has("files state=binary = 1");
}

#[test]
fn a_title_after_an_odd_space_gives_no_curve_without_a_tool() {
    for space in ["\x0b", "\u{a0}"] {
        assert!(!dump_file(osu([1.0; 3]).replace("# OSU", &format!("{space}# OSU"))).text.contains("tool=\"\""));
    }
}

#[test]
fn a_file_that_is_both_a_trace_and_something_else_is_the_same_wherever_it_is_cut() {
    let trace = r#""schemaVersion": 1, "traceEvents": [{"ph": "X", "cat": "kernel", "ts": 1, "dur": 1}]}"#;
    assert_cuts_change_nothing("timers", format!("{{\"rank_0_fwd_step_1(s)\": 2,\n{trace}").as_bytes());
    let tree = Tree::with(&[("profiler_metadata.json", &format!("{{{trace}"))]);
    tree.dump("").assert_has("files state=side_file = 1");
}
