//! Typed access to one row's cells, by a format's column constants.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::civil::DateTime;
use unicode_normalization::UnicodeNormalization;

use super::cells::Cells;
use super::header::{Header, Source};
use super::number::{self, Mark, Spelling};
use crate::formats::colours::without_colours;
use crate::formats::faults::{Reason, Rejection};
use crate::formats::{MAX_LABEL_BYTES, time};
use crate::record::{Curve, Reading, Text, UnixSeconds};

const MAX_REMEMBERED_TIMES: usize = 1024;

/// Values that recur from row to row, converted once and shared.
#[derive(Clone, Default)]
pub struct Memo {
    /// For each column, by the cell as written.
    texts: Vec<HashMap<Box<str>, Text>>,
    times: HashMap<Box<str>, UnixSeconds>,
    curves: HashSet<Arc<Curve>>,
}

pub struct Row<'a> {
    header: &'a Header,
    cells: &'a Cells,
    text: &'a str,
    decimal_mark: Option<Mark>,
    memo: &'a mut Memo,
}

fn is_absent(cell: &str) -> bool {
    const SPELLINGS: [&str; 10] = ["", "-", "nan", "-nan", "n/a", "na", "#n/a", "<na>", "null", "none"];
    cell.starts_with('[') && cell.ends_with(']') || SPELLINGS.iter().any(|absent| cell.eq_ignore_ascii_case(absent))
}

impl<'a> Row<'a> {
    pub fn new(
        header: &'a Header,
        cells: &'a Cells,
        text: &'a str,
        decimal_mark: Option<Mark>,
        memo: &'a mut Memo,
    ) -> Self {
        Self { header, cells, text, decimal_mark, memo }
    }

    pub fn cell(&self, column: usize) -> &'a str {
        match &self.header.sources[column] {
            Source::Cell(position) => self.cells.get(self.text, *position),
            Source::Path(fact) => fact,
            Source::Missing => "",
        }
    }

    pub fn format_name(&self) -> &'static str {
        self.header.format.name
    }

    /// Whether the table has the column itself, rather than from its path.
    pub fn has_cell(&self, column: usize) -> bool {
        matches!(self.header.sources[column], Source::Cell(_))
    }

    pub fn has_column(&self, column: usize) -> bool {
        self.header.sources[column] != Source::Missing
    }

    /// Rejects the row for this cell. The complaint completes a sentence about it.
    pub fn reject(&self, column: usize, complaint: &str) -> Rejection {
        Rejection::bad_value(self.header.format.columns[column].name(), self.cell(column), complaint)
    }

    /// Reads a cell that says what the row is about, and so cannot be absent.
    pub fn key<T>(
        &mut self,
        column: usize,
        read: impl FnOnce(&mut Self, usize) -> Result<Option<T>, Rejection>,
    ) -> Result<T, Rejection> {
        let name = self.header.format.columns[column].name();
        read(self, column)?.ok_or_else(|| Reason::MissingKey.because(format!("{name} has no value")))
    }

    pub fn number(&self, column: usize) -> Result<Reading, Rejection> {
        let (cell, unit) = (self.cell(column), self.header.format.columns[column].unit);
        let cell = unit.and_then(|unit| cell.strip_suffix(unit)).map_or(cell, str::trim_end);
        let decimal = self.decimal_mark.or_else(|| match number::spelling(cell) {
            // With no other number to go by, only semicolons are a sign of decimal commas.
            Spelling::Ambiguous(Mark::Comma) => (self.header.delimiter == b';').then_some(Mark::Comma),
            _ => Some(Mark::Point),
        });
        let Some(decimal) = decimal else {
            return Err(self.reject(column, "could have a decimal or a thousands comma; write it without the comma"));
        };
        match number::parse_preferring(cell, decimal) {
            Some(value) if value.is_finite() => Ok(value.into()),
            _ if is_absent(cell) => Ok(Reading::ABSENT),
            None if number::parse_preferring(number::without_unit(cell), decimal).is_some() => {
                Err(self.reject(column, "has a unit, which only the header may give; write the number alone"))
            }
            _ => Err(self.reject(column, "is not a finite number")),
        }
    }

    /// A number that cannot be negative, such as a duration or a size.
    pub fn amount(&self, column: usize) -> Result<Reading, Rejection> {
        match self.number(column)? {
            amount if amount.get().is_some_and(|value| value < 0.0) => Err(self.reject(column, "is negative")),
            amount => Ok(amount),
        }
    }

    /// A whole number, also when written as `3.0`.
    pub fn count<T: TryFrom<u64>>(&mut self, column: usize) -> Result<Option<T>, Rejection> {
        let whole = match self.cell(column).parse::<u64>() {
            Ok(whole) => whole,
            Err(_) => match self.amount(column)?.get() {
                None => return Ok(None),
                Some(value) if value.fract() == 0.0 && value < 2f64.powi(53) => value as u64,
                Some(_) => return Err(self.reject(column, "is not a whole number")),
            },
        };
        T::try_from(whole).map(Some).map_err(|_| self.reject(column, "is too large"))
    }

    pub fn flag(&self, column: usize) -> Result<Option<bool>, Rejection> {
        let is_any = |words: [&str; 2]| words.iter().any(|word| self.cell(column).eq_ignore_ascii_case(word));
        match self.number(column).map(Reading::get) {
            Ok(None) => Ok(None),
            Ok(Some(value @ (0.0 | 1.0))) => Ok(Some(value == 1.0)),
            _ if is_any(["true", "yes"]) => Ok(Some(true)),
            _ if is_any(["false", "no"]) => Ok(Some(false)),
            _ => Err(self.reject(column, "is neither 0 nor 1")),
        }
    }

    pub fn text(&mut self, column: usize) -> Result<Option<Text>, Rejection> {
        self.spelled(column, |cell| cell.nfc().collect())
    }

    /// One of a few known words, in its standard spelling.
    pub fn keyword(&mut self, column: usize, respell: fn(&str) -> String) -> Result<Option<Text>, Rejection> {
        self.spelled(column, |cell| respell(cell.nfkc().collect::<String>().trim_end_matches('.')))
    }

    /// A column must always be given the same `respell`, since its results are remembered.
    fn spelled(&mut self, column: usize, respell: impl FnOnce(&str) -> String) -> Result<Option<Text>, Rejection> {
        let cell = self.cell(column);
        self.memo.texts.resize_with(self.header.sources.len(), HashMap::default);
        if let Some(known) = self.memo.texts[column].get(cell) {
            return Ok(Some(known.clone()));
        }
        if cell.len() > MAX_LABEL_BYTES {
            let name = self.header.format.columns[column].name();
            return Err(Reason::TooLong.because(format!("{name} is longer than the limit of {MAX_LABEL_BYTES} bytes")));
        }
        if cell.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.reject(column, "is not text"));
        }
        // Unlike in a number column, `none` or `[a]` can be a name here.
        if ["", "nan", "n/a", "#n/a", "[n/a]", "<na>"].iter().any(|absent| cell.eq_ignore_ascii_case(absent)) {
            return Ok(None);
        }
        let spelled = respell(without_colours(cell, &mut String::new()).trim());
        let text = (!spelled.is_empty()).then(|| Text::from(spelled));
        self.memo.texts[column].extend(text.clone().map(|text| (cell.into(), text)));
        Ok(text)
    }

    pub fn time(&mut self, column: usize) -> Result<Option<UnixSeconds>, Rejection> {
        let cell = self.cell(column);
        if let Some(&known) = self.memo.times.get(cell) {
            return Ok(Some(known));
        }
        if is_absent(cell) {
            return Ok(None);
        }
        let time = time::parse(cell).map_err(|complaint| self.reject(column, complaint))?;
        if self.memo.times.len() == MAX_REMEMBERED_TIMES {
            self.memo.times.clear();
        }
        self.memo.times.insert(cell.into(), time);
        Ok(Some(time))
    }

    /// A time that differs from row to row, as the writer's clock showed it.
    pub fn civil_time(&self, column: usize) -> Result<Option<DateTime>, Rejection> {
        let cell = self.cell(column);
        (!is_absent(cell))
            .then(|| time::parse_civil(cell).map_err(|complaint| self.reject(column, complaint)))
            .transpose()
    }

    /// One shared copy of the curve for all its rows.
    pub fn share(&mut self, curve: Curve) -> Arc<Curve> {
        self.memo.curves.get(&curve).cloned().unwrap_or_else(|| {
            let shared = Arc::new(curve);
            self.memo.curves.insert(shared.clone());
            shared
        })
    }
}
