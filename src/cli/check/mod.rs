//! `rankwatch check`: a verdict on the files, for people and for CI.

mod text;

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::args::Check;
use super::plan::Plan;
use super::{TROUBLE, once};
use crate::export::report::{self, Comparisons, FileReport, FindingReport, LayoutReport};
use crate::results::FileState;

#[derive(Serialize)]
struct Report<'a> {
    /// `clean`, `findings` or `could_not_judge`.
    status: &'static str,
    /// What kept it from judging, in whole or in part.
    obstacles: Vec<&'static str>,
    findings: Vec<FindingReport<'a>>,
    files: Vec<FileReport<'a>>,
    memory_limit_bytes: Option<f64>,
    layouts: Vec<LayoutReport<'a>>,
    compared: Comparisons<'a>,
}

pub fn run(Check { input, json, memory_limit }: Check) -> Result<ExitCode> {
    let plan = Plan::new(&input.paths, input.files, None)?;
    let wants_peers = plan.roots.iter().any(|root| root.has_capture("peer") && !root.is_baseline);
    let (pipeline, snapshot) = once::read(plan)?;
    let (results, files) = (&pipeline.results, report::files(&snapshot));
    let (layouts, compared) = (report::layouts(snapshot.entries(), memory_limit), report::comparisons(&snapshot));
    let findings: Vec<_> =
        report::findings(&snapshot).into_iter().map(|(labels, finding)| FindingReport::new(labels, finding)).collect();
    let count = |state| results.file_counts()[&state];
    let obstacles = [
        (count(FileState::Served) == 0 && findings.is_empty(), "no results were read"),
        (results.is_incomplete(), "some paths could not be read"),
        (count(FileState::OverSeriesLimit) > 0, "--max-series left files out"),
        (
            results.has_pins() && !compared.with_baseline,
            "--baseline holds nothing like these results: tool, collective, ranks and variant must agree, at two sizes or one of 16 MiB",
        ),
        (
            wants_peers && !compared.with_peers,
            "{peer} found no two files that measure the same, at two sizes or one of 16 MiB",
        ),
        (
            memory_limit.is_some() && layouts.iter().all(|it| it.memory_peak_bytes.is_none()),
            "--memory-limit found no layout with a memory peak",
        ),
    ];
    let obstacles: Vec<_> = obstacles.into_iter().filter_map(|(holds, obstacle)| holds.then_some(obstacle)).collect();
    let (status, code) = match (findings.is_empty(), obstacles.is_empty()) {
        (_, false) if results.has_pins() && !compared.with_baseline => ("could_not_judge", TROUBLE),
        (false, _) => ("findings", 1),
        (true, false) => ("could_not_judge", TROUBLE),
        (true, true) => ("clean", 0),
    };
    let mut report =
        Report { status, obstacles, findings, files: Vec::new(), memory_limit_bytes: memory_limit, layouts, compared };
    let text = if json {
        report.files = files.iter().map(report::File::report).collect();
        serde_json::to_string_pretty(&report)? + "\n"
    } else {
        text::write(&report, &files)?
    };
    once::print([text.into_bytes()].into_iter())?;
    Ok(code.into())
}
