//! Logs of `nvidia-smi --query-gpu=... --format=csv`, summed up as one window for each GPU.

use std::collections::BTreeMap;

use jiff::civil::DateTime;

use super::faults::Rejection;
use super::table::{Column, Format, Gather, Read, Row, columns};
use super::{MIB, Output, time};
use crate::record::{Facts, Reading, Record, Running, Text, Window, median};

pub const FORMAT: Format = Format { name: "nvidia_smi", columns: COLUMNS, read: Read::Gather(log) };

columns! {
    TIME = Column::text(&["timestamp"]).optional();
    INDEX = Column::text(&["index"]).optional();
    UUID = Column::text(&["uuid"]).optional();
    BUS = Column::text(&["pci.bus_id"]).optional().common();
    UTILIZATION = Column::number(&["utilization.gpu [%]"]).optional().in_unit("%");
    MEMORY_USED = Column::number(&["memory.used [MiB]"]).optional().in_unit("MiB");
    MEMORY_SIZE = Column::number(&["memory.total [MiB]"]).optional().in_unit("MiB").common();
    POWER = Column::number(&["power.draw [W]"]).optional().in_unit("W");
    MEAN_POWER = Column::number(&["power.draw.average [W]"]).optional().in_unit("W");
    INSTANT_POWER = Column::number(&["power.draw.instant [W]"]).optional().in_unit("W");
}

/// The log's own interval is the median of its first gaps.
const FIRST_GAPS: usize = 31;

/// Says what to do if the line is a row that nvidia-smi wrote with `noheader`.
pub fn missing_header(line: &str) -> Option<&'static str> {
    let has_unit = || line.split(", ").any(|cell| [" %", " MiB", " W"].iter().any(|unit| cell.ends_with(unit)));
    let (first, _) = line.split_once(", ")?;
    let is_stamped = first.as_bytes().get(4) == Some(&b'/') && time::civil(first).is_some();
    (is_stamped || first.len() < 8 && first.starts_with(|c: char| c.is_ascii_digit()) && has_unit()).then_some(
        "looks like an nvidia-smi log without its header; drop `noheader`, or give the header under `files` in the config",
    )
}

fn log(facts: &Facts) -> Box<dyn Gather> {
    Box::new(Log { node: facts.node.clone(), gpus: BTreeMap::new(), latest: None })
}

#[derive(Clone)]
struct Log {
    node: Option<Text>,
    gpus: BTreeMap<Option<Text>, Gpu>,
    latest: Option<DateTime>,
}

#[derive(Clone, Default)]
struct Gpu {
    samples: u64,
    utilization: Running,
    memory: Running,
    memory_size: Reading,
    power: Running,
    previous: Option<DateTime>,
    gaps: Running,
    first_gaps: Vec<f64>,
}

impl Gather for Log {
    /// The time between two appended runs is no dropout.
    fn header(&mut self) {
        self.gpus.values_mut().for_each(|gpu| gpu.previous = None);
    }

    fn row(&mut self, row: &mut Row<'_>, _: &mut Output) -> Result<(), Rejection> {
        let name = row.text(INDEX)?.or(row.text(UUID)?).or(row.text(BUS)?);
        let (time, utilization) = (row.civil_time(TIME)?, row.amount(UTILIZATION)?);
        if utilization.get().is_some_and(|percent| percent > 100.0) {
            return Err(row.reject(UTILIZATION, "is over 100%"));
        }
        let (memory, memory_size) = (row.amount(MEMORY_USED)?, row.amount(MEMORY_SIZE)?);
        let power = row.amount(POWER)?.or(row.amount(MEAN_POWER)?).or(row.amount(INSTANT_POWER)?);
        let gpu = self.gpus.entry(name).or_default();
        gpu.samples += 1;
        gpu.utilization.add(utilization);
        gpu.memory.add(memory);
        gpu.memory_size = memory_size.or(gpu.memory_size);
        gpu.power.add(power);
        let gap =
            std::mem::replace(&mut gpu.previous, time).zip(time).map(|(from, to)| time::seconds_between(from, to));
        // A negative gap is the end of summer time.
        if let Some(gap) = gap.filter(|&gap| gap >= 0.0) {
            gpu.gaps.add(gap);
            gpu.first_gaps.extend((gpu.first_gaps.len() < FIRST_GAPS).then_some(gap));
        }
        self.latest = time.or(self.latest);
        Ok(())
    }

    fn count(&self) -> usize {
        self.gpus.len()
    }

    fn flush(&mut self, out: &mut Output) {
        out.measured = self.latest.and_then(time::local_time);
        for (name, gpu) in &self.gpus {
            let (gaps, interval) = (gpu.gaps.spread(), median(&mut gpu.first_gaps.clone()));
            // Without a column that names the GPU, uneven gaps mean that the rows are of several.
            let is_one_gpu = name.is_some()
                || gaps.min.get().zip(interval).is_some_and(|(min, usual)| min > 0.2 && min > usual / 2.0);
            let interval = interval.filter(|&interval| is_one_gpu && interval > 0.0);
            let utilization = gpu.utilization.spread().map(|percent| percent / 100.0);
            out.records.put(Record::Window(Box::new(Window {
                name: "nvidia-smi".into(),
                node: self.node.clone(),
                gpu: name.clone(),
                utilization: utilization.avg,
                utilization_peak: utilization.max,
                memory_peak_bytes: gpu.memory.spread().max.map(|mib| mib * MIB),
                memory_size_bytes: gpu.memory_size.map(|mib| mib * MIB),
                power_watts: gpu.power.spread().avg,
                gpu_samples: (gpu.samples as f64).into(),
                sample_rate_hertz: interval.and(gaps.avg.get()).map(f64::recip).into(),
                // Always stated, so that the window is not held to the nominal rate.
                own_hertz: interval.map_or(1.0, f64::recip).into(),
                ..Window::default()
            })));
        }
    }
}
