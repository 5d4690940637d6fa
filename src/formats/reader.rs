//! One file's way from bytes through text and lines to the parser that claims it.

use std::sync::Arc;

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::lines::{Line, Lines, MAX_LINE_BYTES, Part};
use super::{Content, Output, PARSERS, Parser, Refusal};
use crate::record::Facts;

/// How much of a file [`is_binary`] wants to see.
pub const HEAD_BYTES: usize = 4096;

/// Text that shows no known format in this many bytes is a data set, not a result.
const MAX_UNRECOGNISED_BYTES: u64 = 256 << 20;

/// A file this small is read even if it starts with nothing but NULs, as a truncated log does.
const MAX_NUL_LED_BYTES: u64 = 16 << 20;

/// Judges a file by its first bytes. A NUL run further down is damage, not a sign of a binary.
pub fn is_binary(head: &[u8], file_size: u64) -> bool {
    if Encoding::for_bom(head).is_some() {
        return false;
    }
    let Some(start) = head.iter().position(|&byte| byte != 0) else {
        return file_size > MAX_NUL_LED_BYTES;
    };
    let mut first_line = head[start..].iter().take_while(|&&byte| byte != b'\n' && byte != b'\r');
    let controls = head.iter().filter(|&&byte| matches!(byte, 1..=6 | 14..=26 | 28..=31)).count();
    first_line.any(|&byte| byte == 0) || controls > 4 + head.len() / 32
}

pub struct Reader {
    decoder: Decoder,
    lines: Lines,
    parsing: Parsing,
    max_records: usize,
}

impl Reader {
    pub fn new(facts: &Arc<Facts>, max_records: usize) -> Self {
        let parsers = PARSERS.iter().map(|open| open(facts)).collect();
        Self {
            decoder: UTF_8.new_decoder(),
            lines: Lines::default(),
            parsing: Parsing { parsers, ..Parsing::default() },
            max_records,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
        let mut text = String::with_capacity(room);
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        self.lines.push(&text, &mut |line| self.parsing.line(line, self.max_records));
    }

    /// Whether more bytes can no longer change the content.
    pub fn has_given_up(&self) -> bool {
        self.parsing.refusal.is_some()
    }

    /// Whether [`Self::final_content`] could differ from [`Self::certain_content`].
    pub fn has_open_end(&self) -> bool {
        self.lines.has_unfinished() || self.parsing.parsers.iter().any(|parser| parser.is_holding())
    }

    /// The content that no appended byte can prove wrong.
    pub fn certain_content(&mut self) -> Content {
        self.parsing.content()
    }

    /// The content if the file ends here. Reading can still go on afterwards.
    pub fn final_content(&mut self) -> Content {
        if !self.has_open_end() {
            return self.certain_content();
        }
        let mut parsing = self.parsing.clone();
        self.lines.clone().finish(&mut |line| parsing.line(line, self.max_records));
        for parser in &mut parsing.parsers {
            parser.finish(&mut parsing.out);
        }
        parsing.content()
    }
}

#[derive(Clone, Default)]
struct Parsing {
    /// All of them at first, then the one that claimed the file.
    parsers: Vec<Box<dyn Parser>>,
    out: Output,
    unrecognised_bytes: u64,
    first_long_line: Option<u64>,
    refusal: Option<Refusal>,
}

impl Parsing {
    fn line(&mut self, line: Line<'_>, max_records: usize) {
        if self.refusal.is_some() {
            return;
        }
        if self.out.format.is_none() {
            return self.offer(line);
        }
        self.parsers[0].line(line, &mut self.out);
        if self.out.records.count().max(self.parsers[0].summaries()) > max_records {
            self.give_up(format!("it holds more than {max_records} records; raise --max-series to read it"));
        }
    }

    fn offer(&mut self, line: Line<'_>) {
        let claimant = self.parsers.iter_mut().position(|parser| {
            parser.line(line, &mut self.out);
            self.out.format.is_some()
        });
        if let Some(claimant) = claimant {
            self.parsers = vec![self.parsers.swap_remove(claimant)];
            return;
        }
        if line.part == Part::FirstPiece {
            self.first_long_line.get_or_insert(line.number);
        }
        self.unrecognised_bytes += line.text.len() as u64 + 1;
        if self.unrecognised_bytes > MAX_UNRECOGNISED_BYTES {
            self.give_up(format!("no known format within the limit of {} MiB", MAX_UNRECOGNISED_BYTES >> 20));
        }
    }

    fn give_up(&mut self, limit: String) {
        *self = Self { refusal: Some(Refusal::OverLimit(limit)), ..Self::default() };
    }

    fn content(&mut self) -> Content {
        if self.out.format.is_none() {
            let long_line = |number| {
                let limit = MAX_LINE_BYTES >> 20;
                Refusal::OverLimit(format!(
                    "no known format, and line {number} is longer than the limit of {limit} MiB"
                ))
            };
            let near_miss = self.out.near_miss.clone().map(Refusal::NearMiss);
            let refusal = self.refusal.clone().or(near_miss).or(self.first_long_line.map(long_line));
            return Content::refused(refusal.unwrap_or(Refusal::Unrecognised));
        }
        self.parsers[0].flush(&mut self.out);
        let Output { format, records, rows, faults, .. } = &self.out;
        Content { format: *format, records: records.chunks(), rows: *rows, faults: faults.clone(), refusal: None }
    }
}
