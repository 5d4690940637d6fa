//! Which runs of a log have the say about its state: a rerun makes good the runs before it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::line::Stream;
use crate::record::{Ending, Run, Text};

/// Where in the log a run stands.
#[derive(Clone)]
pub struct Place {
    pub stream: Stream,
    /// Like the stream, but the same for each process that is started there.
    pub writer: Stream,
    pub lines: RangeInclusive<u64>,
}

/// The tool, and the collective and rank count if the run has said them.
type Kind = (&'static str, Option<Text>, Option<u32>);

/// The latest run of each kind in each stream.
#[derive(Clone, Default)]
pub struct Latest(BTreeMap<(Kind, Stream), (Arc<Run>, Place)>);

/// The run's own kind, and those of runs that failed before they listed their ranks. One that got further without
/// naming its collective may well have been of another.
fn kinds_made_good(run: &Run) -> [Kind; 3] {
    let kind = |collective: &Option<Text>, ranks| (run.tool, collective.clone(), ranks);
    [kind(&run.collective, run.ranks), kind(&run.collective, None), kind(&None, None)]
}

impl Latest {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn remember(&mut self, run: Run, place: Place) {
        let [own, vaguer @ ..] = kinds_made_good(&run);
        vaguer.into_iter().for_each(|kind| drop(self.0.remove(&(kind, place.stream))));
        // nccl-tests' first error may come without the prefix that its later output has.
        self.0.remove(&((run.tool, None, None), 0));
        self.0.insert((own, place.stream), (Arc::new(run), place));
    }

    /// One for each kind. Of runs side by side, as on several hosts, the one that went worst stands for all.
    pub fn verdicts(&self) -> Vec<Arc<Run>> {
        let mut last_starts = HashMap::default();
        for (run, place) in self.0.values() {
            for kind in kinds_made_good(run) {
                let start = last_starts.entry((kind, place.writer)).or_insert(0);
                *start = *place.lines.start().max(start);
            }
        }
        let standing = self
            .0
            .iter()
            .filter(|((kind, _), (_, place))| last_starts[&(kind.clone(), place.writer)] <= *place.lines.end());
        let runs: Vec<_> = standing.map(|(_, (run, _))| run).collect();
        let badness = |run: &&Arc<Run>| (matches!(run.ending, Ending::Failed(_)), run.ending == Ending::Open, run.line);
        let alike = runs.chunk_by(|a, b| a.identity() == b.identity());
        alike.filter_map(|runs| runs.iter().copied().max_by_key(badness)).cloned().collect()
    }
}
