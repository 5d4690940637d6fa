//! Decides whether a run is slower than others by more than their own noise. `docs/findings.md` gives the rule.

use std::ops::Range;

use super::Thresholds;
use crate::record::{Curve, Record, median};
use crate::results::Trial;

/// Turns a median absolute deviation into a standard deviation.
pub const MAD_TO_SIGMA: f64 = 1.4826;

/// One run: the logarithm of its cost at each size, in the order of the sizes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample(pub Vec<(Option<u64>, f64)>);

impl Sample {
    pub fn of_curve(trial: &Trial<'_>) -> Self {
        let point = |record: &Record| match record {
            // Size 0 mostly times a call that does nothing.
            Record::Collective(point) if point.size_bytes != Some(0) => Some((point.size_bytes, point.cost()?.ln())),
            _ => None,
        };
        let mut points: Vec<_> = trial.records().filter_map(point).collect();
        points.sort_by_key(|&(size, _)| size);
        Self(points)
    }

    pub fn of_cost(cost: f64) -> Self {
        Self(Vec::from_iter((cost > 0.0).then(|| (None, cost.ln()))))
    }

    fn at(&self, size: Option<u64>) -> Option<f64> {
        self.0.binary_search_by_key(&size, |&(size, _)| size).ok().map(|at| self.0[at].1)
    }
}

/// What is usual among some runs, at the sizes of one other.
pub struct Norm {
    pub runs: usize,
    sizes: Vec<Option<u64>>,
    centres: Vec<f64>,
    /// Neighbouring sizes, and how far above their centres most of them must be.
    bands: Vec<(Range<usize>, f64)>,
}

/// Where a run is too slow.
pub struct Excess {
    pub first_size: Option<u64>,
    pub last_size: Option<u64>,
    pub sizes: usize,
    /// The median over those sizes.
    pub ratio: f64,
}

impl Norm {
    /// Nothing if the runs have no size in common with `like`.
    pub fn new(others: &[&Sample], like: &Sample, thresholds: &Thresholds) -> Option<Self> {
        let (mut sizes, mut centres, mut deviations) = (Vec::new(), Vec::new(), vec![Vec::new(); others.len()]);
        for &(size, _) in &like.0 {
            let mut values: Vec<_> = others.iter().filter_map(|other| other.at(size)).collect();
            let is_common = 2 * values.len() >= others.len();
            let Some(centre) = median(&mut values).filter(|_| is_common) else { continue };
            sizes.push(size);
            centres.push(centre);
            deviations
                .iter_mut()
                .zip(others)
                .for_each(|(own, other)| own.push(other.at(size).map(|value| value - centre)));
        }
        let (count, runs) = (sizes.len(), others.len() as f64);
        // A few runs understate their noise, and one says nothing about it.
        let (understated, benefit_of_doubt) = (((runs + 1.5) / (runs - 1.0).max(1.0)).sqrt(), 0.15 / (runs * runs));
        let mut bands = Vec::new();
        // Width, and multiples of the least slowdown and of the noise. Narrow bands are many, and so get more chances.
        let least_of_whole = if matches!(sizes[..], [Some(_)]) { 3.0 } else { 1.0 };
        let mut shapes = vec![(count, least_of_whole, 3.5), ((count / 3).max(3), 2.0, 2.5), (3, 3.0, 3.25)];
        shapes.retain(|&(width, ..)| (1..=count).contains(&width));
        shapes.dedup_by_key(|(width, ..)| *width);
        for (width, least, times_noise) in shapes {
            // Very long curves are not tried at every offset.
            let spans: Vec<_> = (0..=count - width)
                .step_by(width.div_ceil(8))
                .chain([count - width])
                .map(|at| at..at + width)
                .collect();
            let noises: Vec<_> = spans.iter().map(|span| noise(&deviations, span)).collect();
            let mean_noise = noises.iter().sum::<f64>() / noises.len() as f64;
            let floor = (least * thresholds.slowdown).ln_1p() + benefit_of_doubt;
            let limit = |noise: f64| floor.max(thresholds.noise * times_noise * understated * noise.max(mean_noise));
            bands.extend(spans.into_iter().zip(noises).map(|(span, noise)| (span, limit(noise))));
        }
        (count > 0).then_some(Self { runs: others.len(), sizes, centres, bands })
    }

    pub fn can_judge_a_curve(&self) -> bool {
        Curve::can_be_judged_at(&self.sizes)
    }

    /// The run's cost over the usual, for each size.
    pub fn ratios<'a>(&'a self, run: &'a Sample) -> impl Iterator<Item = (Option<u64>, f64)> + 'a {
        self.sizes.iter().zip(&self.centres).filter_map(|(&size, centre)| Some((size, (run.at(size)? - centre).exp())))
    }

    pub fn excess(&self, run: &Sample) -> Option<Excess> {
        let deviations: Vec<_> =
            self.sizes.iter().zip(&self.centres).map(|(&size, centre)| Some(run.at(size)? - centre)).collect();
        let mut is_affected = vec![false; deviations.len()];
        for (span, limit) in &self.bands {
            let is_over = |at: &usize| deviations[*at].is_some_and(|deviation| deviation > *limit);
            // Two thirds of the band, and all of a band of three: spikes at single sizes are common.
            if span.clone().filter(is_over).count() >= span.len() - (span.len() - 1) / 3 {
                span.clone().filter(is_over).for_each(|at| is_affected[at] = true);
            }
        }
        let affected: Vec<_> = (0..deviations.len()).filter(|&at| is_affected[at]).collect();
        let ratio = median(&mut Vec::from_iter(affected.iter().filter_map(|&at| deviations[at])))?.exp();
        let (first_size, last_size) = (self.sizes[*affected.first()?], self.sizes[*affected.last()?]);
        Some(Excess { first_size, last_size, sizes: affected.len(), ratio })
    }
}

/// How much the runs differ in a band, as a standard deviation that outliers do not raise.
fn noise(deviations: &[Vec<Option<f64>>], span: &Range<usize>) -> f64 {
    let mut band = Vec::with_capacity(span.len());
    let level = |run: &Vec<Option<f64>>| {
        band.clear();
        band.extend(run[span.clone()].iter().flatten());
        median(&mut band).map(f64::abs)
    };
    MAD_TO_SIGMA * median(&mut Vec::from_iter(deviations.iter().filter_map(level))).unwrap_or_default()
}
