//! Telemetry windows: one row for each window and node.

use super::faults::Rejection;
use super::table::{Column, Format, RANK_COLUMN, Read, Row, columns};
use crate::record::{Reading, Record, Window};

pub const FORMAT: Format = Format { name: "telemetry_windows", columns: COLUMNS, read: Read::Record(read) };

columns! {
    WINDOW = Column::text(&["window"]);
    NODE = Column::text(&["node"]).or_capture("node");
    RANK = RANK_COLUMN.optional();
    PARTICIPANT = Column::number(&["participant"]).expected();
    SM_ACTIVE = Column::number(&["sm_active"]).expected();
    TENSOR_ACTIVE = Column::number(&["tensor_active"]).expected();
    POWER = Column::number(&["power_w"]).expected();
    FABRIC = Column::number(&["fabric_mb_per_s", "fabric_mb_s"]).expected();
    DISK = Column::text(&["disk_busiest_device"]).expected();
    DISK_WRITE = Column::number(&["disk_write_mb_per_s", "disk_write_mb_s"]).expected();
    SAMPLES = Column::number(&["gpu_samples"]).expected();
    SAMPLE_RATE = Column::number(&["gpu_sample_hz"]).expected();
    CLOCK = Column::text(&["clock_offset_state"]).expected();
    END = Column::text(&["end"]).optional();
}

/// DCGM writes these, or up to three more, where it has no reading.
const DCGM_BLANKS: [f64; 3] = [2_147_483_632.0, 140_737_488_355_328.0, 9_223_372_036_854_775_792.0];

fn read(row: &mut Row<'_>) -> Result<Record, Rejection> {
    Ok(Record::Window(Box::new(Window {
        name: row.key(WINDOW, Row::text)?,
        node: Some(row.key(NODE, Row::text)?),
        rank: row.count(RANK)?,
        participant: row.flag(PARTICIPANT)?,
        sm_active: ratio(row, SM_ACTIVE)?,
        tensor_active: ratio(row, TENSOR_ACTIVE)?,
        power_watts: gpu_reading(row, POWER)?,
        fabric_bytes_per_second: row.amount(FABRIC)?.map(|megabytes| megabytes * 1e6),
        busiest_disk: row.text(DISK)?,
        disk_write_bytes_per_second: row.amount(DISK_WRITE)?.map(|megabytes| megabytes * 1e6),
        gpu_samples: row.count::<u64>(SAMPLES)?.map(|samples| samples as f64).into(),
        sample_rate_hertz: row.amount(SAMPLE_RATE)?,
        clock_state: row.keyword(CLOCK, clock_state)?,
        // In other people's files a column of this name can be anything, such as seconds into a run.
        end: row.time(END).unwrap_or(None),
        ..Window::default()
    })))
}

fn gpu_reading(row: &Row<'_>, column: usize) -> Result<Reading, Rejection> {
    let is_blank = |value: &f64| DCGM_BLANKS.iter().any(|blank| (0.0..=3.0).contains(&(value - blank)));
    Ok(row.amount(column)?.get().filter(|value| !is_blank(value)).into())
}

fn ratio(row: &Row<'_>, column: usize) -> Result<Reading, Rejection> {
    at_most_one(row, column, gpu_reading(row, column)?)
}

pub(super) fn at_most_one(row: &Row<'_>, column: usize, ratio: Reading) -> Result<Reading, Rejection> {
    if ratio.get().is_some_and(|ratio| ratio > 1.0) {
        Err(row.reject(column, "is not a ratio from 0 to 1"))
    } else {
        Ok(ratio)
    }
}

pub(super) fn clock_state(text: &str) -> String {
    text.to_lowercase().replace([' ', '-'], "_")
}
