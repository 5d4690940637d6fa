use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rankwatch::formats::{Content, Reader, Setup, Tables};
use serde_json::Value;

use super::{Run, Scrape, Tree, dump, rankwatch};

/// Asks for the content after every part, as the tail does.
pub fn read_in_parts(parts: &[&[u8]]) -> Content {
    static TABLES: LazyLock<&Tables> = LazyLock::new(|| Tables::with(&[]));
    let setup = Setup { name: "file", facts: &Arc::default(), tables: &TABLES, max_records: usize::MAX };
    let mut reader = Reader::new(setup, parts[0]);
    for part in &parts[1..] {
        reader.final_content();
        reader.push(part);
    }
    reader.final_content()
}

#[track_caller]
pub fn assert_cuts_change_nothing(name: &str, bytes: &[u8]) {
    let comparable = |mut content: Content| {
        let mut records: Vec<_> =
            content.records.drain(..).flat_map(|chunk| chunk.to_vec()).map(|it| format!("{it:?}")).collect();
        records.sort();
        (content, records)
    };
    let whole = comparable(read_in_parts(&[bytes]));
    for seed in 0..4 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut cuts: Vec<_> = (0..25).map(|_| rng.usize(2..bytes.len())).chain([0, bytes.len()]).collect();
        cuts.sort();
        let parts: Vec<_> = cuts.windows(2).map(|cut| &bytes[cut[0]..cut[1]]).collect();
        assert!(comparable(read_in_parts(&parts)) == whole, "{name} cut at {cuts:?}");
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

impl Tree {
    #[track_caller]
    pub fn dump(&self, pattern: &str) -> Scrape {
        dump(&[&self.text(pattern)]).scrape()
    }

    /// Writes a config beside the tree, and returns the flag that names it.
    pub fn config(&self, yaml: &str) -> String {
        self.write("../config.yml", yaml);
        format!("--config={}", self.text("../config.yml"))
    }
}

/// The exit status and the report.
pub fn check(args: &[&str]) -> (i32, Value) {
    let run = Run::of(rankwatch().args(["check", "--json"]).args(args));
    (run.code, serde_json::from_str(&run.text).unwrap_or_else(|_| panic!("{}", run.log)))
}

/// The sentences of one kind of finding.
pub fn said<'a>(report: &'a Value, kind: &str) -> Vec<&'a str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["kind"] == kind).map(|finding| finding["message"].as_str().unwrap()).collect()
}

impl Scrape {
    /// Lines of a selector, ` = ` and a value, which may be `none`.
    #[track_caller]
    pub fn assert_has(&self, lines: &str) {
        for (selector, expected) in lines.lines().filter_map(|line| line.trim().split_once(" = ")) {
            let found = self.values(selector);
            let is_right = match expected.parse::<f64>() {
                Ok(expected) => matches!(found[..], [one] if (one - expected).abs() <= 1e-7 * expected.abs()),
                Err(_) => expected == "none" && found.is_empty(),
            };
            assert!(is_right, "{selector} is {:?}, expected {expected}", self.select(selector));
        }
    }
}

/// An OSU allreduce run from 4 B up, with each size's microseconds.
pub fn osu(times: impl IntoIterator<Item = f64>) -> String {
    let rows = times.into_iter().enumerate().map(|(at, time)| format!("{:<12}{time:.2}\n", 4u64 << at));
    format!("\n# OSU MPI Allreduce Latency Test v7.4\n# Size       Avg Latency(us)\n{}", rows.collect::<String>())
}

/// An nccl-tests allreduce run of six sizes with one rank on each host, and without its footer.
pub fn nccl_start(hosts: &[&str], slowness: f64) -> String {
    let mut text =
        "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1 minBytes 1048576\n# Using devices\n"
            .to_owned();
    for (rank, host) in hosts.iter().enumerate() {
        text += &format!("#  Rank {rank:2} Group  0 Pid 77 on {host} device  0 [0000:1b:00] Toy GPU\n");
    }
    text += "#              out-of-place            in-place\n\
             #  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
    for size in (20..26).map(|power| 1u64 << power) {
        let time = slowness * size as f64 / 1e4;
        let group = format!("{time:9.2} {0:7.2} {0:7.2}  0", size as f64 / time / 1e3);
        text += &format!("{size:12} {:12}  float  sum  -1 {group} {group}\n", size / 4);
    }
    text
}

pub const NCCL_FOOTER: &str = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 10\n";

pub fn nccl(hosts: &[&str], slowness: f64) -> String {
    nccl_start(hosts, slowness) + NCCL_FOOTER
}

/// Megatron's progress lines from iteration `first` on, with each one's milliseconds.
pub fn megatron(first: usize, times: impl IntoIterator<Item = f64>) -> String {
    let line = |(at, time): (usize, f64)| {
        format!(
            " iteration {:8}/  1000 | elapsed time per iteration (ms): {time:.1} | global batch size: 8 | lm loss: 2.5E+00 |\n",
            first + at
        )
    };
    times.into_iter().enumerate().map(line).collect()
}
