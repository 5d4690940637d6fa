//! One piece of I/O that the tracker wants done. It may block for ever.

use std::cell::RefCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::file::{Context, FileState};
use super::folder::{Listing, Place, Scope};
use super::queue::NodeId;
use super::{Hint, Now, Settings};
use crate::record::Facts;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 << 10]);
}

/// Counts a job's steps, so that a slow job is not taken for a hung one.
#[derive(Debug, Default)]
pub struct Pulse(AtomicU64);

impl Pulse {
    pub fn beat(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn beats(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct Job {
    pub(super) node: NodeId,
    pub(super) path: Arc<Path>,
    pub(super) pulse: Arc<Pulse>,
    pub(super) work: Work,
}

pub(super) enum Work {
    List(Place, Scope),
    Read { state: Box<FileState>, facts: Arc<Facts>, settings: Settings, hint: Option<Hint> },
}

pub struct Done {
    pub(super) node: NodeId,
    pub(super) outcome: Outcome,
}

pub(super) enum Outcome {
    Listed(io::Result<Listing>),
    Read(Box<FileState>, Result<(), Failure>),
}

pub(super) enum Failure {
    Gone,
    /// The file itself is closed to us, so what was read of it no longer counts.
    Forbidden(io::Error),
    /// The way to the file failed, which says nothing about the file.
    Unreachable(io::Error),
    Panicked,
}

impl Job {
    /// The file or folder that the job touches.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn run(self, now: Now) -> Done {
        let outcome = match self.work {
            Work::List(place, scope) => Outcome::Listed(place.list(scope, &self.pulse)),
            Work::Read { mut state, facts, settings, hint } => {
                let context = Context { path: &self.path, facts: &facts, settings, hint, now, pulse: &self.pulse };
                let look = || BUFFER.with_borrow_mut(|buffer| state.look(&context, buffer));
                let result = match catch_unwind(AssertUnwindSafe(look)) {
                    Ok(result) => result.map_err(|error| Failure::of(error, &self.path)),
                    Err(_) => Err(Failure::Panicked),
                };
                Outcome::Read(state, result)
            }
        };
        Done { node: self.node, outcome }
    }
}

impl Failure {
    fn of(error: io::Error, path: &Path) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Gone,
            io::ErrorKind::PermissionDenied if path.symlink_metadata().is_ok() => Self::Forbidden(error),
            _ => Self::Unreachable(error),
        }
    }
}
