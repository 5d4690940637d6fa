//! Says each thing that is wrong with a file once.

use foldhash::HashSet;
use tracing::{debug, info, warn};

use crate::formats::{Content, Refusal};
use crate::record::Text;
use crate::tail::Report;

/// A tree of code or checkpoints has many files that are simply no results.
const NAMED_SKIPS: usize = 20;

#[derive(Default)]
pub struct Log {
    skips: usize,
    clash_losers: HashSet<Text>,
    is_over_limit: bool,
}

impl Log {
    pub fn report(&mut self, before: Option<&Report>, after: Option<&Report>) {
        let Some(after) = after else {
            before.map(|gone| self.clash_losers.remove(&gone.origin.path));
            return;
        };
        let path = &after.origin.path;
        if let Some(problem) = &after.problem
            && before.is_none_or(|before| before.problem != after.problem)
        {
            warn!("{path}: {problem}");
        }
        let known = before.and_then(|before| before.content.as_deref()).map_or(&[][..], |old| &old.faults.named);
        for fault in after.content.iter().flat_map(|new| &new.faults.named).filter(|fault| !known.contains(fault)) {
            warn!("{path}:{}: {}", fault.line, fault.message);
        }
        match refusal(after).filter(|&new| before.and_then(refusal) != Some(new)) {
            Some(Refusal::NearMiss(cause) | Refusal::OverLimit(cause)) => warn!("{path}: not read: {cause}"),
            Some(Refusal::NotReady(cause)) => info!("{path}: not read yet: {cause}"),
            Some(refusal) => self.skip(path, refusal.cause()),
            None => {}
        }
        let is_bare = |report: &Report| {
            let has_nothing = |content: &Content| content.refusal.is_none() && !content.has_results();
            report.is_finished && report.content.as_deref().is_some_and(has_nothing)
        };
        if is_bare(after) && !before.is_some_and(is_bare) {
            info!("{path}: no usable rows below the header");
        }
    }

    fn skip(&mut self, path: &str, cause: &str) {
        self.skips += 1;
        match self.skips {
            ..NAMED_SKIPS => info!("{path}: skipped: {cause}"),
            NAMED_SKIPS => info!("{path}: skipped: {cause}; --verbose names further skipped files"),
            _ => debug!("{path}: skipped: {cause}"),
        }
    }

    pub fn clash(&mut self, loser: &Text, winner: &Text) {
        if self.clash_losers.insert(loser.clone()) {
            warn!(
                "clash: {loser} and {winner} claim the same series, and the second is served as the newer. \
                 Tell them apart with a capture such as 'DIR/{{variant}}.csv' or by watching the folder above both; \
                 use {{run}} if they repeat one measurement, or {{rank}} if each holds one rank"
            );
        }
    }

    pub fn series_limit(&mut self, left_out: &HashSet<Text>, limit: usize) {
        let was_over = std::mem::replace(&mut self.is_over_limit, !left_out.is_empty());
        if !was_over && let Some(example) = left_out.iter().min() {
            let count = left_out.len();
            warn!("over --max-series {limit}: {count} file(s) left out, the oldest first, among them {example}");
        }
    }
}

/// A file that is still being written may yet turn out to be a known one.
fn refusal(report: &Report) -> Option<&Refusal> {
    let refusal = report.content.as_ref()?.refusal.as_ref()?;
    (report.is_finished || !matches!(refusal, Refusal::Unrecognised | Refusal::NotReady(_))).then_some(refusal)
}
