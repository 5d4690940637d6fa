//! What the tracker does before and after a look at a folder.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::files::FileNode;
use super::{Kind, Node, Tracker, Watch};
use crate::record::Text;
use crate::tail::fingerprint::Stamp;
use crate::tail::folder::{Found, Listing, Place, Scope, without_dots};
use crate::tail::job::Work;
use crate::tail::pattern::path_text;
use crate::tail::queue::NodeId;
use crate::tail::report::{Event, Origin, Problem};
use crate::tail::root::Root;
use crate::tail::{Hint, Now};

/// How many old entries are polled in one scan interval. Larger trees take more intervals.
const POLLS_PER_INTERVAL: f64 = 500.0;
const MAX_INTERVALS: f64 = 60.0;

/// A round takes longer still if it would need more polls than this, which cost under 1% of a core.
const MAX_POLLS_PER_INTERVAL: f64 = 1700.0;
const POLLS_FOR_A_LISTING: usize = 2;

/// How many entries of one changing folder are listed in one scan interval.
const LISTED_PER_INTERVAL: f64 = 5000.0;

/// A second change this soon after the first can leave a folder's stamp as it was.
const STAMP_RESOLUTION: Duration = Duration::from_secs(2);

/// How long it takes to come round to each old folder and each old file.
#[derive(Clone, Copy)]
pub struct Pace {
    pub folders: Duration,
    pub files: Duration,
    interval: Duration,
}

pub struct FolderNode {
    place: Place,
    /// The root's rank in precedence, and the name that files directly in it take as their experiment.
    rank: usize,
    top: Text,
    children: HashMap<OsString, NodeId>,
    /// Notified names that the next look checks, and those that the running one does.
    hinted: HashMap<OsString, Hint>,
    checking: HashMap<OsString, Hint>,
    listed: Option<Listed>,
    is_single_file: bool,
    is_watched: bool,
}

struct Listed {
    stamp: Stamp,
    at: Instant,
    /// When to list again whatever the stamp says.
    again_at: Option<Instant>,
}

impl FolderNode {
    pub(super) fn root(rank: usize, root: Root) -> Node {
        let real: Arc<Path> = without_dots(&root.absolute).into();
        let place = Place { root: Arc::new(root), tree: real.clone(), relative: PathBuf::new(), real };
        Self::node(None, place, rank, Text::default())
    }

    fn node(parent: Option<NodeId>, place: Place, rank: usize, top: Text) -> Node {
        let real = place.real.clone();
        let precedence = (rank, format!("{}/", path_text(&place.relative)).into());
        let origin = Arc::new(Origin { path: path_text(&real).into(), precedence, ..Origin::default() });
        let (children, hinted, checking) = Default::default();
        let folder = Self {
            place,
            rank,
            top,
            children,
            hinted,
            checking,
            listed: None,
            is_single_file: false,
            is_watched: false,
        };
        Node {
            parent,
            real,
            origin,
            device: None,
            last_look: None,
            reported: None,
            replaces: None,
            kind: Kind::Folder(Box::new(folder)),
        }
    }

    pub(super) fn work(&mut self, pace: Pace, now: Now) -> Work {
        self.checking = std::mem::take(&mut self.hinted);
        let names = self.checking.keys().cloned().collect();
        let rest = pace.interval.mul_f64((self.children.len() as f64 / LISTED_PER_INTERVAL).clamp(0.5, MAX_INTERVALS));
        let scope = match &self.listed {
            Some(Listed { again_at: Some(at), .. }) if *at <= now.instant => Scope::Everything,
            Some(listed) if now.instant < listed.at + rest => Scope::Names(names),
            Some(listed) if now.instant < listed.at + pace.files => Scope::IfChanged(listed.stamp, names),
            _ => Scope::Everything,
        };
        Work::List(self.place.clone(), scope)
    }

    fn child(&self, parent: NodeId, name: &OsStr, found: &Found) -> Node {
        let relative = self.place.relative.join(name);
        let (real, device, kind): (Arc<Path>, _, _) = match found {
            Found::Folder { real } => {
                let place = Place { relative, real: real.as_path().into(), ..self.place.clone() };
                return Self::node(Some(parent), place, self.rank, self.top.clone());
            }
            Found::File { real, stamp } => {
                let file = FileNode::new(*stamp, self.place.root.has_capture("run"));
                (real.as_path().into(), stamp.map(|stamp| stamp.device), Kind::File(file))
            }
            Found::Skipped(_) => (self.place.real.join(name).into(), None, Kind::Skipped),
        };
        let origin = Arc::new(self.place.root.origin(self.rank, &self.top, &relative, &real));
        Node { parent: Some(parent), real, origin, device, last_look: None, reported: None, replaces: None, kind }
    }
}

impl Tracker {
    pub(super) fn pace(&self) -> Pace {
        let interval = self.settings.scan_interval;
        let round = |count: usize| (count as f64 / POLLS_PER_INTERVAL).clamp(1.0, MAX_INTERVALS);
        let polls = self.nodes.len() + POLLS_FOR_A_LISTING * self.folders.len();
        let files = round(self.nodes.len()).max(polls as f64 / MAX_POLLS_PER_INTERVAL);
        let folders = round(self.folders.len());
        let folders = if folders < MAX_INTERVALS { folders } else { files };
        Pace { folders: interval.mul_f64(folders), files: interval.mul_f64(files), interval }
    }

    fn folder(&mut self, id: NodeId) -> Option<&mut FolderNode> {
        match &mut self.nodes.get_mut(&id)?.kind {
            Kind::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    pub(super) fn listed(&mut self, id: NodeId, listing: io::Result<Listing>, now: Now) {
        let is_first_scan = self.mark_read(id);
        let Some(folder) = self.folder(id) else { return };
        let is_root = folder.place.is_root();
        let pace = self.pace();
        let mut wait = pace.folders;
        match listing {
            Ok(listing) => {
                if is_root || now.since(listing.stamp.modified) < super::RECENT / 10 {
                    wait = pace.interval;
                }
                self.apply(id, listing, is_first_scan, now);
                self.set_problem(id, None);
                self.report_scan(id, now);
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                if !is_root {
                    return self.entry_vanished(id, now);
                }
                self.forget_content(id);
                self.set_problem(id, Some(Problem::Missing));
            }
            // What was in the folder stays: it cannot be listed, which is not to say that it is empty.
            Err(error) => {
                folder_of(&mut self.nodes, id).listed = None;
                self.set_problem(id, Some(Problem::Unreadable(error.to_string())));
            }
        }
        self.poll_in(id, wait, now);
    }

    fn report_scan(&mut self, id: NodeId, now: Now) {
        let node = &self.nodes[&id];
        let Kind::Folder(folder) = &node.kind else { return };
        let is_in_root = |hung| self.nodes.get(&hung).is_some_and(|hung| hung.origin.precedence.0 == folder.rank);
        if folder.place.is_root() && !self.queue.hung().any(is_in_root) {
            self.events.push(Event::Scanned { root: folder.place.root.name.clone(), time: now.unix_seconds() });
        }
    }

    fn apply(&mut self, id: NodeId, listing: Listing, is_first_scan: bool, now: Now) {
        self.settle_place(id, &listing);
        let folder = folder_of(&mut self.nodes, id);
        let checked = std::mem::take(&mut folder.checking);
        let mut unlisted = HashMap::default();
        if listing.is_complete {
            let is_new = folder.listed.as_ref().is_none_or(|listed| listed.stamp != listing.stamp);
            let may_change_unseen = is_new && now.since(listing.stamp.modified) < super::RECENT;
            let again_at = may_change_unseen.then(|| now.instant + STAMP_RESOLUTION);
            folder.listed = Some(Listed { stamp: listing.stamp, at: now.instant, again_at });
            unlisted = std::mem::take(&mut folder.children);
        } else if folder.listed.is_none() {
            self.queue.schedule(id, now.instant);
        }
        for (name, found) in listing.entries {
            let folder = folder_of(&mut self.nodes, id);
            let known = unlisted.remove(&name).or_else(|| folder.children.remove(&name));
            let hint = folder.hinted.get(&name).or(checked.get(&name)).copied();
            let kept = known.filter(|&child| found.as_ref().is_some_and(|found| self.refresh(child, found, now)));
            let mut replaces = None;
            if let (Some(child), None) = (known, kept) {
                let is_elsewhere =
                    |old: &&mut Node| matches!(&found, Some(Found::File { real, .. }) if **real != *old.real);
                let old = self.nodes.get_mut(&child).filter(is_elsewhere);
                replaces = old.and_then(|old| Some(old.reported.take()?.origin));
                self.remove(child);
            }
            let Some(found) = found else { continue };
            let child = kept.unwrap_or_else(|| {
                let node = folder_of(&mut self.nodes, id).child(id, &name, &found);
                self.add(Node { replaces, ..node }, is_first_scan, now)
            });
            match (found, hint) {
                (Found::Skipped(problem), _) => self.set_problem(child, Some(problem)),
                (Found::File { .. }, Some(hint)) if kept.is_none() => self.hint_file(child, hint, now),
                _ => {}
            }
            folder_of(&mut self.nodes, id).children.insert(name, child);
        }
        for child in unlisted.into_values() {
            self.remove(child);
        }
    }

    /// Records where the folder turned out to be, and has it watched there.
    fn settle_place(&mut self, id: NodeId, listing: &Listing) {
        let folder = folder_of(&mut self.nodes, id);
        if folder.place.real != listing.real || folder.is_single_file != listing.is_single_file {
            self.forget_content(id);
        }
        let node = self.nodes.get_mut(&id).expect("the folder was just listed");
        (node.real, node.device) = (listing.real.clone(), Some(listing.stamp.device));
        let folder = folder_of(&mut self.nodes, id);
        if folder.place.is_root() && !folder.is_watched {
            (folder.place.tree, folder.place.real) = (listing.real.clone(), listing.real.clone());
            folder.is_single_file = listing.is_single_file;
            let typed = without_dots(&folder.place.root.absolute);
            let name = typed.ancestors().nth(usize::from(listing.is_single_file)).and_then(Path::file_name);
            folder.top = path_text(Path::new(name.unwrap_or("/".as_ref()))).into();
        }
        let was_replaced =
            !listing.is_single_file && folder.listed.as_ref().is_some_and(|old| old.stamp.inode != listing.stamp.inode);
        if !std::mem::replace(&mut folder.is_watched, true) {
            self.folders.entry(listing.real.clone()).or_default().push(id);
        } else if !was_replaced {
            return;
        }
        self.watches.push(Watch::Add(listing.real.clone()));
    }

    /// Returns whether the node is still what was found, and gives it a turn if it has changed.
    fn refresh(&mut self, id: NodeId, found: &Found, now: Now) -> bool {
        let node = &self.nodes[&id];
        match (&node.kind, found) {
            (Kind::File(file), Found::File { real, stamp }) if *node.real == **real => {
                if file.stamp != *stamp {
                    self.queue.schedule(id, now.instant);
                }
                true
            }
            (Kind::Folder(_), Found::Folder { real }) => *node.real == **real,
            (Kind::Skipped, Found::Skipped(_)) => true,
            _ => false,
        }
    }

    fn forget_content(&mut self, id: NodeId) {
        self.remove_children(id);
        self.unwatch(id);
        folder_of(&mut self.nodes, id).listed = None;
    }

    pub(super) fn remove_children(&mut self, id: NodeId) {
        let children = self.folder(id).map(|folder| std::mem::take(&mut folder.children));
        for child in children.unwrap_or_default().into_values() {
            self.remove(child);
        }
    }

    pub(super) fn unwatch(&mut self, id: NodeId) {
        let Some(folder) = self.folder(id).filter(|folder| folder.is_watched) else { return };
        folder.is_watched = false;
        let real = folder.place.real.clone();
        let sharing = self.folders.entry(real.clone()).or_default();
        sharing.retain(|&other| other != id);
        if sharing.is_empty() {
            self.folders.remove(&real);
            self.watches.push(Watch::Remove(real));
        }
    }

    /// Drops an entry that is no longer what it was, and has its folder see what is there now.
    pub(super) fn entry_vanished(&mut self, id: NodeId, now: Now) {
        let node = &self.nodes[&id];
        let Some(parent) = node.parent else { return };
        let own_name = node.real.file_name().unwrap_or_default().to_owned();
        let (real, is_file) = (node.real.clone(), matches!(node.kind, Kind::File(_)));
        let folder = folder_of(&mut self.nodes, parent);
        let name = match folder.children.get(&own_name) {
            Some(&child) if child == id => Some(own_name),
            _ => folder.children.iter().find(|(_, child)| **child == id).map(|(link, _)| link.clone()),
        };
        if let Some(name) = name {
            folder.hinted.entry(name.clone()).or_insert(Hint::Changed);
            // A link may have been pointed elsewhere, which the folder's look will show.
            if is_file && !folder.is_single_file && folder.place.real.join(&name) != *real {
                return self.hurry(parent, now);
            }
            folder.children.remove(&name);
        }
        self.remove(id);
        self.poll_in(parent, self.settings.scan_interval / 4, now);
    }

    pub(super) fn hint_entry(&mut self, id: NodeId, name: &OsStr, hint: Hint, now: Now) {
        let folder = folder_of(&mut self.nodes, id);
        if folder.is_single_file && folder.place.root.absolute.file_name() != Some(name) {
            return;
        }
        let child = folder.children.get(name).copied();
        let is_file_itself = |child: &NodeId| {
            let node = &self.nodes[child];
            matches!(node.kind, Kind::File(_)) && node.real.file_name() == Some(name)
        };
        if let Some(child) = child.filter(is_file_itself) {
            self.hint_file(child, hint, now);
            if hint == Hint::Written {
                return;
            }
        }
        let known = folder_of(&mut self.nodes, id).hinted.entry(name.to_owned()).or_insert(hint);
        if hint != Hint::Changed {
            *known = hint;
        }
        self.hurry(id, now);
    }

    fn hint_file(&mut self, id: NodeId, hint: Hint, now: Now) {
        if let Some(Node { kind: Kind::File(file), .. }) = self.nodes.get_mut(&id) {
            file.hint = file.hint.filter(|_| hint == Hint::Changed).or(Some(hint));
        }
        self.hurry(id, now);
    }

    /// A folder made anew under its old name, perhaps with its old inode, has lost its watch.
    pub(super) fn hint_folder_replaced(&mut self, id: NodeId, now: Now) {
        self.watches.push(Watch::Add(self.nodes[&id].real.clone()));
        self.relist(id, true, now);
    }

    /// Unless `always`, only a folder that changed lately is listed: the others can wait for their poll.
    pub(super) fn relist(&mut self, id: NodeId, always: bool, now: Now) {
        let folder = folder_of(&mut self.nodes, id);
        if let Some(listed) = folder.listed.as_mut().filter(|listed| always || listed.again_at.is_some()) {
            listed.again_at = Some(now.instant);
            self.queue.schedule(id, now.instant);
        }
    }
}

fn folder_of(nodes: &mut HashMap<NodeId, Node>, id: NodeId) -> &mut FolderNode {
    match nodes.get_mut(&id).map(|node| &mut node.kind) {
        Some(Kind::Folder(folder)) => folder,
        _ => unreachable!("parents and watched nodes are folders"),
    }
}
