//! NVML calls that a GPU may not support, each backing off on its own.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use nvml_wrapper::Device;
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};
use nvml_wrapper::struct_wrappers::device::FieldValueSample;
use nvml_wrapper_sys::bindings::nvmlFieldValue_t;
use tracing::warn;

use crate::sensors::measure::DeviceId;
use crate::sensors::retry::Retry;

pub struct Calls {
    pub now: Instant,
    gpu: Arc<DeviceId>,
    /// With whether the call's last attempt succeeded.
    retries: HashMap<&'static str, (Retry, bool)>,
    /// An error that concerns the whole GPU. No call is made after it.
    pub fatal: Option<NvmlError>,
}

impl Calls {
    pub fn new(gpu: Arc<DeviceId>) -> Self {
        Self { now: Instant::now(), gpu, retries: HashMap::default(), fatal: None }
    }

    pub fn make<T>(&mut self, name: &'static str, call: impl FnOnce() -> Result<T, NvmlError>) -> Option<T> {
        use NvmlError::{DriverNotLoaded, GpuLost, LibRmVersionMismatch, ResetRequired, Uninitialized};
        if self.fatal.is_some() {
            return None;
        }
        let (retry, works) = self.retries.entry(name).or_default();
        let result = retry.attempt(self.now, call)?;
        let worked = std::mem::replace(works, result.is_ok());
        match result {
            Ok(value) => return Some(value),
            Err(error @ (GpuLost | ResetRequired | Uninitialized | DriverNotLoaded | LibRmVersionMismatch)) => {
                self.fatal = Some(error);
            }
            Err(error) if worked => warn!("{}: the call for {name} has stopped answering: {error}", self.gpu),
            Err(_) => {}
        }
        None
    }
}

/// A field's value. The wrapper's own call cannot set the scope, which picks the NVLink.
pub fn field(device: &Device<'_>, id: u32, scope: u32) -> Result<u64, NvmlError> {
    let call = nvml_sym(device.nvml().lib().nvmlDeviceGetFieldValues.as_ref())?;
    // SAFETY: the request is plain numbers, there is one of it as stated, and the handle is the live device's.
    let answer = unsafe {
        let mut request = nvmlFieldValue_t { fieldId: id, scopeId: scope, ..std::mem::zeroed() };
        nvml_try(call(device.handle(), 1, &mut request))?;
        request
    };
    match FieldValueSample::try_from(answer)?.value? {
        // All ones stands for "not available".
        SampleValue::U32(value) if value != u32::MAX => Ok(value.into()),
        SampleValue::U64(value) if value != u64::MAX => Ok(value),
        SampleValue::I64(value) if value >= 0 => Ok(value as u64),
        SampleValue::F64(value) if value >= 0.0 => Ok(value as u64),
        _ => Err(NvmlError::NoData),
    }
}
