//! What reading a file comes to.

use std::sync::Arc;

use super::Faults;
use crate::record::{Chunk, Run, Text, UnixSeconds};

/// What a file holds, so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    /// The first format found in the file.
    pub format: Option<&'static str>,
    pub records: Vec<Chunk>,
    /// The latest benchmark run of each identity.
    pub runs: Vec<Arc<Run>>,
    /// Rows that were accepted.
    pub rows: u64,
    pub faults: Faults,
    pub role: Role,
    /// The time that the file states for those records that have none of their own.
    pub measured: Option<UnixSeconds>,
    /// Why the file gives nothing.
    pub refusal: Option<Refusal>,
}

/// How a file stands to those around it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Whole,
    /// It may have been rotated, and then its job goes on in another file.
    TrainingLog,
    /// One rank's trace, beside those of the other ranks.
    Trace {
        step: Option<u32>,
    },
    /// A table in one rank's profiler folder. Its records may lack what the folder's side files state.
    Profile {
        step: Option<u32>,
    },
    SideFile(Box<Identity>),
}

/// What a side file says about its profiler folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub rank: Option<u32>,
    pub stage: Option<u16>,
    pub config: Option<Text>,
}

/// No variant quotes the file: it may be anything, and private.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Binary,
    Unrecognised,
    /// It resembles a format; the text says what it lacks.
    NearMiss(String),
    /// The text names the limit.
    OverLimit(String),
    /// It may yet be completed; the text says by what.
    NotReady(&'static str),
}

impl Refusal {
    pub fn cause(&self) -> &str {
        match self {
            Self::Binary => "a binary file",
            Self::Unrecognised => "no known format",
            Self::NearMiss(cause) | Self::OverLimit(cause) => cause,
            Self::NotReady(cause) => cause,
        }
    }
}

impl Content {
    pub fn refused(refusal: Refusal) -> Self {
        Self { refusal: Some(refusal), ..Self::default() }
    }

    pub fn has_results(&self) -> bool {
        !self.records.is_empty() || !self.runs.is_empty() || matches!(self.role, Role::SideFile(_))
    }
}
