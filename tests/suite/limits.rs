//! `--max-age`, `--max-series`, and the limits on what a file holds.

use std::sync::Arc;
use std::time::Duration;

use rankwatch::formats::{Reader, Setup, Tables};
use rankwatch::results::Policy;

use crate::support::*;

fn ranks(count: u32) -> String {
    memory(&(0..count).map(|rank| format!("a,{rank},1\n")).collect::<String>())
}

#[test]
fn max_age_goes_by_the_stated_time_else_by_the_last_write() {
    let tree = Tree::with(&[("recent.csv", &ranks(1)), ("copied.csv", &format!("{IMB}Bcast,4,8,1,1,1,2020-01-01\n"))]);
    tree.write_aged("old/a.csv", ranks(1), 3 * 86_400);
    let scrape = dump(&[&tree.text(""), "--max-age", "2d"]).scrape();
    assert_eq!(scrape.labels("result_timestamp_seconds", "file"), ["recent.csv"]);
    assert_eq!(scrape.one("files state=too_old"), 2.0);
}

#[test]
fn a_result_expires_by_itself_and_wakes_whole() {
    let policy = Policy { max_age: Some(Duration::from_secs(3660)), ..UNLIMITED };
    let mut sim = Simulation::with(Tree::with(&[("a.csv", &ranks(1))]), "", policy);
    assert_eq!(sim.pass(55.0).peaks(), [1.0]);
    assert_eq!(sim.pass(10.0).measurements(), Scrape::default());
    sim.append("a.csv", "a,1,2\n");
    assert_eq!(sim.pass(1.25).peaks(), [1.0, 2.0]);
}

#[test]
fn past_max_series_the_oldest_files_are_left_out_whole() {
    let tree = Tree::with(&[("old/m", &ranks(1)), ("mid/m", &ranks(7)), ("new/m", &ranks(7)), ("huge/m", &ranks(500))]);
    for (limit, served) in [(24, "mid new old"), (23, "mid new"), (19, "new")] {
        let run = dump(&[&tree.text(""), "--max-series", &limit.to_string()]);
        let scrape = run.scrape();
        assert_eq!(scrape.labels("rank_memory_peak_bytes", "experiment").join(" "), served);
        assert!(scrape.keeping(|_, labels| labels.contains_key("experiment")).0.len() <= limit);
        assert_eq!(scrape.one("files state=over_series_limit") + scrape.one("files state=served"), 4.0);
        run.assert_logged_once("over --max-series");
    }
}

#[test]
fn a_file_with_too_many_records_is_refused() {
    let mut sim = Simulation::new(Tree::with(&[("a.csv", &ranks(100_001)), ("b.csv", &ranks(1))]));
    let scrape = sim.pass(0.0);
    assert_eq!((scrape.peaks(), scrape.one("file_problem reason=over_limit")), (vec![1.0], 1.0));
}

#[test]
fn a_duration_needs_a_unit() {
    let run = Run::of(rankwatch().args(["dump", ".", "--max-age", "30"]));
    assert_eq!(run.code, 2);
    run.assert_logged_once("write it with a unit");
}

#[test]
fn a_gzip_bomb_is_refused() {
    let bomb = [gzip(megatron(1, [5.0])), {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        std::io::Write::write_all(&mut encoder, &[vec![b'x'; 1 << 20], vec![b'\n']].concat().repeat(4)).unwrap();
        encoder.finish().unwrap().repeat(1000)
    }];
    dump_file(bomb.concat()).assert_logged_once("the limit of 500 times its size");
}

#[test]
fn a_header_may_be_as_long_as_any_line() {
    let extra = 20_000;
    let table = format!("{}{MEMORY}{}a,0,1\n", "rank,".repeat(extra), "7,".repeat(extra));
    assert_eq!(dump_file(table).scrape().peaks(), [1.0]);
}

#[test]
fn a_log_that_was_truncated_under_its_writer_is_read_after_the_hole() {
    let run = dump_file([vec![0; 17 << 20], megatron(1, [5.0; 3]).into()].concat());
    assert_eq!(run.scrape().one("files state=served"), 1.0);
}

#[test]
fn a_name_that_is_too_long_costs_only_itself_and_the_limit_is_named() {
    let long = "x".repeat(2000);
    let timers = format!(r#"{{"rank_0_{long}_step_1(s)": 1, "rank_0_fwd_step_1(s)": 2}}"#);
    let run = dump_file(timers);
    run.assert_logged_once("a key is longer than the limit of 1024 bytes");
    assert_eq!(
        (run.scrape().one("file_rejected_rows reason=too_long"), run.scrape().one("files state=served")),
        (1.0, 1.0)
    );

    let timer_line = format!("{}time (ms) | {long}: 1.0 | forward: 2.0\n", megatron(1, [5.0]));
    for log in [nccl(&[&long, "b"], 1.0), timer_line, osu([1.0]).replace("Allreduce", &long)] {
        let run = dump_file(log);
        run.assert_logged_once("names over the limit of 255 bytes are left out");
        assert!(run.scrape().one("files state=served") == 1.0 && !run.text.contains("xxx"));
    }
}

#[test]
fn the_steps_of_timers_count_towards_the_limit_on_records() {
    let timers = |steps| (0..steps).map(|step| format!("\"rank_0_fwd_step_{step}(s)\": 1,\n")).collect::<String>();
    let refusal = |text: String| {
        let setup = Setup { name: "file", facts: &Arc::default(), tables: Tables::with(&[]), max_records: 4 };
        Reader::new(setup, text.as_bytes()).final_content().refusal.map(|refusal| refusal.cause().to_owned())
    };
    assert_eq!(refusal(timers(100).repeat(3)), None);
    assert!(refusal(timers(125)).unwrap().contains("the limit of 4 records"));
}

#[test]
fn a_trace_with_too_large_a_value_is_refused_by_name() {
    let run = dump_file(format!(r#"{{"schemaVersion": 1, "note": "{}", "traceEvents": []}}"#, "x".repeat(65 << 20)));
    run.assert_logged_once("64 MiB in one value");
}

#[test]
fn a_file_that_gets_room_again_has_its_run_state_again() {
    let failed = nccl_start(&["a", "b"], 1.0) + "Test NCCL failure\n";
    let tree = Tree::with(&[("new.csv", &ranks(90))]);
    tree.write_aged("old.out", failed, 7200);
    let mut sim = Simulation::with(tree, "", Policy { max_series: 100, ..UNLIMITED });
    sim.pass(1.0).assert_has("files state=over_series_limit = 1\nrun_state = none");
    std::fs::remove_file(sim.tree.path("new.csv")).unwrap();
    sim.pass(100.0).assert_has("run_state state=failed = 1\nfinding kind=failed_run = 1");
}
