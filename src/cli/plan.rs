//! The paths, the flags and the config, checked and made into what reads the files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use globset::GlobSet;

use super::Pipeline;
use super::args::{DEFAULT_MAX_SERIES, Files};
use super::config::Config;
use crate::formats::Tables;
use crate::metrics::{count_series, declare_user_gauges, is_reserved_label};
use crate::record::Facts;
use crate::results::Policy;
use crate::tail::{Pattern, Root, Selection, Settings, anywhere};

pub struct Plan {
    pub roots: Vec<Root>,
    pub settings: Settings,
    pub pipeline: Pipeline,
}

impl Plan {
    /// Without a scan interval, the files are read once.
    pub fn new(paths: &[PathBuf], files: Files, scan_interval: Option<Duration>) -> Result<Self> {
        let Files { config, exclude, baseline, max_age, max_series } = files;
        let Config { rules, tables, gauges, thresholds, silence } =
            config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        declare_user_gauges(gauges);
        let excludes = exclude.iter().map(|glob| anywhere(glob).with_context(|| format!("--exclude {glob}")));
        let selection = Arc::new(Selection { excludes: GlobSet::new(excludes.collect::<Result<Vec<_>>>()?)?, rules });
        let root =
            |path: &Path| Root::new(path, pattern(path).with_context(|| path.display().to_string())?, &selection);
        let mut roots = paths.iter().map(|path| root(path)).collect::<Result<Vec<_>>>()?;
        let has_runs = roots.iter().any(|root| root.has_capture("run"));
        let may_be_run = |path: &&Path| {
            has_runs && path.components().count() == 1 && !Pattern::has_wildcards(path) && !path.exists()
        };
        for path in baseline.iter().map(Path::new).filter(|path| !may_be_run(path)) {
            let mut root = root(path)?;
            root.is_baseline = true;
            roots.push(root);
        }
        let settings = Settings {
            tables: Tables::with(&tables),
            // Long enough that no poll comes before the first scan ends.
            scan_interval: scan_interval.unwrap_or(Duration::from_secs(86_400)),
            // Earlier runs in a file are records but not series, so a low limit must not refuse the file.
            max_records: max_series.max(DEFAULT_MAX_SERIES),
            reads_once: scan_interval.is_none(),
        };
        let policy = Policy { max_age, max_series, silence, baselines: baseline, count_series };
        Ok(Self { roots, settings, pipeline: Pipeline::new(policy, thresholds) })
    }
}

fn pattern(path: &Path) -> Result<Pattern> {
    if !Pattern::has_wildcards(path) || path.exists() {
        return Ok(Pattern::plain(path));
    }
    let pattern = Pattern::parse(path)?;
    let is_label = |name: &&str| Facts::default().named(name).is_none();
    match pattern.capture_names().filter(is_label).find(|name| is_reserved_label(name)) {
        Some("job") => {
            bail!("the label job belongs to Prometheus; use {{slurm_job_id}}, or {{run}} for repeats of one job")
        }
        Some(name) => bail!("the label {name} is taken; use another name, such as {{path_{name}}}"),
        None => Ok(pattern.clone()),
    }
}
