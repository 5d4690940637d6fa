//! Made-up result files, with as many digits as real ones have.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use fastrand::Rng;

pub const TRACE_HEADER: &str = "optimization_config,rank_id,computing,communication_not_overlapped,overlapped,\
                                communication,free,stage,bubble,communication_not_overlapped_and_exclude_receive\n";

pub fn layout(number: usize) -> String {
    format!("dp{}-tp4-ep1-pp2-cp2-{}", number / 2 + 1, ["RC", "noRC"][number % 2])
}

pub fn trace_row(rng: &mut Rng, layout_number: usize, rank: usize) -> String {
    let [compute, exposed, overlap, idle] = [4e7, 7e8, 6e5, 4e8].map(|usual| usual * (0.5 + rng.f64()));
    let (communication, stage) = (exposed + overlap, ((compute + exposed + idle) * 4.0).round() / 4.0);
    format!(
        "{},{rank},{compute},{exposed},{overlap},{communication},{idle},{stage},0.0,{exposed}\n",
        layout(layout_number)
    )
}

/// Once every rank of every layout has a row, later rows measure them again.
pub fn trace(rng: &mut Rng, rows: usize, layouts: usize, ranks: usize) -> String {
    let rows = (0..rows).map(|row| trace_row(rng, row / ranks % layouts, row % ranks));
    std::iter::once(TRACE_HEADER.to_owned()).chain(rows).collect()
}

/// Writes a file that has lain untouched for a day.
pub fn write_old(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    make_old(path);
}

pub fn make_old(path: &Path) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
}
