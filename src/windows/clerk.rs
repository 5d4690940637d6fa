//! The recorder's I/O: reads the marks, stores finished windows, and saves the progress of open ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{error, info, warn};

use super::folder::Folder;
use super::marks::{MARKS_FOLDER, Mark, WindowId};
use super::recorder::{Recorder, Recording};
use super::tally::Tally;
use super::{Millis, now, rows};
use crate::record::Text;

/// The marks are listed when their folder changes, once more when that has settled, and now and then anyway.
const RELIST: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];

/// Open windows are saved here, so that a restart costs only its own time.
const PROGRESS_FOLDER: &str = ".progress";

pub struct Clerk {
    recorder: Arc<Recorder>,
    path: PathBuf,
    node: Text,
    /// Not by the wall clock, which may be set right later.
    started: Instant,
    /// What the previous process saved, until it has been matched with the marks. Absent until it is read.
    carried: Option<BTreeMap<WindowId, Tally>>,
    /// Windows that are stored, or do not concern this node.
    dismissed: BTreeSet<WindowId>,
    /// Those that the previous listing lacked. One listing can miss a mark that is being renamed.
    unlisted: BTreeSet<WindowId>,
    /// The marks folder's stamp, and when to list it even if that stays the same.
    listed: Option<((i64, i64), Instant)>,
    /// When progress was last saved, while a file of it is there.
    saved: Option<Millis>,
    last_error: Option<String>,
}

impl Clerk {
    pub fn new(recorder: Arc<Recorder>, path: PathBuf, node: Text) -> Self {
        let (dismissed, unlisted) = Default::default();
        Self {
            recorder,
            path,
            node,
            started: Instant::now(),
            carried: None,
            dismissed,
            unlisted,
            listed: None,
            saved: None,
            last_error: None,
        }
    }

    pub fn round(&mut self, is_last: bool) {
        let result = Folder::open(&self.path).and_then(|folder| {
            self.follow_marks(&folder)?;
            let stored = self.store_finished(&folder);
            stored.and(self.save_progress(&folder, is_last))
        });
        self.recorder.lock().last_good_round = result.is_ok().then(Instant::now);
        let error = result.err().map(|error| format!("{error:#}"));
        match &error {
            _ if error == self.last_error => {}
            Some(cause) => error!("windows: {cause}; trying again"),
            None => info!("windows: {} works again", self.path.display()),
        }
        self.last_error = error;
    }

    fn progress_file(&self) -> String {
        format!("{}.json", self.node)
    }

    fn follow_marks(&mut self, folder: &Folder) -> Result<()> {
        if self.carried.is_none() {
            let json = folder.subfolder(PROGRESS_FOLDER)?.read(&self.progress_file())?;
            let saved: Option<Vec<_>> = json.and_then(|json| serde_json::from_slice(&json).ok());
            self.saved = saved.as_ref().map(|_| now());
            self.carried = Some(saved.into_iter().flatten().collect());
        }
        let marks = folder.subfolder(MARKS_FOLDER)?;
        let stamp = marks.stamp()?;
        let is_unchanged = self.listed.is_some_and(|(known, _)| known == stamp);
        if is_unchanged && self.listed.is_some_and(|(_, again)| Instant::now() < again) {
            return Ok(());
        }
        let found = Mark::list(&marks)?;
        found.iter().try_for_each(|mark| self.take_mark(mark, &marks))?;
        self.listed = Some((stamp, Instant::now() + RELIST[usize::from(is_unchanged)]));

        let ids: BTreeSet<_> = found.into_iter().map(|mark| mark.id).collect();
        self.dismissed.retain(|id| ids.contains(id));
        let windows = &mut self.recorder.lock().windows;
        windows.retain(|id, recording| recording.end.is_some() || ids.contains(id) || !self.unlisted.contains(id));
        self.unlisted = windows.keys().filter(|id| !ids.contains(id)).cloned().collect();
        Ok(())
    }

    fn take_mark(&mut self, mark: &Mark, marks: &Folder) -> Result<()> {
        if let Some(recording) = self.recorder.lock().windows.get_mut(&mark.id) {
            recording.end = recording.end.or(mark.end);
            return Ok(());
        }
        let started = now().saturating_sub(self.started.elapsed().as_millis() as Millis);
        let carried = self.carried.get_or_insert_default();
        let is_before_our_time = mark.end.is_some_and(|end| end <= started) && !carried.contains_key(&mark.id);
        if is_before_our_time || self.dismissed.contains(&mark.id) {
            return Ok(());
        }
        match mark.roster(marks).and_then(|roster| roster.map(|roster| roster.seat_of(&self.node)).transpose()) {
            Ok(None) => {}
            Ok(Some(Some(seat))) => {
                let carried = carried.remove(&mark.id).unwrap_or_default();
                let recording = Recording { seat, carried, base: None, end: mark.end, finished: None };
                self.recorder.lock().windows.insert(mark.id.clone(), recording);
            }
            Ok(Some(None)) => drop(self.dismissed.insert(mark.id.clone())),
            // The mark may be fine, and readable on the next round.
            Err(error) if is_passing(&error) => return Err(error),
            Err(error) => {
                warn!("windows: passing over {}: {error:#}", mark.id.name);
                self.dismissed.insert(mark.id.clone());
            }
        }
        Ok(())
    }

    fn store_finished(&mut self, folder: &Folder) -> Result<()> {
        self.recorder.tallies();
        let row = |(id, recording): (&WindowId, &Recording)| {
            Some((id.clone(), recording.end?, recording.finished.as_ref()?.window(id, &recording.seat, recording.end?)))
        };
        let finished: Vec<_> = self.recorder.lock().windows.iter().filter_map(row).collect();
        for (id, end, window) in finished {
            rows::store(folder, &rows::node_file(&self.node), &id, end, &[window])?;
            self.recorder.lock().windows.remove(&id);
            self.dismissed.insert(id);
        }
        Ok(())
    }

    /// A kill loses what came after the last save: about 1% of a long window, and under a second of a short one.
    fn save_progress(&mut self, folder: &Folder, is_last: bool) -> Result<()> {
        let (now, tallies) = (now(), self.recorder.tallies());
        let Some((youngest, _)) = tallies.last() else {
            if self.saved.take().is_some() {
                folder.subfolder(PROGRESS_FOLDER)?.discard(&self.progress_file());
            }
            return Ok(());
        };
        let interval = (now.saturating_sub(youngest.start) / 100).clamp(500, 60_000);
        if is_last || self.saved.is_none_or(|saved| now.abs_diff(saved) >= interval) {
            folder.subfolder(PROGRESS_FOLDER)?.replace(&self.progress_file(), &serde_json::to_vec(&tallies)?)?;
            self.saved = Some(now);
        }
        Ok(())
    }
}

fn is_passing(error: &anyhow::Error) -> bool {
    let errno = error.downcast_ref().copied().or_else(|| rustix::io::Errno::from_io_error(error.downcast_ref()?));
    errno.is_some_and(|errno| errno != rustix::io::Errno::ACCESS)
}
