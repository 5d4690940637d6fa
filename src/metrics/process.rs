//! The exporter's own build and resource use.

use procfs::process::Process;
use procfs::{ProcResult, WithCurrentSystemInfo};
use rustix::process::{Resource, getrlimit};

use super::{Metric, Sample};

/// What `/proc` does not tell is left out.
pub fn process_samples() -> Vec<Sample> {
    let mut samples = vec![Sample::new(Metric::BuildInfo, 1.0).with("version", env!("CARGO_PKG_VERSION"))];
    samples.push(Sample::new(Metric::Heartbeat, jiff::Timestamp::now().as_second() as f64));
    samples.extend(getrlimit(Resource::Nofile).current.map(|limit| Sample::new(Metric::ProcessMaxFiles, limit as f64)));
    samples.extend(from_proc().into_iter().flatten().map(|(metric, value)| Sample::new(metric, value)));
    samples
}

fn from_proc() -> ProcResult<[(Metric, f64); 6]> {
    let process = Process::myself()?;
    let stat = process.stat()?;
    let seconds = |ticks: u64| ticks as f64 / procfs::ticks_per_second() as f64;
    Ok([
        (Metric::ProcessCpu, seconds(stat.utime + stat.stime)),
        (Metric::ProcessResidentMemory, stat.rss_bytes().get() as f64),
        (Metric::ProcessVirtualMemory, stat.vsize as f64),
        (Metric::ProcessOpenFiles, process.fd_count()? as f64),
        (Metric::ProcessThreads, stat.num_threads as f64),
        (Metric::ProcessStartTime, procfs::boot_time_secs()? as f64 + seconds(stat.starttime)),
    ])
}
