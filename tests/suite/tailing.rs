//! The rule for files, one case at a time, on an injected clock.

use std::fs;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rankwatch::tail::Hint;

use crate::support::*;

fn following(rows: &str) -> Simulation {
    Simulation::new(Tree::with(&[("a.csv", &memory(rows))]))
}

/// Too large to be compared whole on each change.
fn many_rows() -> String {
    (0..30_000).map(|rank| format!("a-rather-long-layout-name-to-fill-space,{},1\n", rank % 10)).collect()
}

#[test]
fn a_notified_row_is_served_at_once_and_a_silent_one_by_the_next_poll() {
    let mut sim = following("a,0,1\n");
    sim.append("a.csv", "a,1,2\n");
    sim.hint("a.csv", Hint::Written);
    assert_eq!(sim.pass(0.01).peaks(), [1.0, 2.0]);
    sim.append("a.csv", "a,2,3\n");
    sim.write("new/folder/b.csv", memory("b,0,4\n"));
    assert_eq!(sim.pass(1.25).peaks(), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn a_half_written_number_waits_while_its_writer_is_active() {
    let mut sim = following("a,0,");
    for digit in "123456789".chars() {
        sim.append("a.csv", digit.to_string());
        assert_eq!(sim.pass(1.5).peaks(), [0.0; 0]);
    }
    assert_eq!(sim.pass(2.0).peaks(), [123456789.0]);
}

#[test]
fn a_last_line_is_taken_back_when_it_grows_but_not_when_touched() {
    let mut sim = following("a,0,1\na,1,12");
    assert_eq!(sim.pass(0.0).peaks(), [1.0, 12.0]);
    sim.append("a.csv", "");
    assert_eq!(sim.pass(1.25).peaks(), [1.0, 12.0]);
    sim.append("a.csv", "3.");
    assert_eq!(sim.pass(1.25).peaks(), [1.0]);
    sim.append("a.csv", "5\n");
    assert_eq!(sim.pass(1.25).peaks(), [1.0, 123.5]);
}

#[test]
fn a_close_shortens_the_wait_and_an_open_writer_lengthens_it() {
    let mut sim = following("");
    sim.append("a.csv", "a,0,1");
    sim.hint("a.csv", Hint::Written);
    assert_eq!(sim.pass(4.0).peaks(), [0.0; 0]);
    sim.append("a.csv", "2");
    sim.hint("a.csv", Hint::Closed);
    assert_eq!(sim.pass(0.6).peaks(), [12.0]);
}

#[test]
fn a_rewrite_replaces_the_series_in_one_step() {
    let mut sim = following("a,0,1\na,1,2\n");
    sim.write("a.csv", "");
    for part in [MEMORY, "b,0,3\n", "b,1,4\nb,2,5\n"] {
        assert_eq!(sim.pass(1.25).peaks(), [1.0, 2.0]);
        sim.append("a.csv", part);
    }
    assert_eq!(sim.pass(3.5).peaks(), [3.0, 4.0, 5.0]);
}

#[test]
fn a_rewrite_that_never_goes_quiet_is_served_in_the_end() {
    let mut sim = following("old,0,1\n");
    sim.write("a.csv", MEMORY);
    for rank in 0..12 {
        sim.append("a.csv", format!("new,{rank},2\n"));
        sim.wait(1.0);
    }
    assert_eq!(sim.pass(0.25).peaks(), [2.0; 12]);
}

#[test]
fn a_file_left_empty_loses_its_series() {
    let mut sim = following("a,0,1\n");
    sim.write("a.csv", "");
    assert_eq!(sim.pass(3.5).peaks(), [0.0; 0]);
}

#[test]
fn an_edit_in_the_middle_counts_even_with_the_time_restored_or_an_append() {
    for appended in ["", "z,0,2\n"] {
        let text = memory(&format!("{0}m,0,5\n{0}", many_rows()));
        let mut sim = Simulation::new(Tree::with(&[("a.csv", &text)]));
        let file = fs::File::options().write(true).open(sim.tree.path("a.csv")).unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        file.write_all_at(b"7", text.find("m,0,5").unwrap() as u64 + 4).unwrap();
        file.write_all_at(appended.as_bytes(), text.len() as u64).unwrap();
        file.set_modified(modified).unwrap();
        assert_eq!(sim.pass(8.0).one("rank_memory_peak_bytes config=m"), 7.0 * MIB);
    }
}

#[test]
fn a_large_file_rewritten_longer_is_not_read_from_its_middle() {
    let mut sim = following(&many_rows());
    sim.write("a.csv", memory(&many_rows().replace(",1\n", ",22\n")));
    assert_eq!(sim.pass(1.25).peaks(), [1.0; 10]);
    let scrape = sim.pass(2.5);
    assert_eq!((scrape.peaks(), scrape.one("file_rows")), (vec![22.0; 10], 30_000.0));
}

#[test]
fn nuls_that_turn_into_rows_are_read_again() {
    let mut sim = following("a,0,1\n\0\0\0\0\0\0");
    assert_eq!(sim.pass(3.0).peaks(), [1.0]);
    sim.write("a.csv", memory("a,0,1\na,1,2\n"));
    let scrape = sim.pass(3.5);
    assert_eq!((scrape.peaks(), scrape.values("file_rejected_rows")), (vec![1.0, 2.0], vec![]));
}

#[test]
fn a_header_may_follow_thousands_of_lines_of_noise() {
    let mut sim = Simulation::new(Tree::with(&[("job.out", &"loading module, please wait\n".repeat(5000))]));
    assert_eq!(sim.pass(5.0).one("files state=unrecognised"), 1.0);
    sim.append("job.out", memory("a,0,1\n"));
    assert_eq!(sim.pass(1.25).peaks(), [1.0]);
}

#[test]
fn series_follow_a_rename_and_go_with_a_deletion() {
    let mut sim = following("a,0,1\n");
    fs::rename(sim.tree.path("a.csv"), sim.tree.path("b.csv")).unwrap();
    assert_eq!(sim.pass(1.25).labels("rank_memory_peak_bytes", "file"), ["b.csv"]);
    fs::remove_file(sim.tree.path("b.csv")).unwrap();
    assert_eq!(sim.pass(1.25).of_files().keeping(|name, _| name != "rankwatch_files"), Scrape::default());
}

#[test]
fn a_watched_path_may_come_later_and_go_again() {
    let mut sim = Simulation::with(Tree::new(), "later", UNLIMITED);
    assert_eq!(sim.pass(0.0).one("file_problem reason=missing"), 1.0);
    assert!(sim.pipeline.has_first_scan);
    sim.write("later/a.csv", memory("a,0,1\n"));
    let scrape = sim.pass(1.25);
    assert_eq!((scrape.peaks(), scrape.values("file_problem")), (vec![1.0], vec![]));
    fs::remove_dir_all(sim.tree.path("later")).unwrap();
    assert_eq!(sim.pass(1.25).peaks(), [0.0; 0]);
}

#[test]
fn a_link_pointed_elsewhere_is_resolved_again() {
    let tree = Tree::with(&[("..v1/a.csv", &memory("a,0,1\n")), ("..v2/a.csv", &memory("a,0,2\n"))]);
    tree.link("..data", "..v1");
    tree.link("a.csv", "..data/a.csv");
    let mut sim = Simulation::new(tree);
    assert_eq!(sim.pass(0.0).one("rank_memory_peak_bytes experiment=results file=a.csv"), MIB);
    sim.tree.link("..data", "..v2");
    assert_eq!(sim.pass(1.25).peaks(), [2.0]);

    let mut sim = Simulation::with(sim.tree, "..data", UNLIMITED);
    assert_eq!(sim.pass(0.0).peaks(), [2.0]);
    sim.tree.link("..data", "..v1");
    assert_eq!(sim.pass(1.25).peaks(), [1.0]);
}

#[test]
fn the_first_scan_waits_for_a_fresh_last_line_but_not_for_a_busy_writer() {
    let tree = Tree::new();
    tree.write("a.csv", memory("a,0,1"));
    let mut sim = Simulation::new(tree);
    assert!(!sim.pipeline.has_first_scan);
    assert_eq!(sim.pass(2.0).peaks(), [1.0]);
    assert!(sim.pipeline.has_first_scan);

    sim.append("a.csv", "2");
    sim.restart();
    sim.wait(0.5);
    sim.append("a.csv", "3");
    assert_eq!(sim.pass(1.0).peaks(), [0.0; 0]);
    assert!(sim.pipeline.has_first_scan);
}

#[test]
fn a_clock_step_changes_nothing() {
    let mut sim = following("");
    sim.append("a.csv", "a,0,1");
    sim.wait(1.25);
    sim.now.wall += Duration::from_secs(86_400);
    assert_eq!(sim.pass(0.25).peaks(), [0.0; 0]);
    sim.now.wall -= Duration::from_secs(2 * 86_400);
    assert_eq!(sim.pass(2.0).peaks(), [1.0]);
}

#[test]
fn old_files_in_a_large_tree_are_polled_rarely_but_not_never() {
    let tree = Tree::new();
    for number in 0..5000 {
        tree.write_aged(format!("{}/{number}.txt", number / 1000), "notes", 86_400);
    }
    let mut sim = Simulation::new(tree);
    sim.now += Duration::from_secs(3600);
    sim.wait(1.0);
    sim.looks.clear();
    sim.append("3/3000.txt", format!("\n{}", memory("a,0,1\n")));
    assert_eq!(sim.pass(5.0).peaks(), [0.0; 0]);
    assert!(sim.looks.iter().all(|path| path.is_dir()));
    assert_eq!(sim.pass(7.0).peaks(), [1.0]);
}

#[test]
fn a_hung_mount_holds_up_nothing_else_and_recovers() {
    let tree = Tree::with(&[("local/a.csv", &memory("a,0,1\n")), ("mount/b.csv", &memory("b,0,2\n"))]);
    let mut sim = Simulation::new(tree);
    sim.hangs_under = Some(sim.tree.path("mount"));
    let last_scan = sim.pass(12.0).one("last_scan_timestamp_seconds");
    sim.append("local/a.csv", "a,1,3\n");
    let scrape = sim.pass(30.0);
    assert_eq!(scrape.peaks(), [1.0, 3.0, 2.0]);
    assert_eq!(scrape.labels("file_problem reason=hung", "path"), [sim.tree.text("mount")]);
    assert_eq!(scrape.one("last_scan_timestamp_seconds"), last_scan);
    assert_eq!(sim.hung.len(), 1);

    sim.hangs_under = None;
    let job = sim.hung.remove(0);
    sim.run(job);
    let scrape = sim.pass(1.25);
    assert!(scrape.values("file_problem").is_empty() && scrape.one("last_scan_timestamp_seconds") > last_scan + 29.0);
}

#[test]
fn a_large_file_rewritten_with_the_same_opening_is_read_again() {
    let opening = "z,0,9\n".repeat(500);
    let mut sim = following(&format!("{opening}{}", many_rows()));
    sim.write("a.csv", memory(&format!("{opening}{}", many_rows().replace(",1\n", ",22\n"))));
    let scrape = sim.pass(4.0);
    assert_eq!((scrape.peaks(), scrape.one("file_rows")), ([vec![22.0; 10], vec![9.0]].concat(), 30_500.0));
    sim.write("a.csv", memory(&format!("{opening}b,0,3\n")));
    let scrape = sim.pass(4.0);
    assert_eq!((scrape.peaks(), scrape.one("file_rows")), (vec![3.0, 9.0], 501.0));
}

#[test]
fn after_a_rotation_the_header_is_learnt_again() {
    for is_moved_away in [true, false] {
        let mut sim = following(&many_rows());
        if is_moved_away {
            fs::rename(sim.tree.path("a.csv"), sim.tree.path("../a.csv.1")).unwrap();
        }
        sim.write("a.csv", "peak_memory_mb;optimization_config;rank_id\n5;z;3\n");
        let scrape = sim.pass(4.0);
        assert_eq!((scrape.peaks(), scrape.values("file_rejected_rows")), (vec![5.0], vec![]));
        assert!(scrape.has("rank_memory_peak_bytes config=z rank=3"));
    }
}

#[test]
fn a_finished_result_stays_while_its_file_does_and_shows_its_age() {
    let mut sim = Simulation::new(Tree::new());
    sim.write("a.csv", format!("{IMB}Bcast,4,8,1,1,1,2020-01-01\n"));
    let written = sim.now.unix_seconds();
    let fresh = sim.pass(5.0);
    sim.now += Duration::from_secs(365 * 86_400);
    let old = sim.pass(5.0);
    assert!(old.has("collective_latency_seconds"));
    assert_eq!(old.measurements(), fresh.measurements());
    assert_close(old.one("file_modified_timestamp_seconds"), written);
}

/// A folder laid out as Kubernetes mounts a ConfigMap.
fn mounted_volume() -> Simulation {
    let tree = Tree::new();
    tree.write("..v1/a.csv", memory("a,0,1\n"));
    tree.link("..data", "..v1");
    tree.link("a.csv", "..data/a.csv");
    Simulation::new(tree)
}

fn update_volume(sim: &mut Simulation, version: u32) {
    sim.write(&format!("..v{version}/a.csv"), memory(&format!("a,0,{version}\n")));
    sim.tree.link("..data", format!("..v{version}"));
    fs::remove_dir_all(sim.tree.path(format!("..v{}", version - 1))).unwrap();
}

#[test]
fn a_swapped_link_is_followed_whatever_the_notification_says() {
    let mut sim = mounted_volume();
    for (version, hint) in (2u32..).zip([None, Some(Hint::Written), Some(Hint::Closed), Some(Hint::Changed)]) {
        update_volume(&mut sim, version);
        if let Some(hint) = hint {
            sim.hint("..data", hint);
        }
        assert_eq!(sim.pass(4.0).peaks(), [f64::from(version)], "{hint:?}");
    }
}

#[test]
fn a_swapped_link_leaves_no_gap_when_its_old_target_is_removed() {
    let mut sim = mounted_volume();
    for version in 2..10u32 {
        // Each update meets the polls of the file and of its folder at another moment.
        sim.wait(0.25 * f64::from(version));
        update_volume(&mut sim, version);
        for _ in 0..40 {
            assert_eq!(sim.pass(0.1).peaks().len(), 1, "version {version}");
        }
        assert_eq!(sim.pass(0.0).peaks(), [f64::from(version)]);
    }
}

#[test]
fn a_growing_table_of_nothing_but_ambiguous_numbers_stays_served() {
    for (separator, mark) in [("\t", "."), (";", ",")] {
        let row = |rank: usize| format!("a,{rank},12.345\n").replace(',', separator).replace('.', mark);
        let mut sim = Simulation::new(Tree::with(&[("a.csv", &(MEMORY.replace(',', separator) + &row(0)))]));
        for rank in 1..4 {
            sim.append("a.csv", row(rank));
            sim.hint("a.csv", rankwatch::tail::Hint::Written);
            assert_eq!(sim.pass(0.1).peaks(), vec![12.345; rank + 1]);
        }
    }
}
