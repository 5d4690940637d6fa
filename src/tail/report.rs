//! What the tail tells the rest of the program.

use std::fmt;
use std::sync::Arc;

use crate::formats::Content;
use crate::record::{Facts, Text};

/// Where a file was found, and what that place says about it.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The real path, as text that no other path shares.
    pub path: Text,
    /// Tells apart several ways to one file. The lowest is the most specific.
    pub precedence: (usize, Text),
    /// The experiment of the files directly in the watched path.
    pub top: Text,
    pub experiment: Text,
    /// Left out where each rank has its own file.
    pub file: Option<Text>,
    pub labels: Vec<(Text, Text)>,
    pub run: Option<Text>,
    /// Above zero for a log that was rotated away from `file`, and higher for older ones.
    pub rotation: u32,
    pub peer: Option<Box<PeerPlace>>,
    /// Whether it was found under `--baseline`.
    pub is_baseline: bool,
    pub facts: Arc<Facts>,
}

/// A file's name under `{peer}`, and the labels that it has in common with its peers.
#[derive(Clone, Debug)]
pub struct PeerPlace {
    pub name: Text,
    pub experiment: Text,
    pub file: Option<Text>,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub origin: Arc<Origin>,
    /// Unix time of the last write.
    pub modified: Option<f64>,
    pub content: Option<Arc<Content>>,
    /// Whether this content has been quiet at some point.
    pub is_finished: bool,
    /// Beside content, it means that the content is the last that could be read.
    pub problem: Option<Problem>,
}

impl Report {
    pub(super) fn empty(origin: &Arc<Origin>) -> Self {
        Self { origin: origin.clone(), modified: None, content: None, is_finished: true, problem: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    Missing,
    Unreadable(String),
    Hung,
    NotAFile,
    LinkLeavesTree,
    LinkLoop,
    LinkBehindLink,
    TooDeep,
    ParserFailed,
}

impl Problem {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Unreadable(_) => "unreadable",
            Self::Hung => "hung",
            Self::NotAFile => "not_a_file",
            Self::LinkLeavesTree => "link_leaves_tree",
            Self::LinkLoop => "link_loop",
            Self::LinkBehindLink | Self::TooDeep => "over_limit",
            Self::ParserFailed => "parser_failed",
        }
    }

    /// Whether results may be missing or out of date because of it.
    pub fn hides_results(&self) -> bool {
        matches!(self, Self::Missing | Self::Unreadable(_) | Self::Hung | Self::ParserFailed)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "does not exist"),
            Self::Unreadable(error) => write!(f, "cannot be read: {error}"),
            Self::Hung => write!(f, "its file system does not answer"),
            Self::NotAFile => write!(f, "skipped: a pipe, socket or device, not a regular file"),
            Self::LinkLeavesTree => {
                write!(f, "not followed: the link leads out of the watched path; watch its target too")
            }
            Self::LinkLoop => write!(f, "not followed: the link is a loop"),
            Self::LinkBehindLink => {
                write!(f, "not followed: past the limit of one linked folder in a path; watch its target too")
            }
            Self::TooDeep => write!(f, "skipped: deeper than the limit of {} folders", super::folder::MAX_DEPTH),
            Self::ParserFailed => write!(f, "skipped: its parser failed, which is a bug in rankwatch"),
        }
    }
}

#[derive(Debug)]
pub enum Event {
    /// Replaces any earlier report of the same origin.
    Report(Report),
    Gone(Arc<Origin>),
    /// The root was listed at this Unix time, and nothing in it hangs.
    Scanned {
        root: Text,
        time: f64,
    },
    /// Comes once, after the reports of all that was there at the start.
    FirstScanEnded,
}
