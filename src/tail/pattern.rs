//! Watched paths with wildcards and captures, such as `nightly/{run}/allreduce-{ranks}.txt`.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

/// A path split into the fixed part that is watched, and what must follow it.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub base: PathBuf,
    /// The components up to the first `**`, each on its own, to keep out of folders that cannot match.
    leading: Vec<Regex>,
    /// Matches a path that is, or lies under, a match. Absent for a plain path.
    whole: Option<Regex>,
    /// The name of each group in `whole`.
    names: Vec<String>,
}

/// One capture's value, as a range of the matched text.
pub struct Capture<'a> {
    pub name: &'a str,
    pub range: std::ops::Range<usize>,
}

const SPECIAL: [char; 3] = ['{', '*', '?'];

impl Pattern {
    pub fn plain(path: &Path) -> Self {
        Self { base: path.into(), leading: Vec::new(), whole: None, names: Vec::new() }
    }

    pub fn has_wildcards(path: &Path) -> bool {
        path_text(path).contains(SPECIAL)
    }

    pub fn parse(path: &Path) -> Result<Self> {
        let is_fixed = |component: &std::path::Component<'_>| !Self::has_wildcards(component.as_ref());
        let base: PathBuf = path.components().take_while(is_fixed).collect();
        let mut pattern = Self::plain(if base.as_os_str().is_empty() { Path::new(".") } else { &base });
        let mut whole = String::new();
        let mut is_leading = true;
        for component in path.components().skip_while(is_fixed).map(|component| path_text(component.as_ref())) {
            ensure!(component != "..", "`..` cannot follow a wildcard or a capture");
            if component == "**" {
                is_leading = false;
                whole.push_str("(?:[^/]+/)*?");
                continue;
            }
            let expression = pattern.translate(&component)?;
            if is_leading {
                pattern.leading.push(Regex::new(&format!("^{expression}$"))?);
            }
            write!(whole, "{expression}(?:/|$)")?;
        }
        if !whole.is_empty() {
            pattern.whole = Some(Regex::new(&format!("^{whole}"))?);
        }
        Ok(pattern)
    }

    fn translate(&mut self, mut component: &str) -> Result<String> {
        let mut expression = String::new();
        while let Some(at) = component.find(SPECIAL) {
            expression.push_str(&regex::escape(&component[..at]));
            let (special, rest) = component[at..].split_at(1);
            component = rest;
            match special {
                "*" => expression.push_str("[^/]*"),
                "?" => expression.push_str("[^/]"),
                _ => {
                    let name;
                    (name, component) = rest.split_once('}').context("a `{` is never closed")?;
                    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                    if !is_word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
                        bail!("{{{name}}} is no capture name: use a letter, then letters, digits or `_`");
                    }
                    expression.push_str(if matches!(name, "rank" | "ranks") { "([0-9]+)" } else { "([^/]+?)" });
                    self.names.push(name.into());
                }
            }
        }
        Ok(expression + &regex::escape(component))
    }

    pub fn is_plain(&self) -> bool {
        self.whole.is_none()
    }

    pub fn capture_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Whether a match can lie under this folder, given relative to the base.
    pub fn may_lead_to_match(&self, folder: &str) -> bool {
        folder.split('/').zip(&self.leading).all(|(name, expression)| expression.is_match(name))
    }

    /// The captures in path order, if the file matches. A name used twice must have one value.
    pub fn captures(&self, file: &str) -> Option<Vec<Capture<'_>>> {
        let Some(whole) = &self.whole else { return Some(Vec::new()) };
        let groups = whole.captures(file)?;
        let ranges = groups.iter().skip(1).flatten().map(|group| group.range());
        let captures: Vec<_> = self.capture_names().zip(ranges).map(|(name, range)| Capture { name, range }).collect();
        let differ =
            |a: &Capture<'_>, b: &Capture<'_>| a.name == b.name && file[a.range.clone()] != file[b.range.clone()];
        (!captures.iter().any(|a| captures.iter().any(|b| differ(a, b)))).then_some(captures)
    }
}

/// The path as printable text that no other path shares: other bytes become `\xNN`.
pub fn path_text(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let mut text = String::with_capacity(bytes.len());
    let escape = |text: &mut String, bytes: &[u8]| text.extend(bytes.iter().map(|byte| format!("\\x{byte:02x}")));
    for chunk in bytes.utf8_chunks() {
        for (at, c) in chunk.valid().char_indices() {
            if c.is_control() || (c == '\\' && chunk.valid()[at..].starts_with("\\x")) {
                escape(&mut text, c.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(c);
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}
