//! The report of `check` for a person: short, with the rest left to `--json`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{Error, Write};

use super::Report;
use crate::export::report::File;
use crate::findings::words;
use crate::results::FileState;

const SHOWN_FILES: usize = 10;
const SHOWN_REMARKS: usize = 3;
const SHOWN_FINDINGS_OF_A_KIND: usize = 20;
const SHOWN_EXPERIMENTS: usize = 10;
const SHOWN_LAYOUTS: usize = 100;

#[derive(Default)]
struct Page(String);

impl Page {
    /// Files' own text must not steer the terminal.
    fn line(&mut self, text: &str) {
        text.chars().for_each(|c| if c.is_control() { self.0.extend(c.escape_debug()) } else { self.0.push(c) });
        self.0.push('\n');
    }

    fn heading(&mut self, text: &str) {
        self.0.push('\n');
        self.line(text);
    }

    fn some<T>(&mut self, items: &[T], shown: usize, indent: &str, mut write: impl FnMut(&mut Self, &T)) {
        items.iter().take(shown).for_each(|item| write(self, item));
        if items.len() > shown {
            self.line(&format!("{indent}... and {} more; --json has all", items.len() - shown));
        }
    }
}

pub fn write(report: &Report<'_>, files: &[File<'_>]) -> Result<String, Error> {
    let mut page = Page::default();
    write_files(&mut page, files);
    write_layouts(&mut page, report);
    for findings in report.findings.chunk_by(|a, b| a.kind == b.kind) {
        page.heading(&format!("{} ({}):", findings[0].kind, findings.len()));
        page.some(findings, SHOWN_FINDINGS_OF_A_KIND, "  ", |page, finding| {
            let place: Vec<_> =
                ["experiment", "file"].iter().filter_map(|name| finding.labels.get(name)).cloned().collect();
            page.line(&format!("  {}: {}", place.join("/"), finding.message));
        });
    }
    let hosts: Vec<_> = report.compared.hosts.iter().filter(|host| host.slow + host.failed > 0).collect();
    if !hosts.is_empty() {
        page.heading("Nodes in slow or failed peer runs:");
        page.some(&hosts, SHOWN_FILES, "  ", |page, host| {
            page.line(&format!(
                "  {}: {} slow and {} failed of {} tested",
                host.node, host.slow, host.failed, host.tested
            ));
        });
    }
    page.0.push('\n');
    report.obstacles.iter().try_for_each(|obstacle| writeln!(page.0, "Could not judge: {obstacle}."))?;
    match report.findings.len() {
        0 if report.obstacles.is_empty() => page.line("No findings."),
        0 => {}
        count => page.line(&format!("{}.", words::count(count, "finding"))),
    }
    Ok(page.0)
}

fn write_files(page: &mut Page, files: &[File<'_>]) {
    let (mut formats, mut states) = (BTreeMap::<_, (usize, u64)>::new(), BTreeMap::<_, Vec<_>>::new());
    for file in files {
        if let Some((format, rows)) =
            file.health.content.as_ref().and_then(|content| Some((content.format?, content.rows)))
        {
            let (count, all_rows) = formats.entry(format).or_default();
            (*count, *all_rows) = (*count + 1, *all_rows + rows);
        }
        states.entry(file.health.state).or_default().push(&*file.health.path);
    }
    page.line(&format!("Read {}:", words::count(formats.values().map(|(count, _)| count).sum(), "file")));
    for (format, (count, rows)) in formats {
        page.line(&format!("  {format}: {}, {}", words::count(count, "file"), words::count(rows as usize, "row")));
    }
    for (state, paths) in states {
        let why = match state {
            FileState::Superseded => "of earlier runs, not served",
            FileState::Baseline => "pinned as the baseline",
            FileState::TooOld => "older than --max-age",
            FileState::Empty => "without results",
            FileState::Unrecognised => "of no known format; the config's `tables` can map your own",
            FileState::Binary => "binary",
            _ => continue,
        };
        let more = if paths.len() > SHOWN_REMARKS { ", ..." } else { "" };
        let names: Vec<_> =
            paths.iter().take(SHOWN_REMARKS).map(|path| path.rsplit('/').next().unwrap_or(path)).collect();
        page.line(&format!("{} {why} ({}{more})", words::count(paths.len(), "file"), names.join(", ")));
    }
    // Files with the same complaint stand together, and the gravest come first.
    let mut troubled = BTreeMap::<_, Vec<_>>::new();
    for file in files.iter().filter(|file| file.needs_attention()) {
        let report = file.report();
        let gist = report.remarks.first().map(|remark| remark.replace(|c: char| c.is_ascii_digit(), ""));
        troubled.entry((Reverse(file.health.state), report.rejected_rows == 0, gist)).or_default().push(report);
    }
    if !troubled.is_empty() {
        let has_losses =
            troubled.keys().any(|&(Reverse(state), has_all_rows, _)| state != FileState::Served || !has_all_rows);
        page.heading(if has_losses { "Left out, in whole or in part:" } else { "Remarks:" });
        page.some(&Vec::from_iter(troubled.values()), SHOWN_FILES, "  ", |page, alike| {
            page.some(alike, SHOWN_REMARKS, "  ", |page, file| {
                let rows = words::count(file.rejected_rows as usize, "row");
                page.line(&if file.rejected_rows > 0 {
                    format!("  {} ({rows} left out)", file.path)
                } else {
                    format!("  {}", file.path)
                });
            });
            page.some(&alike[0].remarks, SHOWN_REMARKS, "    ", |page, remark| page.line(&format!("    {remark}")));
        });
    }
}

fn write_layouts(page: &mut Page, report: &Report<'_>) {
    let experiments = report.layouts.chunk_by(|a, b| a.sweep == b.sweep);
    let sweeps: Vec<_> =
        experiments.filter(|layouts| layouts.len() > 1 || report.memory_limit_bytes.is_some()).collect();
    page.some(&sweeps, SHOWN_EXPERIMENTS, "", |page, layouts| {
        let limit = report.memory_limit_bytes.map(|limit| format!(", against {}", words::bytes(limit)));
        page.heading(&format!(
            "Layouts of {} by step time, with peak memory{}:",
            layouts[0].sweep,
            limit.unwrap_or_default()
        ));
        let width = layouts.iter().map(|layout| layout.config.chars().count()).max().unwrap_or_default().min(60);
        page.some(layouts, SHOWN_LAYOUTS, "  ", |page, layout| {
            let step = layout.step_seconds.map_or("-".into(), |seconds| format!("{seconds:.3} s"));
            let memory = layout.memory_peak_bytes.map_or("-".into(), words::bytes);
            page.line(
                format!("  {:width$}  {step:>11}  {memory:>9}  {}", layout.config, layout.fit.unwrap_or_default())
                    .trim_end(),
            );
        });
    });
}
