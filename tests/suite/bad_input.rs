//! Bad input costs only itself, and is counted and named once.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};

use crate::support::*;

#[test]
fn a_bad_row_costs_that_row() {
    let long_label = format!("{},1,2", "x".repeat(2000));
    let long_line = vec![b'7'; 100 << 20];
    for (row, reason, cause) in [
        (&b"a,1,lots"[..], "bad_value", "peak_memory_mb \"lots\" is not a finite number"),
        (b"a,1,inf", "bad_value", "peak_memory_mb \"inf\" is not a finite number"),
        (b"a,1,5 GiB", "bad_value", "peak_memory_mb \"5 GiB\" has a unit"),
        (b"a,1,-5", "bad_value", "peak_memory_mb \"-5\" is negative"),
        (b"a,1.5,2", "bad_value", "rank_id \"1.5\" is not a whole number"),
        (b"a,99999999999,2", "bad_value", "rank_id \"99999999999\" is too large"),
        (b",1,2", "missing_key", "optimization_config has no value"),
        (b"a,1", "field_count", "it has 2 fields, the header has 3"),
        (b"a,1,2,5", "field_count", "it has 4 fields, the header has 3"),
        (b"\"a,1,2", "unclosed_quote", "a quote is never closed"),
        (b"a,1,\"2", "unclosed_quote", "a quote is never closed"),
        (b"caf\xe9,1,2", "invalid_utf8", "optimization_config is not valid UTF-8"),
        (b"\0\0\0\0\0\0\0\0a,1,2", "nul_bytes", "it holds NUL bytes"),
        (long_label.as_bytes(), "too_long", "optimization_config is longer than the limit of 1024 bytes"),
        (&long_line, "too_long", "it is longer than the limit of 1 MiB"),
    ] {
        let run = dump_file([memory("a,0,1\n").as_bytes(), row, b"\n\"a\",2,3\na,3,4\n"].concat());
        assert_eq!(run.scrape().peaks(), [1.0, 3.0, 4.0], "{cause}");
        assert_eq!(run.scrape().one("file_rejected_rows"), 1.0);
        assert_eq!(run.scrape().labels("file_rejected_rows", "reason"), [reason]);
        run.assert_logged_once(&format!("a.csv:3: row left out: {cause}"));
    }
}

#[test]
fn two_unclosed_quotes_do_not_join_their_rows() {
    let scrape = dump_file(memory("\"a,0,1\n\"b,1,2\nc,2,3\n\"d,3,4")).scrape();
    assert_eq!((scrape.peaks(), scrape.one("file_rejected_rows reason=unclosed_quote")), (vec![3.0], 3.0));
}

#[test]
fn a_flood_of_bad_rows_is_counted_without_flooding_the_log() {
    let run = dump_file(memory(&"a,0,x\n".repeat(5000)));
    assert_eq!(run.scrape().one("file_rejected_rows"), 5000.0);
    assert!(run.log.lines().count() < 30);
    run.assert_logged_once("further bad rows are only counted");
}

#[test]
fn a_server_logs_each_fault_once_while_the_file_grows() {
    let tree = Tree::with(&[("a.csv", &memory("a,0,x\n"))]);
    mkfifoat(CWD, tree.path("pipe"), Mode::RWXU).unwrap();
    let server = Server::start(&[&tree.text(""), "--scan-interval", "10ms"]);
    for rank in 1..=5 {
        tree.append("a.csv", format!("a,{rank},1\n"));
        server.scrape_when("the new row", |scrape| scrape.peaks().len() == rank);
    }
    let log = server.process.log();
    assert_eq!((log.matches("a.csv:2:").count(), log.matches("pipe:").count()), (1, 1), "{log}");
}

#[test]
fn things_that_are_no_results_are_passed_over() {
    let tree = Tree::with(&[("good.csv", &memory("a,0,1\n")), ("notes.txt", "password=secret\n")]);
    tree.write("../outside/a.csv", memory("secret,0,2\n"));
    mkfifoat(CWD, tree.path("pipe.csv"), Mode::RWXU).unwrap();
    for (name, target) in [("loop", "loop"), ("up", "."), ("out", "../outside"), ("dangling", "nothing")] {
        tree.link(name, target);
    }
    tree.link("out.csv", tree.path("../outside/a.csv"));
    tree.link("through.csv", "out/a.csv");
    for (name, start) in
        [("zeros.pt", &b""[..]), ("zip.pt", b"PK\x03\x04"), ("model.safetensors", b"\x10\x27\0\0\0\0\0\0{\"a\":1}\n")]
    {
        tree.write(name, start);
        File::options().write(true).open(tree.path(name)).unwrap().set_len(50 << 30).unwrap();
    }
    tree.write(format!("{}a.csv", "d/".repeat(70)), memory("a,0,3\n"));
    tree.write_aged("one-line.txt", "secret ".repeat(500_000), 3600);

    let run = dump(&[&tree.text("")]);
    let scrape = run.scrape();
    assert_eq!(scrape.peaks(), [1.0]);
    assert_eq!((scrape.one("files state=binary"), scrape.one("files state=unrecognised")), (3.0, 1.0));
    for (reason, count) in [("not_a_file", 1), ("link_loop", 2), ("link_leaves_tree", 3), ("over_limit", 2)] {
        assert_eq!(scrape.values(&format!("file_problem reason={reason}")).len(), count, "{reason}");
    }
    for message in [
        "pipe.csv: skipped",
        "/loop: not followed",
        "out.csv: not followed",
        "zip.pt: skipped: a binary",
        "line 1 is longer",
    ] {
        run.assert_logged_once(message);
    }
    assert!(!run.log.contains("secret") && !run.text.contains("secret"));
}

#[test]
fn a_folder_swapped_for_a_link_out_is_not_read_through() {
    let mut sim = Simulation::new(Tree::with(&[("x/a.csv", &memory("a,0,1\n"))]));
    sim.tree.write_aged("../outside/a.csv", memory("a,0,1\nsecret,0,2\n"), 3600);
    fs::remove_dir_all(sim.tree.path("x")).unwrap();
    sim.tree.link("x", "../outside");
    sim.hint("x/a.csv", rankwatch::tail::Hint::Written);
    for _ in 0..20 {
        assert!(!sim.pass(0.1).peaks().contains(&2.0));
    }
    assert_eq!(sim.pass(0.0).one("file_problem reason=link_leaves_tree"), 1.0);
}

#[test]
fn an_unreadable_file_is_withdrawn_but_an_unlistable_folder_is_no_deletion() {
    let tree = Tree::with(&[("a.csv", &memory("a,0,1\n")), ("x/b.csv", &memory("b,0,2\n"))]);
    let set_modes = |mode| {
        for name in ["a.csv", "x"] {
            fs::set_permissions(tree.path(name), Permissions::from_mode(mode)).unwrap();
        }
    };
    let server = Server::launch(unprivileged(&tree), &[&tree.text(""), "--scan-interval", "20ms"]).ready();
    set_modes(0o000);
    let scrape = server.scrape_when("both problems", |scrape| {
        let paths = scrape.labels("file_problem reason=unreadable", "path");
        paths.contains(&&*tree.text("a.csv")) && paths.contains(&&*tree.text("x"))
    });
    assert_eq!(scrape.peaks(), [2.0]);
    let run = Run::of(unprivileged(&tree).args(["dump", &tree.text("")]));
    assert_eq!(run.code, 2);
    run.assert_logged_once("a.csv: cannot be read: Permission denied");

    set_modes(0o755);
    server.scrape_when("recovery", |scrape| scrape.peaks() == [1.0, 2.0] && scrape.values("file_problem").is_empty());
}

#[test]
fn a_really_hung_mount_costs_only_itself() {
    let tree = Tree::with(&[("a.csv", &memory("a,0,1\n")), ("mount/hidden", "")]);
    // A FUSE mount whose daemon never answers.
    let mounted = File::options().read(true).write(true).open("/dev/fuse").and_then(|device| {
        let options = format!("fd={},rootmode=40000,user_id=0,group_id=0", device.as_raw_fd());
        mount("hung", tree.path("mount"), "fuse", MountFlags::empty(), &*std::ffi::CString::new(options)?)?;
        Ok(device)
    });
    let Ok(device) = mounted else { return skip("mounting a FUSE file system needs root and /dev/fuse") };
    let outcome = std::panic::catch_unwind(|| {
        let mut server = Server::launch(rankwatch(), &[&tree.text("")]);
        assert_eq!(["/-/healthy", "/-/ready", "/metrics"].map(|path| server.get(path, &[]).status), [200, 503, 503]);
        let run = Run::of(rankwatch().args(["dump", &tree.text("")]));
        assert_eq!((run.code, run.scrape().peaks()), (2, vec![1.0]));
        run.assert_logged_once("mount: its file system does not answer");

        server = server.ready();
        tree.append("a.csv", "a,1,2\n");
        let scrape = server.scrape_when("the new row", |scrape| scrape.peaks() == [1.0, 2.0]);
        assert_eq!(scrape.one("file_problem reason=hung"), 1.0);
        server.process.signal(rustix::process::Signal::TERM);
        assert!(server.process.wait().success());
    });
    drop(device);
    unmount(tree.path("mount"), UnmountFlags::DETACH).unwrap();
    outcome.unwrap();
}

#[test]
fn odd_names_stay_text_and_stay_apart() {
    let tree = Tree::new();
    let rows = memory("\"q\"\"\\{x=1}\n# EOF\",0,1\n1,11,2\n11,1,3\n");
    for name in [&b"\xff.csv"[..], b"\xfe.csv", b"\\xff.csv", b"a\"b\\\r\n.csv"] {
        tree.write_aged(OsStr::from_bytes(name), &rows, 3600);
    }
    let run = dump(&[&tree.text("")]);
    assert_promtool_accepts(&run.text);
    assert_eq!(run.scrape().peaks().len(), 12);
    assert_eq!(run.scrape().labels("config_info", "config"), ["1", "11", "q\"\\{x=1}\n# EOF"]);
}

#[test]
fn no_damage_makes_the_exposition_invalid() {
    let names = [
        "toy-campaign/windows.csv",
        "toy-fabric/imb.csv",
        "toy-llm/step_trace_time_summary.csv",
        "toy-ring/step_times.json",
    ];
    let (tree, mut rng) = (Tree::new(), fastrand::Rng::with_seed(3));
    let debris: [&[u8]; 12] =
        [b"\"", b",", b"\n", b"\r", b"\0", b"\\", b"\xff", b"e308", b";", b"-", b"\xef\xbb\xbf", b"\xe2\x80\xa8"];
    for number in 0..600 {
        let mut bytes = fs::read(project("examples/results").join(names[number % names.len()])).unwrap();
        for _ in 0..rng.usize(1..40) {
            let at = rng.usize(..bytes.len() - 3);
            bytes.splice(at..at + rng.usize(..3), rng.choice(debris).unwrap().iter().copied());
        }
        tree.write_aged(format!("{}/{number}", number % 7), bytes, 3600);
    }
    let run = dump(&[&tree.text("")]);
    assert_promtool_accepts(&run.text);
    assert!(run.scrape().one("files state=served") > 300.0);
}

#[test]
fn a_gzip_stream_that_is_cut_off_gives_no_half_number() {
    let mut stored = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut stored, memory("a,0,1\na,1,61234").as_bytes()).unwrap();
    let whole = stored.finish().unwrap();
    assert_eq!(dump_file(&whole).scrape().peaks(), [1.0, 61234.0]);
    let run = dump_file(&whole[..whole.windows(3).position(|digits| digits == b"234").unwrap()]);
    assert_eq!(run.scrape().peaks(), [1.0]);
    run.assert_logged_once("a.csv:3: the gzip stream ends within this line");
    assert_cuts_change_nothing("stored", &whole);
    assert_cuts_change_nothing("packed", &gzip(megatron(1, (0..3000).map(f64::from)).trim_end()));
}

#[test]
fn a_second_linked_folder_in_a_path_is_past_a_limit() {
    let tree = Tree::with(&[("one/keep", ""), ("two/a.csv", &memory("a,0,1\n"))]);
    tree.link("watched", "one");
    tree.link("one/deeper", "../two");
    dump(&[&tree.text("w*/**/a.csv")]).assert_logged_once("the limit of one linked folder");
}

#[test]
fn colour_codes_are_no_part_of_a_label() {
    let scrape = dump_file(memory("dp2,0,1\n\x1b[31mdp2\x1b[0m,1,2\n")).scrape();
    assert_eq!((scrape.peaks(), scrape.labels("config_info", "config")), (vec![1.0, 2.0], vec!["dp2"]));
}

#[test]
fn dump_says_why_a_file_that_was_just_written_gives_nothing() {
    let tree = Tree::new();
    tree.write("notes.txt", "some words\n");
    dump(&[&tree.text("")]).assert_logged_once("notes.txt: skipped: no known format");
}
