//! The live side of `serve`: this node's sensors and windows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tracing::info;

use super::args::Sensors;
use crate::metrics::{Sample, sensor_samples, window_samples};
use crate::record::Text;
use crate::sensors::{self, Board, Settings};
use crate::windows::{Recorder, check_name};

#[derive(Clone)]
pub struct Node {
    name: Text,
    board: Arc<Board>,
    recorder: Option<Arc<Recorder>>,
    is_nvml_released: Arc<AtomicBool>,
}

pub fn node_name(args: &Sensors) -> Text {
    args.node.clone().unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into()).into()
}

impl Node {
    /// Nothing under `--no-sensors`.
    pub fn start(args: Sensors) -> Result<Option<Self>> {
        let name = node_name(&args);
        let Sensors { no_sensors, node: _, windows, procfs, sysfs, nvml_lib, chrony } = args;
        if no_sensors {
            return Ok(None);
        }
        check_name(&name).context("give --node another name")?;
        for (flag, path, usual) in [("--procfs", &procfs, "/proc"), ("--sysfs", &sysfs, "/sys")] {
            ensure!(path.as_os_str() == usual || path.is_dir(), "{flag} {} is not a folder", path.display());
        }
        let is_nvml_released = Arc::<AtomicBool>::default();
        let settings = Settings { procfs, sysfs, nvml_lib, chrony, is_nvml_released: is_nvml_released.clone() };
        let board = sensors::start(settings);
        let recorder = windows.map(|folder| Recorder::start(folder, name.clone(), board.clone())).transpose()?;
        Ok(Some(Self { name, board, recorder, is_nvml_released }))
    }

    pub fn await_first_samples(&self) {
        self.board.await_first_samples();
    }

    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = sensor_samples(&self.name, self.board.view(Instant::now()));
        samples.extend(self.recorder.iter().flat_map(|recorder| window_samples(&self.name, &recorder.status())));
        samples
    }

    pub fn release_nvml(&self, is_released: bool) {
        self.is_nvml_released.store(is_released, Ordering::Relaxed);
        info!("{}", if is_released { "releasing NVML until SIGUSR2" } else { "resuming NVML" });
    }

    pub fn stop(&self) {
        self.recorder.as_ref().inspect(|recorder| recorder.stop());
        self.board.stop();
    }
}
