//! File notifications, turned into hints. Losing any or all of them changes no result.

use std::path::Path;
use std::sync::mpsc::Receiver;

use notify::event::{AccessKind, ModifyKind, RenameMode};
use notify::{Config, ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tracing::warn;

use super::Hint;
use super::tracker::Watch;

pub enum Notice<'a> {
    Hint(&'a Path, Hint),
    /// Changes to this folder, or to any, may have gone unreported.
    Missed(Option<&'a Path>),
}

/// Keeps one watcher on the wanted folders, until their channel closes.
pub fn watch(wanted: &Receiver<Watch>, tell: impl Fn(Notice<'_>) + Clone + Send + 'static) {
    let forward = tell.clone();
    let handle = move |event: notify::Result<notify::Event>| match event {
        Ok(event) if !event.need_rescan() => {
            if let Some(hint) = hint_of(event.kind) {
                event.paths.iter().for_each(|path| forward(Notice::Hint(path, hint)));
            }
        }
        _ => forward(Notice::Missed(None)),
    };
    // Without this mask our own reads would wake us.
    let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
    let mut watcher = match RecommendedWatcher::new(handle, config) {
        Ok(watcher) => watcher,
        Err(error) => {
            return warn!(
                "no file notifications, so changes are found by polling: {error}; see fs.inotify.max_user_instances"
            );
        }
    };
    let mut has_warned = false;
    for change in wanted {
        match change {
            Watch::Remove(folder) => drop(watcher.unwatch(&folder)),
            Watch::Add(folder) => match watcher.watch(&folder, RecursiveMode::NonRecursive) {
                Ok(()) => tell(Notice::Missed(Some(&folder))),
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) && !has_warned => {
                    has_warned = true;
                    warn!("fs.inotify.max_user_watches is used up, so some folders are only polled");
                }
                // The folder's own poll reports whatever is wrong with it.
                Err(_) => {}
            },
        }
    }
}

fn hint_of(kind: EventKind) -> Option<Hint> {
    match kind {
        EventKind::Modify(ModifyKind::Data(_)) => Some(Hint::Written),
        EventKind::Access(AccessKind::Close(_)) | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => {
            Some(Hint::Closed)
        }
        // Both ends of a rename also come on their own.
        EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => None,
        _ => Some(Hint::Changed),
    }
}
