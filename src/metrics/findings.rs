//! Findings and the measures behind them, to series.

use super::collectives::{point_labels, run_labels};
use super::subject::{Subject, maybe_text, number, text};
use super::{Label, Metric, Sink};
use crate::record::{About, Against, Finding, Measure, Outcome};

/// The labels of what the finding is about.
pub fn finding_labels(finding: &Finding) -> Vec<Label<'_>> {
    match &finding.about {
        About::Job { config } => vec![maybe_text("config", config)],
        About::Rank { config, rank } => vec![maybe_text("config", config), number("rank", Some(*rank))],
        About::Curve(curve) => point_labels(curve, None).into(),
        About::Run { tool, collective, ranks } => run_labels(tool, collective, *ranks).into(),
        About::Window { name, node, rank, gpu } => {
            vec![text("window", name), maybe_text("node", node), number("rank", *rank), maybe_text("gpu", gpu)]
        }
    }
}

pub fn finding_series(finding: &Finding, sink: &mut impl Sink) {
    let (labels, kind) = (finding_labels(finding), text("kind", finding.kind.name()));
    Subject(sink, &labels).aspect(Metric::Finding, kind, 1.0);
    Subject(sink, &labels).aspect(Metric::FindingTimestamp, kind, finding.time);
}

pub fn measure_series(measure: &Measure, sink: &mut impl Sink) {
    match measure {
        Measure::StragglerScore { config, rank, score } => {
            Subject(sink, &[maybe_text("config", config), number("rank", Some(*rank))])
                .value(Metric::StragglerScore, *score);
        }
        Measure::CurveSlowdown { curve, size_bytes, against, ratio } => {
            Subject(sink, &point_labels(curve, *size_bytes)).aspect(
                Metric::CollectiveSlowdown,
                text("against", against.name()),
                *ratio,
            );
        }
        Measure::StepSlowdown { config, ratio } => {
            let against = text("against", Against::Baseline.name());
            Subject(sink, &[maybe_text("config", config)]).aspect(Metric::TrainingSlowdown, against, *ratio);
        }
        Measure::PeerRuns { node, outcome, count } => {
            let outcome = match outcome {
                Outcome::Tested => "tested",
                Outcome::Slow => "slow",
                Outcome::Failed => "failed",
            };
            Subject(sink, &[text("node", node)]).aspect(Metric::PeerRuns, text("outcome", outcome), f64::from(*count));
        }
    }
}
