//! Runs rankwatch beside the tools it replaces, on the same made-up data, and prints the ratios.
//!
//! `cargo bench` runs every section; `cargo bench -- ingest scrape` only those named.

mod cases;
mod data;
mod formats;
mod idle;
mod ingest;
mod interfaces;
mod latency;
#[path = "../../examples/simulate/made_up.rs"]
mod made_up;
mod process;
mod scrape;
mod sensors;
mod traces;

use std::path::Path;

type Section = fn(&Path);

const SECTIONS: &[(&str, Section)] = &[
    ("ingest", ingest::run),
    ("scrape", scrape::run),
    ("latency", latency::run),
    ("sensors", sensors::run),
    ("formats", formats::run),
    ("traces", traces::run),
    ("interfaces", interfaces::run),
    ("idle", idle::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    for (name, run) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        println!("\n## {name}\n");
        run(tempfile::tempdir().unwrap().path());
    }
}

/// The value below which `share` of the samples lie.
fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples.into_iter().collect(), 0.5)
}
