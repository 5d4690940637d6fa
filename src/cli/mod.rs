//! The command line, and the wiring of the other parts.

mod args;
mod check;
mod config;
mod dump;
mod heap;
mod manual;
mod node;
mod once;
mod pipeline;
mod plan;
mod quantities;
mod serve;
mod window;

use std::process::ExitCode;

use clap::Parser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use config::Config;
pub use pipeline::Pipeline;

use args::{Cli, Command};

/// The exit status when the job could not be done, or only in part.
const TROUBLE: u8 = 2;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let level = match cli.command {
        _ if cli.verbose => Level::DEBUG,
        // Its report says all that the log would.
        Command::Check(_) => Level::ERROR,
        _ => Level::INFO,
    };
    let log =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("rankwatch", level)).init();
    let result = match cli.command {
        Command::Serve(args) => serve::run(*args),
        Command::Dump(args) => dump::run(args),
        Command::Check(args) => check::run(args),
        Command::Window(action) => window::run(action),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man_page(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(TROUBLE)
    })
}
