//! Reading speed and memory for each format, through `serve` up to its first snapshot, `dump` and `check`.

use std::path::Path;

use crate::cases::{CASES, Case};
use crate::data;
use crate::process::{Server, rankwatch, run_to_end};

pub fn run(folder: &Path) {
    println!("MB for each CPU-second, and peak memory of `serve`.\n");
    println!("| Input | `serve`, 5 MB | `serve`, 50 MB | `dump` | `check` | Memory, 5 MB | Memory, 50 MB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let path = folder.join("result");
    for case in CASES {
        let [small, large] = [5, 50].map(|megabytes| serve(case, megabytes * 1_000_000, &path));
        let [dump, check] = ["dump", "check"].map(|it| 50.0 / run_to_end(rankwatch().arg(it).arg(&path)).cpu_seconds);
        let title = case.title;
        println!(
            "| {title} | {:.0} | {:.0} | {dump:.0} | {check:.0} | {:.0} MB | {:.0} MB |",
            small.0, large.0, small.1, large.1
        );
    }
}

fn serve(case: &Case, bytes: usize, path: &Path) -> (f64, f64) {
    let (mut text, mut parts) = (case.header.to_owned(), (0..).map(case.part));
    while text.len() < bytes {
        text.extend(parts.next());
    }
    data::write_old(path, &text);
    let server = Server::rankwatch(&[path]);
    let measured = (text.len() as f64 / 1e6 / server.cpu_seconds(), server.peak_megabytes());
    let expected = case.format.map_or("{state=\"unrecognised\"} 1\n".into(), |name| format!("format=\"{name}\"}} "));
    let scrape = server.text();
    assert!(scrape.contains(&expected) && !scrape.contains("file_rejected_rows"), "{}: not read whole", case.title);
    measured
}
