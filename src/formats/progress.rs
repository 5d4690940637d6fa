//! One job's or one rank's progress lines: the latest, and the pace of all.

use jiff::civil::DateTime;

use crate::formats::pace::Pacer;
use crate::formats::time;
use crate::record::{Progress, Reading, Record, UnixSeconds};

#[derive(Clone, Default)]
pub struct ProgressLines {
    pub latest: Option<Progress>,
    stamp: Option<DateTime>,
    /// That of the latest line, or of a start since.
    alive: Option<DateTime>,
    seconds_between_lines: Reading,
    pacer: Pacer,
}

/// How a line stands to the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Advance {
    Forward,
    /// Another rank, or another logger, printed the same step.
    Same,
    /// The counter went back: the job has started again.
    Restart,
}

impl ProgressLines {
    pub fn add(&mut self, mut line: Progress, stamp: Option<DateTime>, batch_size: Option<u64>) -> Advance {
        let previous = self.latest.take();
        let steps = previous.as_ref().and_then(|previous| Some(line.iteration? as f64 - previous.iteration? as f64));
        let advance = match steps {
            Some(0.0) => Advance::Same,
            Some(..0.0) => Advance::Restart,
            _ => Advance::Forward,
        };
        match advance {
            // Only the last pipeline stage knows the loss.
            Advance::Same => line.loss = line.loss.or(previous.map(|previous| previous.loss).unwrap_or_default()),
            Advance::Restart => self.pacer.restart(),
            Advance::Forward => {
                let by_clock = self.alive.zip(stamp).map(|(from, to)| time::seconds_between(from, to));
                let by_steps = steps.zip(line.step_seconds.get()).map(|(steps, seconds)| steps * seconds);
                self.seconds_between_lines = by_steps.or(by_clock).into();
            }
        }
        if advance != Advance::Same {
            self.pacer.add(line.step_seconds, line.tokens_per_second, batch_size);
        }
        (self.latest, self.stamp, self.alive) = (Some(line), stamp, stamp);
        advance
    }

    /// Whether the line is that of a writer who is a step behind. No job starts again this quickly.
    pub fn is_late(&self, line: &Progress, stamp: Option<DateTime>) -> bool {
        let is_soon = self.stamp.zip(stamp).is_some_and(|(from, to)| time::seconds_between(from, to).abs() < 10.0);
        is_soon && self.pacer.has_lines() && self.latest.as_ref().is_some_and(|it| line.iteration < it.iteration)
    }

    /// The job says that it starts. It warms up again although its steps may go on rising, and is due to progress.
    pub fn start(&mut self, stamp: Option<DateTime>) {
        self.pacer.restart();
        self.alive = stamp;
        self.latest.iter_mut().for_each(|progress| progress.has_ended = false);
    }

    pub fn measured(&self) -> Option<UnixSeconds> {
        self.stamp.and_then(time::local_time)
    }

    pub fn record(&self) -> Option<Progress> {
        let (time, pace) = (self.alive.and_then(time::local_time), self.pacer.pace(self.seconds_between_lines));
        Some(Progress { time, pace, ..self.latest.clone()? })
    }
}

impl From<Progress> for Record {
    fn from(progress: Progress) -> Self {
        Self::Progress(Box::new(progress))
    }
}
