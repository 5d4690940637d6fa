//! The output of Ascend's hccl_test, in microseconds. It names neither its collective nor its ranks.

use std::sync::Arc;

use super::line::LogLine;
use super::points::Points;
use super::runs::Benchmark;
use super::{amount, word_after};
use crate::formats::Output;
use crate::formats::faults::Rejection;
use crate::record::{CollectivePoint, Curve, Ending, Facts, Failure, Run, Spread, collective_name};

const FIRST_LINE: &str = "the minbytes is";
const HEADER: &str = "data_size(Bytes)";

pub fn is_banner(text: &str) -> bool {
    text.starts_with(FIRST_LINE) || text.starts_with(HEADER)
}

pub fn start(run: &mut Run, facts: &Facts) -> Box<dyn Benchmark> {
    run.tool = "hccl_test";
    run.collective = facts.collective.as_deref().map(|name| collective_name(name).into());
    let curve = Curve { tool: run.tool, collective: run.collective.clone(), ranks: run.ranks, ..Curve::default() };
    Box::new(Hccl { curve: Arc::new(curve), ..Hccl::default() })
}

#[derive(Clone, Default)]
struct Hccl {
    curve: Arc<Curve>,
    max_size: Option<u64>,
    has_header: bool,
    last_size: Option<u64>,
    points: Points,
}

impl Benchmark for Hccl {
    fn goes_on_with(&self, banner: &str) -> bool {
        banner.starts_with(HEADER) && !self.has_header
    }

    fn line(&mut self, line: &LogLine<'_>, run: &mut Run, out: &mut Output) {
        let text = line.text.trim_ascii();
        if text.starts_with(FIRST_LINE) {
            self.max_size = word_after(text, "maxbytes is").and_then(|size| size.parse().ok());
        } else if text.starts_with(HEADER) {
            self.has_header = true;
        } else if text.starts_with("local rank_id") && text.contains("check result failed") {
            run.fail(Failure::WrongValues, line.number, None);
        } else if self.has_header && text.starts_with(|c: char| c.is_ascii_digit()) {
            let fields: Vec<_> = text.split('|').map(str::trim).collect();
            let (Ok(size), &[_, time, _, check]) = (fields[0].parse(), &fields[..]) else { return };
            let Some(microseconds) = amount(time) else {
                return out.faults.reject(line.number, Rejection::bad_value("the time", time, "is not a number"));
            };
            if check == "failed" {
                run.fail(Failure::WrongValues, line.number, None);
            }
            // The printed bandwidth is in 2^30 or 10^9 by version, so it is derived instead.
            let latency = Spread { avg: (microseconds / 1e6).into(), ..Spread::default() };
            self.points.put(CollectivePoint {
                curve: self.curve.clone(),
                size_bytes: Some(size),
                latency,
                ..Default::default()
            });
            out.rows += 1;
            run.end(self.ending_after(size));
            self.last_size = Some(size);
        }
    }

    fn points(&self, _: &mut Run) -> Vec<CollectivePoint> {
        self.points.to_vec()
    }

    fn count(&self) -> usize {
        self.points.count()
    }
}

impl Hccl {
    /// There is no footer, but the first line says where the sizes end.
    fn ending_after(&self, size: u64) -> Ending {
        let Some(max_size) = self.max_size else { return Ending::Unmarked };
        let (size, last) = (size as f64, self.last_size.unwrap_or(size) as f64);
        let next = if size >= 2.0 * last { size * size / last.max(1.0) } else { 2.0 * size - last };
        // Sizes are rounded to fit the ranks.
        if size >= 0.99 * max_size as f64 || next > 1.01 * max_size as f64 { Ending::Finished } else { Ending::Open }
    }
}
