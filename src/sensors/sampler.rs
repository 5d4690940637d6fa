//! The threads that run probes: their pace, and what happens when one fails.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tracing::warn;

use super::board::Board;
use super::measure::{DeviceId, Measures};
use super::retry::Retry;
use super::{PERIOD, Settings};
use crate::vital;

const SEARCH_INTERVAL: Duration = Duration::from_secs(5);
const RELEASED_INTERVAL: Duration = Duration::from_millis(500);

/// A late sample is made up for only gradually: a rate over a short span is noisy.
const MIN_SPACING: Duration = Duration::from_millis(90);

pub enum Failure {
    /// There is no such hardware, or it offers nothing to read. That is no fault.
    Absent,
    Broken(String),
    /// The user wants the device left alone for now.
    Released,
    Stopping,
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        use rustix::io::Errno;
        let is_unsupported =
            matches!(Errno::from_io_error(&error), Some(Errno::INVAL | Errno::OPNOTSUPP | Errno::PERM));
        match error.kind() {
            std::io::ErrorKind::NotFound | std::io::ErrorKind::Unsupported => Self::Absent,
            _ if is_unsupported => Self::Absent,
            _ => Self::Broken(error.to_string()),
        }
    }
}

/// A probe samples in a loop, and returns only when it cannot go on.
pub type Ended = Result<Infallible, Failure>;

#[derive(Clone)]
pub struct Launcher {
    pub board: Arc<Board>,
    pub settings: Arc<Settings>,
}

impl Launcher {
    /// Runs the probe for good, unless one of that name runs already. After a failure it is called again.
    pub fn sample(&self, name: DeviceId, mut probe: impl FnMut(&mut Sampler) -> Ended + Send + 'static) {
        self.keep_running(name, move |sampler| probe(sampler).map(drop));
    }

    /// Looks for devices again and again, since they can come late.
    pub fn search(&self, sensor: &'static str, mut find: impl FnMut(&Self) -> Result<(), Failure> + Send + 'static) {
        let launcher = self.clone();
        self.keep_running(DeviceId::whole(sensor), move |_| find(&launcher));
    }

    fn keep_running(&self, name: DeviceId, mut work: impl FnMut(&mut Sampler) -> Result<(), Failure> + Send + 'static) {
        let name = Arc::new(name);
        if !self.board.enrol(&name) {
            return;
        }
        let (board, now) = (self.board.clone(), Instant::now());
        let mut sampler =
            Sampler { board, name: name.clone(), due: now, started: now, retry: Retry::default(), is_broken: false };
        let run = move || {
            while sampler.board.begin(&sampler.name, Instant::now()) {
                let result = work(&mut sampler);
                sampler.rest_after(result);
            }
        };
        if let Err(error) = vital::spawn(name.sensor, run) {
            warn!("{name}: cannot start its thread: {error}");
            self.board.detach(&name, true);
        }
    }
}

pub struct Sampler {
    board: Arc<Board>,
    name: Arc<DeviceId>,
    due: Instant,
    started: Instant,
    retry: Retry,
    is_broken: bool,
}

impl Sampler {
    /// Sleeps until the next sample is due.
    pub fn wait(&mut self) -> Result<Instant, Failure> {
        sleep(self.due.saturating_duration_since(Instant::now()));
        self.started = Instant::now();
        self.due = (self.due + PERIOD).max(self.started + MIN_SPACING);
        self.board.begin(&self.name, self.started).then_some(self.started).ok_or(Failure::Stopping)
    }

    /// For a device that must not be read sooner.
    pub fn not_before(&mut self, earliest: Instant) {
        self.due = self.due.max(earliest);
    }

    pub fn post(&mut self, readings: &[(Arc<DeviceId>, Measures)]) {
        (self.retry, self.is_broken) = (Retry::default(), false);
        self.board.post(&self.name, readings, self.started..Instant::now());
    }

    fn rest_after(&mut self, result: Result<(), Failure>) {
        let was_broken = std::mem::replace(&mut self.is_broken, matches!(result, Err(Failure::Broken(_))));
        self.board.detach(&self.name, self.is_broken);
        if let (Err(Failure::Broken(cause)), false) = (&result, was_broken) {
            warn!("{}: {cause}", self.name);
        }
        let now = Instant::now();
        let pause = match result {
            Ok(()) => SEARCH_INTERVAL,
            Err(Failure::Released) => RELEASED_INTERVAL,
            Err(_) => return sleep(self.retry.fail(now) - now),
        };
        self.retry = Retry::default();
        sleep(pause);
    }
}
