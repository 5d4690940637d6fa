//! The node's CPU and memory.

use std::sync::Arc;

use super::measure::{Aspect, DeviceId, Measures, Quantity};
use super::sampler::Launcher;
use super::sysfs::{ProcTable, not_a_number};

/// The columns of `/proc/stat`. Guest time is part of user time, so it is left out.
const MODES: [&str; 8] = ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"];
const IDLE_MODES: std::ops::Range<usize> = 3..5;

/// Bytes that are sure to hold all that is wanted of either file.
const FIRST_LINES: usize = 256;

pub fn start(launcher: &Launcher) {
    let mut cpu = Cpu::default();
    sample(launcher, "cpu", "stat", move |text| cpu.measures(text));
    sample(launcher, "memory", "meminfo", memory_measures);
}

fn sample(
    launcher: &Launcher,
    sensor: &'static str,
    file: &str,
    mut read: impl FnMut(&str) -> Option<Measures> + Send + 'static,
) {
    let (id, path) = (Arc::new(DeviceId::whole(sensor)), launcher.settings.procfs.join(file));
    launcher.sample(DeviceId::whole(sensor), move |sampler| {
        let mut table = ProcTable::new(path.clone());
        loop {
            sampler.wait()?;
            let measures = read(table.read(FIRST_LINES)?).ok_or_else(|| not_a_number(&path))?;
            sampler.post(&[(id.clone(), measures)]);
        }
    });
}

#[derive(Default)]
pub struct Cpu {
    /// All ticks and the idle ones, at the previous read.
    previous: Option<(f64, f64)>,
    busy: Option<f64>,
}

impl Cpu {
    pub fn measures(&mut self, text: &str) -> Option<Measures> {
        let fields = text.split_ascii_whitespace().skip(1).take(MODES.len());
        let ticks: Vec<u64> = fields.map_while(|field| field.parse().ok()).collect();
        let sum = |ticks: &[u64]| ticks.iter().map(|&count| count as f64).sum::<f64>();
        let (all, idle) = (sum(&ticks), sum(ticks.get(IDLE_MODES)?));
        let (mut measures, tick) = (Measures::default(), 1.0 / procfs::ticks_per_second() as f64);
        for (mode, &count) in MODES.iter().zip(&ticks) {
            measures.count(Quantity::CpuTime, Aspect::Word("mode", mode), Some(count), tick);
        }
        // The kernel counts in ticks, and none may have passed.
        if let Some((all_before, idle_before)) = self.previous.replace((all, idle)).filter(|before| all > before.0) {
            self.busy = Some((1.0 - (idle - idle_before) / (all - all_before)).clamp(0.0, 1.0));
        }
        measures.level(Quantity::CpuBusy, self.busy);
        Some(measures)
    }
}

pub fn memory_measures(text: &str) -> Option<Measures> {
    let bytes = |name| {
        let kibibytes = text.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"))?;
        Some(kibibytes.trim().parse::<u64>().ok()? as f64 * 1024.0)
    };
    let size = bytes("MemTotal:")?;
    let available = bytes("MemAvailable:").filter(|&available| available <= size);
    let mut measures = Measures::default();
    measures.level(Quantity::MemorySize, Some(size));
    measures.level(Quantity::MemoryUsed, available.map(|available| size - available));
    Some(measures)
}
