//! `step_trace_time_summary.csv`: one profiled step per rank, in microseconds.

use super::faults::Rejection;
use super::table::{CONFIG_COLUMN, Column, Format, RANK_COLUMN, Row, columns};
use crate::record::{RankStep, Reading, Record};

pub const FORMAT: Format = Format { name: "step_trace_summary", columns: COLUMNS, read };

columns! {
    CONFIG = CONFIG_COLUMN;
    RANK = RANK_COLUMN;
    COMPUTING = Column::number(&["computing"]);
    NOT_OVERLAPPED = Column::number(&["communication_not_overlapped"]);
    OVERLAPPED = Column::number(&["overlapped"]).expected();
    FREE = Column::number(&["free"]);
    STAGE = Column::number(&["stage"]);
    BUBBLE = Column::number(&["bubble"]);
}

/// The profiler gets some columns by subtraction, which can leave them this far below zero.
const ROUNDING_MICROSECONDS: f64 = 1.0;

fn read(row: &mut Row<'_>) -> Result<Record, Rejection> {
    let (config, rank) = (row.key(CONFIG, Row::text)?, row.key(RANK, Row::count)?);
    let microseconds = |column| match row.number(column)? {
        time if time.get().is_some_and(|time| time < -ROUNDING_MICROSECONDS) => Err(row.reject(column, "is negative")),
        time => Ok(time),
    };
    let seconds = |time: Reading| time.map(|microseconds| microseconds.max(0.0) / 1e6);
    let bubble = microseconds(BUBBLE)?;
    Ok(Record::RankStep(RankStep {
        config,
        rank,
        step: seconds(microseconds(STAGE)? + bubble),
        compute: seconds(microseconds(COMPUTING)?),
        exposed_communication: seconds(microseconds(NOT_OVERLAPPED)?),
        idle: seconds(microseconds(FREE)?),
        overlap: seconds(microseconds(OVERLAPPED)?),
        bubble: seconds(bubble),
    }))
}
