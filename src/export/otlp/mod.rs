//! Pushes the same series that a scrape shows to an OTLP receiver.

mod batches;
mod client;
mod delivery;
mod grpc;
mod http;
mod series;
mod settings;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Handle;
use tracing::info;

pub use delivery::Tally;
pub use settings::Settings;

use super::current::Current;
use crate::vital;
use batches::Batches;
use client::Client;
use delivery::Delivery;
use series::State;

/// How often to look whether the first scan is read.
const READY_POLL: Duration = Duration::from_millis(50);

/// How long the last push, which ends every series, may hold up the exit.
const GRACE: Duration = Duration::from_secs(3);

pub struct Pusher {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl Pusher {
    /// Requests are made on a thread of their own, and only travel on `runtime`.
    pub fn start(settings: Settings, current: Arc<Current>, tally: Arc<Tally>, runtime: Handle) -> Result<Self> {
        let delivery = Delivery::new(Client::new(&settings)?, settings.retry_for, tally, runtime);
        info!("pushing OTLP to {} every {:?}", settings.destination(), settings.interval);
        let ((stop, told_to_stop), (has_stopped, stopped)) = (mpsc::channel(), mpsc::channel());
        vital::spawn("otlp", move || {
            keep_pushing(&settings, &current, &delivery, &told_to_stop);
            drop(has_stopped);
        })?;
        Ok(Self { stop, stopped })
    }

    pub fn stop(self) {
        drop(self.stop);
        let _ = self.stopped.recv_timeout(GRACE);
    }
}

fn keep_pushing(settings: &Settings, current: &Current, delivery: &Delivery, stop: &Receiver<()>) {
    let mut batches = Batches::new(&settings.resource);
    // What the receiver last heard of, so that it can be told which of those series have ended.
    let mut known = State::default();
    let mut push = |state: State| {
        let mut round = delivery.round();
        batches.send_all(&state, &known, &mut round);
        if round.finish() {
            known = state;
        }
    };
    let mut wait = Duration::ZERO;
    while stop.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        let Some(snapshot) = current.snapshot() else {
            wait = READY_POLL;
            continue;
        };
        let started = Instant::now();
        push(State { snapshot, live: current.live() });
        wait = settings.interval.saturating_sub(started.elapsed()).max(delivery.asked_to_wait()).max(READY_POLL);
    }
    push(State::default());
}
