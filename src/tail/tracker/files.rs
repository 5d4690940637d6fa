//! What the tracker does before and after a look at a file.

use std::sync::Arc;

use super::{Kind, RECENT, Tracker};
use crate::tail::file::FileState;
use crate::tail::fingerprint::Stamp;
use crate::tail::job::{Failure, Work};
use crate::tail::queue::NodeId;
use crate::tail::report::{Origin, Problem, Report};
use crate::tail::{Hint, Now, Settings};

pub struct FileNode {
    /// Absent while a job has it.
    state: Option<Box<FileState>>,
    /// As of the last look.
    pub stamp: Option<Stamp>,
    pub hint: Option<Hint>,
    has_runs: bool,
}

impl FileNode {
    pub fn new(stamp: Option<Stamp>, has_runs: bool) -> Self {
        Self { state: None, stamp, hint: None, has_runs }
    }

    pub fn work(&mut self, origin: &Arc<Origin>, settings: Settings) -> Work {
        let state = self.state.take().unwrap_or_default();
        Work::Read { state, facts: origin.facts.clone(), settings, hint: self.hint.take() }
    }
}

impl Tracker {
    pub(super) fn read(&mut self, id: NodeId, state: Box<FileState>, result: Result<(), Failure>, now: Now) {
        let settings = self.settings;
        let Some(node) = self.nodes.get_mut(&id) else { return };
        let Kind::File(file) = &mut node.kind else { return };
        let is_first_look = node.reported.is_none();
        file.stamp = state.stamp.or(file.stamp);
        let state = file.state.insert(state);
        let problem = match &result {
            Ok(()) => None,
            Err(Failure::Gone) => return self.entry_vanished(id, now),
            Err(Failure::Forbidden(error) | Failure::Unreachable(error)) => {
                Some(Problem::Unreadable(error.to_string()))
            }
            Err(Failure::Panicked) => Some(Problem::ParserFailed),
        };
        if matches!(result, Err(Failure::Forbidden(_) | Failure::Panicked)) {
            **state = FileState::default();
        }
        let mut report = Report { problem, ..Report::empty(&node.origin) };
        if let Some(served) = state.served() {
            report.content = Some(served.content.clone());
            report.modified = Some(served.modified);
            report.is_finished = served.is_finished;
        }

        let is_behind = result.is_ok() && state.is_behind;
        let deadline = state.deadline(settings).filter(|_| result.is_ok());
        // The first scan waits for a last line only as long as the file stays as it was found.
        let is_unchanged = is_first_look || node.reported.as_ref().map(|old| old.modified) == Some(report.modified);
        let may_add_more = result.is_ok() && is_unchanged && state.awaits_quiet(file.has_runs, settings);
        let idle = file.stamp.map(|stamp| now.since(stamp.modified)).unwrap_or_default();

        self.report(id, report);
        if is_behind {
            return self.queue.schedule(id, now.instant);
        }
        if !may_add_more {
            self.mark_read(id);
        }
        if let Some(deadline) = deadline {
            self.queue.schedule(id, deadline);
        }
        // Opening the file, unlike the folder's `stat`, also gets past an NFS client's attribute cache.
        match result {
            Ok(()) if idle < RECENT => self.poll_in(id, settings.scan_interval.max(idle / 10), now),
            Err(Failure::Forbidden(_) | Failure::Unreachable(_)) => self.poll_in(id, self.pace().files, now),
            _ => {}
        }
    }
}
