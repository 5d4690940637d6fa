//! Bytes to records, without I/O. The result never depends on how the bytes were cut.

mod faults;
mod imb_csv;
mod lines;
mod peak_memory;
mod reader;
mod step_time;
mod step_timers;
mod step_trace;
mod table;
mod windows;

use std::sync::Arc;

pub use faults::{Fault, Faults, Reason};
pub use reader::{HEAD_BYTES, Reader, is_binary};

use crate::record::{Chunk, Facts, RecordSet};
use lines::Line;

/// Every kind of text. All see each line of a file until one of them claims it.
const PARSERS: &[NewParser] = &[table::parser, step_timers::parser];

/// Every format that the table parser reads.
const TABLES: &[&table::Format] =
    &[&step_trace::FORMAT, &peak_memory::FORMAT, &step_time::FORMAT, &windows::FORMAT, &imb_csv::FORMAT];

const MIB: f64 = 1024.0 * 1024.0;

/// The longest text that may become a label value.
const MAX_LABEL_BYTES: usize = 1024;

type NewParser = fn(&Arc<Facts>) -> Box<dyn Parser>;

trait Parser: dyn_clone::DynClone + Send {
    /// Reads one line. A parser claims the file by setting `out.format`.
    fn line(&mut self, line: Line<'_>, out: &mut Output);

    /// Writes the records that summarise many lines.
    fn flush(&mut self, _out: &mut Output) {}

    /// How many such records there are, written or not.
    fn summaries(&self) -> usize {
        0
    }

    /// Whether lines are held back until later ones explain them.
    fn is_holding(&self) -> bool {
        false
    }

    /// Settles the held lines, since the file ends here.
    fn finish(&mut self, _out: &mut Output) {}
}

dyn_clone::clone_trait_object!(Parser);

#[derive(Clone, Default)]
struct Output {
    format: Option<&'static str>,
    records: RecordSet,
    rows: u64,
    faults: Faults,
    near_miss: Option<String>,
}

/// What a file holds, so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    /// The first format found in the file.
    pub format: Option<&'static str>,
    pub records: Vec<Chunk>,
    /// Rows that were accepted.
    pub rows: u64,
    pub faults: Faults,
    /// Why the file gives nothing.
    pub refusal: Option<Refusal>,
}

/// No variant quotes the file: it may be anything, and private.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Binary,
    Unrecognised,
    /// It resembles a format; the text says what it lacks.
    NearMiss(String),
    /// The text names the limit.
    OverLimit(String),
}

impl Content {
    pub fn refused(refusal: Refusal) -> Self {
        Self { refusal: Some(refusal), ..Self::default() }
    }
}
