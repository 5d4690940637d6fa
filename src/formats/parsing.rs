//! Offers a file's lines to every parser, and then gives them to the one that claimed it.

use super::lines::{Line, MAX_LINE_BYTES, Part};
use super::{Content, Output, PARSERS, Parser, Refusal, Setup, nvidia_smi};

#[derive(Clone, Default)]
pub struct Parsing {
    /// All of them at first, then the one that claimed the file.
    parsers: Vec<Box<dyn Parser>>,
    out: Output,
    /// Job scripts print a query of nvidia-smi before the job's own output, so the log parser keeps listening.
    standby: Option<Box<(Box<dyn Parser>, Output)>>,
    max_records: usize,
    /// Text that shows no known format in this many bytes is a data set, not a result.
    pub max_unrecognised_bytes: u64,
    unrecognised_bytes: u64,
    first_long_line: Option<u64>,
    pub refusal: Option<Refusal>,
}

impl Parsing {
    pub fn new(setup: Setup<'_>) -> Self {
        let parsers = PARSERS.iter().filter_map(|open| open(setup)).collect();
        let mut parsing =
            Self { parsers, max_records: setup.max_records, max_unrecognised_bytes: 256 << 20, ..Self::default() };
        if let Some(text) = &setup.facts.header {
            parsing.line(Line { number: 0, text, part: Part::Whole });
        }
        parsing
    }

    pub fn is_claimed(&self) -> bool {
        self.out.format.is_some()
    }

    pub fn is_holding(&self) -> bool {
        self.parsers.iter().any(|parser| parser.is_holding())
    }

    pub fn line(&mut self, line: Line<'_>) {
        if self.refusal.is_some() {
            return;
        }
        if !self.is_claimed() {
            return self.offer(line);
        }
        self.parsers[0].line(line, &mut self.out);
        if let Some(mut standby) = self.standby.take() {
            standby.0.line(line, &mut standby.1);
            match standby.1.format {
                Some(_) => (self.parsers[0], self.out) = *standby,
                None => self.standby = Some(standby),
            }
        }
        if self.out.records.count().max(self.parsers[0].summaries()) > self.max_records {
            let limit =
                format!("it holds more than the limit of {} records; raise --max-series to read it", self.max_records);
            self.give_up(Refusal::OverLimit(limit));
        }
    }

    fn offer(&mut self, line: Line<'_>) {
        let claimant = self.parsers.iter_mut().position(|parser| {
            parser.line(line, &mut self.out);
            self.out.format.is_some()
        });
        if let Some(claimant) = claimant {
            if self.out.format == Some(nvidia_smi::FORMAT.name) {
                self.standby = self.parsers.pop().map(|log| Box::new((log, Output::default())));
            }
            self.parsers = vec![self.parsers.swap_remove(claimant)];
            return;
        }
        if line.part == Part::FirstPiece {
            self.first_long_line.get_or_insert(line.number);
        }
        self.unrecognised_bytes += line.text.len() as u64 + 1;
        if self.unrecognised_bytes > self.max_unrecognised_bytes {
            let limit = format!("no known format within the limit of {} MiB", self.max_unrecognised_bytes >> 20);
            self.give_up(Refusal::OverLimit(limit));
        }
    }

    /// Takes a last line that is known to go on.
    pub fn cut_off(&mut self, line: Line<'_>) {
        self.out.faults.note(line.number, "the gzip stream ends within this line, which is left out".into());
    }

    pub fn give_up(&mut self, refusal: Refusal) {
        *self = Self { refusal: Some(refusal), ..Self::default() };
    }

    pub fn finish(&mut self) {
        self.parsers.iter_mut().for_each(|parser| parser.finish(&mut self.out));
    }

    pub fn content(&mut self) -> Content {
        if !self.is_claimed() {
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
        // A table of nothing but `12.345` never says more, and must not vanish each time it grows.
        if self.parsers[0].is_undecided() {
            let mut decided = self.clone();
            decided.parsers[0].decide(&mut decided.out);
            return decided.content();
        }
        self.parsers[0].flush(&mut self.out);
        let Output { format, records, rows, faults, role, measured, .. } = &self.out;
        let mut content = Content {
            format: *format,
            records: records.chunks(),
            rows: *rows,
            faults: faults.clone(),
            role: role.clone(),
            measured: *measured,
            ..Content::default()
        };
        self.parsers[0].add_provisional(&mut content);
        content
    }
}
