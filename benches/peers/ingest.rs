//! Step trace rows per CPU-second: `dump` against `mtail --one_shot`, each reading and printing.

use std::path::Path;
use std::process::Command;

use crate::process::{rankwatch, run_to_end};
use crate::{data, median};

pub fn mtail(log: &Path) -> Command {
    let mut command = Command::new("mtail");
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/step_trace.mtail");
    command.args(["--logtostderr", "--progs", program, "--logs"]).arg(log);
    command
}

pub fn run(folder: &Path) {
    println!("| Rows | Distinct ranks | rankwatch rows/CPU-s | mtail rows/CPU-s | Ratio |\n|--:|--:|--:|--:|--:|");
    for (rows, layouts, ranks) in [(1_000_000, 2, 16), (1_000_000, 16, 1024), (102_400, 100, 1024)] {
        let path = folder.join("trace.csv");
        data::write_old(&path, &data::steps(rows, layouts, ranks));
        let rate = |command: &mut Command, repeats| {
            median((0..repeats).map(|_| {
                let finished = run_to_end(command);
                let steps =
                    finished.output.lines().filter(|line| line.contains("step_seconds{") && line.contains("rank="));
                assert_eq!(steps.count(), layouts * ranks, "{command:?} did not read every rank");
                rows as f64 / finished.cpu_seconds
            }))
        };
        let ours = rate(rankwatch().arg("dump").arg(&path), 5);
        let theirs = rate(mtail(&path).args(["--one_shot", "--one_shot_format=prometheus"]), 1);
        println!("| {rows} | {} | {ours:.0} | {theirs:.0} | {:.0}x |", layouts * ranks, ours / theirs);
    }
}
