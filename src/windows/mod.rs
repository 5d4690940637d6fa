//! Named telemetry windows: marks in a shared folder, and each node's samples between them.

mod clerk;
mod folder;
mod history;
mod hostlist;
mod marker;
mod marks;
mod recorder;
mod rows;
mod tally;

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};

pub use marker::{start, stop};
pub use marks::{Mark, Roster};
pub use recorder::{Recorder, Status};

const MAX_NAME_BYTES: usize = 100;

/// Milliseconds since the Unix epoch. Marks come from other hosts, so only the wall clock will do.
type Millis = u64;

fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}

/// Window and node names go into file names and CSV cells, and must come back out unchanged.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(name.starts_with(char::is_alphanumeric), "the name {name:?} must start with a letter or a digit");
    ensure!(name.len() <= MAX_NAME_BYTES, "a name may have at most {MAX_NAME_BYTES} bytes");
    let is_clean = !name.contains(|c: char| c.is_control() || c == '/' || c == char::REPLACEMENT_CHARACTER);
    ensure!(
        is_clean && name.trim() == name,
        "the name {name:?} may not hold `/` or control characters, or end in a space"
    );
    ensure!(!name.eq_ignore_ascii_case("nan"), "the name {name:?} would be read as a missing value");
    Ok(())
}
