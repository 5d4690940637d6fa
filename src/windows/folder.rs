//! Files in a folder that others can write to. No link in it is followed, and no write is seen half done.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{self, AtFlags, Dir, Mode, OFlags};
use rustix::io::Errno;

/// Far more than years of windows take.
const MAX_FILE_BYTES: u64 = 256 << 20;

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub struct Folder {
    handle: OwnedFd,
    path: PathBuf,
}

impl Folder {
    /// Makes the folder if need be, but not the ones above it: they may be a mount that is missing.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || fs::open(path, FOLDER, Mode::empty());
        let handle = open().or_else(|error| match error {
            Errno::NOENT => tolerate(Errno::EXIST, fs::mkdir(path, Mode::from_raw_mode(0o777))).and_then(|_| open()),
            other => Err(other),
        });
        Ok(Self { handle: handle.with_context(|| format!("cannot open {}", path.display()))?, path: path.into() })
    }

    /// A folder in this one, made with the same permissions so that the same users can write to it.
    pub fn subfolder(&self, name: &str) -> Result<Self> {
        let open = || fs::openat(&self.handle, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
        let make = || {
            let mode = Mode::from_raw_mode(fs::fstat(&self.handle)?.st_mode);
            let is_new = tolerate(Errno::EXIST, fs::mkdirat(&self.handle, name, mode))?.is_some();
            let handle = open()?;
            if is_new {
                // Some file systems have no modes to set.
                let _ = fs::fchmod(&handle, mode);
            }
            Ok(handle)
        };
        let handle = open().or_else(|error| if error == Errno::NOENT { make() } else { Err(error) });
        Ok(Self { handle: handle.with_context(|| self.cannot("open", name))?, path: self.path.join(name) })
    }

    fn cannot(&self, verb: &str, name: &str) -> String {
        format!("cannot {verb} {}", self.path.join(name).display())
    }

    /// When the set of names last changed, for comparison only.
    pub fn stamp(&self) -> Result<(i64, i64)> {
        let status = fs::fstat(&self.handle).with_context(|| self.cannot("examine", ""))?;
        Ok((status.st_mtime as _, status.st_mtime_nsec as _))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let names = Dir::read_from(&self.handle).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<Result<_, Errno>>()
        });
        names.with_context(|| self.cannot("list", ""))
    }

    /// Nothing if there is no such file, or a link in its place.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let read = || {
            let file = match fs::openat(&self.handle, name, flags, Mode::empty()) {
                Err(Errno::NOENT | Errno::LOOP) => return Ok(None),
                opened => File::from(opened?),
            };
            let metadata = file.metadata()?;
            ensure!(metadata.is_file(), "it is not a regular file");
            ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
            let mut content = Vec::new();
            file.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
            Ok(Some(content))
        };
        read().with_context(|| self.cannot("read", name))
    }

    /// Puts the content in place in one step, readable by all who can reach the folder.
    pub fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let temporary = format!(".{name}.tmp");
        let write = || -> io::Result<()> {
            tolerate(Errno::NOENT, fs::unlinkat(&self.handle, &temporary, AtFlags::empty()))?;
            let (flags, mode) =
                (OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC, Mode::from_raw_mode(0o644));
            let mut file = File::from(fs::openat(&self.handle, &temporary, flags, mode)?);
            let _ = fs::fchmod(&file, mode);
            file.write_all(content)?;
            file.sync_all()?;
            fs::renameat(&self.handle, &temporary, &self.handle, name)?;
            // Not every file system can sync a folder.
            let _ = fs::fsync(&self.handle);
            Ok(())
        };
        write().inspect_err(|_| self.discard(&temporary)).with_context(|| self.cannot("write", name))
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::renameat(&self.handle, from, &self.handle, to).with_context(|| self.cannot("rename", from))
    }

    /// Removes the file if it can; one that stays behind does no harm.
    pub fn discard(&self, name: &str) {
        let _ = fs::unlinkat(&self.handle, name, AtFlags::empty());
    }
}

fn tolerate<T>(expected: Errno, result: Result<T, Errno>) -> Result<Option<T>, Errno> {
    result.map(Some).or_else(|error| if error == expected { Ok(None) } else { Err(error) })
}
