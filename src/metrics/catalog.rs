//! Every metric, declared once. `docs/metrics.md` is generated from this.

use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gauge,
    Counter,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gauge => "gauge",
            Self::Counter => "counter",
        }
    }
}

pub struct Declaration {
    pub section: &'static str,
    pub name: &'static str,
    pub kind: Kind,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

/// The gauges that the config declares. They are set once, before any file is read.
static USER_GAUGES: OnceLock<Vec<Declaration>> = OnceLock::new();

pub const MAX_USER_GAUGES: usize = 100;

pub fn declare_user_gauges(gauges: Vec<Declaration>) {
    let _ = USER_GAUGES.set(gauges);
}

fn user_gauges() -> &'static [Declaration] {
    USER_GAUGES.get().map_or(&[], Vec::as_slice)
}

/// The labels with more at their end.
macro_rules! and {
    ($labels:ident, $($extra:literal),+) => {{
        let mut all = [""; $labels.len() + [$($extra),+].len()];
        let (start, end) = all.split_at_mut($labels.len());
        start.copy_from_slice(&$labels);
        end.copy_from_slice(&[$($extra),+]);
        all
    }};
}

macro_rules! catalog {
    ($($section:literal { $($metric:ident: $kind:ident $name:literal $labels:expr, $help:literal;)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Metric {
            $($($metric,)+)+
            /// By its position in the config.
            User(u8),
        }

        enum Position { $($($metric,)+)+ }

        impl Metric {
            pub const BUILT_IN: &[Self] = &[$($(Self::$metric,)+)+];

            /// The metric's place in a scrape.
            pub fn position(self) -> usize {
                match self {
                    $($(Self::$metric => Position::$metric as usize,)+)+
                    Self::User(gauge) => Self::BUILT_IN.len() + usize::from(gauge),
                }
            }

            pub fn declaration(self) -> &'static Declaration {
                const DECLARATIONS: &[Declaration] = &[$($(
                    Declaration { section: $section, name: $name, kind: Kind::$kind, labels: &$labels, help: $help },
                )+)+];
                DECLARATIONS.get(self.position()).unwrap_or_else(|| &user_gauges()[self.position() - DECLARATIONS.len()])
            }
        }
    };
}

impl Metric {
    /// In the order of a scrape.
    pub fn all() -> Vec<Self> {
        Self::BUILT_IN.iter().copied().chain((0..user_gauges().len() as u8).map(Self::User)).collect()
    }
}

const RANK: [&str; 4] = ["experiment", "file", "config", "rank"];
const TIMER: [&str; 4] = ["experiment", "file", "rank", "timer"];
const TRAINING: [&str; 3] = ["experiment", "file", "rank"];
const WINDOW: [&str; 6] = ["experiment", "file", "window", "node", "rank", "gpu"];
const CURVE: [&str; 14] = [
    "experiment",
    "file",
    "tool",
    "collective",
    "ranks",
    "nodes",
    "datatype",
    "op",
    "placement",
    "off_cache",
    "mode",
    "groups",
    "buffer",
    "gpu_model",
];
const POINT: [&str; 15] = and!(CURVE, "size_bytes");
const RUN: [&str; 5] = ["experiment", "file", "tool", "collective", "ranks"];
const FINDING: [&str; 20] = and!(CURVE, "config", "rank", "window", "node", "gpu", "kind");

const DEVICE: [&str; 2] = ["node", "device"];
const PORT: [&str; 4] = ["node", "device", "port", "link"];
const SENSOR: [&str; 5] = ["node", "sensor", "device", "port", "link"];

catalog! {
    "Ranks and layouts" {
        RankStep: Gauge "rankwatch_rank_step_seconds" RANK,
            "Duration of the rank's profiled step, pipeline bubble included.";
        RankPhase: Gauge "rankwatch_rank_phase_seconds" and!(RANK, "phase"),
            "Part of the step spent in compute, exposed_communication or idle. The three add up to the step.";
        RankOverlap: Gauge "rankwatch_rank_overlap_seconds" RANK,
            "Communication that ran during compute, and so is counted in that phase.";
        RankBubble: Gauge "rankwatch_rank_bubble_seconds" RANK,
            "Part of the step spent waiting to receive from another pipeline stage.";
        RankMemoryPeak: Gauge "rankwatch_rank_memory_peak_bytes" and!(RANK, "kind"),
            "Most device memory that the rank held. The kind is allocated or reserved.";
        RankModuleMemoryPeak: Gauge "rankwatch_rank_module_memory_peak_bytes" and!(TRAINING, "module"),
            "Most device memory that a module of the Ascend software, or the whole process, had reserved.";
        RankStage: Gauge "rankwatch_rank_pipeline_stage" RANK,
            "The rank's pipeline stage, from 0, where a file states it.";
        RankTimer: Gauge "rankwatch_rank_timer_seconds" and!(TIMER, "stat"),
            "A named timer over its steps: min, avg, max, or last. Without a rank, Megatron's latest min and max across ranks.";
        RankTimerSamples: Gauge "rankwatch_rank_timer_samples" TIMER,
            "Steps for which the timer has a value.";
        RankTimerSlowestStep: Gauge "rankwatch_rank_timer_slowest_step" TIMER,
            "Number of the step in which the timer was highest; the first of them in a tie.";
        RankTransfer: Gauge "rankwatch_rank_transfer_bytes" ["experiment", "file", "rank", "transfer"],
            "Data moved under this name, summed over the steps.";
        ConfigInfo: Gauge "rankwatch_config_info" ["experiment", "config", "dp", "tp", "pp", "cp", "ep", "recompute"],
            "Always 1. The labels are the parts of the layout that its name states.";
        ConfigStep: Gauge "rankwatch_config_step_seconds" ["experiment", "config"],
            "Step time of the layout: as stated, or that of its slowest rank.";
        ConfigMemoryPeak: Gauge "rankwatch_config_memory_peak_bytes" ["experiment", "config"],
            "Highest memory peak among the layout's ranks: allocated, or reserved where only that is known.";
    }
    "Training progress" {
        TrainingIteration: Gauge "rankwatch_training_iteration" TRAINING,
            "Iteration of the latest progress line.";
        TrainingTarget: Gauge "rankwatch_training_target_iterations" TRAINING,
            "Iteration at which the job will end.";
        TrainingStep: Gauge "rankwatch_training_step_seconds" TRAINING,
            "Mean duration of an iteration since the progress line before.";
        TrainingLoss: Gauge "rankwatch_training_loss" TRAINING,
            "Latest loss. Absent on pipeline stages that do not know it.";
        TrainingTokens: Gauge "rankwatch_training_tokens_per_second" TRAINING,
            "Latest throughput of one device.";
        TrainingFlops: Gauge "rankwatch_training_flops_per_second" TRAINING,
            "Latest floating-point rate of one device.";
        TrainingMfu: Gauge "rankwatch_training_mfu_ratio" TRAINING,
            "Latest model FLOPs utilisation.";
    }
    "Telemetry windows" {
        WindowSmActive: Gauge "rankwatch_window_sm_active_ratio" WINDOW,
            "Mean share of time that the GPUs' multiprocessors were active.";
        WindowTensorActive: Gauge "rankwatch_window_tensor_active_ratio" WINDOW,
            "Mean share of time that the GPUs' tensor cores were active.";
        WindowUtilization: Gauge "rankwatch_window_gpu_utilization_ratio" WINDOW,
            "Mean share of time in which any kernel ran. This coarse figure is not multiprocessor activity.";
        WindowUtilizationPeak: Gauge "rankwatch_window_gpu_utilization_peak_ratio" WINDOW,
            "Highest such share of any sample.";
        WindowMemoryPeak: Gauge "rankwatch_window_gpu_memory_used_peak_bytes" WINDOW,
            "Most device memory in use in any sample.";
        WindowMemorySize: Gauge "rankwatch_window_gpu_memory_size_bytes" WINDOW,
            "Device memory installed.";
        WindowPower: Gauge "rankwatch_window_power_watts" WINDOW,
            "Mean GPU power draw.";
        WindowFabric: Gauge "rankwatch_window_fabric_bytes_per_second" WINDOW,
            "Mean fabric traffic.";
        WindowDiskWrite: Gauge "rankwatch_window_disk_write_bytes_per_second" and!(WINDOW, "device"),
            "Mean write rate of the busiest disk.";
        WindowGpuSamples: Gauge "rankwatch_window_gpu_samples" WINDOW,
            "GPU samples taken in the window.";
        WindowSampleRate: Gauge "rankwatch_window_sample_rate_hertz" WINDOW,
            "GPU samples per second of the window.";
        WindowCoverage: Gauge "rankwatch_window_coverage_ratio" WINDOW,
            "Share of the samples expected at 10 Hz, or at an nvidia-smi log's own interval, that were taken.";
        WindowParticipant: Gauge "rankwatch_window_participant" WINDOW,
            "1 if the node took part in the work, 0 if it was idle on purpose.";
        WindowClockState: Gauge "rankwatch_window_clock_state" and!(WINDOW, "state"),
            "1 for the evidence about the node's clock: observed, synchronization_flag_only or missing.";
    }
    "Collectives" {
        CollectiveLatency: Gauge "rankwatch_collective_latency_seconds" and!(POINT, "stat"),
            "Time of one operation: the min, avg or max across ranks of each rank's mean; for Inspector, across operations.";
        CollectiveAlgorithmBandwidth: Gauge "rankwatch_collective_algorithm_bandwidth_bytes_per_second" POINT,
            "All the data of one operation over its average time.";
        CollectiveBusBandwidth: Gauge "rankwatch_collective_bus_bandwidth_bytes_per_second" POINT,
            "Algorithm bandwidth scaled to the load on each link, comparable across rank counts.";
        CollectiveTailLatency: Gauge "rankwatch_collective_tail_latency_seconds" and!(POINT, "percentile"),
            "A percentile, across iterations, of the time of one operation.";
        CollectiveTailBandwidth: Gauge "rankwatch_collective_tail_bandwidth_bytes_per_second" and!(POINT, "percentile"),
            "A percentile, across iterations, of the bandwidth.";
        CollectiveMessageRate: Gauge "rankwatch_collective_messages_per_second" POINT,
            "Message rate, as printed.";
        CollectiveOverlap: Gauge "rankwatch_collective_overlap_ratio" POINT,
            "Share of a non-blocking operation that computation hid.";
        RunState: Gauge "rankwatch_run_state" and!(RUN, "state", "cause"),
            "1 for the state of the latest run: finished, running, or failed by error, wrong_values or silence.";
        RunHost: Gauge "rankwatch_run_host_info" and!(RUN, "node"),
            "Always 1. The latest run used this node.";
    }
    "Findings" {
        Finding: Gauge "rankwatch_finding" FINDING,
            "1 while the finding holds. It has its kind and the labels of its subject.";
        FindingTimestamp: Gauge "rankwatch_finding_timestamp_seconds" FINDING,
            "Unix time of the result that shows the finding, which can be older than the rest of its file.";
        StragglerScore: Gauge "rankwatch_rank_straggler_score" RANK,
            "How much less the rank waits in communication than the median of its stage, as a share of the step.";
        CollectiveSlowdown: Gauge "rankwatch_collective_slowdown_ratio" and!(POINT, "against"),
            "Time over the median of the baseline or of the peers; 1 is no change.";
        TrainingSlowdown: Gauge "rankwatch_training_slowdown_ratio" ["experiment", "file", "config", "against"],
            "Recent step time of a job or layout over its baseline; 1 is no change.";
        PeerRuns: Gauge "rankwatch_peer_runs" ["experiment", "file", "node", "outcome"],
            "Files under {peer} that used the node: tested, and of those slow and failed. The peer shows as *.";
    }
    "Files" {
        ResultTimestamp: Gauge "rankwatch_result_timestamp_seconds" ["experiment", "file"],
            "Unix time at which the newest served result or run was measured, else written.";
        FileRows: Gauge "rankwatch_file_rows" ["path", "format"],
            "Rows or entries accepted from the file.";
        FileRejectedRows: Gauge "rankwatch_file_rejected_rows" ["path", "format", "reason"],
            "Rows left out of the file, by reason. Absent if there are none.";
        FileModified: Gauge "rankwatch_file_modified_timestamp_seconds" ["path", "format"],
            "Unix time of the last write to a served or faulty file.";
        FileProblem: Gauge "rankwatch_file_problem" ["path", "reason"],
            "1 while the file or folder cannot be read, or is refused. The log has the details.";
        FileClashingSeries: Gauge "rankwatch_file_clashing_series" ["path"],
            "Series of this file that a newer file also claims, and is served for. The log names both.";
        Files: Gauge "rankwatch_files" ["state"],
            "Files found, by what became of them.";
    }
    "GPUs" {
        GpuInfo: Gauge "rankwatch_gpu_info" ["node", "device", "vendor", "model", "pci_bus_id", "index"],
            "Always 1. The device is the GPU's UUID; its index can change with a reboot.";
        GpuSmActiveTime: Counter "rankwatch_gpu_sm_active_seconds_total" DEVICE,
            "Time weighted by the share of multiprocessors that were active. Its rate is the mean activity.";
        GpuSmActive: Gauge "rankwatch_gpu_sm_active_ratio" DEVICE,
            "Multiprocessor activity in the latest sample.";
        GpuSmActivePeak: Gauge "rankwatch_gpu_sm_active_peak_ratio" DEVICE,
            "Highest multiprocessor activity of any sample in the last 60 s.";
        GpuTensorActiveTime: Counter "rankwatch_gpu_tensor_active_seconds_total" DEVICE,
            "Time weighted by tensor core activity. Its rate is the mean activity.";
        GpuTensorActive: Gauge "rankwatch_gpu_tensor_active_ratio" DEVICE,
            "Tensor core activity in the latest sample.";
        GpuTensorActivePeak: Gauge "rankwatch_gpu_tensor_active_peak_ratio" DEVICE,
            "Highest tensor core activity of any sample in the last 60 s.";
        GpuUtilizationTime: Counter "rankwatch_gpu_utilization_seconds_total" DEVICE,
            "Time in which any kernel ran. This coarse figure is not multiprocessor activity.";
        GpuUtilization: Gauge "rankwatch_gpu_utilization_ratio" DEVICE,
            "Share of the driver's latest period, up to a second, in which any kernel ran.";
        GpuEnergy: Counter "rankwatch_gpu_energy_joules_total" DEVICE,
            "Energy by the GPU's own counter, which on GH200 covers the whole module; else the sum of sampled power.";
        GpuPower: Gauge "rankwatch_gpu_power_watts" DEVICE,
            "Power draw in the latest sample; instant where the GPU offers that.";
        GpuPowerPeak: Gauge "rankwatch_gpu_power_peak_watts" DEVICE,
            "Highest power draw of any sample in the last 60 s.";
        GpuPowerLimit: Gauge "rankwatch_gpu_power_limit_watts" DEVICE,
            "The power limit in force.";
        GpuMemoryUsed: Gauge "rankwatch_gpu_memory_used_bytes" DEVICE,
            "Device memory in use.";
        GpuMemoryPeak: Gauge "rankwatch_gpu_memory_used_peak_bytes" DEVICE,
            "Most device memory in use in any sample in the last 60 s.";
        GpuMemorySize: Gauge "rankwatch_gpu_memory_size_bytes" DEVICE,
            "Device memory installed.";
        GpuTemperature: Gauge "rankwatch_gpu_temperature_celsius" and!(DEVICE, "place"),
            "Temperature of the gpu and, on AMD, of its hotspot and memory.";
        GpuClock: Gauge "rankwatch_gpu_clock_hertz" and!(DEVICE, "clock"),
            "Frequency of the sm or memory clock.";
        GpuThrottled: Counter "rankwatch_gpu_throttled_seconds_total" and!(DEVICE, "reason"),
            "Time in which the clocks were held down for this reason.";
        GpuNvlinkBytes: Counter "rankwatch_gpu_nvlink_bytes_total" and!(DEVICE, "direction"),
            "Data over all the GPU's NVLinks: transmit or receive.";
        GpuPcieBytes: Counter "rankwatch_gpu_pcie_bytes_total" and!(DEVICE, "direction"),
            "Data over PCIe: transmit or receive.";
        GpuEccErrors: Counter "rankwatch_gpu_ecc_errors_total" and!(DEVICE, "kind"),
            "Memory errors since the driver was loaded: corrected or uncorrected.";
        GpuXidEvents: Counter "rankwatch_gpu_xid_events_total" DEVICE,
            "Xid errors of any code since rankwatch started. It starts at 0, so an increase shows the first.";
        GpuXidErrors: Counter "rankwatch_gpu_xid_errors_total" and!(DEVICE, "xid"),
            "Xid errors of this code since rankwatch started.";
    }
    "Fabric" {
        FabricTransmitted: Counter "rankwatch_fabric_transmit_bytes_total" PORT,
            "Data sent. The link is infiniband, roce, efa, slingshot or ethernet, and a node's series add up.";
        FabricReceived: Counter "rankwatch_fabric_receive_bytes_total" PORT,
            "Data received.";
        FabricTransmitPeak: Gauge "rankwatch_fabric_transmit_peak_bytes_per_second" PORT,
            "Highest sending rate of any sample in the last 60 s.";
        FabricReceivePeak: Gauge "rankwatch_fabric_receive_peak_bytes_per_second" PORT,
            "Highest receiving rate of any sample in the last 60 s.";
        FabricErrors: Counter "rankwatch_fabric_errors_total" and!(PORT, "kind"),
            "Errors and dropped packets, of the kinds that the device counts.";
        FabricCongestion: Counter "rankwatch_fabric_congestion_events_total" and!(PORT, "kind"),
            "Signs of congestion: transmit_wait ticks, ecn_marked packets, cnp_sent and cnp_handled.";
    }
    "Disks, host and clock" {
        DiskWritten: Counter "rankwatch_disk_written_bytes_total" DEVICE,
            "Data written to the whole disk. Network file systems do not show here.";
        DiskRead: Counter "rankwatch_disk_read_bytes_total" DEVICE,
            "Data read from the whole disk.";
        DiskWritePeak: Gauge "rankwatch_disk_write_peak_bytes_per_second" DEVICE,
            "Highest write rate of any sample in the last 60 s.";
        DiskReadPeak: Gauge "rankwatch_disk_read_peak_bytes_per_second" DEVICE,
            "Highest read rate of any sample in the last 60 s.";
        DiskBusy: Counter "rankwatch_disk_busy_seconds_total" DEVICE,
            "Time in which the disk had work.";
        HostCpuTime: Counter "rankwatch_host_cpu_seconds_total" ["node", "mode"],
            "Time of all CPUs together, by mode.";
        HostCpuPeak: Gauge "rankwatch_host_cpu_busy_peak_ratio" ["node"],
            "Highest share of all CPUs that were busy in any sample in the last 60 s.";
        HostMemoryUsed: Gauge "rankwatch_host_memory_used_bytes" ["node"],
            "Memory that is not available to new work.";
        HostMemoryPeak: Gauge "rankwatch_host_memory_used_peak_bytes" ["node"],
            "Most memory in use in any sample in the last 60 s.";
        HostMemorySize: Gauge "rankwatch_host_memory_size_bytes" ["node"],
            "Memory installed.";
        ClockState: Gauge "rankwatch_clock_state" ["node", "state"],
            "1 for the evidence about the clock: observed, synchronization_flag_only or missing.";
        ClockOffset: Gauge "rankwatch_clock_offset_seconds" ["node", "source"],
            "How far the clock is ahead of its reference, if chrony or the kernel measured that.";
        ClockErrorBound: Gauge "rankwatch_clock_max_error_seconds" ["node"],
            "Upper bound on the clock's error, if there is one.";
        ClockSynchronized: Gauge "rankwatch_clock_synchronized" ["node"],
            "1 if a time daemon is keeping the clock right.";
    }
    "Sensor health" {
        SensorUp: Gauge "rankwatch_sensor_up" SENSOR,
            "0 while the device hangs, fails or is gone. Hardware that was never there is absent.";
        SensorSamples: Counter "rankwatch_sensor_samples_total" SENSOR,
            "Samples taken; 10 a second when all is well.";
        SensorMissedSamples: Counter "rankwatch_sensor_missed_samples_total" SENSOR,
            "Samples that were due and not taken.";
        SensorReadTime: Counter "rankwatch_sensor_read_seconds_total" SENSOR,
            "Time that the samples took to read.";
        WindowsFolderUp: Gauge "rankwatch_windows_folder_up" ["node"],
            "0 while the --windows folder cannot be read or written. The log has the cause.";
        WindowsUnstored: Gauge "rankwatch_windows_unstored" ["node"],
            "Finished windows that wait in memory to be stored.";
    }
    "The exporter" {
        OtlpPoints: Counter "rankwatch_otlp_points_total" ["outcome"],
            "Data points meant for the OTLP receiver: sent, rejected by it, or dropped after failures.";
        OtlpFailures: Counter "rankwatch_otlp_failed_requests_total" [],
            "OTLP requests that failed, retried or not.";
        OtlpLastSuccess: Gauge "rankwatch_otlp_last_success_timestamp_seconds" [],
            "Unix time of the last push that the receiver took whole.";
        Heartbeat: Gauge "rankwatch_heartbeat_timestamp_seconds" [],
            "Unix time of this scrape or push. Where there is no `up`, its age shows a silent exporter.";
        LastScan: Gauge "rankwatch_last_scan_timestamp_seconds" ["root"],
            "Unix time at which the watched path was last listed with nothing in it hanging.";
        BuildInfo: Gauge "rankwatch_build_info" ["version"],
            "Always 1. The label is the version of rankwatch.";
        ProcessCpu: Counter "process_cpu_seconds_total" [],
            "User and system CPU time used.";
        ProcessResidentMemory: Gauge "process_resident_memory_bytes" [],
            "Resident memory.";
        ProcessVirtualMemory: Gauge "process_virtual_memory_bytes" [],
            "Virtual memory.";
        ProcessOpenFiles: Gauge "process_open_fds" [],
            "Open file descriptors.";
        ProcessMaxFiles: Gauge "process_max_fds" [],
            "Limit on open file descriptors.";
        ProcessThreads: Gauge "process_threads" [],
            "Threads in the process.";
        ProcessStartTime: Gauge "process_start_time_seconds" [],
            "Unix time at which the process started.";
    }
}

/// Whether Prometheus or the alert rules give the label a meaning of its own.
pub fn is_prometheus_label(name: &str) -> bool {
    ["job", "instance", "le", "quantile", "alertname", "alertstate", "severity"].contains(&name)
        || name.starts_with("__")
}

/// Whether a label that a user adds to results could collide with one of ours, of the config or of Prometheus.
pub fn is_reserved_label(name: &str) -> bool {
    let declarations = Metric::BUILT_IN.iter().map(|metric| metric.declaration());
    let of_results = declarations.filter(|metric| metric.labels.contains(&"experiment"));
    is_prometheus_label(name) || of_results.chain(user_gauges()).any(|metric| metric.labels.contains(&name))
}
