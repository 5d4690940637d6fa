//! Telemetry windows, with real collectors. They run on the real clock, being separate processes.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::process::Signal;

use crate::support::*;

fn window(action: &str, name: &str, folder: &Tree) -> Command {
    let mut command = rankwatch();
    command.args(["window", action, name, "--windows", &folder.text("")]);
    command
}

#[track_caller]
fn mark(action: &str, name: &str, folder: &Tree, flags: &[&str]) -> Run {
    let run = Run::of(window(action, name, folder).args(flags));
    assert_eq!(run.code, 0, "{}", run.log);
    run
}

fn collector(node: &FakeNode, name: &str, folder: &Tree) -> Server {
    node.serve(&["--node", name, "--windows", &folder.text("")])
}

fn stored(folder: &Tree, selector: &str) -> Scrape {
    eventually(selector, || Some(dump(&[&folder.text("")]).scrape()).filter(|scrape| scrape.has(selector)))
}

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

#[test]
fn a_collector_suspended_for_a_quarter_has_that_much_less_coverage() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    node.gpu(0, "gpm=1 sm=20 mw=100000");
    node.gpu(1, "gpm=1 sm=60 mw=300000");
    let servers = ["node01.example.org", "node02", "node03", "other"].map(|name| collector(&node, name, &folder));
    mark("start", "train", &folder, &["--nodes", "node[01-04]", "--participants", "node[01-02]"]);
    sleep(seconds(3.0));
    let live = servers[0].scrape();
    assert_close(live.one("window_sm_active_ratio window=train node=node01 rank=0 experiment="), 0.4);
    assert!(!servers[3].scrape().has("window_coverage_ratio"));
    servers[1].process.signal(Signal::STOP);
    sleep(seconds(3.0));
    servers[1].process.signal(Signal::CONT);
    sleep(seconds(6.0));
    mark("stop", "train", &folder, &[]).assert_logged_once("1 node(s) have stored no row for train");
    (1..=3).for_each(|node| drop(stored(&folder, &format!("window_power_watts node=node0{node}"))));

    let run = dump(&[&folder.text("")]);
    assert_eq!(run.log, "");
    let scrape = run.scrape();
    assert_eq!(scrape.labels("window_coverage_ratio", "node"), ["node01", "node02", "node03", "node04"]);
    let coverage = scrape.values("window_coverage_ratio");
    for (found, expected) in coverage.into_iter().zip([0.92..=1.0, 0.68..=0.78, 0.92..=1.0, 0.0..=0.0]) {
        assert_within(found, expected);
    }
    assert_eq!(scrape.values("window_participant"), [1.0, 1.0, 0.0, 0.0]);
    assert_eq!(scrape.labels("window_participant", "rank"), ["0", "1", "2", "3"]);
    assert_eq!(
        (scrape.values("window_sm_active_ratio"), scrape.values("window_power_watts")),
        (vec![0.4; 3], vec![200.0; 3])
    );
    assert_eq!(scrape.values("window_clock_state").len(), 3);
    assert!(!servers[0].scrape().has("window_coverage_ratio"));
}

#[test]
fn windows_overlap_and_add_up_fabric_and_pick_the_busiest_disk() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    let set_counters = |amount: u64| {
        node.port("ib", "InfiniBand", &[("counters/port_xmit_data", amount), ("counters/port_rcv_data", 2 * amount)]);
        node.tree.replace(
            "proc/diskstats",
            format!("8 0 sda 0 0 0 0 0 0 0 0 0 0 0\n8 0 sdb 0 0 0 0 0 0 {amount} 0 0 0 0\n"),
        );
    };
    set_counters(0);
    let server = collector(&node, "n", &folder);
    let name = "outer, \"quoted\" é";
    mark("start", name, &folder, &[]);
    server.after_samples("device=ib", 5);
    set_counters(1_000_000);
    server.after_samples("device=ib", 5);
    mark("start", "inner", &folder, &[]);
    server.scrape_when("both windows", |scrape| scrape.labels("window_coverage_ratio", "window") == ["inner", name]);
    mark("stop", "inner", &folder, &[]);
    mark("stop", name, &folder, &["--nodes", "n"]);

    let scrape = dump(&[&folder.text("")]).scrape();
    assert_eq!(scrape.labels("window_coverage_ratio", "window"), ["inner", name]);
    let duration = scrape.values("window_gpu_samples")[1] / scrape.values("window_sample_rate_hertz")[1];
    let fabric = scrape.values("window_fabric_bytes_per_second");
    assert_eq!(fabric[0], 0.0);
    assert_within(fabric[1] * duration / 12e6, 0.85..=1.15);
    assert_within(scrape.one("window_disk_write_bytes_per_second device=sdb") * duration / 512e6, 0.85..=1.15);
    assert!(!scrape.has("window_sm_active_ratio") && !scrape.has("window_power_watts"));
}

#[test]
fn marks_seen_late_get_the_samples_of_their_own_time() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    node.gpu(0, "mw=100000");
    let server = collector(&node, "n", &folder);
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    server.after_samples("device=GPU-0", 3);
    let start = now();
    server.after_samples("device=GPU-0", 20);
    let end = now();
    server.after_samples("device=GPU-0", 3);
    node.gpu(0, "mw=700000");
    server.after_samples("device=GPU-0", 10);
    folder.replace(".marks/1-.damaged", "not JSON");
    folder.replace(&format!(".marks/{start}-{end}.late"), "{}");
    let scrape = stored(&folder, "window_power_watts");
    assert_eq!(scrape.one("window_power_watts window=late"), 100.0);
    assert_within(scrape.one("window_gpu_samples"), 18.0..=24.0);
    assert_eq!(scrape.one("result_timestamp_seconds"), (end / 1000) as f64);
}

#[test]
fn a_restart_costs_its_own_time_and_stores_one_row() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    let mut servers = ["killed", "stopped"].map(|name| collector(&node, name, &folder));
    mark("start", "w", &folder, &["--nodes", "killed,stopped"]);
    let started = Instant::now();
    sleep(seconds(4.0));
    let down = Instant::now();
    for (server, signal) in servers.iter_mut().zip([Signal::KILL, Signal::TERM]) {
        server.process.signal(signal);
        server.process.wait();
    }
    sleep(seconds(2.0));
    servers = ["killed", "stopped"].map(|name| collector(&node, name, &folder));
    let downtime = down.elapsed();
    sleep(seconds(2.0));
    let expected = 1.0 - downtime.div_duration_f64(started.elapsed());
    mark("stop", "w", &folder, &[]);
    let coverage = dump(&[&folder.text("")]).scrape().values("window_coverage_ratio");
    assert_within(coverage[0], expected - 0.16..=expected + 0.07);
    assert_within(coverage[1], expected - 0.07..=expected + 0.07);

    drop(servers);
    collector(&node, "killed", &folder).after_samples("sensor=clock", 10);
    assert_eq!(fs::read_to_string(folder.path("killed.csv")).unwrap().lines().count(), 2);
}

const FORMAT_1: &str = "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,disk_busiest_device,\
                        disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state,start,end\n";

/// This text must stay readable as it is: users have it on their disks.
#[test]
fn stored_format_1_reads_back_and_a_node_s_own_row_beats_its_absence() {
    let row = |window, node, day| {
        format!(
            "{window},{node},0,1,0.5000,0.2500,300.00,1.500000,sda,2.000000,600,10.000,observed,2027-01-0{day}T00:00:00.000Z,2027-01-0{day}T00:01:00.000Z\n"
        )
    };
    let absent =
        |node, day| format!("w,{node},0,1,,,,,,,0,0.000,,2027-01-0{day}T00:00:00.000Z,2027-01-0{day}T00:01:00.000Z\n");
    let mut sim = Simulation::new(Tree::with(&[
        ("a.csv", &format!("{FORMAT_1}{}{}", row("w", "a", 1), row("x", "a", 1))),
        ("b.csv", &format!("{FORMAT_1}{}{}", row("w", "b", 1), row("w", "b", 2))),
        ("w.absent.csv", &format!("{FORMAT_1}{}", absent("a", 2))),
    ]));
    let scrape = sim.pass(0.0);
    assert_eq!(scrape.one("window_coverage_ratio window=w node=a"), 0.0);
    assert_eq!(scrape.labels("window_power_watts", "window"), ["w", "x"]);
    let values = [
        "sm_active_ratio",
        "tensor_active_ratio",
        "power_watts",
        "fabric_bytes_per_second",
        "disk_write_bytes_per_second",
        "gpu_samples",
    ];
    assert_eq!(values.map(|name| scrape.one(&format!("window_{name} node=b"))), [0.5, 0.25, 300.0, 1.5e6, 2e6, 600.0]);
    sim.append("a.csv", row("w", "a", 2));
    assert_eq!(sim.pass(1.25).one("window_coverage_ratio window=w node=a"), 1.0);
    fs::remove_file(sim.tree.path("a.csv")).unwrap();
    assert_eq!(sim.pass(1.25).one("window_coverage_ratio window=w node=a"), 0.0);
}

#[test]
fn a_kill_at_any_moment_damages_no_stored_row() {
    let (folder, node, mut rng) = (Tree::new(), FakeNode::new(), fastrand::Rng::with_seed(1));
    let mut known = String::new();
    for round in 0..6 {
        let server = collector(&node, "n", &folder);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
        (0..100).for_each(|at| folder.replace(&format!(".marks/{now}-{}.w{round}-{at}", now + 1), "{}"));
        let read = || fs::read_to_string(folder.path("n.csv")).unwrap_or_default();
        while read().len() == known.len() {
            sleep(Duration::from_millis(1));
        }
        sleep(Duration::from_micros(rng.u64(..20_000)));
        drop(server);
        let after = read();
        assert!(after.starts_with(&known) && after.starts_with(FORMAT_1) && after.ends_with("Z\n"));
        known = after;
    }
    let run = dump(&[&folder.text("")]);
    assert_eq!((run.scrape().one("file_rows"), &*run.log), (known.lines().count() as f64 - 1.0, ""));
}

#[test]
fn a_planted_link_redirects_no_write_and_leaks_nothing() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    folder.write("../victim/file", "secret");
    for name in ["n.csv", ".n.csv.tmp", "w.absent.csv", ".w.absent.csv.tmp"] {
        folder.link(name, "../victim/file");
    }
    fs::hard_link(folder.path("../victim/file"), folder.path("hard.csv")).unwrap();
    let servers = ["n", "hard"].map(|name| collector(&node, name, &folder));
    mark("run", "w", &folder, &["--nodes", "n,hard", "--", "sleep", "0.5"]);
    assert_eq!(stored(&folder, "window_coverage_ratio node=n").one("window_coverage_ratio node=hard"), 0.0);
    assert!(servers[1].process.log().contains("hard.csv is in the way"));

    let other = Tree::new();
    other.link(".marks", folder.path("../victim"));
    let run = Run::of(&mut window("start", "w", &other));
    assert_eq!(run.code, 2);
    run.assert_logged_once("cannot open");
    assert_eq!(fs::read_dir(folder.path("../victim")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path("../victim/file")).unwrap(), "secret");
    assert!(!fs::read_to_string(folder.path("n.csv")).unwrap().contains("secret"));
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_row_is_stored_later() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    if mount("small", &folder.root, "tmpfs", MountFlags::empty(), c"size=64k").is_err() {
        return skip("mounting a small file system needs root");
    }
    let outcome = std::panic::catch_unwind(|| {
        let server = collector(&node, "n", &folder);
        mark("start", "w", &folder, &[]);
        assert!(fs::write(folder.path(".filler"), vec![1; 1 << 20]).is_err());
        let run = Run::of(&mut window("start", "x", &folder));
        assert_eq!(run.code, 2);
        run.assert_logged_once("No space left on device");
        mark("stop", "w", &folder, &[]);
        server.scrape_when("the failure", |scrape| {
            scrape.one("windows_unstored") == 1.0 && scrape.one("windows_folder_up") == 0.0
        });
        eventually("the cause", || server.process.log().contains("n.csv: No space left on device").then_some(()));
        fs::remove_file(folder.path(".filler")).unwrap();
        stored(&folder, "window_coverage_ratio window=w");
        server.scrape_when("recovery", |scrape| {
            scrape.one("windows_unstored") == 0.0 && scrape.one("windows_folder_up") == 1.0
        });
    });
    unmount(&folder.root, UnmountFlags::DETACH).unwrap();
    outcome.unwrap();
}

#[test]
fn run_passes_on_arguments_the_exit_status_and_signals() {
    let folder = Tree::new();
    let run = |command: &[&str]| Run::of(window("run", "w", &folder).arg("--").args(command));
    assert_eq!(run(&["printf", "%s|", "a b", "$HOME", "--nodes"]).text, "a b|$HOME|--nodes|");
    assert_eq!(
        [run(&["sh", "-c", "exit 7"]).code, run(&["sh", "-c", "kill -9 $$"]).code, run(&["no-such-program"]).code],
        [7, 137, 127]
    );

    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::USR1, "USR1")] {
        let script = format!("trap 'exit 42' {name}; echo waiting >&2; for _ in $(seq 600); do sleep 0.1; done");
        let mut process = Process::start(window("run", "w", &folder).args(["--", "sh", "-c", &script]));
        eventually("the command", || process.log().contains("waiting").then_some(()));
        process.signal(signal);
        assert_eq!(process.wait().code(), Some(42));
    }
    assert_eq!(Run::of(&mut window("stop", "w", &folder)).code, 2, "no run left its window open");
}

#[test]
fn mistakes_are_named() {
    let folder = Tree::new();
    mark("start", "open", &folder, &[]);
    for (action, name, flags, message) in [
        ("start", "open", &[][..], "already open"),
        ("stop", "other", &[], "no window called other is open"),
        ("start", "../up", &[], "must start with a letter or a digit"),
        ("start", "=cmd()", &[], "must start with a letter or a digit"),
        ("start", "w", &["--nodes", "n[1-"], "--nodes is no host list: a `[` is never closed"),
        ("start", "w", &["--nodes", "a", "--participants", "b"], "b is among --participants but not among --nodes"),
    ] {
        let run = Run::of(window(action, name, &folder).args(flags));
        assert_eq!(run.code, 2);
        run.assert_logged_once(message);
    }
}

#[test]
fn a_node_whose_gpu_driver_is_broken_from_the_start_has_no_coverage() {
    let (folder, node) = (Tree::new(), FakeNode::new());
    node.tree.write("nvml/mismatch", "");
    let server = collector(&node, "n", &folder);
    server.once_up_is("sensor=nvidia", 0.0);
    mark("start", "train", &folder, &[]);
    server.after_samples("sensor=clock", 10);
    mark("stop", "train", &folder, &[]);
    stored(&folder, "window_clock_state").assert_has("window_coverage_ratio = 0\nfinding kind=dropout = 1");
}
