//! Made-up result files.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::made_up::{self, STEP_HEADER, Step};

pub fn layout(number: usize) -> String {
    format!("dp{}-tp4-ep1-pp2-cp2-{}", number / 2 + 1, ["RC", "noRC"][number % 2])
}

pub fn step_row(layout_number: usize, rank: usize) -> String {
    made_up::step_row(&layout(layout_number), rank, Step { whole: 1140.0, compute: 40.0, idle: 400.0, bubble: 0.0 })
}

/// Once every rank of every layout has a row, later rows measure them again.
pub fn steps(rows: usize, layouts: usize, ranks: usize) -> String {
    let rows = (0..rows).map(|row| step_row(row / ranks % layouts, row % ranks));
    std::iter::once(STEP_HEADER.to_owned()).chain(rows).collect()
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
