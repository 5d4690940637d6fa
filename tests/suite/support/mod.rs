//! Helpers that the tests share.

mod binary;
mod node;
mod prometheus;
mod reading;
mod scrape;
mod simulation;
mod tree;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use binary::*;
pub use node::*;
pub use prometheus::*;
pub use reading::*;
pub use scrape::*;
pub use simulation::*;
pub use tree::*;

pub const MEMORY: &str = "optimization_config,rank_id,peak_memory_mb\n";
pub const TRACE: &str =
    "optimization_config,rank_id,computing,communication_not_overlapped,overlapped,communication,free,stage,bubble\n";
pub const IMB: &str = "benchmark_type,proc_num,msg_size_bytes,t_min_usec,t_max_usec,t_avg_usec,creation_time\n";
pub const MIB: f64 = 1048576.0;

pub fn memory(rows: &str) -> String {
    format!("{MEMORY}{rows}")
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Real files that cannot be shipped with the project, if they lie beside it.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = project("../shared").join(path).canonicalize().ok();
    if found.is_none() {
        skip(&format!("../shared/{path} is not there"));
    }
    found
}

/// Says so past the test runner's capture.
pub fn skip(why: &str) {
    use std::io::Write;
    let line = format!("SKIPPED {}: {why}\n", std::thread::current().name().unwrap_or(""));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Waits for another process, whose clock a test cannot set.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// For values that depend on how the processes were scheduled.
#[track_caller]
pub fn assert_within(found: f64, expected: std::ops::RangeInclusive<f64>) {
    assert!(expected.contains(&found), "found {found}, expected {expected:?}");
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * expected.abs(), "found {found}, expected {expected}");
}
