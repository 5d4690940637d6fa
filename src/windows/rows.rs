//! The stored form of finished windows, which `docs/windows.md` describes.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::Millis;
use super::folder::Folder;
use super::marks::WindowId;
use crate::record::{Reading, Window};

const HEADER: &str = "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,disk_busiest_device,\
                      disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state,start,end\n";

pub fn node_file(node: &str) -> String {
    format!("{node}.csv")
}

pub fn node_of_file(file: &str) -> Option<&str> {
    file.strip_suffix(".csv")
}

pub fn is_stored(folder: &Folder, file: &str, id: &WindowId) -> bool {
    folder.read(file).is_ok_and(|content| has_row(&content.unwrap_or_default(), id))
}

fn has_row(content: &[u8], id: &WindowId) -> bool {
    let (name, start) = (cell(&id.name) + ",", format!(",{},", time(id.start)));
    String::from_utf8_lossy(content).lines().rev().any(|line| line.starts_with(&name) && line.contains(&start))
}

/// Adds the rows unless the file has this window already. A copy is renamed into place, so no kill can tear it.
pub fn store(folder: &Folder, file: &str, id: &WindowId, end: Millis, windows: &[Window]) -> Result<()> {
    let mut content = folder.read(file)?.unwrap_or_default();
    if has_row(&content, id) {
        return Ok(());
    }
    // Anything else could be a hard link to a private file, which the copy would publish.
    let is_ours =
        content.is_empty() || memchr::memmem::find(&content[..content.len().min(4096)], b"gpu_sample_hz").is_some();
    ensure!(is_ours, "{file} is in the way: it is not a file of windows in UTF-8");
    if content.last().is_some_and(|&last| last != b'\n') {
        content.push(b'\n');
    }
    // After a spreadsheet has saved the file its own way, the header comes again.
    if memchr::memmem::find(&content, HEADER.as_bytes()).is_none() {
        content.extend_from_slice(HEADER.as_bytes());
    }
    windows.iter().for_each(|window| content.extend_from_slice(row(window, id.start, end).as_bytes()));
    folder.replace(file, &content)
}

fn row(window: &Window, start: Millis, end: Millis) -> String {
    let number =
        |value: Reading, decimals: usize| value.get().map(|value| format!("{value:.decimals$}")).unwrap_or_default();
    let megabytes = |value: Reading| number(value.map(|bytes| bytes / 1e6), 6);
    let cells = [
        cell(&window.name),
        cell(window.node.as_deref().unwrap_or_default()),
        window.rank.map(|rank| rank.to_string()).unwrap_or_default(),
        number(window.participant.map(f64::from).into(), 0),
        number(window.sm_active, 4),
        number(window.tensor_active, 4),
        number(window.power_watts, 2),
        megabytes(window.fabric_bytes_per_second),
        cell(window.busiest_disk.as_deref().unwrap_or_default()),
        megabytes(window.disk_write_bytes_per_second),
        number(window.gpu_samples, 0),
        number(window.sample_rate_hertz, 3),
        cell(window.clock_state.as_deref().unwrap_or_default()),
        time(start),
        time(end),
    ];
    cells.join(",") + "\n"
}

fn cell(text: &str) -> String {
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.into() }
}

fn time(time: Millis) -> String {
    Timestamp::from_millisecond(time as i64).map(|time| format!("{time:.3}")).unwrap_or_default()
}
