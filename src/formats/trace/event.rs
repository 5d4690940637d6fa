//! One event of a trace, and what it means for the timeline. Times are microseconds, whatever the trace says.

use std::borrow::Cow;

use serde::Deserialize;

use super::breakdown::{Timeline, Work};

#[derive(Deserialize)]
pub struct Event<'a> {
    #[serde(borrow, default)]
    ph: Cow<'a, str>,
    #[serde(borrow, default)]
    cat: Cow<'a, str>,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    ts: Option<f64>,
    dur: Option<f64>,
    args: Option<Arguments>,
}

#[derive(Deserialize)]
struct Arguments {
    correlation: Option<u64>,
}

/// Parts of the names of kernels that communicate, although neither NCCL nor HCCL is in them.
const OTHER_COLLECTIVES: [&str; 6] =
    ["multimem_all_", "one_shot_all_reduce", "two_shot_all_reduce", "cross_device_reduce", "deep_ep::", "nvshmem"];

fn is_communication(kernel: &str) -> bool {
    static NAMES: std::sync::LazyLock<aho_corasick::AhoCorasick> = std::sync::LazyLock::new(|| {
        let names = ["nccl", "rccl", "hccl", "msccl"].iter().chain(&OTHER_COLLECTIVES);
        aho_corasick::AhoCorasick::new(names).expect("the names are few and short")
    });
    NAMES.is_match(kernel)
}

/// Epoch microseconds leave no room in a float for their fraction once they are multiplied.
fn nanoseconds(microseconds: f64) -> i64 {
    (microseconds as i64).saturating_mul(1000).saturating_add((microseconds.fract() * 1e3).round() as i64)
}

impl Event<'_> {
    /// Returns whether the event is of use.
    pub fn add_to(&self, timeline: &mut Timeline) -> bool {
        let (Some(start), Some(duration @ 0.0..), "X") = (self.ts, self.dur, &*self.ph) else { return false };
        let (start, duration) = (nanoseconds(start), nanoseconds(duration));
        let correlation = self.args.as_ref().and_then(|args| args.correlation).map(|id| id as u32);
        let work = match &*self.cat {
            "kernel" | "Kernel" if is_communication(&self.name) => Work::Communication,
            "kernel" | "Kernel" => Work::Compute,
            "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Work::Copy,
            "cuda_runtime" | "cuda_driver" | "Runtime" => {
                return correlation.map(|correlation| timeline.add_launch(start, correlation)).is_some();
            }
            // It repeats the step's name, around the kernels.
            "gpu_user_annotation" => return false,
            _ => {
                let number = self.name.strip_prefix("ProfilerStep#").and_then(|number| number.parse().ok());
                return number.map(|number| timeline.add_step(number, start, duration)).is_some();
            }
        };
        timeline.add_work(work, start, duration, correlation);
        true
    }
}
