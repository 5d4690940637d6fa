//! Benchmark runs that failed or computed wrong values.

use super::{Verdicts, words};
use crate::record::{About, Failure, Finding, FindingKind, RunState};
use crate::results::{LatestRun, Source};

pub fn judge(source: &Source, verdicts: &mut Verdicts) {
    for LatestRun { run, state, path, time } in source.latest_runs() {
        let RunState::Failed(failure) = state else { continue };
        let (kind, complaint) = match failure {
            Failure::Error => {
                (FindingKind::FailedRun, format!("failed: {}", run.error.unwrap_or("it reported an error")))
            }
            Failure::Silence => (FindingKind::FailedRun, "went silent before its end: it hung or was killed".into()),
            Failure::WrongValues => (FindingKind::WrongValues, "computed wrong values: data is being corrupted".into()),
        };
        let what = words::benchmark(run.tool, run.collective.as_deref(), run.ranks);
        let sentence =
            format!("The latest run of {what}{} {complaint}. See {path}:{}.", words::hosts(&run.hosts), run.line);
        let about = About::Run { tool: run.tool, collective: run.collective.clone(), ranks: run.ranks };
        verdicts.findings.push(Finding { kind, about, sentence, extent: 0.0, time: *time });
    }
}
