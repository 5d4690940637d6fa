//! The HTTP server and the command line, through the real binary.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::*;

fn examples() -> String {
    project("examples/results").to_str().unwrap().into()
}

/// More text than a socket or a pipe buffers.
fn large_tree() -> Tree {
    Tree::with(&[("a.csv", &memory(&(0..150_000).map(|rank| format!("a,{rank},1\n")).collect::<String>()))])
}

#[test]
fn both_formats_plain_and_gzipped_hold_what_dump_prints() {
    let server = Server::start(&[&examples()]);
    let dumped = dump(&[&examples()]);
    assert_promtool_accepts(&dumped.text);
    assert_eq!(dumped.scrape().one("files state=served"), 5.0);
    for (accept, content_type) in [
        ("*/*", "text/plain; version=0.0.4; charset=utf-8"),
        ("application/openmetrics-text;version=1.0.0", "application/openmetrics-text; version=1.0.0; charset=utf-8"),
    ] {
        for encoding in ["identity", "gzip"] {
            let reply = server.get("/metrics", &[("accept", accept), ("accept-encoding", encoding)]);
            assert_eq!(reply.headers["content-type"], content_type);
            assert_eq!(reply.headers.contains_key("content-encoding"), encoding == "gzip");
            let text = match encoding {
                "gzip" => std::io::read_to_string(flate2::read::GzDecoder::new(&reply.body[..])).unwrap(),
                _ => String::from_utf8(reply.body).unwrap(),
            };
            assert_eq!(Scrape::parse(&text).of_files(), dumped.scrape());
            let is_open_metrics = accept != "*/*";
            assert_eq!(text.ends_with("\n# EOF\n"), is_open_metrics);
            assert_eq!(text.contains("# TYPE process_cpu_seconds counter"), is_open_metrics);
        }
    }
}

#[test]
fn it_reports_on_itself_even_without_paths() {
    let server = Server::start(&[]);
    assert_promtool_accepts(&server.text());
    let scrape = server.scrape();
    assert_eq!(scrape.labels("build_info", "version"), [env!("CARGO_PKG_VERSION")]);
    assert!(scrape.one("process_resident_memory_bytes") > 1e6 && scrape.one("process_open_fds") > 3.0);
    assert!((scrape.one("process_start_time_seconds") - rankwatch::tail::Now::read().unix_seconds()).abs() < 120.0);
    assert_eq!(
        ["/", "/-/healthy", "/metrics?x=1", "/other"].map(|path| server.get(path, &[]).status),
        [200, 200, 200, 404]
    );

    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(b"POST /metrics HTTP/1.0\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(stream).unwrap().contains(" 405 "));
}

#[test]
fn stalled_clients_lock_nobody_out_and_do_not_delay_the_exit() {
    let tree = large_tree();
    let mut server = Server::start(&[&tree.text("")]);
    let mut unread = TcpStream::connect(&server.address).unwrap();
    unread.write_all(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
    unread.read_exact(&mut [0]).unwrap();
    let silent: Vec<_> = (0..300).map(|_| TcpStream::connect(&server.address).unwrap()).collect();

    tree.append("a.csv", "b,0,1\n");
    eventually("the new row", || server.text().contains("config=\"b\"").then_some(()));
    assert_eq!((&silent[0]).read(&mut [0]).unwrap(), 0, "the oldest silent connection is closed at the limit");
    assert_eq!(server.process.log().matches("the limit of 256 connections").count(), 1);
    server.process.signal(Signal::TERM);
    assert!(server.process.wait().success());
}

#[test]
fn a_port_in_use_is_a_clear_error() {
    let server = Server::start(&[]);
    let run = Run::of(rankwatch().args(["serve", "--listen", &server.address]));
    assert_eq!(run.code, 2);
    run.assert_logged_once(&format!("cannot listen on {}: Address already in use", server.address));
}

#[test]
fn dump_ends_quietly_on_a_closed_pipe() {
    let tree = large_tree();
    let mut process = Process::start(rankwatch().args(["dump", &tree.text("")]).stdout(Stdio::piped()));
    process.child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert!(process.wait().success());
    assert_eq!(process.log(), "");
}

#[test]
fn dump_prints_the_rest_and_fails_if_a_path_is_missing() {
    let run = Run::of(rankwatch().args(["dump", &examples(), "no-such-folder"]));
    assert_eq!((run.code, run.scrape().one("files state=served")), (2, 5.0));
    run.assert_logged_once("no-such-folder: does not exist");
}

#[test]
fn many_paths_share_one_inotify_instance_and_polling_takes_none() {
    let tree = Tree::new();
    let paths: Vec<_> = (0..20).map(|number| tree.text(&number.to_string())).collect();
    (0..20).for_each(|number| tree.write_aged(format!("{number}/a.csv"), memory("a,0,1\n"), 3600));
    let instances = |server: &Server| {
        let open = std::fs::read_dir(format!("/proc/{}/fd", server.process.child.id())).unwrap().flatten();
        let targets = open.filter_map(|entry| std::fs::read_link(entry.path()).ok());
        targets.filter(|target| target.as_os_str() == "anon_inode:inotify").count()
    };
    let mut args: Vec<_> = paths.iter().map(String::as_str).chain(["--no-sensors"]).collect();
    let server = Server::start(&args);
    assert_eq!(eventually("a watcher", || Some(instances(&server)).filter(|&count| count > 0)), 1);
    args.push("--poll");
    let server = Server::start(&args);
    assert_eq!((server.scrape().peaks().len(), instances(&server)), (20, 0));
}

/// Sets the limit to 0 in a user namespace of its own, which leaves the machine's alone.
fn assert_polls_without(limit: &str) {
    let confined = |program: &str| {
        let script = format!("echo 0 >/proc/sys/user/max_inotify_{limit} && exec \"$0\" \"$@\"");
        let mut command = std::process::Command::new("unshare");
        command.args(["--user", "--map-root-user", "sh", "-c", &script, program]);
        command
    };
    if !confined("true").output().is_ok_and(|output| output.status.success()) {
        return skip("user namespaces are not available");
    }
    let tree = Tree::with(&[("a.csv", &memory("a,0,1\n"))]);
    let root = tree.text("");
    let args = [root.as_str(), "--no-sensors", "--scan-interval", "20ms"];
    let server = Server::launch(confined(env!("CARGO_BIN_EXE_rankwatch")), &args).ready();
    tree.append("a.csv", "a,1,2\n");
    tree.write("new/b.csv", memory("b,0,3\n"));
    server.scrape_when("both changes", |scrape| scrape.peaks() == [1.0, 2.0, 3.0]);
    let log = eventually("a warning", || Some(server.process.log()).filter(|log| log.contains("WARN")));
    assert_eq!(log.matches(&format!("fs.inotify.max_user_{limit}")).count(), 1, "{log}");
}

#[test]
fn out_of_inotify_watches_it_polls_and_names_the_limit() {
    assert_polls_without("watches");
}

#[test]
fn out_of_inotify_instances_it_polls_and_names_the_limit() {
    assert_polls_without("instances");
}
