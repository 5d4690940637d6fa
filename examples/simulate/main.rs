//! The simulator's command line.

mod cluster;
mod made_up;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;

use cluster::Cluster;

/// Shows that a folder's files are the simulator's own.
const MARKER: &str = ".simulated";

/// Writes the result files of a made-up cluster, and keeps its training job running.
#[derive(Parser)]
struct Args {
    /// A new or empty folder, or one from an earlier run
    dir: PathBuf,

    /// A multiple of 8, from 16
    #[arg(long, default_value_t = 32)]
    ranks: usize,

    /// At least 4
    #[arg(long, default_value_t = 8)]
    nodes: usize,

    /// Write the files and exit; the job then looks stalled
    #[arg(long)]
    once: bool,
}

fn main() -> Result<()> {
    let Args { dir, ranks, nodes, once } = Args::parse();
    ensure!(ranks >= 16 && ranks.is_multiple_of(8), "--ranks must be a multiple of 8, and at least 16");
    ensure!(nodes >= 4, "--nodes must be at least 4, for a slow one to stand out");
    let root = std::path::absolute(dir)?;
    claim(&root)?;
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let command = format!("rankwatch serve {} {}", quoted(&root), quoted(&root.join("node-check/{peer}.log")));
    let cluster = Cluster::new(root, ranks, nodes);
    cluster.write_all()?;
    eprintln!("Planted: {}.", cluster.planted());
    println!("{command}");
    if !once {
        eprintln!("Training until Ctrl-C.");
        cluster.train()?;
    }
    Ok(())
}

fn claim(root: &Path) -> Result<()> {
    fs::create_dir_all(root)?;
    let is_free = root.join(MARKER).exists() || fs::read_dir(root)?.next().is_none();
    ensure!(is_free, "{} holds other files, which made-up results must not mix with", root.display());
    fs::write(root.join(MARKER), "")?;
    // An earlier run may have had more nodes.
    for (folder, start) in [("node-check", "toy"), ("nightly", "all_")] {
        let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
        let mut own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
        own.try_for_each(|entry| fs::remove_file(entry.path()))?;
    }
    Ok(())
}
