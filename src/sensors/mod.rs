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
mod sysfs;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use board::{Board, DeviceView, Role, Track};
pub use channel::{ChannelView, Sum};
pub use measure::{Aspect, DeviceId, Quantity};

use sampler::Launcher;

pub const PERIOD: Duration = Duration::from_millis(100);

const SENSORS: &[fn(&Launcher)] =
    &[nvidia::start, amd::start, rdma::start, ethernet::start, disks::start, host::start, clock::start];

pub struct Settings {
    pub procfs: PathBuf,
    pub sysfs: PathBuf,
    pub nvml_lib: Option<PathBuf>,
    pub chrony: Option<SocketAddr>,
}

/// Returns at once; devices appear on the board as they are found.
pub fn start(settings: Settings) -> Arc<Board> {
    let launcher = Launcher { board: Arc::default(), settings: Arc::new(settings) };
    SENSORS.iter().for_each(|start| start(&launcher));
    launcher.board
}
