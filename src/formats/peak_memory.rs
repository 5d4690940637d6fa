//! `peak_memory.csv`: the most memory that each rank had allocated, in MiB.

use super::MIB;
use super::faults::Rejection;
use super::table::{CONFIG_COLUMN, Column, Format, RANK_COLUMN, Read, Row, columns};
use crate::record::{MemoryPeak, Record};

pub const FORMAT: Format = Format { name: "peak_memory", columns: COLUMNS, read: Read::Record(read) };

columns! {
    CONFIG = CONFIG_COLUMN;
    RANK = RANK_COLUMN;
    PEAK = Column::number(&["peak_memory_mb", "peak_memory_mib"]);
}

fn read(row: &mut Row<'_>) -> Result<Record, Rejection> {
    Ok(Record::MemoryPeak(MemoryPeak {
        config: Some(row.key(CONFIG, Row::text)?),
        rank: Some(row.key(RANK, Row::count)?),
        allocated_bytes: row.amount(PEAK)?.map(|mib| mib * MIB),
        ..MemoryPeak::default()
    }))
}
