//! Large results through everything that users call, in many files and in one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::process::{Server, rankwatch, run_to_end};
use crate::{data, made_up, median};

/// A title, and the numbers of files, of layouts in each and of ranks in each.
const SHAPES: [(&str, usize, usize, usize); 4] = [
    ("100,000 series, 100 files", 100, 2, 72),
    ("a million, 1,000 files", 1000, 2, 72),
    ("a million, one file", 1, 9, 16_384),
    ("a million, 50,000 files", 50_000, 1, 2),
];

type Column = Vec<(&'static str, String)>;

pub fn run(folder: &Path) {
    let columns = SHAPES.map(|(title, files, layouts, ranks)| {
        let root = folder.join(title);
        let path = |file| root.join(format!("model-{}/{file}/steps.csv", file / 100));
        (0..files).for_each(|file| data::write_old(&path(file), &data::steps(layouts * ranks, layouts, ranks)));
        measure(&root)
    });
    println!("| | {} |\n|---|--:|--:|--:|--:|", SHAPES.map(|shape| shape.0).join(" | "));
    for (row, (title, _)) in columns[0].iter().enumerate() {
        println!("| {title} | {} |", columns.each_ref().map(|column| &*column[row].1).join(" | "));
    }
    println!("\n| `check`, with findings | Time |\n|---|--:|");
    for (title, pattern) in judged_trees(folder) {
        let finished = run_to_end(rankwatch().arg("check").arg(pattern));
        assert!(
            finished.output.contains(" finding") && !finished.output.contains("No findings"),
            "{title}: {}",
            finished.output
        );
        println!("| {title} | {} |", milliseconds(finished.seconds));
    }
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.0} ms", seconds * 1e3)
}

fn measure(root: &Path) -> Column {
    let server = Server::rankwatch(&[root]);
    let memory_without_pushes = server.peak_megabytes();
    let usual = |path: &str, header| median((0..3).map(|_| server.get(path, header).1));
    let (gzip, open_metrics) = (("accept-encoding", "gzip"), ("accept", "application/openmetrics-text"));
    let four_at_once = || {
        let scrapes = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(|| server.get("/metrics", gzip).1)).map(|it| it.join().unwrap())
        });
        scrapes.into_iter().fold(0.0, f64::max)
    };
    let page = ["status", "experiments", "experiment?name=model-0/0", "files"];
    let once = |command| run_to_end(rankwatch().arg(command).arg(root)).seconds;
    let times = [
        ("`serve` is ready", server.seconds_to_ready),
        ("first gzip scrape", server.get("/metrics", gzip).1),
        ("later gzip scrape", usual("/metrics", gzip)),
        ("slowest of four at once", four_at_once()),
        ("plain text", usual("/metrics", ("accept", "text/plain"))),
        ("OpenMetrics, plain", usual("/metrics", open_metrics)),
        ("the page's requests", page.iter().map(|name| usual(&format!("/api/{name}"), gzip)).sum()),
        ("`dump`", once("dump")),
        ("`check`", once("check")),
    ];
    let mut column = times.map(|(title, seconds)| (title, milliseconds(seconds))).to_vec();
    column.push(("peak memory", format!("{:.0} MB", server.peak_megabytes())));
    drop(server);
    let (seconds, memory) = push(root);
    column.push(("OTLP push", milliseconds(seconds)));
    column.push(("its extra memory", format!("{:.0} MB", (memory - memory_without_pushes).max(0.0))));
    column
}

/// The time from the first request of a push to its last, and the peak memory.
fn push(root: &Path) -> (f64, f64) {
    let (listener, (arrived, arrivals)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let endpoint = format!("--otlp-endpoint=http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let arrived = arrived.clone();
            thread::spawn(move || take_requests(stream, &arrived));
        }
    });
    let server = Server::rankwatch(&[root, endpoint.as_ref()]);
    let first = arrivals.recv().unwrap();
    let last = std::iter::from_fn(|| arrivals.recv_timeout(Duration::from_secs(2)).ok()).last().unwrap();
    let memory = server.peak_megabytes();
    assert!(server.text().contains("\nrankwatch_otlp_last_success"), "the push was not whole");
    ((last - first).as_secs_f64(), memory)
}

fn take_requests(stream: TcpStream, arrived: &Sender<Instant>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    loop {
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?;
        std::io::copy(&mut reader.by_ref().take(length), &mut std::io::sink()).ok()?;
        (&stream).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").ok()?;
        arrived.send(Instant::now()).ok()?;
    }
}

/// Each has one fault planted.
fn judged_trees(folder: &Path) -> [(&'static str, PathBuf); 3] {
    let step = |rank| made_up::Step { whole: 2.0, compute: 1.0, idle: if rank == 77 { 0.7 } else { 0.1 }, bubble: 0.0 };
    let rows: String = (0..16_384).map(|rank| made_up::step_row("dp16384", rank, step(rank))).collect();
    data::write_old(&folder.join("ranks/steps.csv"), &(made_up::STEP_HEADER.to_owned() + &rows));
    for number in 1..=1000 {
        let run =
            made_up::nccl_run("all_reduce", &[format!("toy{number}")], if number == 1000 { 1.5 } else { 1.0 }, 0.02);
        data::write_old(&folder.join(format!("runs/{number}.log")), &run);
    }
    [("16,384 ranks", "ranks"), ("1,000 runs", "runs/{run}.log"), ("1,000 peers", "runs/{peer}.log")]
        .map(|(title, pattern)| (title, folder.join(pattern)))
}
