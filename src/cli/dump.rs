//! `rankwatch dump`: the first scan of `serve`, printed.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tracing::warn;

use super::args::Dump;
use super::{Pipeline, TROUBLE};
use crate::export::{Dialect, Encoding, Exposition};
use crate::results::FileState;
use crate::tail::{Event, Follower, Now};

/// A read that ends sooner shows no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(700);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// Long enough that no poll comes before the first scan ends.
const NO_POLLING: Duration = Duration::from_secs(86_400);

pub fn run(args: Dump) -> Result<ExitCode> {
    let events = Follower::start(args.files.roots(&args.paths)?, args.files.settings(NO_POLLING, true), false)?;
    let mut pipeline = Pipeline::new(args.files.policy());
    read_first_scan(&events)?.into_iter().for_each(|event| pipeline.take(event));
    let snapshot = Arc::new(pipeline.snapshot(Now::read()));
    if pipeline.results.file_counts()[&FileState::Served] == 0 {
        warn!("no results found");
    }

    let mut stdout = io::stdout().lock();
    let mut parts = Exposition::new(snapshot.clone(), Vec::new(), Dialect::Prometheus, Encoding::Identity);
    match parts.try_for_each(|part| stdout.write_all(&part)).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(ExitCode::SUCCESS),
        written => written.context("cannot write the output")?,
    }
    let is_incomplete = pipeline.results.is_incomplete();
    // Freeing a million records takes longer than leaving that to the exit.
    std::mem::forget((pipeline, snapshot));
    Ok(if is_incomplete { ExitCode::from(TROUBLE) } else { ExitCode::SUCCESS })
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
