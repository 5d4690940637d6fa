//! JSON Lines, read as rows of users' tables. A column `a.b` is the key `b` in the object `a`.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::formats::faults::{Reason, Rejection};
use crate::formats::lines::{Line, Part};
use crate::formats::table::{Cells, Format, Gather, Header, Mark, Memo, Read, Row, Source};
use crate::formats::{Output, Parser, Setup};

pub(in crate::formats) fn parser(setup: Setup<'_>) -> Option<Box<dyn Parser>> {
    let open = |(format, table): (_, &'static super::UserTable)| (format, table.open(setup.facts), Memo::default());
    let tables: Vec<_> = setup.tables.users().map(open).collect();
    (!tables.is_empty()).then(|| Box::new(JsonLines { tables, cells: Cells::default() }) as _)
}

#[derive(Clone)]
struct JsonLines {
    tables: Vec<(&'static Format, Box<dyn Gather>, Memo)>,
    cells: Cells,
}

fn find<'a>(object: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    object.get(path).or_else(|| {
        let (outer, inner) = path.split_once('.')?;
        find(object.get(outer)?.as_object()?, inner)
    })
}

fn cell(value: Option<&Value>) -> Cow<'_, str> {
    match value {
        None | Some(Value::Null) => "".into(),
        Some(Value::String(text)) => text.into(),
        Some(other) => other.to_string().into(),
    }
}

/// Python's `json` writes bare words for numbers that JSON does not have.
fn parse(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(text).or_else(|_| {
        let as_null =
            |text: String, word| text.replace(&format!(": {word}"), ": null").replace(&format!(":{word}"), ":null");
        serde_json::from_str(&["NaN", "Infinity", "-Infinity"].into_iter().fold(text.to_owned(), as_null))
    })
}

impl Parser for JsonLines {
    fn line(&mut self, line: Line<'_>, out: &mut Output) {
        let text = line.text.trim_ascii();
        let read = match line.part {
            Part::Whole if text.starts_with('{') => self.object(text, out),
            Part::FirstPiece => Err(Rejection::too_long()),
            _ => Ok(()),
        };
        if let (Err(rejection), Some(_)) = (read, out.format) {
            out.faults.reject(line.number, rejection);
        }
    }

    fn flush(&mut self, out: &mut Output) {
        self.tables.iter_mut().for_each(|(_, rows, _)| rows.flush(out));
    }

    fn summaries(&self) -> usize {
        self.tables.iter().map(|(_, rows, _)| rows.count()).sum()
    }
}

impl JsonLines {
    fn object(&mut self, text: &str, out: &mut Output) -> Result<(), Rejection> {
        let object = parse(text).map_err(|error| {
            Reason::BadValue
                .because(format!("it is not JSON at column {}, or nests past the limit of 127 levels", error.column()))
        })?;
        for (format, rows, memo) in &mut self.tables {
            let Read::User(table) = format.read else { continue };
            let values: Vec<_> = table.bindings.iter().map(|binding| find(&object, binding.column)).collect();
            let found = |is_label: bool| {
                let of_kind =
                    table.bindings.iter().zip(&values).filter(move |(binding, _)| binding.unit.is_none() == is_label);
                of_kind.map(|(_, value)| value.is_some())
            };
            // Lines of other kinds, such as those of an evaluation, have other keys.
            if !found(true).all(|is_there| is_there) || !found(false).any(|is_there| is_there) {
                continue;
            }
            out.format.get_or_insert(format.name);
            let source = |(at, value): (usize, &Option<_>)| value.map_or(Source::Missing, |_| Source::Cell(at));
            let header = Header {
                format,
                delimiter: b',',
                width: values.len(),
                sources: values.iter().enumerate().map(source).collect(),
            };
            let cells: Vec<_> = values.into_iter().map(cell).collect();
            if cells.iter().any(|cell| cell.contains('\0')) {
                return Err(Rejection::nul_bytes());
            }
            self.cells.fill(cells.iter().map(|cell| &**cell));
            rows.row(&mut Row::new(&header, &self.cells, "", Some(Mark::Point), memo), out)?;
            out.rows += 1;
        }
        Ok(())
    }
}
