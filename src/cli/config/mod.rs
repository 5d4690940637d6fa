//! The optional config file. It is strict, and each complaint names its line.

mod tables;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::quantities::duration;
use crate::findings::Thresholds;
use crate::formats::user::UserTable;
use crate::metrics::Declaration;
use crate::record::{Facts, Text};
use crate::settings_file;
use crate::tail::{FileRule, anywhere};

pub struct Config {
    pub rules: Vec<FileRule>,
    pub tables: Vec<&'static UserTable>,
    pub gauges: Vec<Declaration>,
    pub thresholds: Thresholds,
    pub silence: Duration,
}

impl Default for Config {
    fn default() -> Self {
        let (rules, tables, gauges, thresholds) = Default::default();
        Self { rules, tables, gauges, thresholds, silence: Duration::from_secs(600) }
    }
}

/// A word of the file, with its place.
type Word = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    files: Vec<FileEntry>,
    tables: Vec<tables::Table>,
    findings: BTreeMap<String, Word>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileEntry {
    r#match: Word,
    ranks: Option<Spanned<u32>>,
    collective: Option<Word>,
    rank: Option<u32>,
    node: Option<Word>,
    config: Option<Word>,
    header: Option<Word>,
}

fn at<T>(place: &Spanned<T>, complaint: impl Display) -> anyhow::Error {
    anyhow!("line {}: {complaint}", place.referenced.line())
}

/// Ends a complaint about a word that is not among the choices.
fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.into_iter().collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&word.to_lowercase(), &choice.to_lowercase());
    let nearest =
        choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|choice| likeness(choice) > 0.8);
    let guess = nearest.map(|choice| format!("did you mean `{choice}`? ")).unwrap_or_default();
    format!("{guess}The choices are: {}", choices.join(", "))
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        settings_file::read(path)
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("--config {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let document: Option<Document> = serde_saphyr::from_str(text)
            .map_err(|error| anyhow!("{}", error.to_string().trim_start_matches("error: ")))?;
        let Document { files, tables, findings } = document.unwrap_or_default();
        let mut config = Self { rules: files.into_iter().map(rule).collect::<Result<_>>()?, ..Self::default() };
        tables.into_iter().try_for_each(|table| tables::add(table, &mut config))?;
        for (key, value) in &findings {
            config.set_threshold(key, &value.value).map_err(|error| at(value, format!("{key}: {error}")))?;
        }
        Ok(config)
    }

    fn set_threshold(&mut self, key: &str, text: &str) -> Result<()> {
        let number = || {
            text.parse::<f64>()
                .ok()
                .filter(|number| number.is_finite() && *number >= 0.0)
                .context("it must be a number from 0 up")
        };
        let share = || match text.strip_suffix('%') {
            Some(percent) => percent
                .trim()
                .parse::<f64>()
                .ok()
                .map(|percent| percent / 100.0)
                .filter(|share| *share >= 0.0)
                .context("write it as 15%"),
            None => number().ok().filter(|&share| share <= 1.0).context("write it as a share such as 0.15, or as 15%"),
        };
        let seconds = || duration(text).map(|duration| duration.as_secs_f64());
        let thresholds = &mut self.thresholds;
        match key {
            "straggler" => thresholds.straggler = share()?,
            "slowdown" => thresholds.slowdown = share()?,
            "noise" => thresholds.noise = number()?,
            "min_coverage" => thresholds.min_coverage = share()?,
            "min_window_samples" => thresholds.min_window_samples = number()?,
            "stall" => thresholds.stall = seconds()?,
            "startup_grace" => thresholds.startup_grace = seconds()?,
            "baseline_memory" => thresholds.baseline_memory = seconds()?,
            "silence" => self.silence = duration(text)?,
            _ => bail!("no such threshold; {}", suggest(key, THRESHOLDS)),
        }
        Ok(())
    }
}

const THRESHOLDS: [&str; 9] = [
    "straggler",
    "slowdown",
    "noise",
    "min_coverage",
    "min_window_samples",
    "stall",
    "startup_grace",
    "baseline_memory",
    "silence",
];

fn rule(entry: FileEntry) -> Result<FileRule> {
    let matcher = anywhere(&entry.r#match.value).map_err(|error| at(&entry.r#match, error))?.compile_matcher();
    if let Some(ranks) = entry.ranks.as_ref().filter(|ranks| ranks.value == 0) {
        return Err(at(ranks, "ranks must be 1 or more"));
    }
    let text = |word: Option<Word>| match word {
        Some(word)
            if word.value.trim().is_empty() || word.value.trim().contains(|c: char| c.is_control() && c != '\t') =>
        {
            Err(at(&word, "the value must be one line of text"))
        }
        word => Ok(word.map(|word| Text::from(word.value.trim()))),
    };
    let number = |number: Option<u32>| number.map(|number| number.to_string().into());
    let facts = Facts {
        ranks: number(entry.ranks.map(|ranks| ranks.value)),
        collective: text(entry.collective)?,
        rank: number(entry.rank),
        node: text(entry.node)?,
        config: text(entry.config)?,
        header: text(entry.header)?,
    };
    if facts == Facts::default() {
        return Err(at(&entry.r#match, "this entry says nothing; add ranks, collective, rank, node, config or header"));
    }
    Ok(FileRule { matcher, facts })
}
