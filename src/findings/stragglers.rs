//! The rank that the others wait for is the one that itself waits least.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::judge::MAD_TO_SIGMA;
use super::{Thresholds, Verdicts, words};
use crate::record::{About, Chunk, Finding, FindingKind, Layout, Measure, Measurement, RankStep, Record, Text, median};
use crate::results::{Labels, Source};

/// Fewer ranks than this say nothing about their own spread.
const MIN_RANKS_FOR_SPREAD: usize = 6;

/// A source with fewer chunks of ranks is judged again rather than remembered.
const WORTH_REMEMBERING: usize = 4;

type Judged = (Vec<Chunk>, Verdicts);

#[derive(Default)]
pub struct Stragglers {
    /// The chunks that each layout was judged on, so that an append to a large file costs one layout.
    known: HashMap<Arc<Labels>, HashMap<Option<Text>, Judged>>,
}

#[derive(Default)]
struct Ranks<'a> {
    chunks: Vec<Chunk>,
    /// With the number of their profiled step.
    stretches: Vec<(Option<u32>, &'a [Record])>,
    time: f64,
}

impl Stragglers {
    pub fn judge(
        &mut self,
        labels: &Arc<Labels>,
        source: Option<&Source>,
        thresholds: &Thresholds,
        verdicts: &mut Verdicts,
    ) {
        let mut layouts = BTreeMap::<_, Ranks<'_>>::new();
        for member in source.into_iter().flat_map(Source::served_members) {
            for digest in &member.current {
                for (tally, records) in digest.stretches() {
                    let Measurement::RankSteps(config) = &tally.measurement else { continue };
                    let ranks = layouts.entry(config).or_default();
                    ranks.chunks.push(digest.chunk.clone());
                    ranks.stretches.push((member.profiled_step(), records));
                    ranks.time = ranks.time.max(member.time_of(tally.repeat));
                }
            }
        }
        let mut before = self.known.remove(labels).unwrap_or_default();
        let remembers = layouts.values().map(|ranks| ranks.chunks.len()).sum::<usize>() >= WORTH_REMEMBERING;
        for (config, ranks) in layouts {
            let judged = match before.remove(config) {
                Some((chunks, judged)) if chunks == ranks.chunks => judged,
                _ => judge_layout(config, &ranks, thresholds),
            };
            verdicts.measures.extend_from_slice(&judged.measures);
            verdicts
                .findings
                .extend(judged.findings.iter().map(|finding| Finding { time: ranks.time, ..finding.clone() }));
            if remembers {
                self.known.entry(labels.clone()).or_default().insert(config.clone(), (ranks.chunks, judged));
            }
        }
    }
}

struct Rank<'a> {
    number: u32,
    step: &'a RankStep,
    wait: f64,
    length: f64,
}

fn judge_layout(config: &Option<Text>, ranks: &Ranks<'_>, thresholds: &Thresholds) -> Verdicts {
    let mut all = Vec::new();
    for &(profiled, records) in &ranks.stretches {
        all.extend(records.iter().filter_map(|record| {
            let Record::RankStep(step) = record else { return None };
            let length = step.step.get().filter(|&length| length > 0.0)?;
            Some((profiled, Rank { number: step.rank?, step, wait: step.exposed_communication.get()?, length }))
        }));
    }
    let stage_size = stage_size(config, all.iter().map(|(_, rank)| rank.number).max().unwrap_or(0));
    // While new traces arrive, ranks are at different steps.
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for (profiled, rank) in all {
        let stage = rank.step.stage.map(u64::from).or(stage_size.map(|size| u64::from(rank.number) / size));
        stages.entry((profiled, stage)).or_default().push(rank);
    }
    let (mut verdicts, mut scores, mut findings) = (Verdicts::default(), Vec::new(), Vec::new());
    for ((_, stage), ranks) in stages.iter().filter(|(_, ranks)| ranks.len() > 1) {
        let mut waits: Vec<_> = ranks.iter().map(|rank| rank.wait).collect();
        waits.sort_by(f64::total_cmp);
        let score = |rank: &Rank<'_>| (median_without(&waits, rank.wait) - rank.wait) / rank.length;
        let measure = |rank: &Rank<'_>| Measure::StragglerScore {
            config: config.clone(),
            rank: rank.number,
            score: score(rank).into(),
        };
        scores.extend(ranks.iter().map(measure));
        let worst = ranks.iter().max_by(|a, b| score(a).total_cmp(&score(b)).then(b.number.cmp(&a.number)));
        let suspect =
            worst.filter(|worst| score(worst) >= thresholds.straggler && stands_out(worst, &waits, stage.is_some()));
        findings.extend(suspect.and_then(|suspect| explain(config, suspect, ranks, score(suspect), stages.len() > 1)));
    }
    verdicts.add_measures(&scores);
    verdicts.findings.extend(findings.into_iter().max_by(|a, b| a.extent.total_cmp(&b.extent)));
    verdicts
}

/// How many ranks a pipeline stage has by the layout's name. Stages vary slowest among the ranks.
fn stage_size(config: &Option<Text>, highest_rank: u32) -> Option<u64> {
    let [dp, tp, pp, cp, ep] =
        Layout::parse(config.as_deref()?).sizes.map(|size| size.map(u64::from).filter(|&size| size > 0));
    let (stages, seen) = (pp?, u64::from(highest_rank) + 1);
    let named = [dp, tp, cp].iter().flatten().fold(1u64, |product, size| product.saturating_mul(*size));
    // Some launch scripts count ep as a factor of the world, and names may leave factors out.
    let sizes = [named, named.saturating_mul(ep.unwrap_or(1))];
    Some(sizes.into_iter().find(|size| size.saturating_mul(stages) >= seen).unwrap_or(seen.div_ceil(stages)))
}

/// The median of the sorted values without one of them.
fn median_without(sorted: &[f64], own: f64) -> f64 {
    let at = |position: usize| sorted[position + usize::from(sorted[position] >= own)];
    let count = sorted.len() - 1;
    (at((count - 1) / 2) + at(count / 2)) / 2.0
}

fn stands_out(worst: &Rank<'_>, waits: &[f64], knows_stage: bool) -> bool {
    let usual = median_without(waits, worst.wait);
    let lead = usual - worst.wait;
    // Where stages are not known, a quarter of the ranks that all wait less are more likely one of them.
    let alike = waits.iter().filter(|&&wait| usual - wait > 0.7 * lead).count();
    let may_be_stage = !knows_stage && alike > 1 && 4 * alike >= waits.len();
    let spread =
        MAD_TO_SIGMA * median(&mut Vec::from_iter(waits.iter().map(|wait| (wait - usual).abs()))).unwrap_or_default();
    // Among more ranks, the least of them lies further out by chance.
    let by_chance = spread * (1.0 + (2.0 * (waits.len() as f64).ln()).sqrt());
    !may_be_stage && (waits.len() < MIN_RANKS_FOR_SPREAD || lead > by_chance)
}

fn explain(
    config: &Option<Text>,
    suspect: &Rank<'_>,
    ranks: &[Rank<'_>],
    score: f64,
    has_stages: bool,
) -> Option<Finding> {
    let others = || ranks.iter().filter(|rank| rank.number != suspect.number);
    let usual =
        |phase: fn(&RankStep) -> Option<f64>| median(&mut Vec::from_iter(others().filter_map(|rank| phase(rank.step))));
    let lead = score * suspect.length;
    // A rank whose whole step is shorter holds nobody back.
    if suspect.length < usual(|step| step.step.get())? - lead / 2.0 {
        return None;
    }
    let excess = |phase: fn(&RankStep) -> Option<f64>| Some(phase(suspect.step)? - usual(phase)?);
    let (compute, idle) = (excess(|step| step.compute.get()), excess(|step| step.idle.get()));
    let cause = match if compute > idle { compute.zip(Some(true)) } else { idle.zip(Some(false)) } {
        Some((excess, true)) if excess > lead / 3.0 => {
            format!(
                " The cause is compute, {} more than theirs: look at its device's clocks and its share of the work.",
                words::seconds(excess)
            )
        }
        Some((excess, false)) if excess > lead / 3.0 => {
            format!(
                " The cause is idle time, {} more than theirs: look at its host and its data loading.",
                words::seconds(excess)
            )
        }
        _ => String::new(),
    };
    let sentence = format!(
        "Rank {}{} holds the job back: it waits {} in communication, against {} for the other ranks{}, a lead of {} of the step.{cause}",
        suspect.number,
        config.as_ref().map(|config| format!(" of {config}")).unwrap_or_default(),
        words::seconds(suspect.wait),
        words::seconds(suspect.wait + lead),
        if has_stages { " of its stage" } else { "" },
        words::percent(score),
    );
    let about = About::Rank { config: config.clone(), rank: suspect.number };
    Some(Finding { kind: FindingKind::Straggler, about, sentence, extent: score, time: 0.0 })
}
