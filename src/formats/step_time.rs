//! `step_time_summary.csv`: the step time of each layout, in milliseconds.

use super::faults::Rejection;
use super::table::{CONFIG_COLUMN, Column, Format, RANK_COLUMN, Read, Row, columns};
use crate::record::{LayoutStep, RankStep, Record};

pub const FORMAT: Format = Format { name: "step_time_summary", columns: COLUMNS, read: Read::Record(read) };

columns! {
    CONFIG = CONFIG_COLUMN;
    RANK = RANK_COLUMN.optional();
    TIME = Column::number(&["iteration_time_ms"]);
}

/// Other tables lose a spreadsheet's summary row for its empty rank; this one has none.
const SUMMARY_ROWS: [&str; 5] = ["total", "grand total", "sum", "average", "mean"];

fn read(row: &mut Row<'_>) -> Result<Record, Rejection> {
    let config = row.key(CONFIG, Row::text)?;
    if SUMMARY_ROWS.iter().any(|word| config.eq_ignore_ascii_case(word)) {
        return Err(row.reject(CONFIG, "marks a summary of the other rows"));
    }
    let seconds = row.amount(TIME)?.map(|milliseconds| milliseconds / 1e3);
    Ok(if row.has_column(RANK) {
        let rank = Some(row.key(RANK, Row::count)?);
        Record::RankStep(RankStep { config: Some(config), rank, step: seconds, ..RankStep::default() })
    } else {
        Record::LayoutStep(LayoutStep { config, seconds })
    })
}
