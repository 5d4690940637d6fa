//! Job logs: benchmark output and training progress, amid noise and under launchers' prefixes.

mod hccl;
mod imb;
mod inspector;
mod latest;
mod line;
mod markers;
mod megatron;
mod megatron_timers;
mod nccl;
mod nccl_rows;
mod osu;
mod osu_title;
mod points;
mod prefixes;
mod runs;
mod torchtitan;

use smallvec::SmallVec;

use super::colours::without_colours;
use super::lines::{Line, MAX_LINE_BYTES, Part};
use super::{Content, Output, Parser, Role, Setup};
use crate::record::RecordSet;
use inspector::Inspector;
use line::LogLine;
use markers::Marker;
use megatron::Megatron;
use runs::Runs;
use torchtitan::Torchtitan;

pub(super) fn parser(setup: Setup<'_>) -> Option<Box<dyn Parser>> {
    Some(Box::new(Log {
        uncoloured: String::new(),
        readers: Readers {
            runs: Runs::new(setup.facts),
            inspector: Inspector::default(),
            megatron: Megatron::new(setup.facts),
            torchtitan: Torchtitan::new(setup.facts),
        },
    }))
}

#[derive(Clone)]
struct Log {
    uncoloured: String,
    readers: Readers,
}

#[derive(Clone)]
struct Readers {
    runs: Runs,
    inspector: Inspector,
    megatron: Megatron,
    torchtitan: Torchtitan,
}

impl Parser for Log {
    fn line(&mut self, line: Line<'_>, out: &mut Output) {
        if line.part != Part::Whole {
            if line.part == Part::FirstPiece && out.format.is_some() {
                out.faults
                    .note(line.number, format!("lines over the limit of {} MiB are passed over", MAX_LINE_BYTES >> 20));
            }
            return;
        }
        let is_inspector = out.format == Some(inspector::NAME);
        // A benchmark's row: it can have no marker, colour or prefix.
        if !is_inspector && line.text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b' ' | b'.')) {
            return self.readers.line(&LogLine::bare(line.number, line.text), None, out);
        }
        let marker = markers::find(line.text);
        // Most lines of most logs end here.
        if marker.is_none()
            && !self.readers.runs.is_listening()
            && !self.readers.megatron.is_listening()
            && !is_inspector
        {
            return;
        }
        let text = without_colours(line.text, &mut self.uncoloured);
        if marker == Some(Marker::Inspector) || marker.is_none() && is_inspector {
            let line = LogLine::new(line.number, text);
            self.readers.inspector.line(&line, out);
            return line.note_long_name(&mut out.faults);
        }
        for part in prefixes::tagged_parts(text) {
            let marker =
                marker.and_then(|marker| if part.len() == text.len() { Some(marker) } else { markers::find(part) });
            self.readers.line(&LogLine::new(line.number, part), marker, out);
        }
    }

    fn summaries(&self) -> usize {
        let Readers { runs, inspector, megatron, torchtitan } = &self.readers;
        runs.count() + inspector.count() + megatron.count() + torchtitan.count()
    }

    fn add_provisional(&self, content: &mut Content) {
        let mut records = RecordSet::default();
        self.readers.runs.add_open(&mut records, content);
        self.readers.inspector.add_records(&mut records, content);
        self.readers.megatron.add_records(&mut records, content);
        self.readers.torchtitan.add_records(&mut records, content);
        content.records.extend(records.chunks());
    }
}

impl Readers {
    fn line(&mut self, line: &LogLine<'_>, marker: Option<Marker>, out: &mut Output) {
        let is_training = match marker {
            Some(Marker::Megatron(marker)) => self.megatron.marked_line(line, marker, out),
            Some(Marker::Torchtitan(marker)) => self.torchtitan.marked_line(line, marker, out),
            _ => self.megatron.other_line(line, out),
        };
        if is_training {
            out.role = Role::TrainingLog;
        } else {
            self.runs.line(line, marker, out);
        }
        line.note_long_name(&mut out.faults);
    }
}

/// A finite number that is not negative.
fn amount(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)
}

/// A row's fields. Most of a row is padding, so it is gone through only once.
fn words(text: &str) -> SmallVec<[&str; 16]> {
    let mut words = SmallVec::new();
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        let (word, after) =
            rest.split_at(rest.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(rest.len()));
        words.push(word);
        rest = after.trim_ascii_start();
    }
    words
}

/// The word that follows `key`.
fn word_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let end = memchr::memmem::find(text.as_bytes(), key.as_bytes())? + key.len();
    let word = text[end..].split_ascii_whitespace().next()?;
    Some(word.trim_end_matches([',', '.']))
}
