//! The arguments as typed.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::quantities::{duration, scan_interval, size};

pub const DEFAULT_MAX_SERIES: usize = 2_000_000;

/// Turns the results of training jobs and benchmarks, and live node sensors, into Prometheus metrics.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// Name every skipped file in the log
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Follow the paths, sample this node, and serve /metrics and a status page
    Serve(Box<Serve>),
    /// Read the paths once and print their metrics
    Dump(Dump),
    /// Report what was read, what was left out, and the findings
    ///
    /// Exits 0 if all is well, 1 if there are findings, and 2 if it could not judge.
    Check(Check),
    /// Mark a named telemetry window for the nodes that serve with --windows
    #[command(subcommand)]
    Window(WindowAction),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Args)]
pub struct Serve {
    /// Files or folders, with optional captures: 'nightly/{run}/{model}.csv'
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub files: Files,

    /// Address to listen on; ':19410' is every IPv4 interface
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:19410")]
    pub listen: String,

    /// TLS and passwords, in the Prometheus exporter-toolkit format
    #[arg(long = "web.config.file", value_name = "FILE")]
    pub web_config_file: Option<PathBuf>,

    /// Also push to this OTLP receiver, such as http://collector:4318; OTEL_* variables set the rest
    #[arg(long, value_name = "URL")]
    pub otlp_endpoint: Option<String>,

    /// Find changes by polling alone, without file notifications
    #[arg(long)]
    pub poll: bool,

    /// How often to poll; old files in large trees are polled less often
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = scan_interval)]
    pub scan_interval: Duration,

    #[command(flatten)]
    pub sensors: Sensors,
}

#[derive(Args)]
#[command(next_help_heading = "Sensors")]
pub struct Sensors {
    /// Serve result files only
    #[arg(long)]
    pub no_sensors: bool,

    /// This node's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,

    /// Record the windows marked in this shared folder, and store them there
    #[arg(long, value_name = "DIR", conflicts_with = "no_sensors")]
    pub windows: Option<PathBuf>,

    /// Where procfs is mounted
    #[arg(long, value_name = "DIR", default_value = "/proc")]
    pub procfs: PathBuf,

    /// Where sysfs is mounted
    #[arg(long, value_name = "DIR", default_value = "/sys")]
    pub sysfs: PathBuf,

    /// The NVML library [default: libnvidia-ml.so.1, if there is one]
    #[arg(long, value_name = "FILE")]
    pub nvml_lib: Option<PathBuf>,

    /// chronyd's monitoring port [default: 127.0.0.1:323, if /run/chrony exists]
    #[arg(long, value_name = "IP:PORT")]
    pub chrony: Option<SocketAddr>,
}

#[derive(Subcommand)]
pub enum WindowAction {
    /// Open a window
    Start(Window),
    /// Close a window
    Stop(Window),
    /// Run a command inside a window, passing on signals and its exit status
    Run {
        #[command(flatten)]
        window: Window,

        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct Window {
    /// The window's name, which becomes its `window` label
    pub name: String,

    /// The folder that the nodes serve with
    #[arg(long, value_name = "DIR")]
    pub windows: PathBuf,

    /// The nodes that must record it, as a Slurm host list: 'node[01-04]' [default: any]
    #[arg(long, value_name = "LIST")]
    pub nodes: Option<String>,

    /// The nodes that do the work; the others are idle on purpose [default: all]
    #[arg(long, value_name = "LIST")]
    pub participants: Option<String>,
}

#[derive(Args)]
pub struct Dump {
    /// Files or folders, with optional captures: 'nightly/{run}/{model}.csv'
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub files: Files,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub input: Dump,

    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,

    /// Mark each layout as fitting in this much device memory or not, such as 80GiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<f64>,
}

#[derive(Args)]
pub struct Files {
    /// YAML with facts about files, your own tables, and thresholds
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Compare with these files, or with this {run}, instead of with earlier runs; may be repeated
    #[arg(long, value_name = "PATH|RUN")]
    pub baseline: Vec<String>,

    /// Skip files and folders whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,

    /// Stop serving results older than this, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub max_age: Option<Duration>,

    /// Leave out the oldest files once results have more series than this
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_MAX_SERIES)]
    pub max_series: usize,
}
