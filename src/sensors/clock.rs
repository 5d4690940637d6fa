//! What is known about the node's clock. An offset is given only if something measured one.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use super::chrony;
use super::measure::{Aspect, DeviceId, Measures, Quantity, Value};
use super::retry::Slow;
use super::sampler::{Ended, Launcher, Sampler};

const SENSOR: &str = "clock";

/// Where chronyd listens, and the folder that shows it has been started on this node.
const CHRONY: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 323);
const CHRONY_RUN_FOLDER: &str = "/run/chrony";

/// The kernel stops raising its error bound at this many seconds, which means that it has none.
const UNBOUNDED_SECONDS: f64 = 16.0;

/// Seconds. A positive offset is a clock that is ahead of its source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    pub offset: f64,
    pub error_bound: Option<f64>,
}

#[derive(Debug, PartialEq)]
struct Kernel {
    is_synchronized: bool,
    error_bound: Option<f64>,
    offset: Option<f64>,
}

pub fn start(launcher: &Launcher) {
    let address = launcher.settings.chrony;
    launcher.sample(DeviceId::whole(SENSOR), move |sampler| sample(sampler, address));
}

fn sample(sampler: &mut Sampler, address: Option<SocketAddr>) -> Ended {
    let id = Arc::new(DeviceId::whole(SENSOR));
    let mut slow = Slow::every(1);
    loop {
        let now = sampler.wait()?;
        let measures = slow.get(now, |measures| {
            let address = address.or_else(|| Path::new(CHRONY_RUN_FOLDER).exists().then(|| CHRONY.into()));
            weigh(address.and_then(chrony::observe), ask_kernel(), measures);
        });
        sampler.post(&[(id.clone(), measures.clone())]);
    }
}

fn weigh(chrony: Option<Observation>, kernel: Option<Kernel>, measures: &mut Measures) {
    let kernel_bound = kernel.as_ref().and_then(|kernel| kernel.error_bound);
    let by_kernel = || Some(("kernel", Observation { offset: kernel.as_ref()?.offset?, error_bound: kernel_bound }));
    let observed = chrony.map(|observation| ("chrony", observation)).or_else(by_kernel);
    let state = match (observed, &kernel) {
        (Some(_), _) => "observed",
        (None, Some(_)) => "synchronization_flag_only",
        (None, None) => "missing",
    };
    measures.put(Quantity::ClockState, Aspect::Word("state", state), Some(Value::Level(1.0)));
    if let Some((source, observation)) = observed {
        measures.put(Quantity::ClockOffset, Aspect::Word("source", source), Some(Value::Level(observation.offset)));
    }
    measures.level(Quantity::ClockErrorBound, observed.and_then(|(_, seen)| seen.error_bound).or(kernel_bound));
    let is_synchronized = observed.map(|_| true).or(kernel.map(|kernel| kernel.is_synchronized));
    measures.level(Quantity::ClockSynchronized, is_synchronized.map(f64::from));
}

fn ask_kernel() -> Option<Kernel> {
    // SAFETY: `timex` is plain integers, and with `modes` zero the call only fills it in.
    let (result, timex) = unsafe {
        let mut timex = std::mem::zeroed::<libc::timex>();
        (libc::adjtimex(&mut timex), timex)
    };
    (result >= 0).then(|| interpret(timex.status, timex.offset as f64, timex.maxerror as f64))
}

fn interpret(status: libc::c_int, offset: f64, max_error_microseconds: f64) -> Kernel {
    let has = |flag| status & flag != 0;
    let error_bound = Some(max_error_microseconds / 1e6).filter(|&bound| bound < UNBOUNDED_SECONDS);
    // Daemons that steer the clock themselves turn the loop off and leave a zero here.
    let is_measured = has(libc::STA_PLL) && !has(libc::STA_UNSYNC) && offset != 0.0;
    Kernel {
        // chrony without `rtcsync` leaves the flag set, but keeps the bound current.
        is_synchronized: !has(libc::STA_UNSYNC) || error_bound.is_some(),
        error_bound,
        offset: is_measured.then(|| -offset / if has(libc::STA_NANO) { 1e9 } else { 1e6 }),
    }
}

#[cfg(test)]
mod tests {
    use libc::{STA_NANO, STA_PLL, STA_UNSYNC};

    use super::*;

    fn evidence(chrony: Option<Observation>, kernel: Option<Kernel>) -> String {
        let mut measures = Measures::default();
        weigh(chrony, kernel, &mut measures);
        let describe = |measure: &super::super::measure::Measure| match (&measure.aspect, measure.value) {
            (Aspect::Word("state", state), _) => state.to_string(),
            (Aspect::Word(_, source), Value::Level(offset)) => format!("{source}={offset}"),
            (_, Value::Level(level)) => format!("{:?}={level}", measure.quantity),
            _ => unreachable!(),
        };
        measures.0.iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_offset_is_given_only_if_it_was_measured() {
        let of = |status, offset, error| evidence(None, Some(interpret(status, offset, error)));
        assert_eq!(of(STA_PLL, 250.0, 1e3), "observed kernel=-0.00025 ClockErrorBound=0.001 ClockSynchronized=1");
        assert_eq!(
            of(STA_PLL | STA_NANO, -2e6, 5e3),
            "observed kernel=0.002 ClockErrorBound=0.005 ClockSynchronized=1"
        );
        assert_eq!(of(STA_PLL, 0.0, 1e3), "synchronization_flag_only ClockErrorBound=0.001 ClockSynchronized=1");
        assert_eq!(of(STA_UNSYNC, 0.0, 1e3), "synchronization_flag_only ClockErrorBound=0.001 ClockSynchronized=1");
        assert_eq!(of(STA_PLL | STA_UNSYNC, 9.0, 16e6), "synchronization_flag_only ClockSynchronized=0");
        assert_eq!(evidence(None, None), "missing");
        let chrony = Observation { offset: 0.5, error_bound: Some(0.75) };
        assert_eq!(evidence(Some(chrony), None), "observed chrony=0.5 ClockErrorBound=0.75 ClockSynchronized=1");
    }
}
