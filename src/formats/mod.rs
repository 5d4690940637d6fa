//! Bytes to records, without I/O. The result never depends on how the bytes were cut.

mod ascend_identity;
mod ascend_memory;
mod ascend_steps;
mod colours;
mod content;
mod faults;
mod imb_csv;
mod lines;
mod log;
mod nvidia_smi;
mod pace;
mod parsing;
mod peak_memory;
mod progress;
mod reader;
mod step_time;
mod step_timers;
mod step_trace;
mod table;
mod time;
mod trace;
pub mod user;
mod windows;

use std::sync::Arc;

pub use content::{Content, Identity, Refusal, Role};
pub use faults::{Fault, Faults, Reason};
pub use reader::{HEAD_BYTES, Reader, is_binary};
pub use table::Tables;
pub use time::local_time;

use crate::record::{Facts, RecordSet, UnixSeconds};
use lines::Line;

/// Every kind of text that is read line by line. All see each line of a file until one of them claims it.
/// The log parser comes last.
const PARSERS: &[NewParser] =
    &[ascend_identity::parser, user::json_lines, table::parser, step_timers::parser, log::parser];

/// Every built-in format that the table parser reads.
const TABLES: &[&table::Format] = &[
    &step_trace::FORMAT,
    &peak_memory::FORMAT,
    &step_time::FORMAT,
    &windows::FORMAT,
    &imb_csv::FORMAT,
    &ascend_steps::OF_RANK,
    &ascend_steps::OF_CLUSTER,
    &ascend_memory::RECORD,
    &ascend_memory::MODULES,
    &nvidia_smi::FORMAT,
    #[cfg(test)]
    &PANICKING,
];

/// Stands for a parser with a bug.
#[cfg(test)]
const PANICKING: table::Format = table::Format {
    name: "panicking",
    columns: &[table::Column::number(&["parser_panics"])],
    read: table::Read::Record(|_| panic!("a planted bug")),
};

const MIB: f64 = 1024.0 * 1024.0;

/// The longest text that may become a label value.
const MAX_LABEL_BYTES: usize = 1024;

/// What is known about a file before it is read.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub name: &'a str,
    pub facts: &'a Arc<Facts>,
    pub tables: &'static Tables,
    /// A file with more records than this is refused.
    pub max_records: usize,
}

/// Gives nothing if the file cannot be of that kind.
type NewParser = fn(Setup<'_>) -> Option<Box<dyn Parser>>;

trait Parser: dyn_clone::DynClone + Send {
    /// Reads one line. A parser claims the file by setting `out.format`.
    fn line(&mut self, line: Line<'_>, out: &mut Output);

    /// Writes the records that summarise many lines.
    fn flush(&mut self, _out: &mut Output) {}

    /// Adds what later lines may take back, which therefore cannot be written to the output.
    fn add_provisional(&self, _content: &mut Content) {}

    /// How many records the parser holds for those two.
    fn summaries(&self) -> usize {
        0
    }

    /// Whether lines are held back until later ones explain them.
    fn is_holding(&self) -> bool {
        false
    }

    /// Whether whole rows wait for a later one that may change how they are read.
    fn is_undecided(&self) -> bool {
        false
    }

    /// Reads those rows as they stand.
    fn decide(&mut self, _out: &mut Output) {}

    /// Settles the held lines, since the file ends here.
    fn finish(&mut self, _out: &mut Output) {}
}

dyn_clone::clone_trait_object!(Parser);

#[derive(Clone, Default)]
pub struct Output {
    format: Option<&'static str>,
    records: RecordSet,
    rows: u64,
    faults: Faults,
    near_miss: Option<String>,
    role: Role,
    measured: Option<UnixSeconds>,
}
