//! Starts and stops windows, from any host that sees the folder.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use tracing::warn;

use super::folder::Folder;
use super::marks::{MARKS_FOLDER, Mark, Roster, WindowId, is_same_host, short_name};
use super::tally::Tally;
use super::{Millis, check_name, now, rows};

/// How long a stop waits for the roster's rows, so that a healthy node never shows as a dropout.
const ROW_PATIENCE: Duration = Duration::from_secs(3);

/// A stopped window's mark stays this long, for a collector that comes back to finish it.
const KEEP_MARKS: Millis = 24 * 3600 * 1000;

pub fn start(path: &Path, name: &str, roster: &Roster) -> Result<()> {
    check_name(name)?;
    roster.seats()?;
    let marks = Folder::open(path)?.subfolder(MARKS_FOLDER)?;
    if Mark::list(&marks)?.iter().any(|mark| mark.end.is_none() && *mark.id.name == *name) {
        bail!("the window {name} is already open; end it with `rankwatch window stop`");
    }
    let mark = Mark { id: WindowId { start: now(), name: name.into() }, end: None };
    marks.replace(&mark.file_name(), &serde_json::to_vec(roster)?)
}

/// A `roster` that names any nodes is expected in place of the one given at the start.
pub fn stop(path: &Path, name: &str, roster: &Roster) -> Result<()> {
    let end = now();
    let expected = Some(roster).filter(|roster| roster.nodes.is_some() || roster.participants.is_some());
    expected.map(Roster::seats).transpose()?;
    let folder = Folder::open(path)?;
    let marks = folder.subfolder(MARKS_FOLDER)?;
    let (open, stopped): (Vec<_>, Vec<_>) = Mark::list(&marks)?.into_iter().partition(|mark| mark.end.is_none());
    let open: Vec<_> = open.into_iter().filter(|mark| *mark.id.name == *name).collect();
    ensure!(!open.is_empty(), "no window called {name} is open in {}", path.display());
    for mark in open {
        // The host that started it may have a clock that is ahead.
        let end = end.max(mark.id.start + 1);
        let closed = Mark { end: Some(end), ..mark.clone() };
        marks.rename(&mark.file_name(), &closed.file_name())?;
        let stated = closed.roster(&marks)?.unwrap_or_default();
        record_absentees(&folder, &closed.id, end, expected.unwrap_or(&stated))?;
    }
    for mark in stopped.iter().filter(|mark| mark.end.is_some_and(|stopped| stopped + KEEP_MARKS < end)) {
        marks.discard(&mark.file_name());
    }
    Ok(())
}

/// Writes a row without samples for each node on the roster that stores none of its own.
fn record_absentees(folder: &Folder, id: &WindowId, end: Millis, roster: &Roster) -> Result<()> {
    let mut absent = roster.seats()?;
    let deadline = Instant::now() + ROW_PATIENCE;
    while !absent.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(100));
        // A node's file has the name that the node knows itself by, which the roster may spell otherwise.
        let (files, mut hosts) = (folder.names()?, HashMap::<_, Vec<_>>::default());
        for host in files.iter().filter_map(|file| rows::node_of_file(file)) {
            hosts.entry(short_name(host)).or_default().push(host);
        }
        absent.retain(|seat| {
            let mut hosts = hosts.get(short_name(&seat.node)).into_iter().flatten();
            !hosts.any(|host| is_same_host(host, &seat.node) && rows::is_stored(folder, &rows::node_file(host), id))
        });
    }
    let Some(first) = absent.first() else { return Ok(()) };
    warn!(
        "{} node(s) have stored no row for {}, among them {}; they have coverage 0 until they do",
        absent.len(),
        id.name,
        first.node
    );
    let windows: Vec<_> = absent.iter().map(|seat| Tally::default().window(id, seat, end)).collect();
    rows::store(folder, &format!("{}.absent.csv", id.name), id, end, &windows)
}
