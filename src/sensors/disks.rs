//! Whole disks, from `/proc/diskstats`. Partitions and stacked devices would count their bytes again.

use std::sync::Arc;

use foldhash::HashMap;

use super::Settings;
use super::measure::{Aspect, DeviceId, Measures, Quantity};
use super::sampler::{Ended, Launcher, Sampler};
use super::sysfs::ProcTable;

const SENSOR: &str = "disk";
const SECTOR_BYTES: f64 = 512.0;

pub fn start(launcher: &Launcher) {
    let settings = launcher.settings.clone();
    launcher.sample(DeviceId::whole(SENSOR), move |sampler| sample(sampler, &settings));
}

fn sample(sampler: &mut Sampler, settings: &Settings) -> Ended {
    let mut table = ProcTable::new(settings.procfs.join("diskstats"));
    let mut known = HashMap::<String, Option<Arc<DeviceId>>>::default();
    loop {
        sampler.wait()?;
        let read_disk = |(name, line): (&str, &str)| {
            if !known.contains_key(name) {
                let id = is_whole_disk(name, settings).then(|| Arc::new(DeviceId::named(SENSOR, name)));
                known.insert(name.into(), id);
            }
            known[name].clone().and_then(|id| Some((id, disk_measures(line)?)))
        };
        let readings: Vec<_> = disk_rows(table.read(usize::MAX)?).filter_map(read_disk).collect();
        sampler.post(&readings);
    }
}

/// Each device's name, and its whole line.
pub fn disk_rows(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| Some((line.split_ascii_whitespace().nth(2)?, line)))
}

pub fn disk_measures(line: &str) -> Option<Measures> {
    let mut fields = line.split_ascii_whitespace();
    let mut field_after = |skipped| fields.nth(skipped)?.parse::<u64>().ok();
    let (read, written, busy) = (field_after(5)?, field_after(3)?, field_after(2));
    let mut measures = Measures::default();
    measures.count(Quantity::DiskRead, Aspect::Only, Some(read), SECTOR_BYTES);
    measures.count(Quantity::DiskWritten, Aspect::Only, Some(written), SECTOR_BYTES);
    measures.count(Quantity::DiskBusy, Aspect::Only, busy, 1e-3);
    Some(measures)
}

fn is_whole_disk(name: &str, settings: &Settings) -> bool {
    let shape = name.replace(|c: char| c.is_ascii_digit(), "");
    let is_lettered = ["sd", "vd", "xvd", "hd", "dasd"].iter().any(|family| name.starts_with(family));
    match shape.as_str() {
        _ if is_lettered => shape == name,
        "nvmen" | "mmcblk" | "pmem" | "rbd" => true,
        // One path of a multipath NVMe namespace; optical and floppy drives.
        "nvmecn" | "sr" | "fd" => false,
        _ => settings.sysfs.join("block").join(name).join("device").exists(),
    }
}
