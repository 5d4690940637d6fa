//! `rankwatch serve`: follows the paths and answers scrapes until it is told to stop.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use super::args::Serve;
use super::node::{Node, node_name};
use super::plan::Plan;
use super::{Pipeline, heap};
use crate::export::otlp::{self, Pusher, Tally};
use crate::export::{self, Access, Current};
use crate::metrics::process_samples;
use crate::results::FileState;
use crate::tail::{Event, Follower, Now};
use crate::vital;

/// After this long, what has been read so far is served.
const FIRST_SCAN_TIMEOUT: Duration = Duration::from_secs(60);

/// How often results are checked against `--max-age` when nothing else happens.
const TICK: Duration = Duration::from_secs(1);

/// Bounds how long a flood of changes can keep the first of them from being served.
const MAX_BATCH: usize = 4096;

/// A line in one of thousands of ranks' logs costs as much as a line in each. So after such an update, changes are
/// left to gather for some times as long.
const COSTLY_UPDATE: Duration = Duration::from_millis(4);
const REST_FACTOR: u32 = 4;

/// Enough for several scrapers, without a thread for each core of a large node.
const HTTP_THREADS: usize = 4;

pub fn run(args: Serve) -> Result<ExitCode> {
    let Plan { roots, settings, pipeline } = Plan::new(&args.paths, args.files, Some(args.scan_interval))?;
    let access = args.web_config_file.map(Access::watch).transpose()?.unwrap_or_default();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(HTTP_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (mut release, mut resume) = (signal(SignalKind::user_defined1())?, signal(SignalKind::user_defined2())?);
        let address = if args.listen.starts_with(':') { format!("0.0.0.0{}", args.listen) } else { args.listen };
        let listener = TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
        let instance = format!("{}:{}", node_name(&args.sensors), listener.local_addr()?.port());
        let push = otlp::Settings::read(args.otlp_endpoint, instance)?.map(|it| (it, Arc::<Tally>::default()));
        info!("listening on {}://{}", access.scheme(), listener.local_addr()?);

        let node = Node::start(args.sensors)?;
        let (sampled, awaited) = (node.clone(), node.clone());
        let tally = push.as_ref().map(|(_, tally)| tally.clone());
        let current = Arc::new(Current::new(move || {
            let pushes = tally.iter().flat_map(|tally| tally.samples());
            process_samples().into_iter().chain(sampled.iter().flat_map(Node::samples)).chain(pushes).collect()
        }));
        let start_pusher =
            |(settings, tally)| Pusher::start(settings, current.clone(), tally, runtime.handle().clone());
        let pusher = push.map(start_pusher).transpose()?;
        let events = Follower::start(roots, settings, !args.poll)?;
        let published = current.clone();
        vital::spawn("results", move || {
            awaited.inspect(|node| node.await_first_samples());
            publish(&events, pipeline, &published);
        })?;

        tokio::spawn(heap::keep_trimmed());

        let stop = async {
            loop {
                let is_released = tokio::select! {
                    _ = terminate.recv() => break,
                    _ = interrupt.recv() => break,
                    _ = release.recv() => true,
                    _ = resume.recv() => false,
                };
                node.iter().for_each(|node| node.release_nvml(is_released));
            }
            info!("stopping");
        };
        export::serve(listener, access, current, stop).await;
        node.inspect(|node| node.stop());
        pusher.into_iter().for_each(Pusher::stop);
        Ok(ExitCode::SUCCESS)
    });
    runtime.shutdown_background();
    served
}

fn publish(events: &Receiver<Event>, mut pipeline: Pipeline, current: &Current) {
    let deadline = Instant::now() + FIRST_SCAN_TIMEOUT;
    while !pipeline.has_first_scan {
        match events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(event) if Instant::now() < deadline => pipeline.take(event),
            late => {
                late.into_iter().for_each(|event| pipeline.take(event));
                warn!("the first scan takes over {} s; serving what is read so far", FIRST_SCAN_TIMEOUT.as_secs());
                break;
            }
        }
    }
    let update = |pipeline: &mut Pipeline| {
        let mut snapshot = pipeline.snapshot(Now::read());
        snapshot.samples.extend(pipeline.scan_samples());
        current.publish(snapshot);
    };
    update(&mut pipeline);
    info!("ready: serving {} file(s)", pipeline.results.file_counts()[&FileState::Served]);
    loop {
        let batch: Vec<_> = match events.recv_timeout(TICK) {
            Ok(first) => [first].into_iter().chain(events.try_iter()).take(MAX_BATCH).collect(),
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            // With no path to follow, nothing will ever change.
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let is_behind = batch.len() == MAX_BATCH;
        batch.into_iter().for_each(|event| pipeline.take(event));
        let began = Instant::now();
        update(&mut pipeline);
        if began.elapsed() > COSTLY_UPDATE && !is_behind {
            std::thread::sleep((began.elapsed() * REST_FACTOR).min(TICK));
        }
    }
}
