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
    /// With each file's path.
    seats: HashMap<Seat, Vec<(Text, Row)>>,
}

impl Rosters {
    /// Takes a file's new report in place of its old one, and returns the other files that this concerns.
    pub fn replace(&mut self, before: Option<&Report>, after: Option<&Report>) -> Vec<Text> {
        let Some(path) = before.or(after).map(|report| &report.origin.path) else { return Vec::new() };
        let (old, new) = (rows(before), rows(after));
        let mut concerned = Vec::new();
        for seat in old.keys().chain(new.keys()).filter(|seat| old.get(seat) != new.get(seat)) {
            let files = self.seats.entry(seat.clone()).or_default();
            files.retain(|(other, _)| other != path);
            concerned.extend(files.iter().map(|(other, _)| other.clone()));
            files.extend(new.get(seat).map(|&row| (path.clone(), row)));
            if files.is_empty() {
                self.seats.remove(seat);
            }
        }
        concerned
    }

    pub fn overrules(&self, origin: &Origin, measurement: &Measurement) -> bool {
        let Measurement::Window(_, Some(_)) = measurement else { return false };
        let files = self.seats.get(&(origin.experiment.clone(), measurement.clone())).map_or(&[][..], Vec::as_slice);
        let Some((_, own)) = files.iter().find(|(path, _)| *path == origin.path) else { return false };
        files.iter().any(|(_, other)| other > own && !(other.has_samples && own.has_samples))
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
