use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rankwatch::cli::Pipeline;
use rankwatch::export::{Dialect, Encoding, Exposition};
use rankwatch::findings::Thresholds;
use rankwatch::formats::Tables;
use rankwatch::results::Policy;
use rankwatch::tail::{Hint, Job, Now, Pattern, Root, Settings, Tracker};

use super::{Scrape, Tree};

pub const UNLIMITED: Policy = Policy {
    max_age: None,
    max_series: usize::MAX,
    silence: Duration::from_secs(600),
    baselines: Vec::new(),
    count_series: rankwatch::metrics::count_series,
};

/// `serve` over real files, on one thread and a clock that the test moves.
pub struct Simulation {
    pub tree: Tree,
    pub now: Now,
    /// Jobs under this path never come back, as in a hung mount.
    pub hangs_under: Option<PathBuf>,
    pub hung: Vec<Job>,
    /// The path of each job that was run.
    pub looks: Vec<PathBuf>,
    pub pipeline: Pipeline,
    tracker: Tracker,
    pattern: PathBuf,
    policy: Policy,
}

impl Simulation {
    pub fn new(tree: Tree) -> Self {
        let mut simulation = Self::with(tree, "", UNLIMITED);
        simulation.pass(0.0);
        simulation
    }

    /// Nothing is read until time first passes.
    pub fn with(tree: Tree, pattern: &str, policy: Policy) -> Self {
        let (now, pattern) = (Now::read(), tree.path(pattern));
        let (tracker, pipeline) = (tracker(&pattern, now), Pipeline::new(policy.clone(), Thresholds::default()));
        Self { tree, now, hangs_under: None, hung: Vec::new(), looks: Vec::new(), pipeline, tracker, pattern, policy }
    }

    pub fn restart(&mut self) {
        (self.tracker, self.pipeline) =
            (tracker(&self.pattern, self.now), Pipeline::new(self.policy.clone(), Thresholds::default()));
    }

    pub fn write(&mut self, name: &str, content: impl AsRef<[u8]>) {
        self.tree.write(name, content);
        self.tree.set_modified(name, self.now.wall);
    }

    pub fn append(&mut self, name: &str, content: impl AsRef<[u8]>) {
        self.tree.append(name, content);
        self.tree.set_modified(name, self.now.wall);
    }

    pub fn hint(&mut self, name: &str, hint: Hint) {
        self.tracker.hint(&self.tree.path(name), hint, self.now);
    }

    /// Does all that falls due in the next `seconds`, and scrapes.
    pub fn pass(&mut self, seconds: f64) -> Scrape {
        self.wait(seconds);
        Scrape::parse(&String::from_utf8(self.exposition(Encoding::Identity)).unwrap())
    }

    pub fn wait(&mut self, seconds: f64) {
        let end = self.now.instant + Duration::from_secs_f64(seconds);
        loop {
            while let Some(job) = self.tracker.start(self.now) {
                if self.hangs_under.as_ref().is_some_and(|mount| job.path().starts_with(mount)) {
                    self.hung.push(job);
                } else {
                    self.run(job);
                }
            }
            self.tracker.find_hung(self.now);
            self.tracker.take_watches();
            self.tracker.take_events().into_iter().for_each(|event| self.pipeline.take(event));
            if self.now.instant == end {
                return;
            }
            self.now += self.tracker.next_due().map_or(end, |due| due.min(end)) - self.now.instant;
        }
    }

    pub fn run(&mut self, job: Job) {
        self.looks.push(job.path().into());
        self.tracker.finish(job.run(self.now), self.now);
    }

    pub fn exposition(&mut self, encoding: Encoding) -> Vec<u8> {
        let snapshot = Arc::new(self.pipeline.snapshot(self.now));
        Exposition::new(snapshot, self.pipeline.scan_samples().collect(), Dialect::Prometheus, encoding)
            .flatten()
            .collect()
    }
}

fn tracker(pattern: &Path, now: Now) -> Tracker {
    let root = Root::new(pattern, Pattern::parse(pattern).unwrap(), &Arc::default()).unwrap();
    Tracker::new(
        vec![root],
        Settings {
            tables: Tables::with(&[]),
            scan_interval: Duration::from_secs(1),
            max_records: 100_000,
            reads_once: false,
        },
        now,
    )
}
