//! Threads without which the process would go on serving stale numbers.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work` on its own thread. A panic there ends the process, so that it is restarted.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let guarded = || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort());
    std::thread::Builder::new().name(name.into()).spawn(guarded).map(drop)
}
