//! HPE Slingshot network cards, from `/sys/class/cxi`.

use std::path::Path;
use std::sync::Arc;

use super::measure::{Aspect, DeviceId, Measures, Quantity};
use super::sampler::{Ended, Launcher, Sampler};
use super::sysfs;

const SENSOR: &str = "slingshot";

/// They count every frame on the wire, also those of the card's Ethernet interface.
const TRANSMITTED: &str = "device/telemetry/hni_sts_tx_ok_octets";
const RECEIVED: &str = "device/telemetry/hni_sts_rx_ok_octets";

pub fn start(launcher: &Launcher) {
    launcher.search(SENSOR, |launcher| {
        let class = launcher.settings.sysfs.join("class/cxi");
        for name in sysfs::names(&class) {
            let (id, card) = (DeviceId { link: Some(SENSOR), ..DeviceId::named(SENSOR, &name) }, class.join(name));
            launcher.sample(id.clone(), move |sampler| sample(sampler, Arc::new(id.clone()), &card));
        }
        Ok(())
    });
}

/// Whether the Ethernet interface in this folder belongs to a card whose counters can be read.
pub fn is_counted(interface: &Path) -> bool {
    sysfs::number(&interface.join(TRANSMITTED)).is_ok()
}

fn sample(sampler: &mut Sampler, id: Arc<DeviceId>, card: &Path) -> Ended {
    let counters =
        [(Quantity::FabricTransmitted, card.join(TRANSMITTED)), (Quantity::FabricReceived, card.join(RECEIVED))];
    loop {
        sampler.wait()?;
        let mut measures = Measures::default();
        for (quantity, path) in &counters {
            measures.count(*quantity, Aspect::Only, Some(sysfs::number(path)?), 1.0);
        }
        sampler.post(&[(id.clone(), measures)]);
    }
}
