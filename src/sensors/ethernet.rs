//! Ethernet interfaces, from `/proc/net/dev`. RDMA traffic bypasses these counters, so the two add up.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Settings;
use super::measure::{Aspect, DeviceId, Measures, Quantity};
use super::sampler::{Ended, Launcher, Sampler};
use super::slingshot;
use super::sysfs::{self, ProcTable};

const SENSOR: &str = "ethernet";
const CHOOSE_EVERY: Duration = Duration::from_secs(15);

/// By their column in the file.
const ERRORS: [(usize, &str); 4] =
    [(2, "receive_errors"), (3, "receive_drops"), (10, "transmit_errors"), (11, "transmit_drops")];

pub fn start(launcher: &Launcher) {
    let settings = launcher.settings.clone();
    launcher.sample(DeviceId::whole(SENSOR), move |sampler| sample(sampler, &settings));
}

fn sample(sampler: &mut Sampler, settings: &Settings) -> Ended {
    let (mut table, class) = (ProcTable::new(settings.procfs.join("net/dev")), settings.sysfs.join("class/net"));
    let mut chosen = Vec::new();
    let mut choose_at = Instant::now();
    loop {
        let now = sampler.wait()?;
        let text = table.read(usize::MAX)?;
        if choose_at <= now && !text.is_empty() {
            chosen = choose(&interface_rows(text).map(|(name, _)| name).collect::<Vec<_>>(), &class);
            choose_at = now + CHOOSE_EVERY;
        }
        let read_interface = |(name, fields): (&str, &str)| {
            let id = chosen.iter().find(|id| id.name.as_deref() == Some(name))?;
            Some((id.clone(), interface_measures(fields)?))
        };
        sampler.post(&interface_rows(text).filter_map(read_interface).collect::<Vec<_>>());
    }
}

/// Each interface's name, and its fields.
pub fn interface_rows(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.trim_start().rsplit_once(':'))
}

pub fn interface_measures(fields: &str) -> Option<Measures> {
    let fields: Vec<u64> = fields.split_ascii_whitespace().map_while(|field| field.parse().ok()).collect();
    let mut measures = Measures::default();
    measures.count(Quantity::FabricReceived, Aspect::Only, Some(*fields.first()?), 1.0);
    measures.count(Quantity::FabricTransmitted, Aspect::Only, Some(*fields.get(8)?), 1.0);
    for (column, kind) in ERRORS {
        measures.count(Quantity::FabricErrors, Aspect::Word("kind", kind), fields.get(column).copied(), 1.0);
    }
    Some(measures)
}

/// The interfaces through which each byte passes once: those with hardware or, in a container, its own.
fn choose(names: &[&str], class: &Path) -> Vec<Arc<DeviceId>> {
    let has_hardware = |name: &str| class.join(name).join("device").exists();
    let is_container = !names.iter().any(|name| has_hardware(name));
    let counts = |name: &&&str| {
        let folder = class.join(name);
        let is_end = if is_container {
            ["eth", "en", "net"].iter().any(|start| name.starts_with(start))
        } else {
            has_hardware(name)
        };
        // IP over InfiniBand or Slingshot is in its port's counters; a bond, a VLAN or a switch port repeats another
        // interface.
        is_end
            && !slingshot::is_counted(&folder)
            && sysfs::text(&folder.join("type")).is_none_or(|kind| kind == "1")
            && !sysfs::names(&folder).iter().any(|entry| entry.starts_with("lower_"))
            && !sysfs::text(&folder.join("phys_port_name")).is_some_and(|port| port.contains("pf"))
    };
    let id = |name: &&str| Arc::new(DeviceId { link: Some("ethernet"), ..DeviceId::named(SENSOR, name) });
    names.iter().filter(counts).map(id).collect()
}
