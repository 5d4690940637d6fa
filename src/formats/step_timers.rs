//! Flat JSON of `"rank_0_fwd_comp_time_step_048(second)": 0.12` entries.
//!
//! Entries are picked out one by one instead of parsing a document, because the file is often a
//! fragment or still being written.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::faults::{Reason, Rejection};
use super::lines::{Line, Part};
use super::{MAX_LABEL_BYTES, MIB, Output, Parser, Setup};
use crate::record::{Record, Running, Text, Timer, Transfer};

const NAME: &str = "step_timers";

/// For the limit on records: this many steps take about the memory of one.
const STEPS_IN_A_RECORD: usize = 25;

pub(super) fn parser(_: Setup<'_>) -> Option<Box<dyn Parser>> {
    Some(Box::<StepTimers>::default())
}

#[derive(Clone, Default)]
struct StepTimers {
    /// Indexes into `series`, by name and then by rank.
    positions: HashMap<Text, HashMap<(u32, Quantity), usize>>,
    series: Vec<Series>,
    changed: Vec<usize>,
    /// How many values all series hold.
    steps: usize,
    /// A key whose value is on the next line.
    open_key: Option<String>,
}

#[derive(Clone)]
struct Series {
    rank: u32,
    name: Text,
    quantity: Quantity,
    /// By step, so that an entry which comes again replaces itself instead of counting twice.
    values: BTreeMap<u32, f64>,
    /// Kept up while the steps come in order, so that an append does not cost the whole job.
    totals: Option<Totals>,
    is_changed: bool,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    all: Running,
    slowest_step: Option<u32>,
}

impl Totals {
    fn with(mut self, (&step, &value): (&u32, &f64)) -> Self {
        if self.all.is_exceeded_by(value) {
            self.slowest_step = Some(step);
        }
        self.all.add(value);
        self
    }
}

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
enum Quantity {
    Time,
    Size,
}

type Conversion = fn(f64) -> f64;

struct Key<'a> {
    text: &'a str,
    rank: u32,
    name: &'a str,
    step: u32,
    unit: &'a str,
}

impl<'a> Key<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (rest, unit) = text.strip_suffix(')')?.rsplit_once('(')?;
        let (rank_word, rest) = rest.split_once('_')?;
        let (rank, rest) = rest.split_once('_')?;
        let (rest, step) = rest.trim_end().rsplit_once('_')?;
        let (name, step_word) = rest.rsplit_once('_')?;
        let fits = rank_word.eq_ignore_ascii_case("rank") && step_word.eq_ignore_ascii_case("step") && !name.is_empty();
        fits.then_some(Self { text, rank: rank.parse().ok()?, name, step: step.parse().ok()?, unit })
    }

    /// The quantity, and how to get from this unit to its base unit.
    fn unit(&self) -> Option<(Quantity, Conversion)> {
        let is = |names: &[&str]| names.iter().any(|name| self.unit.eq_ignore_ascii_case(name));
        Some(match () {
            () if is(&["second", "seconds", "sec", "s"]) => (Quantity::Time, |time| time),
            () if is(&["mb", "mib"]) => (Quantity::Size, |size| size * MIB),
            () if is(&["ms", "millisecond", "milliseconds"]) => (Quantity::Time, |time| time / 1e3),
            () if is(&["us", "µs", "μs", "microsecond", "microseconds"]) => (Quantity::Time, |time| time / 1e6),
            () if is(&["ns"]) => (Quantity::Time, |time| time / 1e9),
            () if is(&["b", "byte", "bytes"]) => (Quantity::Size, |size| size),
            () if is(&["kb", "kib"]) => (Quantity::Size, |size| size * 1024.0),
            () if is(&["gb", "gib"]) => (Quantity::Size, |size| size * MIB * 1024.0),
            () => return None,
        })
    }

    fn reject(&self, value: &str, complaint: &str) -> Rejection {
        Rejection::bad_value(&self.text.escape_debug().to_string(), value, complaint)
    }
}

/// Each key in the text, with all that follows its colon.
fn entries(text: &str) -> impl Iterator<Item = (Key<'_>, &str)> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b')', bytes).filter_map(move |close| {
        let quote = *bytes.get(close + 1).filter(|next| matches!(next, b'"' | b'\''))?;
        let rest = text[close + 2..].trim_ascii_start().strip_prefix(':')?;
        let open = memchr::memrchr(quote, &bytes[..close])?;
        Some((Key::parse(&text[open + 1..=close])?, rest))
    })
}

/// The number at the start of `rest`, or nothing if the file says that there is none.
fn value(key: &Key<'_>, rest: &str) -> Result<Option<f64>, Rejection> {
    let end = memchr::memchr2(b',', b'}', rest.as_bytes()).unwrap_or(rest.len());
    let text = rest[..end].trim_ascii().trim_matches(['"', '\'']);
    if key.text.contains('\0') || text.contains('\0') {
        return Err(Rejection::nul_bytes());
    }
    if key.name.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Reason::InvalidUtf8.because("a key is not valid UTF-8; save the file as UTF-8"));
    }
    if matches!(rest.as_bytes()[end..], [b',', b'0'..=b'9', ..]) {
        return Err(key.reject(text, "goes on after a comma; JSON numbers have none"));
    }
    match fast_float2::parse::<f64, _>(text) {
        Ok(value) if value.is_finite() && value >= 0.0 => Ok(Some(value)),
        _ if ["null", "none", "nan", "n/a", ""].iter().any(|absent| text.eq_ignore_ascii_case(absent)) => Ok(None),
        _ => Err(key.reject(text, "is not a time or a size")),
    }
}

impl Parser for StepTimers {
    fn line(&mut self, line: Line<'_>, out: &mut Output) {
        let joined = self.open_key.take().map(|key| format!("\"{key}\":{}", line.text));
        let rejected_before = out.faults.rejected_rows();
        let mut has_entries = false;
        for (key, rest) in entries(joined.as_deref().unwrap_or(line.text)) {
            has_entries = true;
            if rest.trim_ascii_start().is_empty() {
                self.open_key = Some(key.text.into());
                continue;
            }
            match self.entry(&key, rest) {
                Ok(()) => (out.format, out.rows) = (Some(NAME), out.rows + 1),
                Err(rejection) => out.faults.reject(line.number, rejection),
            }
        }
        if has_entries && out.faults.rejected_rows() > rejected_before {
            out.format = Some(NAME);
        } else if out.format.is_some() && line.part == Part::Whole && line.text.contains('\0') {
            out.faults.reject(line.number, Rejection::nul_bytes());
        } else if out.format.is_some() && line.part == Part::FirstPiece && !has_entries {
            out.faults.reject(line.number, Rejection::too_long());
        }
    }

    fn summaries(&self) -> usize {
        self.series.len().max(self.steps / STEPS_IN_A_RECORD)
    }

    fn flush(&mut self, out: &mut Output) {
        for position in self.changed.drain(..) {
            self.series[position].is_changed = false;
            out.records.put(self.series[position].summary());
        }
    }
}

impl StepTimers {
    fn entry(&mut self, key: &Key<'_>, rest: &str) -> Result<(), Rejection> {
        if key.text.len() > MAX_LABEL_BYTES {
            return Err(Reason::TooLong.because(format!("a key is longer than the limit of {MAX_LABEL_BYTES} bytes")));
        }
        let (quantity, convert) = key.unit().ok_or_else(|| key.reject(key.unit, "is not a unit of time or size"))?;
        let value = value(key, rest)?.map(convert);
        let known = self.positions.get(key.name).and_then(|ranks| ranks.get(&(key.rank, quantity)));
        let position = known.copied().unwrap_or_else(|| self.add_series(key, quantity));
        let series = &mut self.series[position];
        let is_next = series.values.last_key_value().is_none_or(|(&last, _)| key.step > last);
        series.totals =
            series.totals.filter(|_| is_next).map(|totals| value.map_or(totals, |it| totals.with((&key.step, &it))));
        let replaced = match value {
            Some(value) => series.values.insert(key.step, value),
            None => series.values.remove(&key.step),
        };
        self.steps = self.steps + usize::from(value.is_some()) - usize::from(replaced.is_some());
        if !std::mem::replace(&mut series.is_changed, true) {
            self.changed.push(position);
        }
        Ok(())
    }

    fn add_series(&mut self, key: &Key<'_>, quantity: Quantity) -> usize {
        let name = self.positions.get_key_value(key.name).map_or_else(|| key.name.into(), |(name, _)| name.clone());
        let position = self.series.len();
        self.positions.entry(Text::clone(&name)).or_default().insert((key.rank, quantity), position);
        self.series.push(Series {
            rank: key.rank,
            name,
            quantity,
            values: BTreeMap::new(),
            totals: None,
            is_changed: false,
        });
        position
    }
}

impl Series {
    fn summary(&mut self) -> Record {
        let (rank, name) = (self.rank, self.name.clone());
        let Totals { all, slowest_step } =
            *self.totals.get_or_insert_with(|| self.values.iter().fold(Totals::default(), Totals::with));
        if self.quantity == Quantity::Size {
            return Record::Transfer(Transfer { rank, name, bytes: all.sum() });
        }
        let (last, samples) = (self.values.values().next_back().copied().into(), Some(self.values.len() as u32));
        Record::Timer(Timer { rank: Some(rank), name, spread: all.spread(), last, samples, slowest_step })
    }
}
