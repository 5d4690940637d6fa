//! The known folders and files, and when each is looked at next.

mod files;
mod folders;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::job::{Done, Job, Outcome};
use super::queue::{Device, NodeId, Queue};
use super::report::{Event, Origin, Problem, Report};
use super::root::Root;
use super::{Hint, Now, Settings};
use files::FileNode;
use folders::FolderNode;

/// What changed within this time is likely to change again, and is polled more often than the rest.
const RECENT: Duration = Duration::from_secs(600);

/// A notified node goes before those that became due within this time, as in a long first scan.
const HINT_HEAD_START: Duration = Duration::from_secs(5);

/// A writer that never pauses gets its file read no more often than this.
const MIN_GAP: Duration = Duration::from_millis(5);

pub struct Tracker {
    settings: Settings,
    started: Instant,
    nodes: HashMap<NodeId, Node>,
    last_id: NodeId,
    /// By real path, to route notifications.
    folders: HashMap<Arc<Path>, Vec<NodeId>>,
    queue: Queue,
    /// What was there at the start and has not been read yet. Absent once that has ended.
    first_scan: Option<HashSet<NodeId>>,
    events: Vec<Event>,
    watches: Vec<Watch>,
}

/// A change to the set of folders whose notifications are wanted.
#[derive(Debug)]
pub enum Watch {
    Add(Arc<Path>),
    Remove(Arc<Path>),
}

struct Node {
    parent: Option<NodeId>,
    real: Arc<Path>,
    origin: Arc<Origin>,
    device: Device,
    last_look: Option<Instant>,
    /// What the rest of the program was last told.
    reported: Option<Report>,
    /// What its link led to before. That goes only once this is read, so that its series have no gap.
    replaces: Option<Arc<Origin>>,
    kind: Kind,
}

enum Kind {
    Folder(Box<FolderNode>),
    File(FileNode),
    Skipped,
}

impl Tracker {
    pub fn new(mut roots: Vec<Root>, settings: Settings, now: Now) -> Self {
        let mut tracker = Self {
            settings,
            started: now.instant,
            nodes: HashMap::default(),
            last_id: 0,
            folders: HashMap::default(),
            queue: Queue::default(),
            first_scan: Some(HashSet::default()),
            events: Vec::new(),
            watches: Vec::new(),
        };
        roots.sort_by_key(|root| Reverse(root.specificity()));
        for (rank, root) in roots.into_iter().enumerate() {
            tracker.add(FolderNode::root(rank, root), true, now);
        }
        tracker.end_first_scan_if_read();
        tracker
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn take_watches(&mut self) -> Vec<Watch> {
        std::mem::take(&mut self.watches)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.queue.next_due()
    }

    /// The next job that is due. Each must come back through [`Self::finish`], or count as hung.
    pub fn start(&mut self, now: Now) -> Option<Job> {
        let (id, pulse) = self.queue.start(now.instant, |id| Some(self.nodes.get(&id)?.device))?;
        let pace = self.pace();
        let node = self.nodes.get_mut(&id)?;
        node.last_look = Some(now.instant);
        let work = match &mut node.kind {
            Kind::Folder(folder) => folder.work(pace, now),
            Kind::File(file) => file.work(&node.origin, self.settings),
            Kind::Skipped => unreachable!("skipped entries are never scheduled"),
        };
        Some(Job { node: id, path: node.real.clone(), pulse, work })
    }

    pub fn finish(&mut self, done: Done, now: Now) {
        self.queue.finish(done.node, now.instant);
        match done.outcome {
            Outcome::Listed(listing) => self.listed(done.node, listing, now),
            Outcome::Read(state, result) => self.read(done.node, state, result, now),
        }
        self.end_first_scan_if_read();
    }

    /// Reports jobs that have stopped making progress. The first scan does not wait for them.
    pub fn find_hung(&mut self, now: Now) {
        for id in self.queue.find_hung(now.instant) {
            self.set_problem(id, Some(Problem::Hung));
        }
        if let Some(unread) = &mut self.first_scan {
            for id in self.queue.hung().chain(self.queue.stranded()) {
                unread.remove(&id);
            }
        }
        self.end_first_scan_if_read();
    }

    /// Takes a notification about a real path.
    pub fn hint(&mut self, path: &Path, hint: Hint, now: Now) {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return };
        for id in self.folders.get(parent).cloned().unwrap_or_default() {
            self.hint_entry(id, name, hint, now);
        }
        if hint == Hint::Changed {
            for id in self.folders.get(path).cloned().unwrap_or_default() {
                self.hint_folder_replaced(id, now);
            }
        }
    }

    /// Lists the folder again, or all folders: notifications about them may have been missed.
    pub fn distrust(&mut self, folder: Option<&Path>, now: Now) {
        let ids = match folder {
            Some(path) => self.folders.get(path).cloned().unwrap_or_default(),
            None => self.folders.values().flatten().copied().collect(),
        };
        for id in ids {
            self.relist(id, folder.is_none(), now);
        }
    }

    fn add(&mut self, node: Node, is_first_scan: bool, now: Now) -> NodeId {
        self.last_id += 1;
        if !matches!(node.kind, Kind::Skipped) {
            self.queue.schedule(self.last_id, now.instant);
            if let Some(unread) = self.first_scan.as_mut().filter(|_| is_first_scan) {
                unread.insert(self.last_id);
            }
        }
        self.nodes.insert(self.last_id, node);
        self.last_id
    }

    /// Forgets the node and all beneath it. Its parent must let go of it too.
    fn remove(&mut self, id: NodeId) {
        self.remove_children(id);
        self.unwatch(id);
        self.queue.cancel(id);
        self.mark_read(id);
        if let Some(Node { reported, replaces, .. }) = self.nodes.remove(&id) {
            self.events.extend(reported.map(|report| report.origin).into_iter().chain(replaces).map(Event::Gone));
        }
    }

    fn hurry(&mut self, id: NodeId, now: Now) {
        let last_look = self.nodes.get(&id).and_then(|node| node.last_look);
        let rested = last_look.map(|last| last + MIN_GAP).filter(|rested| *rested > now.instant);
        self.queue.schedule(id, rested.or(now.instant.checked_sub(HINT_HEAD_START)).unwrap_or(now.instant));
    }

    /// Schedules a poll on a coarse grid, so that many share one wake-up.
    fn poll_in(&mut self, id: NodeId, wait: Duration, now: Now) {
        let grid = self.settings.scan_interval / 4;
        let steps = (now.instant + wait - self.started).div_duration_f64(grid).ceil();
        self.queue.schedule(id, self.started + grid.mul_f64(steps));
    }

    /// Returns whether the first scan was waiting for the node.
    fn mark_read(&mut self, id: NodeId) -> bool {
        self.first_scan.as_mut().is_some_and(|unread| unread.remove(&id))
    }

    fn end_first_scan_if_read(&mut self) {
        if self.first_scan.take_if(|unread| unread.is_empty()).is_some() {
            self.events.push(Event::FirstScanEnded);
        }
    }

    fn set_problem(&mut self, id: NodeId, problem: Option<Problem>) {
        let Some(node) = self.nodes.get(&id) else { return };
        let report = node.reported.clone().unwrap_or_else(|| Report::empty(&node.origin));
        self.report(id, Report { problem, ..report });
    }

    /// Passes the report on if it is news.
    fn report(&mut self, id: NodeId, report: Report) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        let gist = |report: &Report| {
            (report.content.as_ref().map(Arc::as_ptr), report.modified, report.is_finished, report.problem.clone())
        };
        if report.content.is_none() && report.problem.is_none() {
            self.events.extend(node.reported.take().map(|report| Event::Gone(report.origin)));
        } else if node.reported.as_ref().map(gist) != Some(gist(&report)) {
            node.reported = Some(report.clone());
            self.events.push(Event::Report(report));
        }
        self.events.extend(node.replaces.take().map(Event::Gone));
    }
}
