//! Labels from paths: captures, runs, excludes, links and clashes.

use crate::support::*;

fn peak(value: u32) -> String {
    memory(&format!("a,0,{value}\n"))
}

/// The experiment, the file and the value of each memory peak.
fn places(scrape: &Scrape) -> Vec<String> {
    let place = |(labels, value): (&LabelSet, f64)| {
        format!("{} {} {}", labels["experiment"], labels.get("file").map_or("-", String::as_str), value / MIB)
    };
    scrape.select("rank_memory_peak_bytes").into_iter().map(place).collect()
}

#[test]
fn experiment_is_the_folder_below_the_watched_path() {
    let tree = Tree::with(&[("top.csv", &peak(1)), ("llm/7b/deep", &peak(2))]);
    assert_eq!(places(&dump(&[&tree.text("")]).scrape()), ["llm/7b deep 2", "results top.csv 1"]);
    assert_eq!(places(&dump(&[&tree.text("llm/7b/deep")]).scrape()), ["7b deep 2"]);
    for (path, expected) in [(".", "7b deep 2"), ("deep", "7b deep 2"), ("..", "7b deep 2"), ("{name}", "7b deep 2")] {
        let run = Run::of(rankwatch().args(["dump", path]).current_dir(tree.path("llm/7b")));
        assert_eq!(places(&run.scrape()), [expected], "{path}");
    }
}

#[test]
fn captures_become_labels_or_facts() {
    let tree = Tree::with(&[
        ("h100/Allreduce-8.csv", "msg_size_bytes,t_min_usec,t_max_usec,t_avg_usec\n8,1,3,2\n"),
        ("h100/Bcast-8.csv", &format!("{IMB}Gather,2,8,1,3,2,\n")),
        ("h100/Allreduce-x.csv", &peak(1)),
        ("other.csv", &peak(1)),
    ]);
    let scrape = dump(&[&tree.text("{cluster}/{collective}-{ranks}.csv")]).scrape();
    assert_eq!(scrape.one("collective_latency_seconds cluster=h100 collective=allreduce ranks=8 stat=avg"), 2e-6);
    assert_eq!(scrape.one("collective_latency_seconds file=Bcast-8.csv collective=gather ranks=2 stat=avg"), 2e-6);
    assert!(scrape.peaks().is_empty());
}

#[test]
fn wildcards_match_within_a_name_or_across_folders() {
    let tree =
        Tree::with(&[("a.csv", &peak(1)), ("x/y/b.csv", &peak(2)), ("x/c.txt", &peak(3)), ("x/{odd}.txt", &peak(4))]);
    assert_eq!(dump(&[&tree.text("*.csv")]).scrape().peaks(), [1.0]);
    assert_eq!(dump(&[&tree.text("**/?.csv")]).scrape().peaks(), [1.0, 2.0]);
    assert_eq!(dump(&[&tree.text("{peer}/y")]).scrape().one("rank_memory_peak_bytes peer=x"), 2.0 * MIB);
    assert_eq!(dump(&[&tree.text("x/{odd}.txt")]).scrape().peaks(), [4.0]);
}

#[test]
fn files_of_single_ranks_make_one_job() {
    let rows = |value| format!("optimization_config,peak_memory_mb\na,{value}\n");
    let tree = Tree::with(&[("job/rank00/m.csv", &rows(5)), ("job/rank01/m.csv", &rows(3))]);
    let run = dump(&[&tree.text("*/rank{rank}/m.csv")]);
    assert_eq!(places(&run.scrape()), ["job - 5", "job - 3"]);
    assert_eq!(run.scrape().labels("rank_memory_peak_bytes", "rank"), ["0", "1"]);
    assert_eq!(run.scrape().one("config_memory_peak_bytes"), 5.0 * MIB);
    assert_eq!(run.log, "");
}

#[test]
fn a_bad_pattern_is_refused_with_its_cause() {
    for (pattern, message) in [
        ("x/{job}.csv", "slurm_job_id"),
        ("{phase}", "is taken"),
        ("{run", "never closed"),
        ("{a-b}", "no capture name"),
    ] {
        let run = Run::of(rankwatch().args(["dump", pattern]));
        assert_eq!(run.code, 2);
        run.assert_logged_once(message);
    }
}

#[test]
fn the_newest_run_is_served_under_a_steady_name() {
    let tree = Tree::with(&[("n/run10/m.csv", &peak(10)), ("n/run9/m.csv", &memory("a,0,9\na,1,9\nb,0,9\n"))]);
    let run = dump(&[&tree.text("*/run{run}/m.csv")]);
    assert_eq!(places(&run.scrape()), ["n/run* m.csv 10", "n/run* m.csv 9"]);
    assert_eq!(run.scrape().labels("rank_memory_peak_bytes rank=0", "config"), ["a", "b"]);
    assert_eq!(run.log, "");
}

#[test]
fn a_stated_time_comes_before_the_name_of_a_run() {
    let imb = |time, date| format!("{IMB}Bcast,4,8,{time},{time},{time},{date}\n");
    let tree = Tree::with(&[("a.csv", &imb(1, "2026-02-01")), ("b.csv", &imb(2, "2026-01-01"))]);
    let scrape = dump(&[&tree.text("{run}.csv")]).scrape();
    assert_eq!(scrape.one("collective_latency_seconds file=*.csv stat=avg"), 1e-6);
    assert_eq!(scrape.one("files state=superseded"), 1.0);
}

#[test]
fn a_run_takes_over_only_once_it_is_quiet() {
    let mut sim = Simulation::with(Tree::with(&[("1.csv", &memory("a,0,1\na,1,1\n"))]), "{run}.csv", UNLIMITED);
    sim.write("2.csv", peak(2));
    assert_eq!(sim.pass(1.5).peaks(), [1.0, 1.0]);
    sim.append("2.csv", "a,1,2\n");
    assert_eq!(sim.pass(3.5).peaks(), [2.0, 2.0]);
    std::fs::remove_file(sim.tree.path("2.csv")).unwrap();
    assert_eq!(sim.pass(1.25).peaks(), [1.0, 1.0]);
}

#[test]
fn excludes_match_a_name_or_a_path() {
    let names = ["keep/a.csv", "keep/a.bak", "old/b.csv", "x/old/c.csv", "x/d.csv", ".hidden/e.csv", "f.csv.tmp"];
    let tree = Tree::with(&names.map(|name| (name, "config,rank_id,peak_memory_mb\na,0,1\n")));
    let files = |excludes: &[&str]| {
        let flags: Vec<_> = excludes.iter().flat_map(|glob| ["--exclude", glob]).collect();
        dump(&[&[&*tree.text("")], &flags[..]].concat()).scrape().labels("rank_memory_peak_bytes", "file").join(" ")
    };
    assert_eq!(files(&[]), "a.bak a.csv b.csv c.csv d.csv");
    assert_eq!(files(&["*.bak", "old/"]), "a.csv d.csv");
    assert_eq!(files(&["x/*.csv", "keep/**"]), "b.csv c.csv");
    assert_eq!(files(&[&tree.text("x")]), "a.bak a.csv b.csv");
}

#[test]
fn one_file_is_served_once_however_it_is_reached() {
    let tree = Tree::with(&[("n/1/m.csv", &peak(1)), ("n/2/m.csv", &peak(2))]);
    tree.link("n/latest", "2");
    tree.link("n/newest.csv", tree.path("n/2/m.csv"));
    let run = dump(&[&tree.text(""), &tree.text(""), &tree.text("n/{run}/m.csv")]);
    assert_eq!(places(&run.scrape()), ["* m.csv 2"]);
    assert_eq!(run.log, "");
    assert_eq!(places(&dump(&[&tree.text("*/latest/m.csv")]).scrape()), ["n/latest m.csv 2"]);
}

#[test]
fn of_two_files_that_claim_a_series_the_newer_is_served_and_both_are_named() {
    let tree = Tree::with(&[("b/x/m.csv", &memory("a,0,1\na,1,1\n")), ("a/x/m.csv", &peak(2))]);
    let run = dump(&[&tree.text("a"), &tree.text("b")]);
    assert_eq!(run.scrape().peaks(), [2.0, 1.0]);
    assert_eq!(run.scrape().labels("file_clashing_series", "path"), [tree.text("b/x/m.csv")]);
    run.assert_logged_once(&format!("clash: {} and {} claim", tree.text("b/x/m.csv"), tree.text("a/x/m.csv")));
    run.assert_logged_once("Tell them apart with a capture");
}

#[test]
fn layout_totals_clash_only_when_they_differ_and_a_capture_parts_them() {
    let tree = Tree::with(&[
        ("old.csv", &peak(9)),
        ("new.csv", &peak(2)),
        ("trace.csv", &format!("{TRACE}a,0,1,1,0,1,1,1234567.8,0\n")),
        ("times.csv", "optimization_config,iteration_time_ms\na,1234.568\n"),
    ]);
    let run = dump(&[&tree.text("")]);
    assert_eq!(run.scrape().one("config_memory_peak_bytes"), 2.0 * MIB);
    assert_eq!(run.scrape().one("config_info"), 1.0);
    assert_eq!(run.scrape().labels("file_clashing_series", "path"), [tree.text("old.csv")]);

    let run = dump(&[&tree.text("{variant}.csv")]);
    assert_eq!(run.scrape().values("config_memory_peak_bytes"), [2.0 * MIB, 9.0 * MIB]);
    assert_eq!(run.log, "");
}
