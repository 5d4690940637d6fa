//! `step_trace_time_summary.csv`: one profiled step per rank, in microseconds.

use super::faults::Rejection;
use super::table::{CONFIG_COLUMN, Column, Format, RANK_COLUMN, Read, Row, columns};
use crate::record::{RankStep, Reading, Record};

pub const FORMAT: Format = Format { name: "step_trace_summary", columns: COLUMNS, read: Read::Record(read) };

/// What the Ascend profiler says about a step. Tables that have these start their columns with them.
pub const PHASE_COLUMNS: [Column; 6] = [
    Column::number(&["computing"]),
    Column::number(&["communication_not_overlapped"]),
    Column::number(&["free"]),
    Column::number(&["stage"]),
    Column::number(&["bubble"]),
    Column::number(&["overlapped"]).expected(),
];

columns! {
    after PHASE_COLUMNS;
    CONFIG = CONFIG_COLUMN;
    RANK = RANK_COLUMN;
}

/// The profiler gets some columns by subtraction, which can leave them this far below zero.
const ROUNDING_MICROSECONDS: f64 = 1.0;

fn read(row: &mut Row<'_>) -> Result<Record, Rejection> {
    let (config, rank) = (row.key(CONFIG, Row::text)?, row.key(RANK, Row::count)?);
    Ok(Record::RankStep(RankStep { config: Some(config), rank: Some(rank), ..phases(row)? }))
}

pub fn phases(row: &Row<'_>) -> Result<RankStep, Rejection> {
    let mut times = [Reading::ABSENT; PHASE_COLUMNS.len()];
    for (column, time) in times.iter_mut().enumerate() {
        *time = row.number(column)?;
        if time.get().is_some_and(|time| time < -ROUNDING_MICROSECONDS) {
            return Err(row.reject(column, "is negative"));
        }
    }
    let [computing, not_overlapped, free, stage, bubble, overlapped] = times;
    let seconds = |time: Reading| time.map(|microseconds| microseconds.max(0.0) / 1e6);
    Ok(RankStep {
        step: seconds(stage + bubble),
        compute: seconds(computing),
        exposed_communication: seconds(not_overlapped),
        idle: seconds(free),
        overlap: seconds(overlapped),
        bubble: seconds(bubble),
        ..RankStep::default()
    })
}
