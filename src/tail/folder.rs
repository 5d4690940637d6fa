//! Lists one folder, and decides which of its links are followed.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::fingerprint::Stamp;
use super::job::Pulse;
use super::report::Problem;
use super::root::Root;

pub const MAX_DEPTH: usize = 64;

/// A folder's place in its root.
#[derive(Clone)]
pub struct Place {
    pub root: Arc<Root>,
    /// The root's real path.
    pub tree: Arc<Path>,
    /// Empty for the root itself.
    pub relative: PathBuf,
    pub real: Arc<Path>,
}

pub enum Scope {
    Everything,
    /// Everything if the folder no longer has this stamp, else only the names.
    IfChanged(Stamp, Vec<OsString>),
    Names(Vec<OsString>),
}

pub enum Found {
    /// The stamp is absent if it could not be read.
    File {
        real: PathBuf,
        stamp: Option<Stamp>,
    },
    Folder {
        real: PathBuf,
    },
    Skipped(Problem),
}

pub struct Listing {
    pub real: Arc<Path>,
    pub stamp: Stamp,
    /// The root is one file, which is then the only entry.
    pub is_single_file: bool,
    /// Whether names that are not listed are gone.
    pub is_complete: bool,
    /// Nothing for a name that was asked for and does not count.
    pub entries: Vec<(OsString, Option<Found>)>,
}

impl Place {
    pub fn is_root(&self) -> bool {
        self.relative.as_os_str().is_empty()
    }

    pub fn list(mut self, scope: Scope, pulse: &Pulse) -> io::Result<Listing> {
        if self.is_root() {
            // Resolved on every look, since a link such as `latest` can be pointed elsewhere.
            self.tree = fs::canonicalize(&self.root.absolute)?.into();
            self.real = self.tree.clone();
        }
        let metadata = fs::symlink_metadata(&self.real)?;
        let stamp = Stamp::from(&metadata);
        if !metadata.is_dir() {
            let is_file_root = self.is_root() && self.root.pattern.is_plain();
            return if is_file_root { Ok(self.single_file(&metadata)) } else { Err(io::ErrorKind::NotFound.into()) };
        }
        let names = match scope {
            Scope::IfChanged(known, names) if known == stamp => Some(names),
            Scope::Names(names) => Some(names),
            Scope::IfChanged(..) | Scope::Everything => None,
        };
        let is_complete = names.is_none();
        let mut entries = Vec::new();
        if let Some(names) = names {
            for name in names {
                let metadata = fs::symlink_metadata(self.real.join(&name));
                let kind = metadata.as_ref().map(Metadata::file_type).ok();
                let found = self.judge(&name, kind, || metadata);
                entries.push((name, found));
                pulse.beat();
            }
        } else {
            for entry in fs::read_dir(&self.real)? {
                let entry = entry?;
                let name = entry.file_name();
                let found = self.judge(&name, entry.file_type().ok(), || entry.metadata());
                entries.extend(found.map(|found| (name, Some(found))));
                pulse.beat();
            }
        }
        Ok(Listing { real: self.real, stamp, is_single_file: false, is_complete, entries })
    }

    fn single_file(&self, metadata: &Metadata) -> Listing {
        let stamp = Stamp::from(metadata);
        let found = if metadata.is_file() {
            Found::File { real: self.real.to_path_buf(), stamp: Some(stamp) }
        } else {
            Found::Skipped(Problem::NotAFile)
        };
        let name = self.root.absolute.file_name().unwrap_or_default().to_owned();
        let entries = vec![(name, (!self.root.is_excluded(Path::new(""))).then_some(found))];
        let real = self.real.parent().unwrap_or(&self.real).into();
        Listing { real, stamp, is_single_file: true, is_complete: true, entries }
    }

    /// Folders are judged without `stat`, so that a hung mount does not hang the folder above it.
    fn judge(
        &self,
        name: &OsString,
        kind: Option<fs::FileType>,
        stat: impl FnOnce() -> io::Result<Metadata>,
    ) -> Option<Found> {
        let (relative, real) = (self.relative.join(name), self.real.join(name));
        let selects = |is_folder| self.root.selects(&relative, is_folder);
        match kind {
            Some(kind) if kind.is_dir() => selects(true).then(|| enter(&relative, real)),
            Some(kind) if kind.is_symlink() => {
                (selects(true) || selects(false)).then(|| self.follow(&relative, &real))?
            }
            _ if !selects(false) => None,
            Some(kind) if !kind.is_file() => Some(Found::Skipped(Problem::NotAFile)),
            _ => match stat() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                metadata => Some(Found::File { real, stamp: metadata.ok().as_ref().map(Stamp::from) }),
            },
        }
    }

    /// Follows a link only to something in the tree that would not be read otherwise.
    fn follow(&self, relative: &Path, link: &Path) -> Option<Found> {
        // Judged by its text first: the far end may be a mount that hangs.
        let stated = without_dots(&self.real.join(fs::read_link(link).ok()?));
        if !stated.starts_with(&self.tree) && !stated.starts_with(without_dots(&self.root.absolute)) {
            return Some(Found::Skipped(Problem::LinkLeavesTree));
        }
        let (metadata, real) = match fs::canonicalize(link).and_then(|real| Ok((fs::symlink_metadata(&real)?, real))) {
            Ok(target) => target,
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => {
                return Some(Found::Skipped(Problem::LinkLoop));
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => return Some(Found::Skipped(Problem::Unreadable(error.to_string()))),
        };
        let Ok(target) = real.strip_prefix(&self.tree) else { return Some(Found::Skipped(Problem::LinkLeavesTree)) };
        if self.real.starts_with(&real) {
            return Some(Found::Skipped(Problem::LinkLoop));
        }
        let is_folder = metadata.is_dir();
        let is_excluded = target.ancestors().any(|part| !part.as_os_str().is_empty() && self.root.is_excluded(part));
        if is_excluded || !self.root.selects(relative, is_folder) || self.root.reaches(target, is_folder) {
            return None;
        }
        if is_folder {
            // One linked folder in each path bounds the walk, whatever the links do.
            let is_behind_link = *self.real != self.tree.join(&self.relative);
            return Some(if is_behind_link { Found::Skipped(Problem::LinkBehindLink) } else { enter(relative, real) });
        }
        let stamp = Some(Stamp::from(&metadata));
        Some(if metadata.is_file() { Found::File { real, stamp } } else { Found::Skipped(Problem::NotAFile) })
    }
}

fn enter(relative: &Path, real: PathBuf) -> Found {
    if relative.components().count() > MAX_DEPTH { Found::Skipped(Problem::TooDeep) } else { Found::Folder { real } }
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
