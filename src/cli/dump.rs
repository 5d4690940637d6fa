//! `rankwatch dump`: the first scan of `serve`, printed.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use tracing::warn;

use super::args::Dump;
use super::plan::Plan;
use super::{TROUBLE, once};
use crate::export::{Dialect, Encoding, Exposition};
use crate::results::FileState;

pub fn run(args: Dump) -> Result<ExitCode> {
    let (pipeline, snapshot) = once::read(Plan::new(&args.paths, args.files, None)?)?;
    if pipeline.results.file_counts()[&FileState::Served] == 0 {
        warn!("no results found");
    }
    once::print(Exposition::new(Arc::new(snapshot), Vec::new(), Dialect::Prometheus, Encoding::Identity))?;
    Ok(if pipeline.results.is_incomplete() { ExitCode::from(TROUBLE) } else { ExitCode::SUCCESS })
}
