//! The report and the exit status of `check`.

use crate::support::*;

#[test]
fn layouts_are_listed_by_step_time_and_marked_against_the_limit() {
    let tree = Tree::with(&[
        ("times.csv", "optimization_config,iteration_time_ms\nslow,3000\nfast,1000\n\"odd\x1b[2J\",2000\n"),
        ("memory.csv", &memory("slow,0,1024\nfast,0,1000\nfast,1,2049\nfast,x,1\n")),
        ("notes.txt", "private\n"),
    ]);
    let run = Run::of(rankwatch().args(["check", &tree.text(""), "--memory-limit", "2GiB"]));
    let rows: Vec<Vec<_>> =
        run.text.lines().filter(|line| line.contains(".000 s")).map(|line| line.split_whitespace().collect()).collect();
    let ends: Vec<_> = rows.iter().map(|row| (row[0], row[row.len() - 1])).collect();
    assert_eq!(ends, [("fast", "exceeds"), ("odd\\u{1b}[2J", "unknown"), ("slow", "fits")]);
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
