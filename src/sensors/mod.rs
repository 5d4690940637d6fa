//! Devices to samples. Each device is read on a thread of its own, never on the scrape path.

mod amd;
mod board;
mod channel;
mod chrony;
mod clock;
mod disks;
mod ethernet;
mod host;
mod measure;
mod nvidia;
mod rdma;
mod retry;
mod sampler;
mod slingshot;
mod sysfs;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use board::{Board, DeviceView, Role, Track};
pub use channel::{ChannelView, Sum};
pub use measure::{Aspect, DeviceId, Quantity};

use sampler::Launcher;

/// The steps from the kernel's and chronyd's bytes to measures, which the fuzzer calls without a device.
pub mod readers {
    pub use super::chrony::read_tracking;
    pub use super::disks::{disk_measures, disk_rows};
    pub use super::ethernet::{interface_measures, interface_rows};
    pub use super::host::{Cpu, memory_measures};
    pub use super::measure::Value;
    pub use super::sysfs::attribute_number;
}

pub const PERIOD: Duration = Duration::from_millis(100);

const SENSORS: &[fn(&Launcher)] = &[
    nvidia::start,
    amd::start,
    rdma::start,
    slingshot::start,
    ethernet::start,
    disks::start,
    host::start,
    clock::start,
];

pub struct Settings {
    pub procfs: PathBuf,
    pub sysfs: PathBuf,
    pub nvml_lib: Option<PathBuf>,
    pub chrony: Option<SocketAddr>,
    /// While it is set, NVML is closed: an open client blocks a GPU's reset and the driver's unloading.
    pub is_nvml_released: Arc<AtomicBool>,
}

/// Returns at once; devices appear on the board as they are found.
pub fn start(settings: Settings) -> Arc<Board> {
    let launcher = Launcher { board: Arc::default(), settings: Arc::new(settings) };
    SENSORS.iter().for_each(|start| start(&launcher));
    launcher.board
}
