//! Runs the tracker's jobs on threads, with more threads whenever those are stuck in I/O.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::hints::{self, Notice};
use super::report::Event;
use super::tracker::{Tracker, Watch};
use super::{Now, Root, Settings};
use crate::vital;

/// More workers than this only wait for the tracker.
const MAX_USUAL_WORKERS: usize = 4;
const MAX_WORKERS: usize = 64;

/// Work that is due waits this long for a busy worker before it gets a new one.
const PATIENCE: Duration = Duration::from_millis(200);

/// Its threads last as long as the process: one that hangs in a mount cannot be joined.
pub struct Follower {
    state: Mutex<State>,
    wake: Condvar,
    usual_workers: usize,
}

struct State {
    tracker: Tracker,
    events: Sender<Event>,
    watches: Sender<Watch>,
    workers: usize,
    idle_workers: usize,
    last_start: Instant,
}

impl Follower {
    pub fn start(roots: Vec<Root>, settings: Settings, use_notifications: bool) -> io::Result<Receiver<Event>> {
        let (events, receiver) = mpsc::channel();
        let (watches, wanted) = mpsc::channel();
        let has_roots = !roots.is_empty();
        let now = Now::read();
        let tracker = Tracker::new(roots, settings, now);
        let state = State { tracker, events, watches, workers: 0, idle_workers: 0, last_start: now.instant };
        let usual_workers = thread::available_parallelism().map_or(1, usize::from).min(MAX_USUAL_WORKERS);
        let follower = Arc::new(Self { state: Mutex::new(state), wake: Condvar::new(), usual_workers });
        follower.lock().pass_on();
        if has_roots {
            (0..usual_workers).for_each(|_| follower.add_worker(&mut follower.lock()));
            if use_notifications {
                let follower = follower.clone();
                vital::spawn("watch", move || hints::watch(&wanted, move |notice| follower.notice(notice)))?;
            }
            vital::spawn("supervise", move || follower.supervise())?;
        }
        Ok(receiver)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_worker(self: &Arc<Self>, state: &mut State) {
        let follower = self.clone();
        if vital::spawn("tail", move || follower.work()).is_ok() {
            state.workers += 1;
        }
    }

    fn work(&self) {
        let mut state = self.lock();
        loop {
            let now = Now::read();
            if let Some(job) = state.tracker.start(now) {
                state.last_start = now.instant;
                // An idle worker may sleep past what is due next, which this one can no longer take.
                if state.idle_workers > 0 && state.tracker.next_due().is_some() {
                    self.wake.notify_one();
                }
                drop(state);
                let done = job.run(now);
                state = self.lock();
                state.tracker.finish(done, Now::read());
                state.pass_on();
            } else if state.idle_workers >= self.usual_workers {
                state.workers -= 1;
                return self.wake.notify_one();
            } else {
                let wait = state.tracker.next_due().map_or(Duration::MAX, |due| due - now.instant);
                state.idle_workers += 1;
                state = self.wake.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
                state.idle_workers -= 1;
            }
        }
    }

    fn supervise(self: Arc<Self>) {
        loop {
            thread::sleep(PATIENCE);
            let (mut state, now) = (self.lock(), Now::read());
            state.tracker.find_hung(now);
            state.pass_on();
            let has_work = state.tracker.next_due().is_some_and(|due| due <= now.instant);
            let is_stalled = state.idle_workers == 0 && now.instant >= state.last_start + PATIENCE;
            if has_work && is_stalled && state.workers < MAX_WORKERS {
                self.add_worker(&mut state);
            }
        }
    }

    fn notice(&self, notice: Notice<'_>) {
        let (mut state, now) = (self.lock(), Now::read());
        let due_before = state.tracker.next_due();
        match notice {
            Notice::Hint(path, hint) => state.tracker.hint(path, hint, now),
            Notice::Missed(folder) => state.tracker.distrust(folder, now),
        }
        state.pass_on();
        if state.tracker.next_due() != due_before {
            self.wake.notify_one();
        }
    }
}

impl State {
    /// A closed channel is no error: nobody listens for watches under `--poll`, or for events at exit.
    fn pass_on(&mut self) {
        self.tracker.take_events().into_iter().for_each(|event| drop(self.events.send(event)));
        self.tracker.take_watches().into_iter().for_each(|watch| drop(self.watches.send(watch)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::Tables;
    use crate::tail::{Pattern, Problem};

    #[test]
    fn a_parser_that_panics_costs_its_file_until_that_changes() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let good = "optimization_config,rank_id,peak_memory_mb\na,0,1\n";
        // More of them than there are workers, each of which must live on.
        (0..8).for_each(|number| write(&format!("bad{number}"), "parser_panics\n1\n"));
        write("good", good);
        let root = Root::new(folder.path(), Pattern::plain(folder.path()), &Arc::default()).unwrap();
        let scan_interval = Duration::from_millis(10);
        let settings = Settings { tables: Tables::with(&[]), scan_interval, max_records: 10, reads_once: false };
        let events = Follower::start(vec![root], settings, false).unwrap();

        let mut files = std::collections::BTreeMap::new();
        let mut await_counts = |failed: usize, served: usize| loop {
            let Event::Report(report) = events.recv_timeout(Duration::from_secs(60)).unwrap() else { continue };
            let has_results = report.content.is_some_and(|content| content.has_results());
            files.insert(report.origin.path.clone(), (report.problem, has_results));
            let count = |state| files.values().filter(|known| **known == state).count();
            if (count((Some(Problem::ParserFailed), false)), count((None, true))) == (failed, served) {
                break;
            }
        };
        await_counts(8, 1);
        write("bad3", good);
        await_counts(7, 2);
    }
}
