//! The report and the exit status of `check`.

use crate::support::*;

#[test]
fn layouts_are_listed_by_step_time_and_marked_against_the_limit() {
    let tree = Tree::with(&[
        ("times.csv", "optimization_config,iteration_time_ms\nslow,3000\nfast,1000\n\"odd\u{9b}2J\",2000\n"),
        ("memory.csv", &memory("slow,0,1024\nfast,0,1000\nfast,1,2049\nfast,x,1\n")),
        ("notes.txt", "private\n"),
    ]);
    let run = Run::of(rankwatch().args(["check", &tree.text(""), "--memory-limit", "2GiB"]));
    let rows: Vec<Vec<_>> =
        run.text.lines().filter(|line| line.contains(".000 s")).map(|line| line.split_whitespace().collect()).collect();
    let ends: Vec<_> = rows.iter().map(|row| (row[0], row[row.len() - 1])).collect();
    assert_eq!(ends, [("fast", "exceeds"), ("odd\\u{9b}2J", "unknown"), ("slow", "fits")]);
    assert!(
        run.text.contains("line 5: row left out") && run.text.contains("notes.txt") && !run.text.contains("private"),
        "{}",
        run.text
    );
    assert_eq!(run.code, 0);
    assert_eq!(check(&[&tree.text(""), "--memory-limit=1.1GB"]).1["layouts"][2]["fit"], "fits");
}

#[test]
fn it_never_passes_without_having_judged() {
    let tree = Tree::with(&[("noise/a.txt", "hello\n"), ("one/a.out", &osu([1.0; 19]))]);
    let (one, missing) = (tree.text("one"), tree.text("missing"));
    assert_eq!(check(&[&one]).1["status"], "clean");
    for args in [
        &[&*tree.text("noise")][..],
        &[&one, &missing],
        &[&tree.text("one/{peer}.out")],
        &[&one, "--baseline", &missing],
        &[&one, "--baseline", &one],
        &[&one, "--memory-limit", "80G"],
        &[&one, "--max-age", "1m"],
    ] {
        let (code, report) = check(args);
        assert!(code == 2 && report["obstacles"][0].is_string(), "{args:?}: {report}");
    }
}

#[test]
fn layouts_in_folders_of_their_own_are_one_sweep() {
    let log = |time, mib| {
        megatron(981, [time; 20]) + &format!("[Rank 0] (after 1 iterations) memory (MB) | max allocated: {mib} |\n")
    };
    let tree = Tree::with(&[("dp8/train.log", &log(2000.0, 100)), ("tp8/train.log", &log(1000.0, 2000))]);
    let run = Run::of(rankwatch().args(["check", &tree.text("{config}"), "--memory-limit", "1GiB"]));
    let table = run.text.split_once("Layouts of * ").unwrap().1.lines().skip(1).take(2);
    let rows: Vec<_> =
        table.map(|line| Vec::from_iter(line.split_whitespace())).map(|it| [it[0], it[1], it[5]]).collect();
    assert_eq!(rows, [["tp8", "1.000", "exceeds"], ["dp8", "2.000", "fits"]]);
}

#[test]
fn a_test_of_one_size_is_judged_only_if_that_size_is_large() {
    for (size, code) in [(1 << 30, 1), (64, 2)] {
        let tree = Tree::new();
        for (node, time) in [("a", 100), ("b", 101), ("c", 99), ("d", 500)] {
            tree.write_aged(node, format!("{}{size}  {time}.00\n", osu([])), 3600);
        }
        assert_eq!(check(&[&tree.text("{peer}")]).0, code);
        assert_eq!(check(&[&tree.text("d"), "--baseline", &tree.text("a")]).0, code);
    }
}
