//! A gzip scrape of a million series, against node_exporter's textfile collector serving the same ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::process::{Server, rankwatch, run_to_end};
use crate::{data, median};

pub fn run(folder: &Path) {
    for (files, rows) in [(1000, 168), (10_500, 16)] {
        compare(&folder.join(files.to_string()), files, rows);
    }
}

fn compare(folder: &Path, files: usize, rows: usize) {
    let mut rng = fastrand::Rng::with_seed(2);
    let (results, textfiles) = (folder.join("results"), folder.join("textfiles"));
    let path = |file: usize| results.join(format!("model-{file}/step_trace_time_summary.csv"));
    (0..files).for_each(|file| data::write_old(&path(file), &data::steps(rows, 2, rows / 2)));
    let series = write_textfiles(&results, &textfiles);

    // It parses every file on every scrape, so what changed makes no difference to it.
    let peer = Server::node_exporter(&[
        "--collector.textfile",
        &format!("--collector.textfile.directory={}", textfiles.display()),
    ]);
    let their_scrapes: Vec<_> = (0..3).map(|_| peer.scrape("gzip")).collect();
    assert_eq!(count_results(&unpack(&their_scrapes[0].0)), series);
    let (theirs, their_bytes) = (median(their_scrapes.iter().map(|scrape| scrape.1)), their_scrapes[0].0.len());
    let their_memory = peer.peak_megabytes();
    drop(peer);

    let server = Server::rankwatch(&[&results]);
    let (body, _) = server.scrape("gzip");
    assert_eq!(count_results(&unpack(&body)), series);
    println!("{series} series in {files} files; ready in {:.2} s\n", server.seconds_to_ready);
    println!("| | rankwatch | node_exporter | Ratio |\n|---|--:|--:|--:|");
    for (title, changed, repeats) in [("nothing", 0, 5), ("1% of files", files / 100, 5), ("all files", files, 3)] {
        let ours = median((0..repeats).map(|_| {
            for file in rng.choose_multiple(0..files, changed) {
                fs::write(path(file), data::steps(rows, 2, rows / 2)).unwrap();
            }
            // Long enough for a rewrite to go quiet.
            std::thread::sleep(Duration::from_secs(if changed == 0 { 0 } else { 4 }));
            let (body, seconds) = server.scrape("gzip");
            let (served, dumped) = (unpack(&body), run_to_end(rankwatch().arg("dump").arg(&results)).output);
            assert!(result_lines(&served).eq(result_lines(&dumped)), "the scrape did not have the changes");
            seconds
        }));
        println!("| gzip, {title} changed | {:.1} ms | {:.0} ms | {:.0}x |", ours * 1e3, theirs * 1e3, theirs / ours);
    }
    println!("| plain text | {:.0} ms | | |", median((0..3).map(|_| server.scrape("identity").1)) * 1e3);
    println!("| gzip size | {:.1} MB | {:.1} MB | |", body.len() as f64 / 1e6, their_bytes as f64 / 1e6);
    let memory = server.peak_megabytes();
    println!("| peak memory | {memory:.0} MB | {their_memory:.0} MB | {:.1}x |\n", their_memory / memory);
}

fn unpack(body: &[u8]) -> String {
    std::io::read_to_string(flate2::read::GzDecoder::new(body)).unwrap()
}

fn result_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| line.contains("experiment=\""))
}

fn count_results(text: &str) -> usize {
    result_lines(text).count()
}

/// One text file for each result file. Returns the number of series.
fn write_textfiles(results: &Path, textfiles: &Path) -> usize {
    let dumped = run_to_end(rankwatch().arg("dump").arg(results)).output;
    let mut by_experiment = BTreeMap::<_, String>::new();
    for line in result_lines(&dumped) {
        by_experiment.entry(line.split('"').nth(1).unwrap()).or_default().extend([line, "\n"]);
    }
    let headings: String = dumped.split_inclusive('\n').filter(|line| line.starts_with('#')).collect();
    for (experiment, lines) in by_experiment {
        data::write_old(&textfiles.join(format!("{experiment}.prom")), &format!("{headings}{lines}"));
    }
    count_results(&dumped)
}
