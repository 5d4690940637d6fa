//! AMD GPUs, from the amdgpu driver's files in `/sys/class/drm`.

use std::path::Path;
use std::sync::Arc;

use super::measure::{Aspect, DeviceId, Measures, Quantity, Value};
use super::retry::Slow;
use super::sampler::{Ended, Failure, Launcher, Sampler};
use super::sysfs::{self, Attribute};

const SENSOR: &str = "amd";

pub fn start(launcher: &Launcher) {
    launcher.search(SENSOR, |launcher| {
        let class = launcher.settings.sysfs.join("class/drm");
        for card in sysfs::names(&class) {
            let folder = class.join(&card).join("device");
            // Names such as `card0-DP-1` are connectors.
            let is_card = card.strip_prefix("card").is_some_and(|number| number.parse::<u32>().is_ok());
            if is_card && ["gpu_busy_percent", "mem_info_vram_total"].iter().any(|file| folder.join(file).exists()) {
                launcher.sample(DeviceId::named(SENSOR, &card), move |sampler| sample(sampler, &card, &folder));
            }
        }
        Ok(())
    });
}

fn sample(sampler: &mut Sampler, card: &str, folder: &Path) -> Ended {
    let uevent = sysfs::text(&folder.join("uevent")).unwrap_or_default();
    let slot = uevent.lines().find_map(|line| line.strip_prefix("PCI_SLOT_NAME=")).map(String::from);
    let name = sysfs::text(&folder.join("unique_id")).or(slot.clone());
    let id = Arc::new(DeviceId::named(SENSOR, name.as_deref().unwrap_or(card)));
    let mut info = Measures::default();
    let (model, index) = (sysfs::text(&folder.join("product_name")), card.strip_prefix("card").map(String::from));
    info.info(
        Quantity::GpuInfo,
        [("vendor", Some(SENSOR.into())), ("model", model), ("pci_bus_id", slot), ("index", index)],
    );

    let hwmon = folder.join("hwmon").join(sysfs::names(&folder.join("hwmon")).first().map_or("", String::as_str));
    let [mut busy, mut used, mut size] =
        ["gpu_busy_percent", "mem_info_vram_used", "mem_info_vram_total"].map(|file| Attribute::new(folder.join(file)));
    let [mut instant_power, mut mean_power, mut limit, mut core_clock, mut memory_clock] =
        ["power1_input", "power1_average", "power1_cap", "freq1_input", "freq2_input"]
            .map(|file| Attribute::new(hwmon.join(file)));
    let thermometer = |number: u8| {
        let place = match sysfs::text(&hwmon.join(format!("temp{number}_label"))).as_deref() {
            Some("edge") => "gpu",
            Some("junction") => "hotspot",
            Some("mem") => "memory",
            None if number == 1 => "gpu",
            _ => return None,
        };
        Some((place, Attribute::new(hwmon.join(format!("temp{number}_input")))))
    };
    let mut thermometers: Vec<_> = (1..=3).filter_map(thermometer).collect();
    let mut slow = Slow::every(1);
    loop {
        let now = sampler.wait()?;
        let mut measures = Measures::default();
        let watts = instant_power.scaled(now, 1e6).or_else(|| mean_power.scaled(now, 1e6));
        measures.level(Quantity::GpuUtilization, busy.scaled(now, 100.0));
        measures.level(Quantity::GpuPower, watts);
        measures.level(Quantity::GpuEnergy, watts);
        measures.level(Quantity::GpuMemoryUsed, used.scaled(now, 1.0));
        if measures.0.is_empty() {
            return Err(Failure::Broken("none of its files can be read".into()));
        }
        measures.add(slow.get(now, |measures| {
            measures.add(&info);
            measures.level(Quantity::GpuMemorySize, size.scaled(now, 1.0));
            measures.level(Quantity::GpuPowerLimit, limit.scaled(now, 1e6));
            for (clock, attribute) in [("sm", &mut core_clock), ("memory", &mut memory_clock)] {
                measures.put(
                    Quantity::GpuClock,
                    Aspect::Word("clock", clock),
                    attribute.scaled(now, 1.0).map(Value::Level),
                );
            }
            for (place, attribute) in &mut thermometers {
                measures.put(
                    Quantity::GpuTemperature,
                    Aspect::Word("place", place),
                    attribute.scaled(now, 1e3).map(Value::Level),
                );
            }
        }));
        sampler.post(&[(id.clone(), measures)]);
    }
}
