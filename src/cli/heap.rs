//! Gives freed memory back to the system.
//!
//! glibc keeps the pages that a burst of clients or files has used, in each thread's own arena. Left alone,
//! a process grows to the sum of the worst moments of all its threads.

use std::time::Duration;

/// Seldom enough that scrapes mostly find their pages still there.
const INTERVAL: Duration = Duration::from_secs(60);

pub async fn keep_trimmed() {
    loop {
        tokio::time::sleep(INTERVAL).await;
        // SAFETY: the call takes no pointer, and locks each arena as `free` does.
        #[cfg(target_env = "gnu")]
        let _ = unsafe { libc::malloc_trim(0) };
    }
}
