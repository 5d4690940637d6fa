//! The parts of the `rankwatch` program, as a library for its tests and benchmarks.
//!
//! Each part uses only those before it: `record`, `formats`, `tail`, `sensors`, `windows`,
//! `results`, `findings`, `metrics`, `export`, `cli`.

pub mod cli;
pub mod export;
pub mod findings;
pub mod formats;
pub mod metrics;
pub mod record;
pub mod results;
pub mod sensors;
mod settings_file;
pub mod tail;
mod vital;
pub mod windows;
