//! One row's text to its cells.

use std::cell::RefCell;
use std::ops::Range;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

pub const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

thread_local! {
    /// Building a reader costs more than reading a small file.
    static READERS: RefCell<[Reader; 4]> =
        RefCell::new(DELIMITERS.map(|delimiter| ReaderBuilder::new().delimiter(delimiter).build()));
}

/// Cell positions in the row's own text or, if that has quotes, in an unquoted copy.
#[derive(Clone, Default)]
pub struct Cells {
    ranges: Vec<Range<usize>>,
    unquoted: Option<String>,
}

impl Cells {
    /// Returns false if the text ends inside a quote.
    pub fn split(&mut self, text: &str, delimiter: u8) -> bool {
        self.ranges.clear();
        self.unquoted = None;
        let mut start = 0;
        for end in memchr::memchr2_iter(delimiter, b'"', text.as_bytes()) {
            if text.as_bytes()[end] == b'"' {
                return self.split_quoted(text, delimiter);
            }
            self.ranges.push(start..end);
            start = end + 1;
        }
        self.ranges.push(start..text.len());
        true
    }

    fn split_quoted(&mut self, text: &str, delimiter: u8) -> bool {
        let input = [text.as_bytes(), b"\n"].concat();
        let mut output = vec![0; input.len()];
        let mut ends = vec![0; memchr::memchr_iter(delimiter, &input).count() + 2];
        let (result, _, written, count) = READERS.with_borrow_mut(|readers| {
            let reader = &mut readers[DELIMITERS.iter().position(|&known| known == delimiter).unwrap_or(0)];
            reader.reset();
            reader.read_record(&input, &mut output, &mut ends)
        });
        output.truncate(written);
        self.unquoted = String::from_utf8(output).ok();
        let starts = std::iter::once(&0).chain(&ends);
        self.ranges.clear();
        self.ranges.extend(starts.zip(&ends[..count]).map(|(&start, &end)| start..end));
        result == ReadRecordResult::Record
    }

    /// Takes cells that come from something other than a line of text.
    pub fn fill<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        let mut joined = String::new();
        self.ranges.clear();
        for cell in cells {
            self.ranges.push(joined.len()..joined.len() + cell.len());
            joined.push_str(cell);
        }
        self.unquoted = Some(joined);
    }

    pub fn count(&self) -> usize {
        self.ranges.len()
    }

    /// The cell without the space around it. `text` is what was split.
    pub fn get<'a>(&'a self, text: &'a str, position: usize) -> &'a str {
        let range = self.ranges[position].clone();
        let Some(unquoted) = &self.unquoted else { return trim(&text[range]) };
        // A space before the opening quote hides it from the CSV reader.
        let cell = &unquoted[range];
        let hidden = || trim(cell.strip_prefix(' ')?).strip_prefix('"')?.strip_suffix('"');
        trim(hidden().unwrap_or(cell))
    }
}

fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        _ => cell.trim(),
    }
}

/// Lines that are no attempt at a row: empty ones, bare separators, rules, code fences, comments.
pub fn is_debris(line: &str) -> bool {
    line.starts_with("# ")
        || line.starts_with("```")
        || line.chars().all(|c| c.is_whitespace() || matches!(c, ',' | ';' | '|' | '-' | '=' | ':' | '"' | '\u{1a}'))
}

/// Whether `line` reads better as more of an open quoted cell than as a row of its own.
pub fn continues_quote(line: &str, delimiter: u8, width: usize) -> bool {
    match line.replace("\"\"", "").split_once('"') {
        Some((_, after)) => after.bytes().next().is_none_or(|next| next == delimiter),
        None => line.bytes().filter(|&byte| byte == delimiter).count() + 1 < width,
    }
}
