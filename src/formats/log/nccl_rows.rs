//! The table of nccl-tests in all its versions, with rows that log lines have cut up put together again.

use std::collections::BTreeSet;

use super::line::LogLine;
use super::{amount, words};
use crate::formats::faults::{Faults, Reason, Rejection};
use crate::record::Text;

/// No row has this much, however it is cut.
const MAX_ROW_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub struct Table {
    pub has_op_column: bool,
    pub has_root_column: bool,
    pub is_cpu_time: bool,
    /// Whether the check counts wrong elements. The older one is a deviation, which is healthy above zero.
    counts_wrong: bool,
    per_second: f64,
    groups: usize,
    group_width: usize,
    /// The row so far, and how many of its groups have been handed out.
    pending: String,
    taken: usize,
    first_line: u64,
}

/// One placement's part of a row.
#[derive(Clone)]
pub struct Group {
    pub size: u64,
    pub count: u64,
    pub datatype: Text,
    pub op: Option<Text>,
    pub has_root: bool,
    /// Its position in the row.
    pub position: usize,
    pub seconds: f64,
    /// In bytes per second, as printed.
    pub algorithm_bandwidth: f64,
    pub bus_bandwidth: f64,
    pub is_checked: bool,
    pub is_wrong: bool,
}

impl Table {
    pub fn from_header(text: &str) -> Option<Self> {
        let names: Vec<_> = text.strip_prefix('#')?.split_ascii_whitespace().collect();
        let starts: Vec<_> =
            (0..names.len()).filter(|&at| names.get(at + 1..at + 3) == Some(&["algbw", "busbw"])).collect();
        let (&first, is_old) = (starts.first()?, names[0] == "bytes");
        let has = |name| names[..first].contains(&name);
        (names[0] == "size" || is_old).then(|| Self {
            has_op_column: has("redop") || has("op"),
            has_root_column: has("root"),
            is_cpu_time: names[first] == "cputime",
            counts_wrong: names.contains(&"#wrong"),
            per_second: if is_old { 1e3 } else { 1e6 },
            groups: starts.len(),
            group_width: starts.get(1).map_or(4, |second| second - first),
            ..Self::default()
        })
    }

    pub fn group_count(&self) -> usize {
        self.groups
    }

    /// The groups that this line completes.
    pub fn line(&mut self, line: &LogLine<'_>, hosts: &BTreeSet<Text>, faults: &mut Faults) -> Vec<Group> {
        let Some(piece) = row_piece(line.text, hosts) else { return Vec::new() };
        let mut words = piece.split_ascii_whitespace();
        let is_count = |word: Option<&str>| word.is_some_and(|word| word.parse::<u64>().is_ok());
        let is_start = is_count(words.next())
            && is_count(words.next())
            && words.next().is_some_and(|word| word.starts_with(|c: char| c.is_ascii_lowercase()));
        if is_start {
            if !self.pending.is_empty() && self.taken == 0 {
                faults.reject(self.first_line, Reason::FieldCount.because("it ends before its first time"));
            }
            self.pending.clear();
            (self.taken, self.first_line) = (0, line.number);
        } else if self.pending.is_empty() || !piece.split_ascii_whitespace().take(3).all(|word| amount(word).is_some())
        {
            return Vec::new();
        }
        self.pending.extend([" ", piece]);
        let groups = self.complete_groups(line);
        self.taken += groups.as_ref().map_or(0, Vec::len);
        let is_too_long = self.taken < self.groups && self.pending.len() > MAX_ROW_BYTES;
        if groups.is_err() || self.taken == self.groups || is_too_long {
            self.pending.clear();
        }
        if is_too_long {
            let cause = format!("its pieces are longer than the limit of {MAX_ROW_BYTES} bytes");
            faults.reject(self.first_line, Reason::TooLong.because(cause));
        }
        groups.map_err(|rejection| faults.reject(line.number, rejection)).unwrap_or_default()
    }

    fn complete_groups(&self, line: &LogLine<'_>) -> Result<Vec<Group>, Rejection> {
        let words = words(&self.pending);
        // An old alltoall names the column of the operation, but leaves it blank.
        let op = words.get(3).filter(|word| self.has_op_column && word.starts_with(|c: char| c.is_ascii_alphabetic()));
        let first = 3 + usize::from(op.is_some()) + usize::from(self.has_root_column);
        let group = |position: usize, fields: &[&str]| {
            let value = |at: usize| {
                amount(fields[at]).ok_or_else(|| Rejection::bad_value("a field", fields[at], "is not a number"))
            };
            let size = words[0].parse().unwrap_or_default();
            let (mut seconds, algorithm_bandwidth) = (value(0)? / self.per_second, value(1)? * 1e9);
            // A time of 10 s or more has only two digits, and the bandwidth may have more.
            let by_bandwidth = size as f64 / algorithm_bandwidth;
            if fields[0].contains('e') && algorithm_bandwidth >= 0.5e9 && (by_bandwidth / seconds - 1.0).abs() < 0.06 {
                seconds = by_bandwidth;
            }
            Ok(Group {
                size,
                count: words[1].parse().unwrap_or_default(),
                datatype: line
                    .name(words[2])
                    .ok_or_else(|| Rejection::bad_value("the type", words[2], "is not a name"))?,
                op: op.filter(|op| **op != "none").and_then(|op| line.name(op)),
                has_root: self.has_root_column && words[first - 1] != "-1",
                position,
                seconds,
                algorithm_bandwidth,
                bus_bandwidth: value(2)? * 1e9,
                is_checked: fields[3] != "N/A",
                is_wrong: self.counts_wrong && amount(fields[3]).is_some_and(|wrong| wrong > 0.0),
            })
        };
        let fields = |position: usize| Some((position, words.get(first + position * self.group_width..)?.get(..4)?));
        (self.taken..self.groups).map_while(fields).map(|(position, fields)| group(position, fields)).collect()
    }
}

/// The part of the line that may belong to a row. NCCL's log can follow it without even a space.
fn row_piece<'a>(text: &'a str, hosts: &BTreeSet<Text>) -> Option<&'a str> {
    let text = text.trim_ascii();
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let Some(end) = memchr::memchr2(b':', b'[', text.as_bytes()).filter(|&end| text[end..].contains(" NCCL ")) else {
        return Some(text);
    };
    let (before, glued) = text[..end].rsplit_once(' ')?;
    if text[end..].starts_with('[') {
        return Some(&text[..end]);
    }
    // `-138dcf16` is root -1 and host 38dcf16. Under an unknown host the last field is lost.
    let host_starts = (0..glued.len()).find(|&at| glued.get(at..).is_some_and(|host| hosts.contains(host)));
    host_starts.map(|at| &text[..before.len() + 1 + at])
}
