//! The output of the OSU micro-benchmarks, in microseconds. It has no rank count and no footer.

use std::sync::Arc;

use super::line::LogLine;
use super::points::Points;
use super::runs::Benchmark;
use super::{amount, osu_title, word_after, words};
use crate::formats::Output;
use crate::formats::faults::{Reason, Rejection};
use crate::record::{CollectivePoint, Curve, Ending, Extras, Failure, Run, SizeMeaning, Text, mpi_name};

/// An error further than this below the last row is more likely another program's.
const ERROR_REACH: u64 = 200;

#[derive(Clone, PartialEq)]
enum Column {
    Size,
    Min,
    Avg,
    Max,
    Bandwidth,
    Messages,
    Overlap,
    Validation,
    TailLatency(Text),
    TailBandwidth(Text),
    Other,
}

/// Without their spaces, since names have them and may be only one apart.
const COLUMNS: [(&str, Column); 15] = [
    ("Size", Column::Size),
    ("AvgLatency(us)", Column::Avg),
    ("Latency(us)", Column::Avg),
    ("PureComm.(us)", Column::Avg),
    ("MinLatency(us)", Column::Min),
    ("MinComm.(us)", Column::Min),
    ("MaxLatency(us)", Column::Max),
    ("MaxComm.(us)", Column::Max),
    ("Bandwidth(MB/s)", Column::Bandwidth),
    ("Bi-Bandwidth(MB/s)", Column::Bandwidth),
    ("MB/s", Column::Bandwidth),
    ("Messages/s", Column::Messages),
    ("Overlap(%)", Column::Overlap),
    ("Validation", Column::Validation),
    ("Iterations", Column::Other),
];

/// Nothing unless some column is a time or a bandwidth.
fn columns(header: &str, line: &LogLine<'_>) -> Option<Vec<Column>> {
    let (mut columns, mut pending) = (Vec::new(), String::new());
    for word in header.split_ascii_whitespace() {
        pending.push_str(word);
        let tail = |suffix| line.name(pending.strip_prefix('P')?.strip_suffix(suffix)?);
        let known = COLUMNS.iter().find(|(name, _)| *name == pending).map(|(_, column)| column.clone());
        let column = known
            .or_else(|| tail("TailLat(us)").map(Column::TailLatency))
            .or_else(|| tail("TailBW(MB/s)").map(Column::TailBandwidth))
            .or_else(|| (word.ends_with(')') || word == "Size").then_some(Column::Other));
        if let Some(column) = column {
            columns.push(column);
            pending.clear();
        }
    }
    columns.extend((!pending.is_empty()).then_some(Column::Other));
    (columns.contains(&Column::Avg) || columns.contains(&Column::Bandwidth)).then_some(columns)
}

pub fn is_banner(text: &str) -> bool {
    osu_title::words(text).is_some()
}

pub fn start(run: &mut Run) -> Box<dyn Benchmark> {
    run.tool = "osu";
    Box::new(Osu { curve: Curve { tool: run.tool, ..Curve::default() }, ..Osu::default() })
}

#[derive(Clone, Default)]
struct Osu {
    curve: Curve,
    usual_last_size: u64,
    table: Option<Table>,
    points: Points,
    last_line: u64,
}

#[derive(Clone)]
struct Table {
    curve: Arc<Curve>,
    columns: Vec<Column>,
    last_size: Option<u64>,
}

impl Benchmark for Osu {
    fn goes_on_with(&self, _: &str) -> bool {
        false
    }

    fn line(&mut self, line: &LogLine<'_>, run: &mut Run, out: &mut Output) {
        let text = line.text.trim_ascii();
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            if let Err(rejection) = self.row(text, line.number, run, out) {
                out.faults.reject(line.number, rejection);
            }
        } else if text.starts_with('#') {
            self.comment(text, line, run);
        } else if text.starts_with("DATA VALIDATION ERROR") {
            run.fail(Failure::WrongValues, line.number, None);
        }
    }

    fn can_fail_at(&self, line: u64) -> bool {
        line <= self.last_line + ERROR_REACH
    }

    fn points(&self, _: &mut Run) -> Vec<CollectivePoint> {
        self.points.to_vec()
    }

    fn count(&self) -> usize {
        self.points.count()
    }
}

impl Osu {
    fn comment(&mut self, text: &str, line: &LogLine<'_>, run: &mut Run) {
        if let Some(title) = osu_title::parse(text, line) {
            run.ranks = title.curve.ranks.or(run.ranks);
            run.collective.clone_from(&title.curve.collective);
            let nodes = Some(run.hosts.len() as u32).filter(|&nodes| nodes > 0);
            (self.curve, self.usual_last_size) =
                (Curve { ranks: run.ranks, nodes, ..title.curve }, title.usual_last_size);
        } else if let Some(datatype) = word_after(text, "Datatype:") {
            self.curve.datatype = line.name(&mpi_name(datatype));
        } else if let Some(pairs) = word_after(text, "pairs:") {
            run.ranks = pairs.parse::<u32>().ok().and_then(|pairs| pairs.checked_mul(2)).filter(|&ranks| ranks > 0);
            self.curve.ranks = run.ranks;
        } else if let Some((send, receive)) =
            word_after(text, "Send Buffer on").zip(word_after(text, "Receive Buffer on"))
        {
            let places = if send == receive { send.into() } else { format!("{send}_to_{receive}") };
            self.curve.buffer = line.name(&places.to_lowercase());
        } else if let Some(columns) = columns(&text[1..], line) {
            self.table = Some(Table { curve: Arc::new(self.curve.clone()), columns, last_size: None });
            run.end(Ending::Open);
        } else {
            return;
        }
        self.last_line = line.number;
    }

    fn row(&mut self, text: &str, line: u64, run: &mut Run, out: &mut Output) -> Result<(), Rejection> {
        let Some(table) = &mut self.table else { return Ok(()) };
        let words = words(text);
        let has_sizes = table.columns[0] == Column::Size;
        let size = words.first().and_then(|word| word.parse::<u64>().ok()).filter(|_| has_sizes);
        // With no footer, this is what tells a row from other output: sizes rise, and values have decimals.
        let first_value =
            words.get(usize::from(has_sizes)).filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let is_due = size.is_some() && size == table.last_size.and_then(|last| last.checked_mul(2));
        if has_sizes && size <= table.last_size || !first_value.is_some_and(|word| word.contains('.') || is_due) {
            return Ok(());
        }
        let count = words.len();
        if count != table.columns.len() {
            let cause = format!("it has {count} fields, the header has {}", table.columns.len());
            return if is_due || table.last_size.is_none() { Err(Reason::FieldCount.because(cause)) } else { Ok(()) };
        }
        let collective = table.curve.collective.as_deref().unwrap_or_default();
        let size_meaning = SizeMeaning::in_mpi(collective, SizeMeaning::Total, SizeMeaning::Total);
        let mut point =
            CollectivePoint { curve: table.curve.clone(), size_bytes: size, size_meaning, ..Default::default() };
        let mut extras = Extras::default();
        for (column, word) in table.columns.iter().zip(words) {
            let value = || amount(word).ok_or_else(|| Rejection::bad_value("a field", word, "is not a number"));
            match column {
                Column::Min => point.latency.min = (value()? / 1e6).into(),
                Column::Avg => point.latency.avg = (value()? / 1e6).into(),
                Column::Max => point.latency.max = (value()? / 1e6).into(),
                Column::Bandwidth => extras.algorithm_bandwidth = (value()? * 1e6).into(),
                Column::Messages => extras.messages_per_second = value()?.into(),
                Column::Overlap => extras.overlap = amount(word).map(|percent| percent / 100.0).into(),
                Column::TailLatency(at) => extras.tail_seconds.push((at.clone(), (value()? / 1e6).into())),
                Column::TailBandwidth(at) => extras.tail_bandwidths.push((at.clone(), (value()? * 1e6).into())),
                Column::Validation if word.eq_ignore_ascii_case("fail") => run.fail(Failure::WrongValues, line, None),
                Column::Size | Column::Validation | Column::Other => {}
            }
        }
        extras.bus_bandwidth = extras.algorithm_bandwidth;
        // A list of percentiles may name one twice.
        for tails in [&mut extras.tail_seconds, &mut extras.tail_bandwidths] {
            tails.sort_by(|a, b| a.0.cmp(&b.0));
            tails.dedup_by(|a, b| a.0 == b.0);
        }
        self.points.put(CollectivePoint { extras: extras.boxed(), ..point });
        (table.last_size, self.last_line, out.rows) = (size, line, out.rows + 1);
        let is_complete = size.is_none_or(|size| size == self.usual_last_size);
        run.end(if is_complete { Ending::Finished } else { Ending::Unmarked });
        self.table.take_if(|_| !has_sizes);
        Ok(())
    }
}
