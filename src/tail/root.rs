//! One watched path: which files in it count, and what their places say about them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet};

use super::pattern::{Capture, Pattern, path_text};
use super::report::{Origin, PeerPlace};
use crate::record::{Facts, Text};

/// Names of files that are on their way to another name, or left over from an editor.
const TEMPORARY_ENDINGS: [&str; 5] = [".tmp", ".part", ".partial", ".swp", "~"];

/// A glob that matches a name, the end of a path, or a whole path.
pub fn anywhere(glob: &str) -> Result<Glob, globset::Error> {
    let bare = glob.trim_start_matches("./").trim_end_matches('/');
    let anywhere = if bare.starts_with('/') { bare.to_owned() } else { format!("**/{bare}") };
    GlobBuilder::new(&anywhere).literal_separator(true).build()
}

/// What the config says about the files that match.
#[derive(Debug)]
pub struct FileRule {
    pub matcher: GlobMatcher,
    pub facts: Facts,
}

/// What holds under every watched path.
#[derive(Debug, Default)]
pub struct Selection {
    pub excludes: GlobSet,
    pub rules: Vec<FileRule>,
}

#[derive(Debug)]
pub struct Root {
    /// As the user gave it.
    pub name: Text,
    /// Whether its files are only there to be compared with.
    pub is_baseline: bool,
    pub(super) pattern: Pattern,
    /// The pattern's base from the file system's root, with links unresolved.
    pub(super) absolute: PathBuf,
    selection: Arc<Selection>,
}

impl Root {
    pub fn new(typed: &Path, pattern: Pattern, selection: &Arc<Selection>) -> Result<Self> {
        let absolute = std::path::absolute(&pattern.base).with_context(|| typed.display().to_string())?;
        Ok(Self { name: path_text(typed).into(), is_baseline: false, pattern, absolute, selection: selection.clone() })
    }

    /// Of two roots that reach one file, the one that ranks higher here gives its labels.
    pub(super) fn specificity(&self) -> (bool, bool, usize) {
        (!self.is_baseline, self.pattern.capture_names().next().is_some(), self.absolute.components().count())
    }

    pub fn has_capture(&self, name: &str) -> bool {
        self.pattern.capture_names().any(|own| own == name)
    }

    pub(super) fn is_excluded(&self, relative: &Path) -> bool {
        let excludes = &self.selection.excludes;
        !excludes.is_empty() && excludes.is_match(self.absolute.join(relative).components().as_path())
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
    pub(super) fn origin(&self, rank: usize, top: &Text, relative: &Path, real: &Path) -> Origin {
        let text = path_text(relative);
        let captures = self.pattern.captures(&text).unwrap_or_default();
        let (experiment, file) = shown(&text, &captures, top, &["run"]);
        let (path, top, is_baseline) = (path_text(real).into(), top.clone(), self.is_baseline);
        let precedence = (rank, text.as_str().into());
        let (run, rotation, peer, labels, facts) = (None, 0, None, Vec::new(), NO_FACTS.clone());
        let mut origin =
            Origin { path, precedence, top, experiment, file, labels, run, rotation, peer, is_baseline, facts };
        let mut facts = Facts::default();
        for capture in &captures {
            let value = Text::from(&text[capture.range.clone()]);
            if capture.name == "peer" {
                let (experiment, file) = shown(&text, &captures, &origin.top, &["run", "peer"]);
                origin.peer = Some(Box::new(PeerPlace { name: value.clone(), experiment, file }));
            }
            if capture.name == "run" {
                origin.run = Some(value);
            } else if let Some(fact) = facts.named(capture.name) {
                *fact = Some(value);
            } else if origin.labels.iter().all(|(name, _)| **name != *capture.name) {
                origin.labels.push((capture.name.into(), value));
            }
        }
        let matches =
            |rule: &&FileRule| rule.matcher.is_match(self.absolute.join(relative)) || rule.matcher.is_match(real);
        self.selection.rules.iter().filter(matches).for_each(|rule| facts.complete(&rule.facts));
        if facts != *origin.facts {
            origin.facts = Arc::new(facts);
        }
        origin
    }
}

/// Shared by most files.
static NO_FACTS: LazyLock<Arc<Facts>> = LazyLock::new(Arc::default);

/// The experiment and the file, with `*` for the `starred` captures. From `{rank}` on, the path is left out.
fn shown(text: &str, captures: &[Capture<'_>], top: &Text, starred: &[&str]) -> (Text, Option<Text>) {
    let rank_starts = captures.iter().find(|capture| capture.name == "rank").map(|capture| capture.range.start);
    let end = rank_starts.unwrap_or(text.len());
    let (mut shown, mut until) = (String::new(), 0);
    for capture in captures.iter().filter(|capture| starred.contains(&capture.name) && capture.range.end <= end) {
        shown.extend([&text[until..capture.range.start], "*"]);
        until = capture.range.end;
    }
    shown.push_str(&text[until..end]);
    let (experiment, file) =
        shown.rsplit_once('/').map_or((top.clone(), &*shown), |(folder, file)| (folder.into(), file));
    (experiment, (rank_starts.is_none() && !file.is_empty()).then(|| file.into()))
}
