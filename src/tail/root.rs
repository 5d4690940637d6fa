//! One watched path: which files in it count, and what their places say about them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::pattern::{Pattern, path_text};
use super::report::Origin;
use crate::record::{Facts, Text};

/// Names of files that are on their way to another name, or left over from an editor.
const TEMPORARY_ENDINGS: [&str; 5] = [".tmp", ".part", ".partial", ".swp", "~"];

/// Globs that each match a name, a path below the watched one, or a whole path.
#[derive(Clone, Debug, Default)]
pub struct Excludes(GlobSet);

impl Excludes {
    pub fn new(globs: &[String]) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            let bare = glob.trim_start_matches("./").trim_end_matches('/');
            let anywhere = if bare.starts_with('/') { bare.to_owned() } else { format!("**/{bare}") };
            set.add(GlobBuilder::new(&anywhere).literal_separator(true).build().context(format!("--exclude {glob}"))?);
        }
        Ok(Self(set.build()?))
    }
}

#[derive(Debug)]
pub struct Root {
    /// As the user gave it.
    pub name: Text,
    pub(super) pattern: Pattern,
    /// The pattern's base from the file system's root, with links unresolved.
    pub(super) absolute: PathBuf,
    excludes: Excludes,
}

impl Root {
    pub fn new(typed: &Path, pattern: Pattern, excludes: &Excludes) -> Result<Self> {
        let absolute = std::path::absolute(&pattern.base).with_context(|| typed.display().to_string())?;
        Ok(Self { name: path_text(typed).into(), pattern, absolute, excludes: excludes.clone() })
    }

    /// Of two roots that reach one file, the one that ranks higher here gives its labels.
    pub(super) fn specificity(&self) -> (bool, usize) {
        (self.pattern.capture_names().next().is_some(), self.absolute.components().count())
    }

    pub(super) fn has_runs(&self) -> bool {
        self.pattern.capture_names().any(|name| name == "run")
    }

    pub(super) fn is_excluded(&self, relative: &Path) -> bool {
        !self.excludes.0.is_empty() && self.excludes.0.is_match(self.absolute.join(relative).components().as_path())
    }

    /// Whether the entry counts, given that the folders above it do.
    pub(super) fn selects(&self, relative: &Path, is_folder: bool) -> bool {
        let name = relative.file_name().unwrap_or_default().as_encoded_bytes();
        let is_temporary = !is_folder && TEMPORARY_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()));
        if name.starts_with(b".") || is_temporary || self.is_excluded(relative) {
            return false;
        }
        match (self.pattern.is_plain(), is_folder) {
            (true, _) => true,
            (false, true) => self.pattern.may_lead_to_match(&path_text(relative)),
            (false, false) => self.pattern.captures(&path_text(relative)).is_some(),
        }
    }

    /// Whether a walk from the root reaches the entry without following a link.
    pub(super) fn reaches(&self, relative: &Path, is_folder: bool) -> bool {
        let mut above = relative.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        self.selects(relative, is_folder) && above.all(|folder| self.selects(folder, true))
    }

    /// `top` names the folder that `relative` starts from.
    pub(super) fn origin(&self, rank: usize, top: &str, relative: &Path, real: &Path) -> Origin {
        let text = path_text(relative);
        let mut origin = Origin { path: path_text(real).into(), ..Origin::default() };
        let mut facts = Facts::default();
        let mut shown = String::new();
        let mut shown_until = 0;
        let mut rank_starts = None;
        for capture in self.pattern.captures(&text).unwrap_or_default() {
            let value = Text::from(&text[capture.range.clone()]);
            shown.push_str(&text[shown_until..capture.range.start]);
            shown_until = capture.range.start;
            if capture.name == "rank" {
                rank_starts.get_or_insert(shown.len());
            }
            if capture.name == "run" {
                origin.run = Some(value);
                shown.push('*');
                shown_until = capture.range.end;
            } else if let Some(fact) = facts.named(capture.name) {
                *fact = Some(value);
            } else if origin.labels.iter().all(|(name, _)| **name != *capture.name) {
                origin.labels.push((capture.name.into(), value));
            }
        }
        shown.push_str(&text[shown_until..]);
        let shown = &shown[..rank_starts.unwrap_or(shown.len())];
        let (folder, file) = shown.rsplit_once('/').unwrap_or((top, shown));
        origin.experiment = folder.into();
        origin.file = (rank_starts.is_none() && !file.is_empty()).then(|| file.into());
        origin.facts = Arc::new(facts);
        origin.precedence = (rank, text.into());
        origin
    }
}
