//! Tells whether a file changed, and whether the bytes already read are still in it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::job::Pulse;

/// How many bytes at each end a quick check compares.
const EDGE_BYTES: u64 = 1024;

/// Compared for change only, never for order: a file server has its own clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    /// Unix time.
    pub modified: f64,
    /// Moves even when a copy restores the modification time.
    status_changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: metadata.mtime() as f64 + metadata.mtime_nsec() as f64 / 1e9,
            status_changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Checksums of the first `length` bytes of a file.
#[derive(Clone, Default)]
pub struct Fingerprint {
    pub length: u64,
    whole: u32,
    /// Kept only for files that are too large to compare whole on every change.
    edges: Option<Box<(Vec<u8>, Vec<u8>)>>,
}

impl Fingerprint {
    /// Up to this size, comparing all of a file takes well under a millisecond.
    const SMALL_BYTES: u64 = 1 << 20;

    pub fn extend(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.whole);
        hasher.update(bytes);
        self.whole = hasher.finalize();
        self.length += bytes.len() as u64;
        let (head, tail) = &mut **self.edges.get_or_insert_default();
        let edge = EDGE_BYTES as usize;
        head.extend(&bytes[..bytes.len().min(edge - head.len())]);
        tail.extend(&bytes[bytes.len().saturating_sub(edge)..]);
        tail.drain(..tail.len().saturating_sub(edge));
    }

    /// Frees what a small file does not need until it is read from its start again.
    pub fn shrink(&mut self) {
        self.edges = None;
    }

    /// Whether the file still starts with these bytes. Unless `thorough`, a large file is judged by their edges.
    pub fn holds(&self, file: &File, thorough: bool, buffer: &mut [u8], pulse: &Pulse) -> io::Result<bool> {
        let result = match &self.edges {
            Some(edges) if !thorough && self.length > Self::SMALL_BYTES => self.edges_hold(file, edges, buffer),
            _ => self.whole_holds(file, buffer, pulse),
        };
        match result {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            other => other,
        }
    }

    fn edges_hold(&self, file: &File, (head, tail): &(Vec<u8>, Vec<u8>), buffer: &mut [u8]) -> io::Result<bool> {
        for (edge, offset) in [(head, 0), (tail, self.length - tail.len() as u64)] {
            file.read_exact_at(&mut buffer[..edge.len()], offset)?;
            if buffer[..edge.len()] != edge[..] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn whole_holds(&self, file: &File, buffer: &mut [u8], pulse: &Pulse) -> io::Result<bool> {
        let mut hasher = crc32fast::Hasher::new();
        for offset in (0..self.length).step_by(buffer.len()) {
            let wanted = (self.length - offset).min(buffer.len() as u64) as usize;
            file.read_exact_at(&mut buffer[..wanted], offset)?;
            hasher.update(&buffer[..wanted]);
            pulse.beat();
        }
        Ok(hasher.finalize() == self.whole)
    }
}
