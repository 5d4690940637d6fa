//! Follows one file: reads what is new, notices rewrites, and decides when content may be served.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use super::fingerprint::{Fingerprint, Stamp};
use super::job::Pulse;
use super::{Hint, Now, Settings};
use crate::formats::{Content, HEAD_BYTES, Reader, Refusal, Setup, is_binary};
use crate::record::Facts;

/// How long a file must stay unchanged to count as quiet: after its writer closed it, when nothing
/// is known of its writer, and while its writer is known to have it open.
const QUIET_CLOSED: Duration = Duration::from_millis(500);
const QUIET: Duration = Duration::from_secs(2);
const QUIET_OPEN: Duration = Duration::from_secs(5);

/// A file this old is quiet at first sight, even if its server's clock is somewhat behind.
const OLD: Duration = Duration::from_secs(60);

/// A rewrite that never goes quiet replaces the old content after this long.
const MAX_HOLD: Duration = Duration::from_secs(10);

/// A large file is read in turns of this size, so that others get theirs.
const TURN_BYTES: u64 = 8 << 20;

/// Reading a file this small again costs less than keeping its parser.
const REREAD_BYTES: u64 = 64 << 10;

/// The mean rate at which a large file that keeps growing is searched for edits in its middle.
const VERIFY_BYTES_PER_SECOND: f64 = 4e6;

/// What one look needs from outside.
pub struct Context<'a> {
    pub path: &'a Path,
    pub facts: &'a Arc<Facts>,
    pub settings: Settings,
    pub hint: Option<Hint>,
    pub now: Now,
    pub pulse: &'a Pulse,
}

#[derive(Default)]
pub struct FileState {
    pub stamp: Option<Stamp>,
    read: Fingerprint,
    reader: Option<Box<Reader>>,
    /// Whether bytes known to be in the file are still unread.
    pub is_behind: bool,
    /// The latest notification since the file was last quiet.
    writer: Option<Hint>,
    /// When the content last changed, while it is not yet quiet.
    active_since: Option<Instant>,
    /// When to compare all that was read with the file. Time stamps are too coarse to show every write.
    verify_at: Option<Instant>,
    /// Since when new content waits to replace what is served.
    held_since: Option<Instant>,
    latest: Option<Arc<Content>>,
    has_open_end: bool,
    is_finished: bool,
    served: Option<Served>,
}

#[derive(Clone)]
pub struct Served {
    pub content: Arc<Content>,
    pub modified: f64,
    pub is_finished: bool,
}

impl FileState {
    pub fn served(&self) -> Option<&Served> {
        self.served.as_ref()
    }

    /// Whether going quiet will add to what is served, or tell a command that reads once why nothing is.
    pub fn awaits_quiet(&self, runs_wait: bool, settings: Settings) -> bool {
        let is_unknown = || self.latest.as_ref().is_some_and(|content| content.refusal == Some(Refusal::Unrecognised));
        let may_grow = (self.has_open_end || runs_wait) && self.has_records();
        self.active_since.is_some() && (may_grow || settings.reads_once && is_unknown())
    }

    /// The next moment at which a look can change something even if the file does not.
    pub fn deadline(&self, settings: Settings) -> Option<Instant> {
        let held = self.held_since.filter(|_| self.has_records()).map(|since| since + MAX_HOLD);
        [self.quiet_at(settings), self.verify_at, held].into_iter().flatten().min()
    }

    fn has_records(&self) -> bool {
        self.has_open_end || self.latest.as_ref().is_some_and(|content| content.has_results())
    }

    fn quiet_at(&self, settings: Settings) -> Option<Instant> {
        let wait = match self.writer {
            _ if settings.reads_once => QUIET_CLOSED,
            Some(Hint::Written) => QUIET_OPEN,
            // A script may empty a file, or write its header, and only then set to work.
            Some(Hint::Closed) if self.has_records() => QUIET_CLOSED,
            _ => QUIET,
        };
        self.active_since.map(|since| since + wait)
    }

    /// Returns `NotFound` if something other than a regular file is there now.
    pub fn look(&mut self, context: &Context<'_>, buffer: &mut [u8]) -> io::Result<()> {
        let now = context.now.instant;
        self.writer = context.hint.filter(|hint| *hint != Hint::Changed).or(self.writer);
        let file = open(context.path)?;
        let stamp = regular_stamp(&file)?;
        let mut is_stale = self.notice_change(&file, stamp, context, buffer)?;
        if self.quiet_at(context.settings).is_some_and(|quiet| quiet <= now) {
            (self.active_since, self.writer) = (None, None);
            is_stale |= self.has_open_end;
        }
        if is_stale || self.is_behind {
            let before = self.read.clone();
            self.read_on(&file, stamp.size, context, buffer)?;
            // A rewrite during the read would have joined bytes of two contents.
            if regular_stamp(&file)? != stamp {
                let holds = |read: &Fingerprint, buffer: &mut [u8]| read.holds(&file, false, buffer, context.pulse);
                if !holds(&before, buffer)? || !holds(&self.read, buffer)? {
                    self.restart(now);
                }
            }
        }
        if !self.is_behind {
            self.serve(stamp, now);
        }
        Ok(())
    }

    /// Returns whether the content has to be made anew.
    fn notice_change(
        &mut self,
        file: &File,
        stamp: Stamp,
        context: &Context<'_>,
        buffer: &mut [u8],
    ) -> io::Result<bool> {
        let now = context.now.instant;
        let Some(previous) = self.stamp else {
            let age = context.now.since(stamp.modified);
            if age < OLD {
                let known_quiet = if context.settings.reads_once { age } else { Duration::ZERO };
                self.active_since = Some(now.checked_sub(known_quiet).unwrap_or(now));
                self.plan_verification(stamp.size, now);
            }
            (self.stamp, self.is_behind) = (Some(stamp), true);
            return Ok(true);
        };
        let is_due = self.verify_at.is_some_and(|at| at <= now);
        let goes_quiet = self.quiet_at(context.settings).is_some_and(|quiet| quiet <= now);
        if stamp == previous && !is_due && !goes_quiet {
            return Ok(false);
        }
        let only_grew = stamp.size > previous.size && stamp.inode == previous.inode;
        let thorough = is_due || (stamp != previous && !only_grew);
        // Nothing was kept of a binary, so it is judged again.
        let holds = if self.read.length == 0 {
            stamp == previous
        } else {
            self.read.holds(file, thorough, buffer, context.pulse)?
        };
        self.stamp = Some(stamp);
        if is_due {
            self.verify_at = None;
        }
        if !holds {
            self.restart(now);
        }
        let has_changed = !holds || stamp.size != previous.size;
        if has_changed {
            (self.active_since, self.is_behind) = (Some(now), true);
        }
        if stamp != previous || self.active_since.is_some_and(|since| now < since + QUIET) {
            self.plan_verification(stamp.size, now);
        }
        Ok(has_changed)
    }

    fn plan_verification(&mut self, size: u64, now: Instant) {
        let length = if self.read.length == 0 { size.min(1 << 30) } else { self.read.length };
        self.verify_at.get_or_insert(now + QUIET.max(Duration::from_secs_f64(length as f64 / VERIFY_BYTES_PER_SECOND)));
    }

    fn restart(&mut self, now: Instant) {
        let has_served_records = self.served.as_ref().is_some_and(|served| served.content.has_results());
        *self = Self {
            stamp: self.stamp,
            writer: self.writer,
            served: self.served.take(),
            held_since: self.held_since.or(has_served_records.then_some(now)),
            active_since: Some(now),
            is_behind: true,
            ..Self::default()
        };
    }

    fn read_on(&mut self, file: &File, size: u64, context: &Context<'_>, buffer: &mut [u8]) -> io::Result<()> {
        self.is_behind = true;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => {
                self.read = Fingerprint::default();
                let count = file.read_at(&mut buffer[..HEAD_BYTES], 0)?;
                if is_binary(&buffer[..count]) || is_preallocated(file, &buffer[..count], size)? {
                    self.latest = Some(Arc::new(Content::refused(Refusal::Binary)));
                    (self.is_behind, self.has_open_end) = (false, false);
                    return Ok(());
                }
                let name = &context.path.file_name().unwrap_or_default().to_string_lossy();
                let Settings { tables, max_records, .. } = context.settings;
                let setup = Setup { name, facts: context.facts, tables, max_records };
                let reader = none.insert(Box::new(Reader::new(setup, &buffer[..count])));
                self.read.extend(&buffer[..count]);
                reader
            }
        };
        let turn_ends = self.read.length + TURN_BYTES;
        while self.read.length < size && !reader.has_given_up() {
            if self.read.length >= turn_ends {
                return Ok(());
            }
            let count = file.read_at(buffer, self.read.length)?;
            if count == 0 {
                break;
            }
            reader.push(&buffer[..count]);
            self.read.extend(&buffer[..count]);
            context.pulse.beat();
        }
        let is_quiet = self.active_since.is_none();
        self.latest = Some(Arc::new(if is_quiet { reader.final_content() } else { reader.certain_content() }));
        (self.is_behind, self.has_open_end) = (false, reader.has_open_end());
        if self.read.length <= REREAD_BYTES {
            self.reader = None;
            self.read.shrink();
        }
        Ok(())
    }

    fn serve(&mut self, stamp: Stamp, now: Instant) {
        let Some(content) = self.latest.clone() else { return };
        let is_quiet = self.active_since.is_none();
        self.is_finished |= is_quiet;
        if let Some(since) = self.held_since.filter(|_| !is_quiet) {
            if now < since + MAX_HOLD {
                return;
            }
            // Serving nothing in place of something needs the file to be quiet.
            if !content.has_results() {
                self.held_since = Some(since + QUIET_CLOSED);
                return;
            }
        }
        self.held_since = None;
        self.served = Some(Served { content, modified: stamp.modified, is_finished: self.is_finished });
    }
}

/// Whether a large file starts with NULs and does not end in text, as a log that was truncated under its writer does.
fn is_preallocated(file: &File, head: &[u8], size: u64) -> io::Result<bool> {
    let is_blank = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    if size <= TURN_BYTES || !is_blank(head) {
        return Ok(false);
    }
    let mut end = [0; HEAD_BYTES];
    file.read_at(&mut end, size - HEAD_BYTES as u64)?;
    Ok(is_blank(&end) || is_binary(&end))
}

/// Opens without blocking on a FIFO, and without following a link put in the path since it was listed.
fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(rustix::io::Errno::LOOP | rustix::io::Errno::NOTDIR) => return Err(io::ErrorKind::NotFound.into()),
        opened => File::from(opened?),
    };
    match std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())) {
        // A file replaced since the open is still the one that was at the path.
        Ok(opened) if opened.parent() != path.parent() => Err(io::ErrorKind::NotFound.into()),
        _ => Ok(file),
    }
}

fn regular_stamp(file: &File) -> io::Result<Stamp> {
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok(Stamp::from(&metadata)) } else { Err(io::ErrorKind::NotFound.into()) }
}
