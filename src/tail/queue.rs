//! Which node's turn it is, with a share for each file system so that a hung one cannot take every thread.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::job::Pulse;

pub type NodeId = u64;

/// Absent until the first `stat` has answered.
pub type Device = Option<u64>;

const JOBS_PER_DEVICE: usize = 8;

/// A job that makes no step for this long counts as hung.
const HUNG_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Queue {
    order: BTreeSet<(Instant, NodeId)>,
    due: HashMap<NodeId, Instant>,
    running: HashMap<NodeId, Running>,
    /// Due, but their device has its share of jobs.
    parked: HashMap<Device, Vec<NodeId>>,
}

struct Running {
    device: Device,
    pulse: Arc<Pulse>,
    last_step: (u64, Instant),
    is_hung: bool,
    /// When it was asked for again while it ran.
    again: Option<Instant>,
}

impl Queue {
    /// Gives the node a turn at `at`, unless it has an earlier one.
    pub fn schedule(&mut self, node: NodeId, at: Instant) {
        if let Some(running) = self.running.get_mut(&node) {
            running.again = Some(running.again.map_or(at, |again| again.min(at)));
        } else if self.due.get(&node).is_none_or(|&due| at < due) {
            self.cancel(node);
            self.due.insert(node, at);
            self.order.insert((at, node));
        }
    }

    pub fn cancel(&mut self, node: NodeId) {
        if let Some(due) = self.due.remove(&node) {
            self.order.remove(&(due, node));
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.order.first().map(|&(at, _)| at)
    }

    /// Starts the node that is due first. `device_of` gives nothing for a node that is gone.
    pub fn start(
        &mut self,
        now: Instant,
        device_of: impl Fn(NodeId) -> Option<Device>,
    ) -> Option<(NodeId, Arc<Pulse>)> {
        while let Some(&(_, node)) = self.order.first().filter(|(at, _)| *at <= now) {
            self.cancel(node);
            let Some(device) = device_of(node) else { continue };
            if device.is_some() && self.running.values().filter(|job| job.device == device).count() >= JOBS_PER_DEVICE {
                self.parked.entry(device).or_default().push(node);
                continue;
            }
            let pulse = Arc::<Pulse>::default();
            let running = Running { device, pulse: pulse.clone(), last_step: (0, now), is_hung: false, again: None };
            self.running.insert(node, running);
            return Some((node, pulse));
        }
        None
    }

    pub fn finish(&mut self, node: NodeId, now: Instant) {
        let Some(running) = self.running.remove(&node) else { return };
        if let Some(again) = running.again {
            self.schedule(node, again);
        }
        // Two for one, so that nodes which were removed while parked cannot strand the rest.
        let parked =
            self.parked.get_mut(&running.device).map(|parked| parked.split_off(parked.len().saturating_sub(2)));
        for node in parked.unwrap_or_default() {
            self.schedule(node, now);
        }
    }

    /// The jobs that have just turned out to be hung.
    pub fn find_hung(&mut self, now: Instant) -> Vec<NodeId> {
        let mut found = Vec::new();
        for (&node, job) in &mut self.running {
            if job.pulse.beats() != job.last_step.0 {
                job.last_step = (job.pulse.beats(), now);
            } else if !job.is_hung && now >= job.last_step.1 + HUNG_AFTER {
                job.is_hung = true;
                found.push(node);
            }
        }
        found
    }

    pub fn hung(&self) -> impl Iterator<Item = NodeId> {
        self.running.iter().filter(|(_, job)| job.is_hung).map(|(&node, _)| node)
    }

    /// The nodes that wait for nothing but hung jobs.
    pub fn stranded(&self) -> impl Iterator<Item = NodeId> {
        let all_hung = |device| self.running.values().all(|job| job.device != device || job.is_hung);
        self.parked.iter().filter(move |(device, _)| all_hung(**device)).flat_map(|(_, nodes)| nodes).copied()
    }
}
