//! The node's CPU and memory.

use std::path::Path;
use std::sync::Arc;

use super::measure::{Aspect, DeviceId, Measures, Quantity};
use super::sampler::{Ended, Launcher, Sampler};
use super::sysfs::{ProcTable, not_a_number};

/// The columns of `/proc/stat`. Guest time is part of user time, so it is left out.
const MODES: [&str; 8] = ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"];
const IDLE_MODES: std::ops::Range<usize> = 3..5;

/// Bytes that are sure to hold all that is wanted of either file.
const FIRST_LINES: usize = 256;

pub fn start(launcher: &Launcher) {
    let (stat, meminfo) = (launcher.settings.procfs.join("stat"), launcher.settings.procfs.join("meminfo"));
    launcher.sample(DeviceId::whole("cpu"), move |sampler| cpu(sampler, &stat));
    launcher.sample(DeviceId::whole("memory"), move |sampler| memory(sampler, &meminfo));
}

fn cpu(sampler: &mut Sampler, path: &Path) -> Ended {
    let id = Arc::new(DeviceId::whole("cpu"));
    let tick = 1.0 / procfs::ticks_per_second() as f64;
    let mut previous = None::<(u64, u64)>;
    let (mut table, mut busy) = (ProcTable::new(path.into()), None);
    loop {
        sampler.wait()?;
        let fields = table.read(FIRST_LINES)?.split_ascii_whitespace().skip(1).take(MODES.len());
        let ticks: Vec<u64> = fields.map_while(|field| field.parse().ok()).collect();
        let idle: u64 = ticks.get(IDLE_MODES).ok_or_else(|| not_a_number(path))?.iter().sum();
        let all: u64 = ticks.iter().sum();
        let mut measures = Measures::default();
        for (mode, &count) in MODES.iter().zip(&ticks) {
            measures.count(Quantity::CpuTime, Aspect::Word("mode", mode), Some(count), tick);
        }
        let latest =
            previous.replace((all, idle)).filter(|&(before, _)| all > before).map(|(all_before, idle_before)| {
                (1.0 - idle.saturating_sub(idle_before) as f64 / (all - all_before) as f64).max(0.0)
            });
        // The kernel counts in ticks, and none may have passed.
        busy = latest.or(busy);
        measures.level(Quantity::CpuBusy, busy);
        sampler.post(&[(id.clone(), measures)]);
    }
}

fn memory(sampler: &mut Sampler, path: &Path) -> Ended {
    let id = Arc::new(DeviceId::whole("memory"));
    let mut table = ProcTable::new(path.into());
    loop {
        sampler.wait()?;
        let text = table.read(FIRST_LINES)?;
        let bytes = |name| {
            let kibibytes = text.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"))?;
            Some(kibibytes.trim().parse::<u64>().ok()? as f64 * 1024.0)
        };
        let size = bytes("MemTotal:").ok_or_else(|| not_a_number(path))?;
        let mut measures = Measures::default();
        measures.level(Quantity::MemorySize, Some(size));
        measures.level(Quantity::MemoryUsed, bytes("MemAvailable:").map(|available| size - available));
        sampler.post(&[(id.clone(), measures)]);
    }
}
