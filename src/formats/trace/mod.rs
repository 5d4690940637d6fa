//! PyTorch profiler traces, read as a stream: only the GPU's events are kept, in 20 bytes each.

mod breakdown;
mod event;

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::faults::Reason;
use super::{Content, Faults, Refusal, Role};
use crate::record::{Facts, RankStep, Record, Text};
use breakdown::Timeline;
use event::Event;

/// The most that one event, or one value beside the events, may take.
const MAX_VALUE_BYTES: usize = 64 << 20;

/// Until something shows that it is a trace, the file may be any JSON, and less patience is due.
const MAX_EARLY_VALUE_BYTES: usize = 16 << 20;

/// A value that is cut off is parsed again with every push up to this size, and then only when it has doubled.
const SMALL_VALUE_BYTES: usize = 256 << 10;

/// An event that is never closed takes in those after it, which are then read again.
const MAX_REREAD_BYTES: usize = 256 << 20;

const MAX_KEPT_EVENTS: usize = 50_000_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Start,
    Members,
    Events,
    /// In the events, after one that is not JSON.
    Lost,
    End,
    /// Not a JSON object.
    Broken,
    OverLimit,
}

#[derive(Default)]
pub struct Trace {
    config: Option<Text>,
    rank: Option<u32>,
    place: Place,
    has_events: bool,
    /// Whether something shows that PyTorch wrote it; other programs use the same container.
    is_pytorch: bool,
    unread: String,
    /// How much must be unread before another attempt is worth it.
    retry_at: usize,
    reread_bytes: usize,
    line: u64,
    base_nanoseconds: i64,
    timeline: Timeline,
    rows: u64,
    faults: Faults,
    content: Option<Content>,
}

#[derive(Deserialize)]
struct DistributedInfo {
    rank: Option<u32>,
}

enum Stop {
    NeedsMore,
    /// After this many bytes.
    Invalid(usize),
}

/// The value at the start of the text, and what follows it.
fn value<'a, T: Deserialize<'a>>(text: &'a str) -> Result<(T, &'a str), Stop> {
    // serde_json takes a number that is cut off at `1.` or `1e-` for a wrong one.
    let whole = text.strip_suffix(['+', '-']).unwrap_or(text);
    let whole = whole.strip_suffix(['.', 'e', 'E']).unwrap_or(whole);
    let mut values = serde_json::Deserializer::from_str(whole).into_iter();
    match values.next() {
        // A number at the very end may go on.
        Some(Ok(value)) if values.byte_offset() < whole.len() => Ok((value, &text[values.byte_offset()..])),
        Some(Err(error)) if !error.is_eof() => {
            let lines_before = whole.split_inclusive('\n').take(error.line().saturating_sub(1));
            Err(Stop::Invalid(lines_before.map(str::len).sum::<usize>() + error.column()))
        }
        _ => Err(Stop::NeedsMore),
    }
}

fn after(text: &str, expected: char) -> Result<&str, Stop> {
    let text = text.trim_ascii_start();
    text.strip_prefix(expected).ok_or(if text.is_empty() { Stop::NeedsMore } else { Stop::Invalid(0) })
}

impl Trace {
    pub fn new(facts: &Facts) -> Self {
        Self { config: facts.config.clone(), rank: facts.rank_number(), line: 1, ..Self::default() }
    }

    pub fn is_claimed(&self) -> bool {
        self.has_events || self.is_pytorch && self.place == Place::OverLimit
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.place, Place::End | Place::Broken | Place::OverLimit)
    }

    pub fn has_given_up(&self) -> bool {
        self.is_claimed() && self.has_ended()
    }

    pub fn is_holding(&self) -> bool {
        self.retry_at > 0
    }

    pub fn push(&mut self, text: &str) {
        if self.place == Place::Start && text.trim_ascii_start().starts_with(|c| c != '{') {
            self.place = Place::Broken;
        }
        if !self.has_ended() {
            self.unread.push_str(text);
            if self.unread.len() >= self.retry_at {
                self.catch_up();
            }
        }
    }

    /// Reads all that is complete.
    pub fn catch_up(&mut self) {
        let mut unread = std::mem::take(&mut self.unread);
        let (mut rest, mut counted) = (unread.as_str(), 0);
        let mut line_at = |rest: &str, line: &mut u64| {
            let read = unread.len() - rest.len();
            *line += memchr::memchr_iter(b'\n', &unread.as_bytes()[std::mem::replace(&mut counted, read)..read]).count()
                as u64;
        };
        while !self.has_ended() {
            rest = rest.trim_ascii_start();
            match self.step(rest) {
                Ok(after) => rest = after,
                Err(Stop::NeedsMore) => break,
                Err(Stop::Invalid(at)) if self.place == Place::Events && self.reread_bytes + at <= MAX_REREAD_BYTES => {
                    line_at(rest, &mut self.line);
                    self.faults.reject(self.line, Reason::BadValue.because("the event is not valid JSON"));
                    self.reread_bytes += at;
                    (self.place, rest) = (Place::Lost, &rest[rest.ceil_char_boundary(1)..]);
                }
                Err(Stop::Invalid(_)) => self.place = Place::Broken,
            }
        }
        line_at(rest, &mut self.line);
        let limit = if self.has_events || self.is_pytorch { MAX_VALUE_BYTES } else { MAX_EARLY_VALUE_BYTES };
        if !self.has_ended() && rest.len() > limit || self.timeline.count() > MAX_KEPT_EVENTS {
            (self.place, self.timeline) = (Place::OverLimit, Timeline::default());
        }
        let is_large = rest.len() > SMALL_VALUE_BYTES && !self.has_ended();
        self.retry_at = if is_large { (2 * rest.len()).min(limit + 1) } else { 0 };
        if !self.has_ended() {
            unread.drain(..unread.len() - rest.len());
            self.unread = unread;
        }
    }

    /// Reads one bracket, member or event.
    fn step<'a>(&mut self, text: &'a str) -> Result<&'a str, Stop> {
        let (place, rest) = match (self.place, text.as_bytes().first().ok_or(Stop::NeedsMore)?) {
            (Place::Start, _) => (Place::Members, after(text, '{')?),
            (Place::Members | Place::Events, b',') => (self.place, &text[1..]),
            (Place::Members, b'}') => (Place::End, &text[1..]),
            (Place::Members, _) => return self.member(text),
            (Place::Events, b']') => (Place::Members, &text[1..]),
            (Place::Events, _) => {
                let (event, rest) = value::<Event<'_>>(text)?;
                self.is_pytorch |= event.add_to(&mut self.timeline);
                self.rows += 1;
                (Place::Events, rest)
            }
            _ => {
                let braces = memchr::memchr_iter(b'{', text.as_bytes());
                let mut starts = braces.filter(|&at| text[..at].trim_ascii_end().ends_with(',')).map(|at| &text[at..]);
                let is_event = |text: &&str| {
                    ["\"ph\"", "\"name\""].iter().any(|key| text[1..].trim_ascii_start().starts_with(key))
                };
                (Place::Events, starts.find(is_event).ok_or(Stop::NeedsMore)?)
            }
        };
        self.place = place;
        Ok(rest)
    }

    fn member<'a>(&mut self, text: &'a str) -> Result<&'a str, Stop> {
        let (key, rest) = value::<String>(text)?;
        let text = after(rest, ':')?;
        if key == "traceEvents" {
            let rest = after(text, '[')?;
            (self.place, self.has_events) = (Place::Events, true);
            return Ok(rest);
        }
        let (IgnoredAny, rest) = value(text)?;
        match key.as_str() {
            "distributedInfo" => {
                self.rank = value::<DistributedInfo>(text).ok().and_then(|(info, _)| info.rank).or(self.rank)
            }
            "baseTimeNanoseconds" => self.base_nanoseconds = value(text).map_or(0, |(time, _)| time),
            "schemaVersion" => self.is_pytorch = true,
            _ => {}
        }
        Ok(rest)
    }

    pub fn content(&mut self) -> Content {
        let refusal = match self.place {
            Place::End if self.is_pytorch => return self.finished(),
            _ if !self.is_pytorch => Refusal::Unrecognised,
            Place::OverLimit => Refusal::OverLimit(format!(
                "the trace is over the limit of {MAX_KEPT_EVENTS} GPU events and launches, or of {} MiB in one value",
                MAX_VALUE_BYTES >> 20
            )),
            Place::Broken => Refusal::NearMiss(format!("the trace is not valid JSON on line {}", self.line)),
            Place::Lost => Refusal::NotReady("the trace is not complete, or its last event is not valid JSON"),
            _ => Refusal::NotReady("the trace is not complete"),
        };
        Content::refused(refusal)
    }

    fn finished(&mut self) -> Content {
        let content = self.content.get_or_insert_with(|| {
            let mut content = Content { format: Some("pytorch_trace"), rows: self.rows, ..Content::default() };
            if let Some(step) = std::mem::take(&mut self.timeline).latest_step() {
                let times = RankStep { config: self.config.clone(), rank: self.rank, ..step.times };
                content.records = vec![Arc::new(vec![Record::RankStep(times)])];
                // Without a base, only older traces count from the epoch.
                let end = step.end_nanoseconds.saturating_add(self.base_nanoseconds) / 1_000_000_000;
                content.measured = Some(end).filter(|end| (1_000_000_000..4_000_000_000).contains(end));
                content.role = if self.rank.is_some() { Role::Trace { step: step.number } } else { Role::Whole };
            }
            if self.rank.is_none() {
                self.faults
                    .note(1, "the trace does not state its rank; put {rank} in the watched path to give it one".into());
            }
            Content { faults: self.faults.clone(), ..content }
        });
        content.clone()
    }
}
