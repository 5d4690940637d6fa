//! The output of the Intel MPI Benchmarks, in microseconds.

use std::sync::Arc;

use jiff::fmt::strtime;

use super::line::LogLine;
use super::points::Points;
use super::runs::Benchmark;
use super::{amount, word_after, words};
use crate::formats::faults::{Reason, Rejection};
use crate::formats::{MIB, Output, time};
use crate::record::{
    CollectivePoint, Curve, Ending, Extras, Failure, Reading, Run, Running, SizeMeaning, Spread, Text, collective_name,
    mpi_name,
};

const BLOCK: &str = "# Benchmarking ";

/// Rows that have one of these in place of their values.
const EXCUSES: [(&str, &str); 3] =
    [("time-out", "its time limit"), ("out-of-mem", "its memory limit"), ("int-overflow", "an integer overflow")];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Group,
    Size,
    Min,
    Max,
    Avg,
    Bandwidth,
    Messages,
    Overlap,
    Defects,
    Other,
}

const VALUES: usize = Column::Other as usize + 1;

impl Column {
    fn named(name: &str) -> Self {
        match name {
            "Group" => Self::Group,
            "#bytes" => Self::Size,
            "t_min[usec]" => Self::Min,
            "t_max[usec]" => Self::Max,
            "t_avg[usec]" | "t[usec]" | "t_pure[usec]" => Self::Avg,
            "Mbytes/sec" => Self::Bandwidth,
            "Msg/sec" => Self::Messages,
            "overlap[%]" => Self::Overlap,
            "defects" => Self::Defects,
            _ => Self::Other,
        }
    }
}

pub fn is_banner(text: &str) -> bool {
    let is_title = text.starts_with('#') && text.contains("Intel") && text.contains(" part");
    is_title || text.strip_prefix(BLOCK).is_some_and(|benchmark| !benchmark.contains(' '))
}

pub fn start(run: &mut Run) -> Box<dyn Benchmark> {
    // One run has many collectives and rank counts.
    (run.tool, run.ranks) = ("imb", None);
    let block = Curve { tool: run.tool, ..Curve::default() };
    Box::new(Imb { block, reduce_scatter: SizeMeaning::Unknown, megabyte: 1e6, ..Imb::default() })
}

#[derive(Clone, Default)]
struct Imb {
    reduce_scatter: SizeMeaning,
    megabyte: f64,
    /// The flag whose value is the command line's next word. Absent outside the command line.
    flag: Option<String>,
    off_cache: Option<Text>,
    buffer: Option<Text>,
    datatype: Option<Text>,
    reduction_datatype: Option<Text>,
    op: Option<Text>,
    block: Curve,
    table: Option<(Arc<Curve>, Vec<Column>)>,
    /// The rows of one size, one for each group.
    groups: [Running; VALUES],
    points: Points,
    is_over: bool,
}

impl Benchmark for Imb {
    fn goes_on_with(&self, banner: &str) -> bool {
        banner.starts_with(BLOCK)
    }

    fn line(&mut self, line: &LogLine<'_>, run: &mut Run, out: &mut Output) {
        let text = line.text.trim_ascii();
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            if let Err(rejection) = self.row(text, line.number, run, out) {
                out.faults.reject(line.number, rejection);
            }
        } else if text.starts_with(['#', 'G']) && text.contains("#repetitions") {
            let columns = text.split_ascii_whitespace().map(Column::named).collect();
            self.table = Some((Arc::new(self.block.clone()), columns));
        } else if let Some(comment) = text.strip_prefix('#') {
            self.comment(comment.trim_ascii_start(), line, run);
        }
    }

    fn is_over(&self) -> bool {
        self.is_over
    }

    fn points(&self, _: &mut Run) -> Vec<CollectivePoint> {
        self.points.to_vec()
    }

    fn count(&self) -> usize {
        self.points.count()
    }
}

impl Imb {
    fn comment(&mut self, text: &str, line: &LogLine<'_>, run: &mut Run) {
        let (key, value) = text.split_once(':').map_or((text, ""), |(key, value)| (key.trim_end(), value.trim()));
        let mpi_value = || line.name(&mpi_name(value));
        match key {
            "Calling sequence was" => self.flag = Some(String::new()),
            "Minimum message length in bytes" | "List of Benchmarks to run" => self.flag = None,
            "Date" => {
                let date = strtime::parse("%a %b %e %H:%M:%S %Y", value).and_then(|date| date.to_datetime());
                run.measured = date.ok().and_then(time::local_time);
            }
            "MPI_Datatype" => self.datatype = mpi_value(),
            "MPI_Datatype for reductions" => self.reduction_datatype = mpi_value(),
            "MPI_Op" => self.op = mpi_value(),
            "MODE" => self.block.mode = line.name(&value.to_lowercase().replace('-', "_")),
            "All processes entering MPI_Finalize" => {
                run.end(Ending::Finished);
                self.is_over = true;
            }
            _ if text.starts_with("Intel") => self.title(text),
            _ if text.starts_with("Benchmarking ") => self.start_block(&text["Benchmarking ".len()..], line),
            _ if text.starts_with("#processes") => self.block.ranks = positive(word_after(text, "=")),
            _ if text.contains("groups of") => {
                self.block.groups = positive(word_after(text, "("));
                self.block.ranks = positive(word_after(text, "groups of"));
            }
            _ => self.command_line(text, line),
        }
    }

    fn title(&mut self, text: &str) {
        let version =
            text.split([' ', ',']).find(|word| word.trim_start_matches('V').starts_with(|c: char| c.is_ascii_digit()));
        let major = version.and_then(|version| version.trim_start_matches('V').split('.').next()?.parse::<u32>().ok());
        self.reduce_scatter = match major {
            None => SizeMeaning::Unknown,
            Some(2019) if !text.contains("Update") && matches!(version, Some("2019" | "2019.0")) => SizeMeaning::Total,
            Some(2019..) => SizeMeaning::PerRank,
            Some(_) => SizeMeaning::Total,
        };
        self.megabyte = if major.is_some_and(|major| major < 2017) { MIB } else { 1e6 };
        self.buffer = text.contains("GPU part").then(|| "device".into());
    }

    fn command_line(&mut self, text: &str, line: &LogLine<'_>) {
        let Some(flag) = &mut self.flag else { return };
        for word in text.split_ascii_whitespace() {
            match flag.as_str() {
                "-off_cache" => self.off_cache = line.name(word),
                "-mem_alloc_type" => self.buffer = line.name(word),
                _ => {}
            }
            word.clone_into(flag);
        }
    }

    fn start_block(&mut self, printed: &str, line: &LogLine<'_>) {
        let printed = printed.trim().trim_start_matches("Multi-");
        let (printed, is_pure) = printed.strip_suffix("_pure").map_or((printed, false), |rest| (rest, true));
        let blocking = printed.strip_prefix('I').filter(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
        let collective = collective_name(blocking.unwrap_or(printed));
        // The header lists both types and the operation, but a benchmark uses only its own.
        let (datatype, op) = match collective.as_str() {
            "barrier" => (None, None),
            name if name.contains("reduce") => (self.reduction_datatype.clone(), self.op.clone()),
            _ => (self.datatype.clone(), None),
        };
        self.block = Curve {
            tool: "imb",
            collective: line.name(&collective),
            datatype,
            op,
            off_cache: self.off_cache.clone(),
            mode: blocking.map(|_| if is_pure { "non_blocking_pure" } else { "non_blocking" }.into()),
            buffer: self.buffer.clone(),
            ..Curve::default()
        };
        (self.table, self.flag) = (None, None);
    }

    fn row(&mut self, text: &str, line: u64, run: &mut Run, out: &mut Output) -> Result<(), Rejection> {
        let Some((curve, columns)) = &self.table else { return Ok(()) };
        if let Some((_, limit)) =
            EXCUSES.iter().find(|(word, _)| text.ends_with(|c: char| !c.is_ascii_digit()) && text.contains(word))
        {
            out.faults.note(line, format!("IMB left out sizes because of {limit}"));
            return Ok(());
        }
        let (mut values, mut count) = ([None; VALUES], 0);
        for (at, word) in words(text).into_iter().enumerate() {
            let value = match amount(word) {
                Some(value) => value,
                // Other output that starts with a digit, such as a date.
                None if at < 2 => return Ok(()),
                None => return Err(Rejection::bad_value("a field", word, "is not a number")),
            };
            values[columns.get(at).map_or(Column::Other, |column| *column) as usize] = Some(value);
            count += 1;
        }
        if count != columns.len() {
            return Err(Reason::FieldCount.because(format!("it has {count} fields, the header has {}", columns.len())));
        }
        out.rows += 1;
        let value = |column: Column| values[column as usize];
        if value(Column::Defects).is_some_and(|defects| defects > 0.0) {
            run.fail(Failure::WrongValues, line, None);
        }
        let size = value(Column::Size);
        if value(Column::Group).is_none_or(|group| group == 0.0)
            || self.groups[Column::Size as usize].spread().max.get() != size
        {
            self.groups = Default::default();
        }
        self.groups.iter_mut().zip(values).for_each(|(all, value)| all.add(value));
        let expected = curve.groups.filter(|_| value(Column::Group).is_some()).unwrap_or(1);
        if self.groups.iter().any(|all| all.count == u64::from(expected)) {
            self.points.put(self.point(curve.clone(), size));
        }
        Ok(())
    }

    fn point(&self, curve: Arc<Curve>, size: Option<f64>) -> CollectivePoint {
        let of = |column: Column| self.groups[column as usize].spread();
        // Where each group prints one time, those are the spread.
        let times = Some(of(Column::Avg)).filter(|_| self.groups[Column::Avg as usize].count > 1).unwrap_or_default();
        let latency = Spread {
            min: of(Column::Min).min.or(times.min),
            avg: of(Column::Avg).avg,
            max: of(Column::Max).max.or(times.max),
        };
        let is_timeless = latency.avg.get().is_none() && size != Some(0.0);
        let bandwidth =
            if is_timeless { of(Column::Bandwidth).avg.map(|rate| rate * self.megabyte) } else { Reading::ABSENT };
        let extras = Extras {
            algorithm_bandwidth: bandwidth,
            bus_bandwidth: bandwidth,
            messages_per_second: of(Column::Messages).avg,
            overlap: of(Column::Overlap).avg.map(|percent| percent / 100.0),
            ..Extras::default()
        };
        let collective = curve.collective.as_deref().unwrap_or_default();
        CollectivePoint {
            size_meaning: SizeMeaning::in_mpi(collective, self.reduce_scatter, SizeMeaning::PerRank),
            curve,
            size_bytes: size.map(|size| size as u64),
            latency: latency.map(|microseconds| microseconds / 1e6),
            extras: extras.boxed(),
            ..CollectivePoint::default()
        }
    }
}

fn positive(word: Option<&str>) -> Option<u32> {
    word?.parse().ok().filter(|&count| count > 0)
}
