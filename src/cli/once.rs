//! The first scan of `serve` and no more, for the commands that read once.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::Pipeline;
use super::plan::Plan;
use crate::export::Snapshot;
use crate::tail::{Event, Follower, Now};

/// A read that ends sooner shows no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(700);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// The pipeline is never freed: for a million records that takes longer than leaving it to the exit.
pub fn read(Plan { roots, settings, pipeline }: Plan) -> Result<(&'static Pipeline, Snapshot)> {
    let pipeline = Box::leak(Box::new(pipeline));
    read_first_scan(&Follower::start(roots, settings, false)?)?.into_iter().for_each(|event| pipeline.take(event));
    let snapshot = pipeline.snapshot(Now::read());
    Ok((pipeline, snapshot))
}

/// Ends quietly if the reader has gone.
pub fn print(mut parts: impl Iterator<Item = Vec<u8>>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match parts.try_for_each(|part| stdout.write_all(&part)).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Events are only gathered here, so that the log does not write over the progress line.
fn read_first_scan(receiver: &Receiver<Event>) -> Result<Vec<Event>> {
    let progress = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {msg} {elapsed}")?);
    let (mut events, mut files, mut rows) = (Vec::new(), 0, 0);
    let mut next_draw = PROGRESS_AFTER;
    loop {
        match receiver.recv_timeout(PROGRESS_EVERY) {
            Ok(Event::FirstScanEnded) => break,
            Ok(event) => {
                if let Event::Report(report) = &event {
                    (files, rows) = (files + 1, rows + report.content.as_ref().map_or(0, |content| content.rows));
                }
                events.push(event);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("reading stopped early"),
        }
        if progress.elapsed() >= next_draw {
            next_draw = progress.elapsed() + PROGRESS_EVERY;
            progress.set_message(format!("reading: {} files, {} rows so far,", HumanCount(files), HumanCount(rows)));
            progress.tick();
        }
    }
    progress.finish_and_clear();
    Ok(events)
}
