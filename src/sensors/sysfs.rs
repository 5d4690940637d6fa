//! Reads of the small files in sysfs and procfs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::retry::Retry;

/// A table in procfs, kept open: looking its path up again costs as much as reading it.
pub struct ProcTable {
    path: PathBuf,
    file: Option<File>,
    buffer: Vec<u8>,
}

impl ProcTable {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, buffer: vec![0; 4096] }
    }

    /// At least the first `wanted` bytes, or all there are.
    pub fn read(&mut self, wanted: usize) -> io::Result<&str> {
        let (file, is_live) = match self.file.take() {
            Some(file) => (file, true),
            None => {
                let file = File::open(&self.path)?;
                // A copy of procfs on a disk is changed by replacing its files.
                let is_live = rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC;
                (file, is_live)
            }
        };
        let mut length = 0;
        while length < wanted {
            if length == self.buffer.len() {
                self.buffer.resize(2 * length, 0);
            }
            match file.read_at(&mut self.buffer[length..], length as u64)? {
                0 => break,
                count => length += count,
            }
        }
        self.file = is_live.then_some(file);
        std::str::from_utf8(&self.buffer[..length]).map_err(io::Error::other)
    }
}

/// The start of a file. It is opened anew each time, so that a replaced device is seen.
fn read_start<'a>(path: &Path, buffer: &'a mut [u8]) -> io::Result<&'a str> {
    let count = File::open(path)?.read(buffer)?;
    std::str::from_utf8(&buffer[..count]).map_err(io::Error::other)
}

pub fn text(path: &Path) -> Option<String> {
    Some(read_start(path, &mut [0; 512]).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn number(path: &Path) -> io::Result<u64> {
    match read_start(path, &mut [0; 64])? {
        // Old kernels say `N/A (no PMA)` where new ones refuse the read.
        text if text.starts_with("N/A") => Err(io::ErrorKind::Unsupported.into()),
        text => attribute_number(text).ok_or_else(|| not_a_number(path)),
    }
}

/// Slingshot adds `@` and the time. All ones is what a device that fell off the bus reads as.
pub fn attribute_number(text: &str) -> Option<u64> {
    text.split('@').next()?.trim().parse().ok().filter(|&number| number != u64::MAX)
}

pub fn not_a_number(path: &Path) -> io::Error {
    io::Error::other(format!("{} does not hold the expected numbers", path.display()))
}

/// The names in a folder, in order; none if it is not there.
pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// A file with one number that a device may or may not offer. Its failure costs only itself.
pub struct Attribute {
    path: PathBuf,
    retry: Retry,
}

impl Attribute {
    pub fn new(path: PathBuf) -> Self {
        Self { path, retry: Retry::default() }
    }

    pub fn read(&mut self, now: Instant) -> Option<u64> {
        self.retry.attempt(now, || number(&self.path))?.ok()
    }

    /// The number in a unit of which `per_unit` make one.
    pub fn scaled(&mut self, now: Instant, per_unit: f64) -> Option<f64> {
        self.read(now).map(|number| number as f64 / per_unit)
    }
}
