//! Squares rows that say "this node stored nothing" with the node's own rows, which lie in another file.
//!
//! The node's row wins if it is for the same window or a later one of that name, and loses otherwise.

use foldhash::HashMap;

use crate::record::{Measurement, Record, Text, UnixSeconds};
use crate::tail::{Origin, Report};

/// An experiment, and one node's part in its windows of one name.
type Seat = (Text, Measurement);

/// A file's latest row for a seat. A greater one is a better account of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    end: UnixSeconds,
    has_samples: bool,
}

#[derive(Default)]
pub struct Rosters {
    seats: HashMap<Seat, Accounts>,
    /// By path.
    rows: HashMap<Text, HashMap<Seat, Row>>,
}

/// The rows for one seat with their paths, in order: those without samples, and those with.
#[derive(Default)]
struct Accounts([Vec<(Row, Text)>; 2]);

impl Accounts {
    /// For each of the two lists, the row that overrules all below it. Two rows with samples both stand.
    fn bars(&self) -> [Option<Row>; 2] {
        let [empty, sampled] = self.0.each_ref().map(|rows| rows.last().map(|(row, _)| *row));
        [empty.max(sampled), empty]
    }

    /// Returns the files that this overrules or sets free.
    fn replace(&mut self, path: &Text, old: Option<&Row>, new: Option<&Row>) -> Vec<Text> {
        let before = self.bars();
        for (&row, is_new) in old.into_iter().zip([false]).chain(new.zip(Some(true))) {
            let (rows, entry) = (&mut self.0[usize::from(row.has_samples)], (row, path.clone()));
            let at = rows.partition_point(|other| *other < entry);
            if is_new { rows.insert(at, entry) } else { drop(rows.remove(at)) }
        }
        let passed = self.0.iter().zip(before).zip(self.bars()).flat_map(|((rows, before), after)| {
            let below = |bar| rows.partition_point(|(row, _)| Some(*row) < bar);
            &rows[below(before.min(after))..below(before.max(after))]
        });
        passed.map(|(_, path)| path.clone()).collect()
    }
}

impl Rosters {
    /// Takes a file's new report, or that it is gone, and returns the files that this concerns.
    pub fn replace(&mut self, path: &Text, report: Option<&Report>) -> Vec<Text> {
        let (old, new) = (self.rows.remove(path).unwrap_or_default(), rows(report));
        let changed = old.iter().filter(|(seat, row)| new.get(seat) != Some(row)).map(|(seat, _)| seat);
        let mut concerned = Vec::new();
        for seat in changed.chain(new.keys().filter(|seat| !old.contains_key(seat))) {
            let accounts = self.seats.entry(seat.clone()).or_default();
            concerned.extend(accounts.replace(path, old.get(seat), new.get(seat)));
            if accounts.0.iter().all(Vec::is_empty) {
                self.seats.remove(seat);
            }
        }
        self.rows.extend((!new.is_empty()).then(|| (path.clone(), new)));
        concerned
    }

    pub fn overrules(&self, origin: &Origin, measurement: &Measurement) -> bool {
        let Measurement::Window(_, Some(_)) = measurement else { return false };
        let seat = (origin.experiment.clone(), measurement.clone());
        let Some(&own) = self.rows.get(&origin.path).and_then(|rows| rows.get(&seat)) else { return false };
        Some(own) < self.seats[&seat].bars()[usize::from(own.has_samples)]
    }
}

fn rows(report: Option<&Report>) -> HashMap<Seat, Row> {
    let mut rows = HashMap::<_, Row>::default();
    let Some(Report { origin, content: Some(content), .. }) = report else { return rows };
    // A file of windows starts with one, and other files are not worth a search on each append.
    let records = content.records.iter().flat_map(|chunk| chunk.iter());
    for (record, window) in
        records.map_while(|it| if let Record::Window(window) = it { Some((it, window)) } else { None })
    {
        let Some(end) = window.end else { continue };
        let row = Row { end, has_samples: window.gpu_samples.get() != Some(0.0) };
        rows.entry((origin.experiment.clone(), record.measurement()))
            .and_modify(|known| *known = row.max(*known))
            .or_insert(row);
    }
    rows
}
