//! Random histories of files that share a header. Once writers stop, `serve` must equal `dump`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;

use fastrand::Rng;
use rankwatch::export::Encoding;
use rankwatch::results::Policy;
use rankwatch::tail::Hint;

use crate::support::*;

const NAMES: [&str; 6] = ["x/1.csv", "x/2.csv", "x/10.csv", "y/1.csv", "y/2.csv", "z/1.csv"];

/// What each file holds, and what its writer has yet to append.
struct Writers {
    rng: Rng,
    files: BTreeMap<&'static str, (Vec<u8>, Vec<u8>)>,
    /// Every number that stood in a file with its line finished, or at the end of a writer's work.
    values: BTreeSet<u32>,
}

impl Writers {
    fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), files: BTreeMap::new(), values: BTreeSet::new() }
    }

    /// Rows of equal length. Some batches pass the sizes at which the tail changes its method.
    fn rows(&mut self) -> Vec<u8> {
        let (count, padding) = match self.rng.u8(..40) {
            0 => (1200, 1000),
            1..=3 => (400, 200),
            _ => (self.rng.usize(1..6), 0),
        };
        let row = |_| {
            let value = self.rng.u32(100_000..1_000_000);
            self.values.insert(value);
            format!("{}c{},{:03},{value}\n", " ".repeat(padding), self.rng.u8(..3), self.rng.usize(..count + 3))
        };
        (0..count).map(row).collect::<String>().into_bytes()
    }

    /// Does one random thing, and returns the names that it touched.
    fn act(&mut self, tree: &Tree) -> Vec<&'static str> {
        let (name, other) = (self.rng.choice(NAMES).unwrap(), self.rng.choice(NAMES).unwrap());
        let (mut written, mut unwritten) = self.files.remove(name).unwrap_or((Vec::new(), MEMORY.into()));
        for name in [name, other] {
            fs::create_dir_all(tree.path(name).parent().unwrap()).unwrap();
        }
        tree.append(name, "");
        match self.rng.u8(..14) {
            0 => {
                unwritten.splice(..0, written.split_off(self.rng.usize(..=written.len())));
                fs::File::options().write(true).open(tree.path(name)).unwrap().set_len(written.len() as u64).unwrap();
            }
            action @ 1..=3 => {
                let old_length = written.len();
                written = MEMORY.into();
                while written.len() <= old_length {
                    written.extend(self.rows());
                }
                let length = [self.rng.usize(..=old_length), old_length, written.len()][action as usize - 1];
                unwritten = written.split_off(length);
                tree.write(name, &written);
            }
            4 => {
                (written, unwritten) = ([MEMORY.into(), self.rows()].concat(), Vec::new());
                tree.write("new.tmp", &written);
                fs::rename(tree.path("new.tmp"), tree.path(name)).unwrap();
            }
            5 => {
                fs::rename(tree.path(name), tree.path(other)).unwrap();
                self.files.insert(other, (written, unwritten));
                return vec![name, other];
            }
            6 => {
                fs::remove_file(tree.path(name)).unwrap();
                return vec![name];
            }
            7 if self.rng.bool() => {
                fs::remove_dir_all(tree.path(&name[..1])).unwrap();
                self.files.retain(|other, _| other[..1] != name[..1]);
                return vec![&name[..1]];
            }
            _ => {
                unwritten.extend(self.rows());
                let part: Vec<_> = unwritten.drain(..self.rng.usize(..=unwritten.len())).collect();
                tree.append(name, &part);
                written.extend(part);
            }
        }
        self.files.insert(name, (written, unwritten));
        vec![name]
    }

    /// The peaks by experiment, file, config and rank, worked out without rankwatch.
    fn expected(&self) -> BTreeMap<[String; 4], f64> {
        let mut peaks = BTreeMap::new();
        for (name, (written, _)) in &self.files {
            for line in std::str::from_utf8(written).unwrap().lines().skip(1) {
                if let [config, rank, value] = line.trim().split(',').collect::<Vec<_>>()[..] {
                    let key =
                        [&name[..1], &name[2..], config, &rank.parse::<u32>().unwrap().to_string()].map(String::from);
                    peaks.remove(&key);
                    peaks.extend(value.parse::<f64>().ok().map(|value| (key, value * MIB)));
                }
            }
        }
        peaks
    }
}

fn peaks(scrape: &Scrape) -> BTreeMap<[String; 4], f64> {
    let key = |labels: &LabelSet| ["experiment", "file", "config", "rank"].map(|name| labels[name].clone());
    scrape.select("rank_memory_peak_bytes").into_iter().map(|(labels, value)| (key(labels), value)).collect()
}

#[test]
fn serve_equals_dump_after_any_history() {
    for seed in 0..90 {
        let (pattern, max_series) = [("", 1_000_000), ("*/{run}.csv", 1_000_000), ("", 30)][seed as usize % 3];
        let mut sim = Simulation::with(Tree::new(), pattern, Policy { max_series, ..UNLIMITED });
        let (mut writers, mut rng) = (Writers::new(seed), Rng::with_seed(!seed));
        let mut may_have_been_quiet = false;
        for _ in 0..50 {
            for name in writers.act(&sim.tree) {
                if sim.tree.path(name).is_file() {
                    sim.tree.set_modified(name, sim.now.wall);
                }
                if let Some(&hint) = [Hint::Written, Hint::Closed, Hint::Changed].get(rng.usize(..6)) {
                    sim.hint(name, hint);
                }
            }
            match rng.u8(..12) {
                0 => sim.restart(),
                1..=4 => {}
                pause => {
                    let seconds = [0.01, 0.01, 0.01, 0.02, 0.3, 1.3, 6.0][pause as usize - 5];
                    may_have_been_quiet |= seconds > 0.1;
                    for value in sim.pass(seconds).peaks().into_iter().map(|value| value as u32) {
                        let is_cut = value < 100_000;
                        assert!(
                            writers.values.contains(&value) || (is_cut && may_have_been_quiet),
                            "seed {seed}: {value}"
                        );
                    }
                }
            }
        }
        let served = sim.pass(15.0).of_files();
        let dumped = dump(&[&sim.tree.text(pattern), "--max-series", &max_series.to_string()]).scrape();
        assert_eq!(served, dumped, "seed {seed}");
        if seed % 3 == 0 {
            assert_eq!(peaks(&served), writers.expected(), "seed {seed}");
        }
    }
}

#[test]
fn cached_gzip_always_equals_the_plain_text() {
    let mut sim = Simulation::new(Tree::new());
    let mut writers = Writers::new(1);
    for step in 0..150 {
        writers.act(&sim.tree);
        sim.wait(1.0);
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&sim.exposition(Encoding::Gzip)[..]).read_to_end(&mut unpacked).unwrap();
        assert!(unpacked == sim.exposition(Encoding::Identity), "step {step}");
    }
}

#[test]
fn the_real_server_equals_dump_with_and_without_notifications() {
    let tree = Tree::new();
    let root = tree.text("");
    // The first polls so rarely that only notifications can keep it up to date.
    let flags = [&[&root, "--scan-interval", "1h"][..], &[&root, "--poll", "--scan-interval", "50ms"]];
    let mut servers = flags.map(Server::start);
    let mut writers = Writers::new(2);
    for step in 0..300 {
        writers.act(&tree);
        if step % 10 == 0 {
            servers.iter().for_each(|server| drop(server.scrape()));
        }
        if step == 150 {
            servers = flags.map(Server::start);
        }
    }
    let dumped = dump(&[&root]).scrape();
    assert_eq!(peaks(&dumped), writers.expected());
    for server in servers {
        server.scrape_when("serve to equal dump", |scrape| scrape.of_files() == dumped);
    }
}
