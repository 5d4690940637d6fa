//! Finds files and follows them. Polling alone gives the right result; notifications shorten the wait.
//!
//! [`Tracker`] decides what to look at and when, but does no I/O and reads no clock. It hands out
//! [`Job`]s that do, and [`Follower`] runs those on threads.

mod file;
mod fingerprint;
mod folder;
mod follower;
mod hints;
mod job;
mod pattern;
mod queue;
mod report;
mod root;
mod tracker;

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::formats::Tables;
pub use follower::Follower;
pub use job::{Done, Job};
pub use pattern::Pattern;
pub use report::{Event, Origin, PeerPlace, Problem, Report};
pub use root::{FileRule, Root, Selection, anywhere};
pub use tracker::Tracker;

/// One reading of both clocks. Waiting goes by `instant`, so that a clock step does no harm.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub wall: SystemTime,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: SystemTime::now() }
    }

    pub fn unix_seconds(self) -> f64 {
        self.wall.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }

    /// How long ago a Unix time was; zero if it is yet to come.
    fn since(self, unix_seconds: f64) -> Duration {
        Duration::try_from_secs_f64(self.unix_seconds() - unix_seconds).unwrap_or_default()
    }
}

impl std::ops::AddAssign<Duration> for Now {
    fn add_assign(&mut self, passed: Duration) {
        self.instant += passed;
        self.wall += passed;
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub tables: &'static Tables,
    pub scan_interval: Duration,
    /// A file with more records than this is refused.
    pub max_records: usize,
    /// Whether somebody waits for the first scan and will not see a later one.
    pub reads_once: bool,
}

/// What a notification says about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    Written,
    /// Its writer closed it, or moved it into place.
    Closed,
    Changed,
}
