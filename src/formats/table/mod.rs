//! The one reader behind every CSV format. A format only names its columns and reads a row.

mod cells;
mod format;
mod header;
mod number;
mod row;

use std::sync::Arc;

pub use cells::Cells;
pub(super) use format::{CONFIG_COLUMN, Column, Format, Gather, RANK_COLUMN, Read, columns};
pub use header::Tables;
pub(super) use header::{Header, Source, column_key};
pub(super) use number::Mark;
pub(super) use row::{Memo, Row};

use super::faults::{Reason, Rejection};
use super::lines::{Line, MAX_LINE_BYTES, Part};
use super::{Output, Parser, Setup, nvidia_smi};
use crate::record::Facts;
use header::Resemblance;
use number::Spelling;

/// How many lines one quoted cell may span.
const MAX_QUOTED_LINES: usize = 100;

/// How many rows may wait for one that shows whether `1,234` has a decimal or a thousands mark.
const MAX_UNDECIDED_ROWS: usize = 1000;

pub(super) fn parser(setup: Setup<'_>) -> Option<Box<dyn Parser>> {
    let (section, cells, memo, undecided, quoted) = Default::default();
    let (facts, tables) = (setup.facts.clone(), setup.tables);
    Some(Box::new(TableParser {
        facts,
        tables,
        section,
        gather: None,
        cells,
        memo,
        decimal_mark: None,
        undecided,
        quoted,
    }))
}

#[derive(Clone)]
struct TableParser {
    facts: Arc<Facts>,
    tables: &'static Tables,
    section: Section,
    /// With its format. It lasts from header to header of that format.
    gather: Option<(&'static Format, Box<dyn Gather>)>,
    cells: Cells,
    memo: Memo,
    decimal_mark: Option<Mark>,
    /// Rows in file order, from the first whose numbers can be read in two ways.
    undecided: Vec<(u64, String)>,
    /// The lines of a row whose quote is still open.
    quoted: Vec<(u64, String)>,
}

#[derive(Clone, Default)]
enum Section {
    #[default]
    Preamble,
    Rows(Arc<Header>),
    /// Rows under a header that is not a known one. Read by the previous header, they would be wrong.
    Foreign(String),
}

impl Parser for TableParser {
    fn line(&mut self, line: Line<'_>, out: &mut Output) {
        match (line.part, &self.section) {
            (Part::Whole, Section::Preamble) => {
                if !self.try_header(line.number, line.text, out) && line.number == 1 {
                    out.near_miss = out.near_miss.take().or(nvidia_smi::missing_header(line.text).map(String::from));
                }
            }
            (Part::Whole, _) => self.join_quoted(line.number, line.text, out),
            (Part::LaterPiece, _) | (Part::FirstPiece, Section::Preamble) => {}
            (Part::FirstPiece, _) => {
                self.reject_quoted(out);
                out.faults.reject(line.number, Rejection::too_long());
            }
        }
    }

    fn flush(&mut self, out: &mut Output) {
        if let Some((_, gather)) = &mut self.gather {
            gather.flush(out);
        }
    }

    fn summaries(&self) -> usize {
        self.gather.as_ref().map_or(0, |(_, gather)| gather.count())
    }

    fn is_holding(&self) -> bool {
        !self.quoted.is_empty()
    }

    fn is_undecided(&self) -> bool {
        !self.undecided.is_empty()
    }

    fn decide(&mut self, out: &mut Output) {
        self.release_undecided(out);
    }

    fn finish(&mut self, out: &mut Output) {
        self.reject_quoted(out);
        self.release_undecided(out);
    }
}

impl TableParser {
    /// Joins the lines of a quoted cell, but lets a quote that nobody closed cost only its row.
    fn join_quoted(&mut self, number: u64, text: &str, out: &mut Output) {
        if let (Some(&(first, _)), Section::Rows(header)) = (self.quoted.first(), &self.section) {
            let fits = self.quoted.len() < MAX_QUOTED_LINES
                && self.quoted.iter().map(|(_, line)| line.len()).sum::<usize>() < MAX_LINE_BYTES;
            if fits && cells::continues_quote(text, header.delimiter, header.width) {
                let lines = self.quoted.iter().map(|(_, line)| line.as_str());
                let joined = lines.chain([text]).collect::<Vec<_>>().join("\n");
                if self.row(first, &joined, out) {
                    self.quoted.clear();
                } else {
                    self.quoted.push((number, text.into()));
                }
                return;
            }
            self.reject_quoted(out);
        }
        if !cells::is_debris(text) && !self.row(number, text, out) {
            self.quoted.push((number, text.into()));
        }
    }

    fn reject_quoted(&mut self, out: &mut Output) {
        for (number, _) in self.quoted.drain(..).filter(|(_, line)| !cells::is_debris(line)) {
            out.faults.reject(
                number,
                Reason::UnclosedQuote
                    .because(format!("a quote is never closed, or not within the limit of {MAX_QUOTED_LINES} lines")),
            );
        }
    }

    /// Returns false, and does nothing, if the text ends inside a quote.
    fn row(&mut self, number: u64, text: &str, out: &mut Output) -> bool {
        let Section::Rows(header) = &self.section else {
            if let (false, Section::Foreign(cause)) = (self.try_header(number, text, out), &self.section) {
                out.faults.reject(number, Reason::UnknownHeader.because(cause.as_str()));
            }
            return true;
        };
        if !self.cells.split(text, header.delimiter) {
            return false;
        }
        let mut is_undecided = false;
        if self.decimal_mark.is_none() && header.fits(&self.cells, text) {
            for cell in header.number_positions().map(|position| self.cells.get(text, position)) {
                match number::spelling(number::without_unit(cell)) {
                    Spelling::Shows(mark) => self.decimal_mark = Some(mark),
                    Spelling::Ambiguous(mark) => is_undecided |= mark == Mark::Comma || header.delimiter != b',',
                    Spelling::Neutral => {}
                }
            }
        }
        if self.undecided.is_empty() && (!is_undecided || self.decimal_mark.is_some()) {
            if let Err(rejection) = self.read_cells(text, out) {
                self.header_or_reject(number, text, rejection, out);
            }
        } else if !self.try_header(number, text, out) {
            self.undecided.push((number, text.into()));
            if self.decimal_mark.is_some() || self.undecided.len() == MAX_UNDECIDED_ROWS {
                self.release_undecided(out);
            }
        }
        true
    }

    /// A header never reads as a row, so only rows that fail need to be tried as one.
    fn header_or_reject(&mut self, number: u64, text: &str, rejection: Rejection, out: &mut Output) {
        if !self.try_header(number, text, out) {
            out.faults.reject(number, rejection);
        }
    }

    fn release_undecided(&mut self, out: &mut Output) {
        let Section::Rows(header) = &self.section else { return };
        let delimiter = header.delimiter;
        for (number, text) in std::mem::take(&mut self.undecided) {
            self.cells.split(&text, delimiter);
            if let Err(rejection) = self.read_cells(&text, out) {
                out.faults.reject(number, rejection);
            }
        }
    }

    fn read_cells(&mut self, text: &str, out: &mut Output) -> Result<(), Rejection> {
        let Section::Rows(header) = &self.section else { return Ok(()) };
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err(Rejection::nul_bytes());
        }
        if !header.fits(&self.cells, text) {
            let cause = format!("it has {} fields, the header has {}", self.cells.count(), header.width);
            return Err(Reason::FieldCount.because(cause));
        }
        let mut row = Row::new(header, &self.cells, text, self.decimal_mark, &mut self.memo);
        match (&header.format.read, &mut self.gather) {
            (Read::Record(read), _) => out.records.put(read(&mut row)?),
            (_, Some((_, gather))) => gather.row(&mut row, out)?,
            (_, None) => unreachable!("the header has opened one"),
        }
        out.rows += 1;
        Ok(())
    }

    fn open_gather(&mut self, format: &'static Format, out: &mut Output) {
        if let Some((_, gather)) = self.gather.as_mut().filter(|(own, _)| own.name == format.name) {
            return gather.header();
        }
        self.flush(out);
        self.gather = match format.read {
            Read::Record(_) => None,
            Read::Gather(open) => Some((format, open(&self.facts))),
            Read::User(table) => Some((format, table.open(&self.facts))),
        };
    }

    /// Returns whether the line starts a new section.
    fn try_header(&mut self, number: u64, text: &str, out: &mut Output) -> bool {
        let section = match self.tables.recognise(text, &self.facts, &mut self.cells) {
            Resemblance::None => return false,
            Resemblance::Match(header) => {
                out.format.get_or_insert(header.format.name);
                if let Some(remark) = header.remark() {
                    out.faults.note(number, remark);
                }
                Section::Rows(Arc::new(header))
            }
            Resemblance::Near(lack) if out.format.is_none() => {
                out.near_miss.get_or_insert_with(|| format!("line {number} {lack}"));
                return false;
            }
            Resemblance::Faint if out.format.is_none() => return false,
            Resemblance::Near(lack) => Section::Foreign(format!("the header on line {number} {lack}")),
            Resemblance::Faint => Section::Foreign(format!("the header on line {number} is of no known format")),
        };
        self.release_undecided(out);
        if let Section::Rows(header) = &section {
            self.open_gather(header.format, out);
        }
        self.section = section;
        self.memo = Memo::default();
        self.decimal_mark = None;
        true
    }
}
