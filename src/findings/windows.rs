//! Telemetry that cannot be trusted.

use super::{Thresholds, Verdicts, words};
use crate::record::{About, Finding, FindingKind, Measurement, Record, Window};
use crate::results::Source;

/// In a short window, a few samples more or less are a matter of timing.
const MIN_MISSED_SAMPLES: f64 = 4.0;

pub fn judge(source: &Source, thresholds: &Thresholds, verdicts: &mut Verdicts) {
    for member in source.served_members() {
        let stretches = member.current.iter().flat_map(|digest| digest.stretches());
        for record in stretches
            .filter(|(tally, _)| matches!(tally.measurement, Measurement::Window(..)))
            .flat_map(|(_, records)| records)
        {
            let Record::Window(window) = record else { continue };
            let Window { name, node, rank, gpu, .. } = &**window;
            verdicts.findings.extend(doubts(window, thresholds).map(|(kind, extent, complaint)| {
                let place = node
                    .iter()
                    .map(|node| format!(" on {node}"))
                    .chain(gpu.iter().map(|gpu| format!(" for GPU {gpu}")));
                let sentence = format!("Window {name}{} {complaint}.", place.collect::<String>());
                let about = About::Window { name: name.clone(), node: node.clone(), rank: *rank, gpu: gpu.clone() };
                Finding { kind, about, sentence, extent, time: member.time_of(record.repeat()) }
            }));
        }
    }
}

fn doubts(window: &Window, thresholds: &Thresholds) -> impl Iterator<Item = (FindingKind, f64, String)> {
    let (samples, coverage) = (window.gpu_samples.get(), window.coverage().get());
    let hertz = window.own_hertz.get().unwrap_or(Window::NOMINAL_HERTZ);
    let is_timing = |coverage: f64| samples.is_some_and(|samples| samples / coverage - samples < MIN_MISSED_SAMPLES);
    let sampling = match (samples, coverage) {
        (Some(0.0), _) | (_, Some(0.0)) => {
            Some((FindingKind::Dropout, 1.0, "has no samples: its collector was not running".into()))
        }
        (_, Some(coverage)) if coverage < thresholds.min_coverage && !is_timing(coverage) => {
            let rates = format!("{:.2} Hz against {hertz:.2} Hz", coverage * hertz);
            Some((
                FindingKind::Dropout,
                1.0 - coverage,
                format!("has only {} of its samples, {rates}: its collector dropped out", words::percent(coverage)),
            ))
        }
        // A log with an interval of its own is as long as its user wanted.
        (Some(samples), _) if samples < thresholds.min_window_samples && window.own_hertz.get().is_none() => {
            let complaint = format!(
                "has only {samples} samples, against the {} that make a mean: run it for longer",
                thresholds.min_window_samples
            );
            Some((FindingKind::ShortWindow, -samples, complaint))
        }
        _ => None,
    };
    let is_clock_missing = window.clock_state.as_deref() == Some("missing") && samples != Some(0.0);
    let clock = is_clock_missing
        .then(|| "has no evidence about the node's clock, so its times may not line up with other nodes'".into());
    sampling.into_iter().chain(clock.map(|complaint| (FindingKind::ClockMissing, 0.0, complaint)))
}
