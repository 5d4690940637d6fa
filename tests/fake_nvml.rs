//! A made-up `libnvidia-ml.so` for tests and benchmarks.
//!
//! GPU N exists while the file `$FAKE_NVML/gpuN` does. The file holds `key=value` words, and is read
//! on every call. A value of `none` makes its call unsupported; `lost=1` and `hang=1` affect all calls.
//! What the library wants a test to know, it appends to `$FAKE_NVML/journal`.

#![allow(non_snake_case, clippy::missing_safety_doc, unsafe_op_in_unsafe_fn)]

use std::ffi::{c_char, c_int, c_uint};
use std::io::Write;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use nvml_wrapper_sys::bindings::*;

type Status = nvmlReturn_t;
const SUCCESS: Status = 0;
const NOT_SUPPORTED: Status = 3;
const TIMEOUT: Status = 10;
const GPU_IS_LOST: Status = 15;
const MISMATCH: Status = 18;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("FAKE_NVML").unwrap()).join(name)
}

fn note(line: &str) {
    // A test may have used up the file handles.
    let journal = std::fs::File::options().create(true).append(true).open(path("journal"));
    let _ = journal.and_then(|mut journal| journal.write_all(format!("{line}\n").as_bytes()));
}

struct Gpu {
    index: usize,
    words: String,
}

impl Gpu {
    fn value<T: FromStr>(&self, key: &str, default: T) -> Result<T, Status> {
        let stated = self.words.split_whitespace().rev().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        stated.map_or(Ok(default), |text| text.parse().map_err(|_| NOT_SUPPORTED))
    }
}

fn call(device: nvmlDevice_t, answer: impl FnOnce(&Gpu) -> Result<(), Status>) -> Status {
    let index = device as usize - 1;
    loop {
        let Ok(words) = std::fs::read_to_string(path(&format!("gpu{index}"))) else { return GPU_IS_LOST };
        let gpu = Gpu { index, words };
        if gpu.value("hang", 0) == Ok(1) {
            std::thread::sleep(Duration::from_millis(20));
        } else if gpu.value("lost", 0) == Ok(1) {
            note("call to a lost GPU");
            return GPU_IS_LOST;
        } else {
            return answer(&gpu).err().unwrap_or(SUCCESS);
        }
    }
}

unsafe fn give<T: FromStr>(device: nvmlDevice_t, out: *mut T, key: &str, default: T) -> Status {
    call(device, |gpu| gpu.value(key, default).map(|value| out.write(value)))
}

unsafe fn copy_text(text: &str, out: *mut c_char) {
    out.copy_from(text.as_ptr().cast(), text.len());
    out.add(text.len()).write(0);
}

struct Sample(Option<(nvmlDevice_t, Instant)>);

/// The GPU, and how many of its `xid=` words have been delivered.
struct Events(nvmlDevice_t, usize);

macro_rules! export {
    ($(fn $name:ident($($argument:tt: $kind:ty),*) $body:block)+) => {
        $(#[unsafe(no_mangle)] pub unsafe extern "C" fn $name($($argument: $kind),*) -> Status $body)+
    };
}

export! {
    fn nvmlInit_v2() {
        note("init");
        if path("mismatch").exists() { MISMATCH } else { SUCCESS }
    }
    fn nvmlShutdown() {
        note("shutdown");
        SUCCESS
    }
    fn nvmlDeviceGetCount_v2(count: *mut c_uint) {
        *count = (0..).take_while(|index| path(&format!("gpu{index}")).exists()).count() as c_uint;
        SUCCESS
    }
    fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, device: *mut nvmlDevice_t) {
        *device = (index as usize + 1) as nvmlDevice_t;
        call(*device, |_| Ok(()))
    }
    fn nvmlDeviceGetUUID(device: nvmlDevice_t, out: *mut c_char, _: c_uint) {
        call(device, |gpu| gpu.value("uuid", format!("GPU-{}", gpu.index)).map(|uuid| copy_text(&uuid, out)))
    }
    fn nvmlDeviceGetName(device: nvmlDevice_t, out: *mut c_char, _: c_uint) {
        call(device, |gpu| gpu.value("name", "Made-up GPU".to_owned()).map(|name| copy_text(&name, out)))
    }
    fn nvmlDeviceGetPowerUsage(device: nvmlDevice_t, out: *mut c_uint) { give(device, out, "mean_mw", 111_000) }
    fn nvmlDeviceGetEnforcedPowerLimit(device: nvmlDevice_t, out: *mut c_uint) { give(device, out, "limit_mw", 700_000) }
    fn nvmlDeviceGetTotalEnergyConsumption(device: nvmlDevice_t, out: *mut u64) { give(device, out, "energy_mj", 5_000_000) }
    fn nvmlDeviceGetTemperature(device: nvmlDevice_t, _: c_uint, out: *mut c_uint) { give(device, out, "celsius", 61) }
    fn nvmlDeviceGetCurrentClocksThrottleReasons(device: nvmlDevice_t, out: *mut u64) { give(device, out, "throttle", 0) }
    fn nvmlDeviceGetClockInfo(device: nvmlDevice_t, clock: c_uint, out: *mut c_uint) {
        give(device, out, "mhz", [0, 1980, 2619, 0][clock as usize])
    }
    fn nvmlDeviceGetTotalEccErrors(device: nvmlDevice_t, kind: c_uint, _: c_uint, out: *mut u64) {
        give(device, out, ["corrected", "uncorrected"][kind as usize], 0)
    }
    fn nvmlDeviceGetUtilizationRates(device: nvmlDevice_t, out: *mut nvmlUtilization_t) {
        give(device, &raw mut (*out).gpu, "utilization", 100)
    }
    fn nvmlDeviceGetMemoryInfo_v2(device: nvmlDevice_t, out: *mut nvmlMemory_v2_t) {
        (*out).total = 80 << 30;
        give(device, &raw mut (*out).used, "memory", 1 << 30)
    }
    fn nvmlDeviceGetFieldValues(device: nvmlDevice_t, count: c_int, fields: *mut nvmlFieldValue_t) {
        call(device, |gpu| {
            for field in std::slice::from_raw_parts_mut(fields, count as usize) {
                let value = match (field.fieldId, field.scopeId) {
                    (186, 0) => gpu.value("mw", 300_000),
                    (138, u32::MAX) => gpu.value("nvlink_tx_kib", 12),
                    (139, u32::MAX) => gpu.value("nvlink_rx_kib", 24),
                    (138 | 139, _) => Ok(1),
                    _ => Err(NOT_SUPPORTED),
                };
                field.valueType = nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
                (field.nvmlReturn, field.value.ullVal) = (value.err().unwrap_or(SUCCESS), value.unwrap_or(0));
            }
            Ok(())
        })
    }
    fn nvmlGpmQueryDeviceSupport(device: nvmlDevice_t, out: *mut nvmlGpmSupport_t) {
        give(device, &raw mut (*out).isSupportedDevice, "gpm", 0)
    }
    fn nvmlGpmSampleAlloc(sample: *mut nvmlGpmSample_t) {
        *sample = Box::into_raw(Box::new(Sample(None))).cast();
        SUCCESS
    }
    fn nvmlGpmSampleFree(sample: nvmlGpmSample_t) {
        drop(Box::from_raw(sample.cast::<Sample>()));
        SUCCESS
    }
    fn nvmlGpmSampleGet(device: nvmlDevice_t, sample: nvmlGpmSample_t) {
        call(device, |gpu| gpu.value("gpm_sample", 0).map(|_| *sample.cast() = Sample(Some((device, Instant::now())))))
    }
    fn nvmlGpmMetricsGet(request: *mut nvmlGpmMetricsGet_t) {
        let request = &mut *request;
        let [(device, earlier), (_, later)] = [request.sample1, request.sample2].map(|it| (*it.cast::<Sample>()).0.unwrap());
        if later - earlier <= Duration::from_millis(100) {
            note("GPM samples too close");
        }
        call(device, |gpu| {
            for metric in &mut request.metrics[..request.numMetrics as usize] {
                let value = match metric.metricId {
                    2 => gpu.value("sm", 40.0),
                    5 => gpu.value("tensor", 10.0),
                    20 => gpu.value("pcie_tx", 1.0),
                    21 => gpu.value("pcie_rx", 2.0),
                    60 => gpu.value("nvlink_rx", 400.0),
                    61 => gpu.value("nvlink_tx", 300.0),
                    _ => Err(NOT_SUPPORTED),
                };
                (metric.nvmlReturn, metric.value) = (value.err().unwrap_or(SUCCESS), value.unwrap_or(77.0));
            }
            Ok(())
        })
    }
    fn nvmlEventSetCreate(set: *mut nvmlEventSet_t) {
        *set = Box::into_raw(Box::new(Events(std::ptr::null_mut(), 0))).cast();
        SUCCESS
    }
    fn nvmlEventSetFree(set: nvmlEventSet_t) {
        drop(Box::from_raw(set.cast::<Events>()));
        SUCCESS
    }
    fn nvmlDeviceRegisterEvents(device: nvmlDevice_t, _: u64, set: nvmlEventSet_t) {
        *set.cast() = Events(device, 0);
        SUCCESS
    }
    fn nvmlEventSetWait_v2(set: nvmlEventSet_t, event: *mut nvmlEventData_t, _: c_uint) {
        let Events(device, delivered) = &mut *set.cast::<Events>();
        call(*device, |gpu| {
            let code = gpu.words.split_whitespace().filter_map(|word| word.strip_prefix("xid=")).nth(*delivered).ok_or(TIMEOUT)?;
            ((*event).device, (*event).eventType, (*event).eventData) = (*device, 8, code.parse().unwrap());
            *delivered += 1;
            Ok(())
        })
    }
}
