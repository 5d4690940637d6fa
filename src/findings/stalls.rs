//! Jobs that have gone quiet: training without progress, and a newest run without any result.

use super::{Thresholds, Verdicts, words};
use crate::record::{About, Finding, FindingKind, Measurement, Progress, Record};
use crate::results::{Member, Policy, Source};

/// A job has started up once it has printed this many progress lines.
const STARTUP_LINES: u64 = 3;

/// A job is stalled no sooner than after this many of its own intervals.
const MISSED_LINES: f64 = 5.0;

/// By how many hours time zones differ: whole ones up to this, or as India's and central Australia's do from UTC.
const MAX_ZONE_HOURS: f64 = 14.0;
const ODD_ZONE_HOURS: [f64; 2] = [5.5, 9.5];

pub fn judge(source: &Source, policy: &Policy, thresholds: &Thresholds, now: f64, verdicts: &mut Verdicts) {
    let training = source.served_members().flat_map(|member| {
        let stretches = member.current.iter().flat_map(|digest| digest.stretches());
        let records =
            stretches.filter(|(tally, _)| tally.measurement == Measurement::Training).flat_map(|(_, records)| records);
        records.filter_map(
            move |record| if let Record::Progress(progress) = record { Some((member, &**progress)) } else { None },
        )
    });
    // One rank that goes on is proof enough of the job.
    let latest = training.max_by(|a, b| last_progress(a.0, a.1).total_cmp(&last_progress(b.0, b.1)));
    let (kind, since, patience, complaint) = match (source.newest_without_results(), latest) {
        (Some(newest), _) => {
            let patience = if latest.is_some() { thresholds.startup_grace } else { policy.silence.as_secs_f64() };
            let complaint =
                format!("The newest run went quiet without any result, unlike earlier ones. See {}.", newest.path());
            (FindingKind::FailedRun, newest.modified(), patience, complaint)
        }
        (None, Some((member, progress))) => {
            let has_reached_target = progress.iteration.zip(progress.target).is_some_and(|(at, target)| at >= target);
            if progress.has_ended || has_reached_target {
                return;
            }
            let interval = progress.pace.seconds_between_lines.or(progress.step_seconds).get().unwrap_or_default();
            let least = if progress.pace.lines < STARTUP_LINES {
                thresholds.startup_grace.max(thresholds.stall)
            } else {
                thresholds.stall
            };
            let patience = least.max(MISSED_LINES * interval);
            let place = progress
                .iteration
                .iter()
                .map(|at| format!(" at iteration {at}"))
                .chain(progress.target.map(|target| format!(" of {target}")));
            let complaint = format!(
                "Training has stalled{}: no progress line for over {}. See {}.",
                place.collect::<String>(),
                words::seconds(patience),
                member.path()
            );
            (FindingKind::Stalled, last_progress(member, progress), patience, complaint)
        }
        (None, None) => return,
    };
    if now < since + patience {
        return verdicts.review_at(since + patience);
    }
    verdicts.findings.push(Finding {
        kind,
        about: About::Job { config: None },
        sentence: complaint,
        extent: 0.0,
        time: since,
    });
}

/// The time in the latest progress line, since a job that hangs may go on printing warnings. Lines state no zone,
/// so one that is off from the file's own time by just such a difference is taken as written then.
fn last_progress(member: &Member, progress: &Progress) -> f64 {
    let Some(stated) = progress.time.map(|time| time as f64) else { return member.modified() };
    let lag = member.modified() - stated;
    let slack = progress.pace.seconds_between_lines.get().map_or(0.0, |interval| 1.5 * interval).clamp(60.0, 300.0);
    let whole_hours = ((lag + 60.0) / 3600.0).floor().min(MAX_ZONE_HOURS);
    let mut zones = [whole_hours].into_iter().chain(ODD_ZONE_HOURS).map(|hours| hours * 3600.0);
    let zone = zones.find(|zone| (-60.0..=slack).contains(&(lag - zone))).unwrap_or(0.0);
    (stated + zone).min(member.modified())
}
