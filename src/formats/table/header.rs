//! Finds out whether a line is the header of a known table, or nearly one.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::cells::{Cells, DELIMITERS};
use super::format::{Column, Format, Need, Read};
use crate::formats::TABLES;
use crate::formats::user::UserTable;
use crate::record::{Facts, Text};

const MAX_NAME_BYTES: usize = 96;

pub struct Header {
    pub format: &'static Format,
    pub delimiter: u8,
    /// The number of cells up to the last that has a name.
    pub width: usize,
    /// For each of the format's columns.
    pub sources: Vec<Source>,
}

#[derive(Clone, PartialEq)]
pub enum Source {
    Cell(usize),
    Path(Text),
    Missing,
}

pub enum Resemblance {
    None,
    /// A header of some other table that shares a column with a known one.
    Faint,
    /// With the end of a sentence that says what is wrong.
    Near(String),
    Match(Header),
}

/// One place where a name is used: indexes into the tables and that table's columns.
struct Use {
    table: usize,
    column: usize,
    /// `peak_memory_mb` points at a format; `rank` could be anything.
    is_telling: bool,
}

/// The formats that a header is compared with.
pub struct Tables {
    /// Users' own come first, and win over the others.
    formats: Vec<&'static Format>,
    uses: HashMap<Vec<u8>, Vec<Use>>,
}

/// The name's letters and digits in lower case, unless there are too many for any known name.
fn simplify<'a>(name: &str, buffer: &'a mut [u8; MAX_NAME_BYTES]) -> Option<&'a [u8]> {
    let mut length = 0;
    if name.is_ascii() {
        for byte in name.bytes().filter(u8::is_ascii_alphanumeric) {
            *buffer.get_mut(length)? = byte.to_ascii_lowercase();
            length += 1;
        }
    } else {
        for letter in name.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase) {
            length += letter.encode_utf8(buffer.get_mut(length..length + letter.len_utf8())?).len();
        }
    }
    Some(&buffer[..length])
}

/// Names with one key mean one column. Nothing if no column can have that name.
pub fn column_key(name: &str) -> Option<Vec<u8>> {
    simplify(name, &mut [0; MAX_NAME_BYTES]).filter(|key| !key.is_empty()).map(Vec::from)
}

impl Tables {
    /// The built-in formats and the user's. They are set up once, and last as long as the process.
    pub fn with(users: &[&'static UserTable]) -> &'static Self {
        let formats: Vec<_> = users.iter().map(|table| table.format()).chain(TABLES.iter().copied()).collect();
        let mut uses = HashMap::<_, Vec<_>>::default();
        for (table, format) in formats.iter().enumerate() {
            for (column, Column { names, is_common, .. }) in format.columns.iter().enumerate() {
                for name in *names {
                    let is_telling = table < users.len() || name.contains(['_', '.', '(']) && !is_common;
                    uses.entry(column_key(name).unwrap_or_default()).or_default().push(Use {
                        table,
                        column,
                        is_telling,
                    });
                }
            }
        }
        Box::leak(Box::new(Self { formats, uses }))
    }

    pub(in crate::formats) fn users(&self) -> impl Iterator<Item = (&'static Format, &'static UserTable)> {
        self.formats.iter().map_while(|&format| match format.read {
            Read::User(table) => Some((format, table)),
            _ => None,
        })
    }

    pub(super) fn recognise(&self, line: &str, facts: &Facts, cells: &mut Cells) -> Resemblance {
        let mut delimiters = DELIMITERS.map(|delimiter| memchr::memchr(delimiter, line.as_bytes()).map(|_| delimiter));
        if delimiters == [None; 4] {
            delimiters[0] = Some(b',');
        }
        let mut best = Resemblance::None;
        for delimiter in delimiters.into_iter().flatten() {
            if cells.split(line, delimiter) {
                match (compare(self, line, delimiter, cells, facts), &best) {
                    (found @ Resemblance::Match(_), _) => return found,
                    (Resemblance::None, _) | (_, Resemblance::Near(_)) => {}
                    (found, _) => best = found,
                }
            }
        }
        best
    }
}

impl Header {
    /// Whether the row has a cell for each column, and nothing beyond them.
    pub fn fits(&self, cells: &Cells, text: &str) -> bool {
        cells.count() >= self.width && (self.width..cells.count()).all(|extra| cells.get(text, extra).is_empty())
    }

    pub fn number_positions(&self) -> impl Iterator<Item = usize> {
        self.columns().filter_map(|(column, source)| match source {
            Source::Cell(position) if column.is_number => Some(*position),
            _ => None,
        })
    }

    /// Names the usual columns that this header lacks.
    pub fn remark(&self) -> Option<String> {
        let missing = self.missing(Need::Expected)?;
        Some(format!("read as {}, but {missing}", self.format.name))
    }

    fn columns(&self) -> impl Iterator<Item = (&Column, &Source)> {
        self.format.columns.iter().zip(&self.sources)
    }

    fn missing(&self, need: Need) -> Option<String> {
        let describe = |column: &Column| match column.capture {
            Some(capture) => format!("{} (a {{{capture}}} capture in the path can supply it)", column.name()),
            None => column.name().to_owned(),
        };
        let lacking = self.columns().filter(|(column, source)| column.need == need && **source == Source::Missing);
        match lacking.map(|(column, _)| describe(column)).collect::<Vec<_>>().as_slice() {
            [] => None,
            [name] => Some(format!("the column {name} is missing")),
            names => Some(format!("the columns {} are missing", names.join(", "))),
        }
    }
}

fn compare(tables: &Tables, line: &str, delimiter: u8, cells: &Cells, facts: &Facts) -> Resemblance {
    let mut buffer = [0; MAX_NAME_BYTES];
    let mut found = Vec::new();
    let mut width = 0;
    for position in 0..cells.count() {
        let name = cells.get(line, position);
        width = if name.is_empty() { width } else { position + 1 };
        let uses = simplify(name, &mut buffer).and_then(|name| tables.uses.get(name));
        found.extend(uses.into_iter().flatten().map(|known| (position, known)));
    }
    if found.is_empty() {
        return Resemblance::None;
    }
    let candidates =
        tables.formats.iter().enumerate().filter_map(|table| Candidate::new(table, &found, delimiter, width, facts));
    // Of equal candidates the last is kept, so the order is reversed to favour the first.
    let best = candidates.rev().max_by_key(|candidate| {
        (candidate.complaint.is_none(), matches!(candidate.header.format.read, Read::User(_)), candidate.named)
    });
    match best {
        Some(Candidate { header, complaint: None, .. }) => Resemblance::Match(header),
        Some(Candidate { header, complaint: Some(complaint), .. }) => {
            Resemblance::Near(format!("looks like a {} table, but {complaint}", header.format.name))
        }
        None if width > 1 && (0..width).all(|at| cells.get(line, at).parse::<f64>().is_err()) => Resemblance::Faint,
        None => Resemblance::None,
    }
}

/// A format of whose columns the line names at least half.
struct Candidate {
    header: Header,
    named: usize,
    complaint: Option<String>,
}

impl Candidate {
    fn new(
        (table, format): (usize, &&'static Format),
        found: &[(usize, &Use)],
        delimiter: u8,
        width: usize,
        facts: &Facts,
    ) -> Option<Self> {
        let found = || found.iter().filter(|(_, known)| known.table == table);
        found().find(|(_, known)| known.is_telling)?;
        let mut is_told = vec![false; format.columns.len()];
        found().for_each(|(_, known)| is_told[known.column] |= known.is_telling);
        let mut sources = vec![Source::Missing; format.columns.len()];
        let mut twice = None;
        for &(position, &Use { column, is_telling, .. }) in found() {
            // Beside `rank_id`, a column called `rank` is just an extra one.
            if !is_telling && is_told[column] {
                continue;
            }
            if sources[column] != Source::Missing {
                twice = Some(format.columns[column].name());
            }
            sources[column] = Source::Cell(position);
        }
        let named = sources.iter().filter(|source| **source != Source::Missing).count();
        for (source, column) in sources.iter_mut().zip(format.columns) {
            if let (Source::Missing, Some(fact)) = (&source, column.fact(facts)) {
                *source = Source::Path(fact);
            }
        }
        let header = Header { format, delimiter, width, sources };
        let usual = || header.columns().filter(|(column, _)| column.need != Need::Optional);
        let known = usual().filter(|(_, source)| **source != Source::Missing).count();
        let complaint = header.missing(Need::Required).or(twice.map(|name| format!("the column {name} appears twice")));
        // One word in common with a small table of the user's is chance.
        let is_chance = complaint.is_some() && named < 2 && matches!(format.read, Read::User(_));
        (2 * known >= usual().count() && !is_chance).then_some(Self { header, named, complaint })
    }
}
