//! Reads a file of settings, which may also be a pipe.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

const MAX_BYTES: u64 = 4 << 20;

pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}
