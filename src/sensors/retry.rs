//! Ways to read less often than on every sample.

use std::time::{Duration, Instant};

use super::PERIOD;
use super::measure::Measures;

const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// Backs off from something that fails: a refused read can write to the kernel log every time.
#[derive(Clone, Copy, Default)]
pub struct Retry {
    /// When the failures began, and when to try again.
    failing: Option<(Instant, Instant)>,
}

impl Retry {
    /// Nothing while backing off.
    pub fn attempt<T, E>(&mut self, now: Instant, read: impl FnOnce() -> Result<T, E>) -> Option<Result<T, E>> {
        if self.failing.is_some_and(|(_, again)| now < again) {
            return None;
        }
        let result = read();
        match result {
            Ok(_) => self.failing = None,
            Err(_) => drop(self.fail(now)),
        }
        Some(result)
    }

    /// Returns when to try again. The wait is half the time it has failed, so a blip costs little.
    pub fn fail(&mut self, now: Instant) -> Instant {
        let since = self.failing.map_or(now, |(since, _)| since);
        let again = now + ((now - since) / 2).clamp(PERIOD / 2, MAX_BACKOFF);
        self.failing = Some((since, again));
        again
    }
}

/// Measures that change slowly or cost much, read at their own interval and repeated in between.
pub struct Slow {
    interval: Duration,
    next: Option<Instant>,
    measures: Measures,
}

impl Slow {
    pub fn every(seconds: u64) -> Self {
        Self { interval: Duration::from_secs(seconds), next: None, measures: Measures::default() }
    }

    pub fn get(&mut self, now: Instant, read: impl FnOnce(&mut Measures)) -> &Measures {
        if self.next.is_none_or(|next| next <= now) {
            self.next = Some(now + self.interval);
            self.measures.0.clear();
            read(&mut self.measures);
        }
        &self.measures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_failure_costs_few_reads_and_ends_within_a_minute() {
        let (mut retry, start) = (Retry::default(), Instant::now());
        let mut attempt = |tick, result: Result<(), ()>| retry.attempt(start + PERIOD * tick, || result).is_some();
        assert!((0..36_000).filter(|&tick| attempt(tick, Err(()))).count() < 80);
        let recovered = (36_000..).find(|&tick| attempt(tick, Ok(()))).unwrap();
        assert!(recovered <= 36_600 && attempt(recovered + 1, Ok(())));
    }
}
