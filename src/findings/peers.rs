//! Files under `{peer}` against each other, and the tally that points from slow pairs at a node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::judge::{Norm, Sample};
use super::{Thresholds, Verdicts, words};
use crate::record::{About, Against, Curve, Finding, FindingKind, Measure, Measurement, Outcome, RunState, Text};
use crate::results::{Labels, Lineage, Source};

/// From this many on, a peer hardly moves the norm, and one norm serves all.
const MANY: usize = 16;

/// What stands between two node names in the name of a pair.
const PAIR_SEPARATORS: [&str; 7] = [",", "+", "--", "_to_", "-to-", "__", "_"];

#[derive(PartialEq)]
struct Peer {
    name: Text,
    hosts: BTreeSet<Text>,
    has_failed: bool,
    /// With its time.
    curves: BTreeMap<Arc<Curve>, (Sample, f64)>,
}

type Group = BTreeMap<Arc<Labels>, Peer>;

#[derive(Default)]
pub struct Peers {
    /// By the labels of the tally, which show `*` for the peer.
    groups: HashMap<Arc<Labels>, Group>,
    group_of: HashMap<Arc<Labels>, Arc<Labels>>,
    changed: HashSet<Arc<Labels>>,
    gone: Vec<Arc<Labels>>,
    verdicts: HashMap<Arc<Labels>, Verdicts>,
}

impl Peers {
    pub fn update(&mut self, labels: &Arc<Labels>, source: Option<&Source>, lineages: &[Lineage<'_>]) {
        let new = source.and_then(|source| peer(source, lineages));
        let old =
            self.group_of.remove(labels).and_then(|group| Some((self.groups.get_mut(&group)?.remove(labels)?, group)));
        if old != new {
            self.changed.extend(old.iter().chain(&new).map(|(_, group)| group.clone()));
            self.gone.push(labels.clone());
        }
        if let Some((peer, group)) = new {
            self.group_of.insert(labels.clone(), group.clone());
            self.groups.entry(group).or_default().insert(labels.clone(), peer);
        }
    }

    pub fn verdicts(&self, labels: &Labels) -> Option<&Verdicts> {
        self.verdicts.get(labels)
    }

    /// Compares the groups that have changed, and returns the labels that this concerns.
    pub fn compare(&mut self, thresholds: &Thresholds) -> Vec<Arc<Labels>> {
        let mut touched = std::mem::take(&mut self.gone);
        touched.iter().chain(&self.changed).for_each(|labels| drop(self.verdicts.remove(labels)));
        for labels in std::mem::take(&mut self.changed) {
            let group = &self.groups[&labels];
            touched.extend(group.keys().chain([&labels]).cloned());
            if group.is_empty() {
                self.groups.remove(&labels);
                continue;
            }
            let verdicts = compare(group, thresholds);
            let mut tally = Verdicts::default();
            tally.add_measures(&tally_hosts(group, &verdicts));
            self.verdicts.extend(group.keys().cloned().zip(verdicts).chain([(labels, tally)]));
        }
        touched
    }
}

/// The source as a peer, with its group.
fn peer(source: &Source, lineages: &[Lineage<'_>]) -> Option<(Peer, Arc<Labels>)> {
    let place = source.origin()?.peer.as_ref()?;
    let mut curves = BTreeMap::new();
    for lineage in lineages {
        let trial = &lineage.trials[lineage.served];
        if let (Measurement::Curve(curve), true) = (lineage.measurement, trial.is_ready) {
            curves.insert(curve.clone(), (Sample::of_curve(trial), trial.time()));
        }
    }
    let runs = source.latest_runs();
    let has_failed = runs.iter().any(|latest| matches!(latest.state, RunState::Failed(_)));
    let hosts = runs.iter().flat_map(|latest| latest.run.hosts.iter().cloned()).collect();
    let peer = Peer { name: place.name.clone(), hosts, has_failed, curves };
    (has_failed || !peer.curves.is_empty()).then(|| (peer, Arc::new(Labels::of_peers(place))))
}

/// In the order of the group.
fn compare(group: &Group, thresholds: &Thresholds) -> Vec<Verdicts> {
    let peers: Vec<_> = group.values().collect();
    let mut curves = BTreeMap::<_, Vec<_>>::new();
    for (at, peer) in peers.iter().enumerate() {
        peer.curves
            .iter()
            .for_each(|(curve, (sample, time))| curves.entry(curve).or_default().push((at, sample, *time)));
    }
    let mut judged = vec![(Vec::new(), Vec::new()); peers.len()];
    for (curve, runs) in curves {
        let without =
            |skipped: Option<usize>| Vec::from_iter(runs.iter().filter(|run| Some(run.0) != skipped).map(|run| run.1));
        let mut shared = HashMap::default();
        let mut peers_at_size = HashMap::<_, usize>::default();
        runs.iter().flat_map(|run| &run.1.0).for_each(|(size, _)| *peers_at_size.entry(*size).or_default() += 1);
        for &(at, sample, time) in &runs {
            // Peers that were cut off have fewer sizes, and so a norm of their own. Sizes that few have play no part.
            let sizes = sample.0.iter().map(|(size, _)| *size).filter(|size| 2 * peers_at_size[size] >= runs.len());
            let (skipped, sizes) = ((runs.len() < MANY).then_some(at), Vec::from_iter(sizes));
            let norm =
                shared.entry((skipped, sizes)).or_insert_with(|| Norm::new(&without(skipped), sample, thresholds));
            let (Some(norm), (findings, measures)) = (norm, &mut judged[at]) else { continue };
            measures.extend(norm.ratios(sample).map(|(size_bytes, ratio)| Measure::CurveSlowdown {
                curve: curve.clone(),
                size_bytes,
                against: Against::Peers,
                ratio: ratio.into(),
            }));
            if let Some(excess) = norm.excess(sample).filter(|_| norm.can_judge_a_curve()) {
                let sentence = format!(
                    "On {}, {} is {} slower{} than the median of {}.",
                    peers[at].name,
                    words::curve(curve),
                    words::times(excess.ratio),
                    words::sizes(&excess),
                    words::count(runs.len() - 1, "peer"),
                );
                let about = About::Curve(curve.clone());
                findings.push(Finding { kind: FindingKind::SlowPeer, about, sentence, extent: excess.ratio, time });
            }
        }
    }
    let verdicts = |(findings, measures): (_, Vec<_>)| {
        let mut verdicts = Verdicts { findings, ..Verdicts::default() };
        verdicts.add_measures(&measures);
        verdicts
    };
    judged.into_iter().map(verdicts).collect()
}

fn tally_hosts(group: &Group, verdicts: &[Verdicts]) -> Vec<Measure> {
    let mut counts = BTreeMap::<Text, [u32; 3]>::new();
    let splits_all = |separator: &&str| {
        group.values().all(|peer| peer.name.split(separator).filter(|node| !node.is_empty()).count() == 2)
    };
    // `node_01` is one name, not a pair that always has `node` in it.
    let is_prefixed = |separator: &&str| {
        group.values().any(|peer| peer.name.split(separator).any(|node| node.parse::<u64>().is_ok()))
    };
    let separator = PAIR_SEPARATORS.into_iter().find(|separator| splits_all(separator) && !is_prefixed(separator));
    for (peer, verdicts) in group.values().zip(verdicts) {
        let named = || {
            separator.map_or(BTreeSet::from([peer.name.clone()]), |it| {
                peer.name.split(it).filter(|node| !node.is_empty()).map(Text::from).collect()
            })
        };
        for host in if peer.hosts.is_empty() { named() } else { peer.hosts.clone() } {
            let outcomes = [true, !verdicts.findings.is_empty(), peer.has_failed];
            counts
                .entry(host)
                .or_default()
                .iter_mut()
                .zip(outcomes)
                .for_each(|(count, holds)| *count += u32::from(holds));
        }
    }
    let measures = |(node, counts): (Text, [u32; 3])| {
        let outcomes = [Outcome::Tested, Outcome::Slow, Outcome::Failed].into_iter().zip(counts);
        outcomes.map(move |(outcome, count)| Measure::PeerRuns { node: node.clone(), outcome, count })
    };
    counts.into_iter().flat_map(measures).collect()
}
