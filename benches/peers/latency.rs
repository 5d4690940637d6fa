//! From the write of a row to the end of the first scrape that has it.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::process::Server;
use crate::{data, ingest, made_up, quantile};

pub fn run(folder: &Path) {
    let path = folder.join("trace.csv");
    println!("| | Rows already in the file | Median | p99 |\n|---|--:|--:|--:|");
    for rows in [32, 1_000_000] {
        data::write_old(&path, &data::steps(rows, 2, 16));
        measure("rankwatch", rows, &Server::rankwatch(&[folder]), &path, 500);
    }
    data::write_old(&path, made_up::STEP_HEADER);
    let mtail = Server::start("/", |port| {
        let mut command = ingest::mtail(&path);
        command.args(["--address=127.0.0.1", &format!("--port={port}")]);
        command
    });
    measure("mtail", 0, &mtail, &path, 100);
}

fn measure(name: &str, rows: usize, server: &Server, path: &Path, repeats: usize) {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut file = File::options().append(true).open(path).unwrap();
    std::thread::sleep(Duration::from_secs(1));
    let write_and_wait = |repeat: usize| {
        std::thread::sleep(Duration::from_millis(rng.u64(..40)));
        let row = format!("probe,0,1,1,1,1,1,{}500000,0,1\n", 1000 + repeat);
        let (started, wanted) = (Instant::now(), format!("}} {}.5\n", 1000 + repeat));
        file.write_all(row.as_bytes()).unwrap();
        while !server.text().contains(&wanted) {
            assert!(started.elapsed() < Duration::from_secs(30), "{name} never served the row");
            std::thread::sleep(Duration::from_micros(200));
        }
        started.elapsed().as_secs_f64() * 1e3
    };
    let times: Vec<_> = (0..repeats).map(write_and_wait).collect();
    println!("| {name} | {rows} | {:.1} ms | {:.1} ms |", quantile(times.clone(), 0.5), quantile(times, 0.99));
}
