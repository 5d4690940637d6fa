//! Curves and step times against their earlier runs, or against pinned ones.

use foldhash::HashSet;

use super::judge::{Excess, Norm, Sample};
use super::pins::Pins;
use super::{Thresholds, Verdicts, words};
use crate::record::{About, Against, Ending, Finding, FindingKind, Measure, Measurement, Pace, Record};
use crate::results::{Labels, Lineage, Trial};

const BASELINE_RUNS: usize = 20;

/// How many runs since a possible change are tried, spread evenly.
const STREAK_SAMPLES: usize = 12;

/// A baseline holds the blocks of no more training runs than this.
const TRAINING_RUNS: usize = 40;

pub fn is_comparable(measurement: &Measurement) -> bool {
    matches!(
        measurement,
        Measurement::Curve(_) | Measurement::Training | Measurement::RankSteps(_) | Measurement::LayoutStep(_)
    )
}

/// One run, or for a training job a stretch of one.
pub struct Entry {
    pub sample: Sample,
    pub time: f64,
}

/// The pace of the trial's lowest rank; all ranks step together.
pub fn pace<'a>(trial: &Trial<'a>) -> Option<&'a Pace> {
    let progress =
        trial.records().map_while(|record| if let Record::Progress(progress) = record { Some(progress) } else { None });
    progress.min_by_key(|progress| progress.rank).map(|progress| &progress.pace)
}

/// What the trial adds to a baseline.
pub fn entries(measurement: &Measurement, trial: &Trial<'_>) -> Vec<Entry> {
    let samples = match measurement {
        Measurement::Curve(_) => vec![Sample::of_curve(trial)],
        Measurement::Training => pace(trial)
            .iter()
            .flat_map(|pace| pace.earlier.iter())
            .flat_map(|cost| cost.get())
            .map(Sample::of_cost)
            .collect(),
        _ => Vec::from_iter(trial.worst.get().map(Sample::of_cost)),
    };
    samples.into_iter().map(|sample| Entry { sample, time: trial.time() }).collect()
}

/// Costs of training can be compared only if this is equal.
pub type Scale = Option<(bool, Option<u64>)>;

pub fn scale(trial: &Trial<'_>) -> Scale {
    pace(trial).map(|pace| (pace.is_per_step, pace.batch_size))
}

pub fn judge(
    lineage: &Lineage<'_>,
    labels: &Labels,
    pins: Option<&mut Pins>,
    thresholds: &Thresholds,
    rated: &mut HashSet<About>,
    verdicts: &mut Verdicts,
) -> Option<()> {
    let measurement = lineage.measurement;
    let is_training = *measurement == Measurement::Training;
    if lineage.trials.len() == 1 && pins.is_none() && !is_training {
        return None;
    }
    // A run that is half written, or was cut off, neither raises a finding nor clears one.
    let is_whole = |trial: &&Trial<'_>| match pace(trial) {
        Some(pace) => pace.recent.get().is_some(),
        None => trial.is_ready && !trial.is_short && matches!(trial.ending, Ending::Finished | Ending::Unmarked),
    };
    let mut trials: Vec<_> = lineage.trials[..=lineage.served].iter().filter(is_whole).collect();
    let newest = trials.pop()?;
    let sample = match pace(newest) {
        Some(pace) => Sample::of_cost(pace.recent.get()?),
        None => entries(measurement, newest).pop()?.sample,
    };
    let (norm, streak) = if let Some(pins) = pins {
        let pins = pins.baseline(measurement, labels, newest);
        (Norm::new(&Vec::from_iter(pins.iter().map(|pin| &pin.sample)), &sample, thresholds)?, None)
    } else {
        // The files of one run's other ranks are no earlier runs.
        trials.retain(|trial| {
            (trial.member.run(), trial.repeat) != (newest.member.run(), newest.repeat) && scale(trial) == scale(newest)
        });
        if is_training {
            trials.drain(..trials.len().saturating_sub(TRAINING_RUNS));
            trials.push(newest);
        }
        let history: Vec<_> = trials.iter().flat_map(|trial| entries(measurement, trial)).collect();
        let (norm, streak) = baseline(&history, &sample, newest.time(), thresholds)?;
        (norm, Some(streak))
    };
    let ratios: Vec<_> = norm.ratios(&sample).collect();
    let (about, measures): (_, Vec<_>) = match measurement {
        Measurement::Curve(curve) => {
            let measure = |&(size_bytes, ratio): &(_, f64)| Measure::CurveSlowdown {
                curve: curve.clone(),
                size_bytes,
                against: Against::Baseline,
                ratio: ratio.into(),
            };
            (About::Curve(curve.clone()), ratios.iter().map(measure).collect())
        }
        _ => {
            let config = match measurement {
                Measurement::RankSteps(config) => config.clone(),
                Measurement::LayoutStep(config) => Some(config.clone()),
                _ => None,
            };
            (About::Job { config: config.clone() }, vec![Measure::StepSlowdown { config, ratio: ratios[0].1.into() }])
        }
    };
    // A job's ratio does not depend on a size, and may come from the run before one that is still warming up.
    let is_current = is_training || std::ptr::eq(newest, &lineage.trials[lineage.served]);
    // A layout can have both its ranks' steps and a stated one. The newer is judged first, and has the series.
    if is_current && rated.insert(about.clone()) {
        verdicts.add_measures(&measures);
    }
    // One small size alone is no evidence, unless the run before was slow at it too.
    let is_one_point =
        matches!(about, About::Curve(_)) && !norm.can_judge_a_curve() && streak.is_none_or(|streak| streak == 0);
    let excess = norm.excess(&sample).filter(|_| !is_one_point)?;
    let sentence = sentence(&about, newest, &excess, &norm, streak);
    verdicts.findings.push(Finding {
        kind: FindingKind::Regression,
        about,
        sentence,
        extent: excess.ratio,
        time: newest.time(),
    });
    Some(())
}

/// The runs from before a slowdown that has lasted since, with how many lie between; else simply the latest runs.
fn baseline(history: &[Entry], newest: &Sample, time: f64, thresholds: &Thresholds) -> Option<(Norm, usize)> {
    let before = |end: usize| {
        let runs: Vec<_> = history[end.saturating_sub(BASELINE_RUNS)..end].iter().map(|entry| &entry.sample).collect();
        Norm::new(&runs, newest, thresholds)
    };
    let lasting = |streak: usize| {
        let since = &history[history.len() - streak..];
        let norm = before(history.len() - streak).filter(|norm| norm.excess(newest).is_some())?;
        let is_slow = |entry: &Entry| norm.excess(&entry.sample).is_some();
        let tried: Vec<_> = since.iter().rev().step_by(streak.div_ceil(STREAK_SAMPLES)).map(is_slow).collect();
        let slow = tried.iter().filter(|&&is_slow| is_slow).count();
        (5 * slow >= 4 * tried.len()).then_some((norm, streak))
    };
    // Further back the steps grow, since a baseline bears a few slow runs.
    let next = |&streak: &usize| Some(streak + if streak < BASELINE_RUNS { 1 } else { (streak / 10).max(5) });
    let stepped = std::iter::successors(Some(1), next).take_while(|streak| streak + 5 < history.len());
    let streaks = stepped.chain(history.len().saturating_sub(5).max(1)..history.len());
    let remembered =
        streaks.take_while(|streak| history[history.len() - streak].time >= time - thresholds.baseline_memory);
    let found = remembered.filter_map(lasting);
    // The change lies where the longest streak that holds begins; one size too many is made up for by the four in five.
    let is_clean = |(norm, streak): &(Norm, usize)| norm.excess(&history[history.len() - streak].sample).is_some();
    found.max_by_key(|found| (is_clean(found), found.1)).or_else(|| Some((before(history.len())?, 0)))
}

fn sentence(about: &About, newest: &Trial<'_>, excess: &Excess, norm: &Norm, streak: Option<usize>) -> String {
    let ratio = words::times(excess.ratio);
    let runs = words::count(norm.runs, if streak.is_some() { "earlier run" } else { "pinned run" });
    let lasting = streak
        .filter(|&streak| streak > 0)
        .map(|streak| {
            format!(", and has been for {}{} runs", if streak > BASELINE_RUNS { "about " } else { "" }, streak + 1)
        })
        .unwrap_or_default();
    let path = newest.member.path();
    match (about, pace(newest)) {
        (About::Curve(curve), _) => {
            format!(
                "{} is {ratio} slower{} than the median of {runs}{lasting}. See {path}.",
                words::curve(curve),
                words::sizes(excess)
            )
        }
        (_, Some(pace)) => {
            let cost = pace.recent.get().unwrap_or_default();
            let change = if pace.is_per_step {
                format!("a step takes {}, against {}", words::seconds(cost), words::seconds(cost / excess.ratio))
            } else {
                format!("{:.0} tokens a second per device, against {:.0}", cost.recip(), excess.ratio / cost)
            };
            let baseline = if streak.is_some() { "earlier in the job" } else { "in the pinned runs" };
            format!("Training is {ratio} slower: {change} {baseline}. See {path}.")
        }
        (About::Job { config: Some(config) }, _) => {
            format!("A step of {config} is {ratio} slower than the median of {runs}{lasting}. See {path}.")
        }
        _ => format!("A step is {ratio} slower than the median of {runs}{lasting}. See {path}."),
    }
}
