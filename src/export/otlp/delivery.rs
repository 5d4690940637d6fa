//! Gets requests to the receiver, a few at a time and with retries, and counts what became of them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::client::{Answer, Client};
use crate::metrics::{Metric, Sample};

/// Hides the round trip to a far receiver, and bounds what a slow one can cost.
const MAX_IN_FLIGHT: usize = 4;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(8);

/// A mistaken `Retry-After` must not silence the exporter for good.
const MAX_ASKED_WAIT: Duration = Duration::from_secs(900);

#[derive(Default)]
pub struct Tally {
    sent: AtomicU64,
    rejected: AtomicU64,
    dropped: AtomicU64,
    failed_requests: AtomicU64,
    /// Unix time, or 0 before the first.
    last_success: AtomicI64,
}

impl Tally {
    pub fn samples(&self) -> Vec<Sample> {
        let outcomes = [("sent", &self.sent), ("rejected", &self.rejected), ("dropped", &self.dropped)];
        let points = |(name, count): (_, &AtomicU64)| {
            Sample::new(Metric::OtlpPoints, count.load(Relaxed) as f64).with("outcome", name)
        };
        let mut samples = outcomes.map(points).to_vec();
        samples.push(Sample::new(Metric::OtlpFailures, self.failed_requests.load(Relaxed) as f64));
        let last_success = Some(self.last_success.load(Relaxed)).filter(|&time| time > 0);
        samples.extend(last_success.map(|time| Sample::new(Metric::OtlpLastSuccess, time as f64)));
        samples
    }
}

pub struct Delivery {
    courier: Arc<Courier>,
    runtime: Handle,
    /// What the log last told of. A long outage takes two lines.
    last_trouble: Cell<Option<Trouble>>,
}

struct Courier {
    client: Client,
    retry_for: Duration,
    tally: Arc<Tally>,
    /// Until when the receiver has asked to be left alone.
    not_before: Mutex<Instant>,
}

/// What became of one request.
#[derive(Default)]
struct Fate {
    /// Whether the receiver stored any of it.
    arrived: bool,
    trouble: Option<(Trouble, String)>,
}

/// From the least to the most grave.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Warned,
    Rejected,
    Refused,
    Unreachable,
}

impl Fate {
    fn lost(trouble: Trouble, complaint: String) -> Self {
        Self { arrived: false, trouble: Some((trouble, complaint)) }
    }
}

impl Delivery {
    pub fn new(client: Client, retry_for: Duration, tally: Arc<Tally>, runtime: Handle) -> Self {
        let courier = Arc::new(Courier { client, retry_for, tally, not_before: Mutex::new(Instant::now()) });
        Self { courier, runtime, last_trouble: Cell::new(None) }
    }

    pub fn round(&self) -> Round<'_> {
        Round { delivery: self, in_flight: JoinSet::new(), fate: Fate::default(), dropped: 0 }
    }

    pub fn asked_to_wait(&self) -> Duration {
        self.courier.asked_to_wait()
    }
}

/// The requests of one push.
pub struct Round<'a> {
    delivery: &'a Delivery,
    in_flight: JoinSet<Fate>,
    fate: Fate,
    dropped: u64,
}

impl Round<'_> {
    /// Once a request has run out of retries, the next push's fresher values are worth more than these.
    pub fn has_given_up(&self) -> bool {
        matches!(self.fate.trouble, Some((Trouble::Unreachable, _)))
    }

    pub fn drop_point(&mut self) {
        self.dropped += 1;
    }

    pub fn send(&mut self, message: &[u8], points: u64) {
        let courier = self.delivery.courier.clone();
        let body = courier.client.pack(message);
        self.await_fewer_than(MAX_IN_FLIGHT);
        if self.has_given_up() {
            self.dropped += points;
        } else {
            self.in_flight.spawn_on(async move { courier.deliver(body, points).await }, &self.delivery.runtime);
        }
    }

    /// Returns whether the receiver has heard the push to its end.
    pub fn finish(mut self) -> bool {
        self.await_fewer_than(1);
        let tally = &self.delivery.courier.tally;
        tally.dropped.fetch_add(self.dropped, Relaxed);
        let trouble = self.fate.trouble.as_ref().map(|(trouble, _)| *trouble);
        if trouble <= Some(Trouble::Warned) {
            tally.last_success.store(jiff::Timestamp::now().as_second(), Relaxed);
        }
        match self.fate.trouble {
            _ if self.delivery.last_trouble.replace(trouble) == trouble => {}
            Some((_, complaint)) => warn!("OTLP: {complaint}"),
            None => info!("OTLP: the receiver takes everything again"),
        }
        self.fate.arrived && trouble != Some(Trouble::Unreachable)
    }

    fn await_fewer_than(&mut self, count: usize) {
        while self.in_flight.len() >= count {
            let ended = self.delivery.runtime.block_on(self.in_flight.join_next());
            let broke_off = || Fate::lost(Trouble::Unreachable, "a request broke off".into());
            let fate = ended.and_then(Result::ok).unwrap_or_else(broke_off);
            self.fate.arrived |= fate.arrived;
            self.fate.trouble = self.fate.trouble.take().max(fate.trouble);
        }
    }
}

impl Courier {
    fn asked_to_wait(&self) -> Duration {
        self.not_before.lock().unwrap_or_else(PoisonError::into_inner).saturating_duration_since(Instant::now())
    }

    async fn deliver(&self, body: Bytes, points: u64) -> Fate {
        let (deadline, tally) = (Instant::now() + self.retry_for, &self.tally);
        let (mut backoff, mut wait) = (FIRST_BACKOFF, self.asked_to_wait());
        let mut cause = "the receiver asked for a pause".to_owned();
        while Instant::now() + wait <= deadline {
            tokio::time::sleep(wait).await;
            match self.client.send(body.clone()).await {
                Answer::Taken { rejected, message } => {
                    let rejected = rejected.min(points);
                    tally.sent.fetch_add(points - rejected, Relaxed);
                    tally.rejected.fetch_add(rejected, Relaxed);
                    let trouble = match rejected {
                        0 if message.is_empty() => None,
                        0 => Some((Trouble::Warned, format!("the receiver warns: {message}"))),
                        _ => Some((Trouble::Rejected, format!("the receiver rejected {rejected} points: {message}"))),
                    };
                    return Fate { arrived: true, trouble };
                }
                Answer::Refused(cause) => {
                    tally.failed_requests.fetch_add(1, Relaxed);
                    tally.rejected.fetch_add(points, Relaxed);
                    return Fate::lost(Trouble::Refused, format!("the receiver refused a request: {cause}"));
                }
                Answer::TryAgain { cause: latest, after } => {
                    tally.failed_requests.fetch_add(1, Relaxed);
                    let until = Instant::now() + after.unwrap_or_default().min(MAX_ASKED_WAIT);
                    let mut not_before = self.not_before.lock().unwrap_or_else(PoisonError::into_inner);
                    (*not_before, cause) = (until.max(*not_before), latest);
                }
            }
            // Jitter keeps the nodes of a cluster from coming back all at once.
            wait = backoff.mul_f64(0.5 + fastrand::f64()).max(self.asked_to_wait());
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
        tally.dropped.fetch_add(points, Relaxed);
        Fate::lost(Trouble::Unreachable, format!("cannot deliver: {cause}"))
    }
}
