//! This node's side of windows: what each has gathered so far. The clerk does the I/O.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::clerk::Clerk;
use super::history::History;
use super::marks::{Seat, WindowId};
use super::tally::Tally;
use super::{Millis, now};
use crate::record::{Text, Window};
use crate::sensors::{Board, PERIOD, Sum};
use crate::vital;

const POLL: Duration = Duration::from_millis(400);

/// A folder that has not answered for this long counts as down.
const HUNG_AFTER: Duration = Duration::from_secs(10);

/// A younger window has too few samples to show a rate.
const MIN_LIVE_AGE: Millis = 500;

pub struct Status {
    pub open: Vec<Window>,
    pub is_folder_up: bool,
    /// Finished windows that could not be stored yet.
    pub unstored: usize,
}

pub struct Recorder {
    board: Arc<Board>,
    /// Never locked during I/O.
    state: Mutex<State>,
    /// Asks the clerk for a last round, and takes a way to say that it is done.
    stop: Sender<Sender<()>>,
}

#[derive(Default)]
pub(super) struct State {
    history: History,
    pub windows: BTreeMap<WindowId, Recording>,
    pub last_good_round: Option<Instant>,
}

pub(super) struct Recording {
    pub seat: Seat,
    /// What earlier processes had gathered.
    pub carried: Tally,
    /// The running sums at the start, once that time has come.
    pub base: Option<Vec<Sum>>,
    pub end: Option<Millis>,
    pub finished: Option<Tally>,
}

impl Recorder {
    pub fn start(path: PathBuf, node: Text, board: Arc<Board>) -> Result<Arc<Self>> {
        let (stop, stopping) = mpsc::channel::<Sender<()>>();
        let recorder = Arc::new(Self { board, state: Mutex::default(), stop });
        let mut clerk = Clerk::new(recorder.clone(), path, node);
        let historian = recorder.clone();
        // On its own thread, so that history goes on while the folder hangs.
        vital::spawn("history", move || {
            loop {
                let sums = historian.board.sums();
                historian.lock().history.push(now(), sums);
                std::thread::sleep(PERIOD);
            }
        })?;
        vital::spawn("windows", move || {
            loop {
                clerk.round(false);
                if let done @ (Ok(_) | Err(RecvTimeoutError::Disconnected)) = stopping.recv_timeout(POLL) {
                    clerk.round(true);
                    return drop(done);
                }
            }
        })?;
        Ok(recorder)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Saves what can be saved, without waiting long for a folder that hangs.
    pub fn stop(&self) {
        let (done, ended) = mpsc::channel();
        let sums = self.board.sums();
        self.lock().history.push(now(), sums);
        if self.stop.send(done).is_ok() {
            let _ = ended.recv_timeout(Duration::from_secs(2));
        }
    }

    pub fn status(&self) -> Status {
        let (now, tallies) = (now(), self.tallies());
        let state = self.lock();
        // Should two windows of one name be open, the later stands for it.
        let mut open = BTreeMap::new();
        for (id, tally) in tallies.iter().filter(|(id, _)| id.start + MIN_LIVE_AGE <= now) {
            if let Some(recording) = state.windows.get(id).filter(|recording| recording.end.is_none()) {
                open.insert(&id.name, tally.window(id, &recording.seat, now));
            }
        }
        Status {
            open: open.into_values().collect(),
            is_folder_up: state.last_good_round.is_some_and(|round| round.elapsed() < HUNG_AFTER),
            unstored: state.windows.values().filter(|recording| recording.finished.is_some()).count(),
        }
    }

    /// What each window that has begun has gathered so far.
    pub(super) fn tallies(&self) -> Vec<(WindowId, Tally)> {
        let mut state = self.lock();
        let State { history, windows, .. } = &mut *state;
        let (sums, tracks) = (self.board.sums(), self.board.tracks());
        let tally = |(id, recording): (&WindowId, &mut Recording)| {
            recording.base = recording.base.take().or_else(|| history.at(id.start));
            let until = |sums: &[Sum]| Some(recording.carried.and(&tracks, recording.base.as_ref()?, sums));
            let finished = recording.finished.clone().or_else(|| until(&history.at(recording.end?)?));
            let tally = finished.clone().or_else(|| until(&sums))?;
            recording.finished = finished;
            Some((id.clone(), tally))
        };
        windows.iter_mut().filter_map(tally).collect()
    }
}
