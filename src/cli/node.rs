//! The live side of `serve`: this node's sensors and windows.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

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
        let board = sensors::start(Settings { procfs, sysfs, nvml_lib, chrony });
        let recorder = windows.map(|folder| Recorder::start(folder, name.clone(), board.clone())).transpose()?;
        Ok(Some(Self { name, board, recorder }))
    }

    pub fn await_first_samples(&self) {
        self.board.await_first_samples();
    }

    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = sensor_samples(&self.name, self.board.view(Instant::now()));
        samples.extend(self.recorder.iter().flat_map(|recorder| window_samples(&self.name, &recorder.status())));
        samples
    }

    pub fn stop(&self) {
        self.recorder.as_ref().inspect(|recorder| recorder.stop());
        self.board.stop();
    }
}
