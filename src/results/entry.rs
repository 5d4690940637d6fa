//! What is served, as entries under the labels that they share.

use std::sync::{Arc, LazyLock};

use crate::formats::Content;
use crate::record::{Chunk, Finding, Measure, Reading, Run, RunState, Text};
use crate::tail::{Origin, PeerPlace, Problem};

/// Replaces all earlier entries under the same labels.
#[derive(Debug)]
pub struct Update {
    pub labels: Arc<Labels>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Records(Chunk),
    /// The Unix time of the newest of those records.
    Measured(f64),
    /// One layout over all its ranks.
    Layout {
        config: Text,
        step_seconds: Reading,
        memory_bytes: Reading,
    },
    /// Names its own path, and does not take the shared labels.
    File(Arc<FileHealth>),
    /// What the file lost to a newer one.
    Clash {
        series: usize,
        winner: Text,
    },
    Run(Arc<Run>, RunState),
    Finding(Arc<Finding>),
    Measures(Arc<[Measure]>),
}

#[derive(Debug, PartialEq)]
pub struct FileHealth {
    pub path: Text,
    pub state: FileState,
    pub content: Option<Arc<Content>>,
    pub modified: Option<f64>,
    pub problem: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileState {
    Served,
    Empty,
    Superseded,
    Baseline,
    SideFile,
    NotReady,
    TooOld,
    OverSeriesLimit,
    Faulty,
    Unrecognised,
    Binary,
}

impl FileState {
    pub const ALL: [Self; 11] = [
        Self::Served,
        Self::Empty,
        Self::Superseded,
        Self::Baseline,
        Self::SideFile,
        Self::NotReady,
        Self::TooOld,
        Self::OverSeriesLimit,
        Self::Faulty,
        Self::Unrecognised,
        Self::Binary,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Empty => "empty",
            Self::Superseded => "superseded",
            Self::Baseline => "baseline",
            Self::SideFile => "side_file",
            Self::NotReady => "not_ready",
            Self::TooOld => "too_old",
            Self::OverSeriesLimit => "over_series_limit",
            Self::Faulty => "faulty",
            Self::Unrecognised => "unrecognised",
            Self::Binary => "binary",
        }
    }
}

/// Names and values. Their order keeps the files and layouts of one experiment together.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(pub Vec<(Text, Text)>);

static NAMES: LazyLock<[Text; 4]> = LazyLock::new(|| ["experiment", "file", "config", "path"].map(Text::from));

impl Labels {
    pub(super) fn of_file(origin: &Origin) -> Self {
        let [_, file, ..] = &*NAMES;
        // A folder has no experiment, only problems, and those stand under its own path.
        if origin.experiment.is_empty() {
            return Self(vec![(file.clone(), origin.path.clone())]);
        }
        Self::in_experiment(origin, origin.file.clone().map(|name| (file.clone(), name)))
    }

    pub(super) fn of_layout(origin: &Origin, name: &Text) -> Self {
        let [_, _, config, _] = &*NAMES;
        Self::in_experiment(origin, Some((config.clone(), name.clone())))
    }

    /// Those of a group of peers as a whole.
    pub fn of_peers(place: &PeerPlace) -> Self {
        let [experiment, file, ..] = &*NAMES;
        let file = place.file.clone().map(|name| (file.clone(), name));
        Self([(experiment.clone(), place.experiment.clone())].into_iter().chain(file).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Text> {
        self.0.iter().find(|(own, _)| **own == *name).map(|(_, value)| value)
    }

    pub(super) fn of_path(value: Text) -> Self {
        let [.., path] = &*NAMES;
        Self(vec![(path.clone(), value)])
    }

    fn in_experiment(origin: &Origin, own: Option<(Text, Text)>) -> Self {
        let [experiment, ..] = &*NAMES;
        let mut labels = Vec::with_capacity(2 + origin.labels.len());
        labels.push((experiment.clone(), origin.experiment.clone()));
        labels.extend(own);
        labels.extend(origin.labels.iter().cloned());
        // One order whatever the pattern, so that equal sets are equal.
        let captured = labels.len() - origin.labels.len();
        labels[captured..].sort();
        Self(labels)
    }
}
