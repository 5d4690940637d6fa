//! NVIDIA GPUs, through NVML loaded at run time.

mod activity;
mod calls;
mod gpu;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use nvml_wrapper::Nvml;
use nvml_wrapper::error::NvmlError;

use super::Settings;
use super::measure::DeviceId;
use super::sampler::{Failure, Launcher};
use gpu::Gpu;

const SENSOR: &str = "nvidia";

/// One NVML for all GPUs. It is shut down when the last of them fails, so that it starts afresh.
struct Driver {
    settings: Arc<Settings>,
    loaded: Mutex<Weak<Nvml>>,
}

impl Driver {
    fn check_wanted(&self) -> Result<(), Failure> {
        if self.settings.is_nvml_released.load(Ordering::Relaxed) { Err(Failure::Released) } else { Ok(()) }
    }

    fn open(&self) -> Result<Arc<Nvml>, Failure> {
        self.check_wanted()?;
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(nvml) = loaded.upgrade() {
            return Ok(nvml);
        }
        let result = match &self.settings.nvml_lib {
            Some(path) => Nvml::builder().lib_path(path.as_os_str()).init(),
            None => Nvml::init(),
        };
        let nvml = Arc::new(result.map_err(|error| match (&error, &self.settings.nvml_lib) {
            // Nodes without a GPU often share their image, and its library, with those that have one.
            (NvmlError::LibloadingError(_) | NvmlError::DriverNotLoaded, None) => Failure::Absent,
            _ => Failure::Broken(format!("cannot start NVML: {:#}", anyhow::Error::new(error))),
        })?);
        *loaded = Arc::downgrade(&nvml);
        Ok(nvml)
    }
}

impl From<NvmlError> for Failure {
    fn from(error: NvmlError) -> Self {
        match error {
            // A GPU that belongs to another job's cgroup.
            NvmlError::NoPermission => Self::Absent,
            error => Self::Broken(error.to_string()),
        }
    }
}

pub fn start(launcher: &Launcher) {
    let driver = Arc::new(Driver { settings: launcher.settings.clone(), loaded: Mutex::default() });
    launcher.search(SENSOR, move |launcher| {
        let nvml = driver.open()?;
        // Each GPU finds out its own identity, since asking can hang.
        for index in 0..nvml.device_count()? {
            let (driver, mut first, mut gpu) = (driver.clone(), Some(nvml.clone()), Gpu::new(index));
            launcher.sample(DeviceId::named(SENSOR, &format!("index-{index}")), move |sampler| {
                gpu.sample(sampler, &driver, &*first.take().map_or_else(|| driver.open(), Ok)?)
            });
        }
        Ok(())
    });
}
