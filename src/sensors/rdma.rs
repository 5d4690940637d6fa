//! InfiniBand, RoCE and EFA ports, from `/sys/class/infiniband`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::warn;

use super::measure::{Aspect, DeviceId, Measures, Quantity};
use super::retry::Slow;
use super::sampler::{Ended, Failure, Launcher, Sampler};
use super::sysfs::{self, Attribute};

const SENSOR: &str = "rdma";

/// Files that add up to the bytes sent and received, and the bytes in one count.
struct Source {
    transmitted: &'static [&'static str],
    received: &'static [&'static str],
    unit: f64,
}

/// They describe the same traffic, so only the first that a port has is read.
/// The standard counters are in words of four bytes, at any link width.
const SOURCES: [Source; 5] = [
    // Where these exist, the ones in `counters` have only 32 bits.
    Source {
        transmitted: &["counters_ext/port_xmit_data_64"],
        received: &["counters_ext/port_rcv_data_64"],
        unit: 4.0,
    },
    Source { transmitted: &["counters/port_xmit_data"], received: &["counters/port_rcv_data"], unit: 4.0 },
    Source { transmitted: &["hw_counters/tx_bytes"], received: &["hw_counters/rx_bytes"], unit: 1.0 },
    Source {
        transmitted: &["hw_counters/tx_rdma_ucast_bytes", "hw_counters/tx_rdma_mcast_bytes"],
        received: &["hw_counters/rx_rdma_ucast_bytes", "hw_counters/rx_rdma_mcast_bytes"],
        unit: 1.0,
    },
    Source { transmitted: &["../../hw_counters/tx_bytes"], received: &["../../hw_counters/rx_bytes"], unit: 1.0 },
];

/// Each kind with the files that may hold it.
const EVENTS: [(Quantity, &str, &[&str]); 17] = [
    (Quantity::FabricErrors, "receive_errors", &["counters/port_rcv_errors"]),
    (
        Quantity::FabricErrors,
        "receive_drops",
        &["hw_counters/out_of_buffer", "hw_counters/rx_drops", "../../hw_counters/rx_drops"],
    ),
    (Quantity::FabricErrors, "transmit_drops", &["counters/port_xmit_discards"]),
    (Quantity::FabricErrors, "symbol_errors", &["counters/symbol_error"]),
    (Quantity::FabricErrors, "link_downed", &["counters/link_downed"]),
    (Quantity::FabricErrors, "link_recoveries", &["counters/link_error_recovery"]),
    (Quantity::FabricErrors, "link_integrity", &["counters/local_link_integrity_errors"]),
    (Quantity::FabricErrors, "buffer_overruns", &["counters/excessive_buffer_overrun_errors"]),
    (Quantity::FabricErrors, "out_of_sequence", &["hw_counters/out_of_sequence"]),
    (Quantity::FabricErrors, "sequence_naks", &["hw_counters/packet_seq_err"]),
    (Quantity::FabricErrors, "timeouts", &["hw_counters/local_ack_timeout_err", "hw_counters/retrans_timeout_events"]),
    (Quantity::FabricErrors, "rdma_read_errors", &["hw_counters/rdma_read_wr_err"]),
    (Quantity::FabricErrors, "rdma_write_errors", &["hw_counters/rdma_write_wr_err"]),
    (Quantity::FabricCongestion, "transmit_wait", &["counters/port_xmit_wait"]),
    (Quantity::FabricCongestion, "ecn_marked", &["hw_counters/np_ecn_marked_roce_packets"]),
    (Quantity::FabricCongestion, "cnp_sent", &["hw_counters/np_cnp_sent"]),
    (Quantity::FabricCongestion, "cnp_handled", &["hw_counters/rp_cnp_handled"]),
];

pub fn start(launcher: &Launcher) {
    launcher.search(SENSOR, |launcher| {
        let class = launcher.settings.sysfs.join("class/infiniband");
        for name in sysfs::names(&class).into_iter().filter(|name| !is_software(&class.join(name))) {
            let ports = class.join(&name).join("ports");
            for (position, port) in sysfs::names(&ports).into_iter().enumerate() {
                let (id, folder) =
                    (DeviceId { port: Some(port.as_str().into()), ..DeviceId::named(SENSOR, &name) }, ports.join(port));
                // Counters of the whole device go with its first port alone.
                let sources = &SOURCES[..SOURCES.len() - position.min(1)];
                // Kept through failures: another source's count is in another unit, and would make a jump.
                let mut chosen = None;
                launcher.sample(id.clone(), move |sampler| {
                    let source = chosen.map_or_else(|| choose(&folder, sources), Ok)?;
                    sample(sampler, &id, &folder, chosen.insert(source))
                });
            }
        }
        Ok(())
    });
}

/// Soft-RoCE and Soft-iWARP send through an Ethernet interface, which counts their bytes.
fn is_software(device: &Path) -> bool {
    device.join("parent").exists()
        || sysfs::text(&device.join("node_desc"))
            .is_some_and(|text| text == "rxe" || text.starts_with("Software iWARP"))
}

fn sample(sampler: &mut Sampler, id: &DeviceId, port: &Path, source: &Source) -> Ended {
    let link = match sysfs::text(&port.join("link_layer")).as_deref() {
        Some("InfiniBand") => "infiniband",
        Some("Ethernet") => "roce",
        _ if source.unit == 1.0 => "efa",
        _ => "infiniband",
    };
    let id = Arc::new(DeviceId { link: Some(link), ..id.clone() });
    let find = |files: &[&str]| files.iter().map(|file| port.join(file)).find(|path| path.exists());
    let event = |(quantity, kind, files): (_, _, &[&str])| Some((quantity, kind, Attribute::new(find(files)?)));
    let mut events: Vec<_> = EVENTS.into_iter().filter_map(event).collect();
    let paths = |files: &[&str]| files.iter().map(|file| port.join(file)).collect::<Vec<_>>();
    let (transmitted, received) = (paths(source.transmitted), paths(source.received));
    // Each of these files is a query to the device.
    let mut slow = Slow::every(5);
    let mut has_saturated = false;
    loop {
        let now = sampler.wait()?;
        let mut measures = Measures::default();
        let (sent, got) = (sum(&transmitted)?, sum(&received)?);
        if sent.and(got).is_none() && !std::mem::replace(&mut has_saturated, true) {
            warn!("{id}: a byte counter has stopped at its limit of 32 bits, and is left out until it is reset");
        }
        measures.count(Quantity::FabricTransmitted, Aspect::Only, sent, source.unit);
        measures.count(Quantity::FabricReceived, Aspect::Only, got, source.unit);
        measures.add(slow.get(now, |measures| {
            for (quantity, kind, attribute) in &mut events {
                measures.count(*quantity, Aspect::Word("kind", kind), attribute.read(now), 1.0);
            }
        }));
        sampler.post(&[(id.clone(), measures)]);
    }
}

fn choose<'a>(port: &Path, sources: &'a [Source]) -> Result<&'a Source, Failure> {
    for source in sources {
        match sysfs::number(&port.join(source.transmitted[0])).map_err(Failure::from) {
            Ok(_) => return Ok(source),
            Err(Failure::Absent) => {}
            // Going on to the next would make the counter jump.
            Err(failure) => return Err(failure),
        }
    }
    Err(Failure::Absent)
}

/// Nothing for a 32-bit counter that has stopped at its maximum, as InfiniBand's do.
fn sum(paths: &[PathBuf]) -> io::Result<Option<u64>> {
    let sum = paths.iter().try_fold(0u64, |sum, path| sysfs::number(path).map(|count| sum.wrapping_add(count)))?;
    Ok((sum != u64::from(u32::MAX)).then_some(sum))
}
