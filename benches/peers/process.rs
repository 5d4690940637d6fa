//! Starts programs and measures them from outside.

use std::io::Read;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub fn rankwatch() -> Command {
    Command::new(env!("CARGO_BIN_EXE_rankwatch"))
}

fn spawn(command: &mut Command) -> Child {
    let hint = "scripts/bench fetches the programs that the benchmark needs";
    command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}; {hint}"))
}

pub struct Finished {
    pub output: String,
    pub seconds: f64,
    pub cpu_seconds: f64,
}

pub fn run_to_end(command: &mut Command) -> Finished {
    let (before, started) = (children_cpu_seconds(), Instant::now());
    let output = spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped())).wait_with_output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    // The status of `check` is its verdict.
    let is_check = command.get_args().next().is_some_and(|first| first == "check");
    assert!(
        output.status.success() || is_check && !output.stdout.is_empty(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Finished {
        output: String::from_utf8(output.stdout).unwrap(),
        seconds,
        cpu_seconds: children_cpu_seconds() - before,
    }
}

fn children_cpu_seconds() -> f64 {
    // SAFETY: `rusage` is plain integers, and the pointer is valid for the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

pub struct Server {
    child: Child,
    url: String,
    agent: ureq::Agent,
    pub seconds_to_ready: f64,
}

impl Server {
    pub fn rankwatch(args: &[&Path]) -> Self {
        Self::start("/-/ready", |port| {
            let mut command = rankwatch();
            command.args(["serve", "--no-sensors"]).args(args).arg(format!("--listen=127.0.0.1:{port}"));
            command
        })
    }

    pub fn node_exporter(flags: &[&str]) -> Self {
        Self::start("/", |port| {
            let mut command = Command::new("prometheus-node-exporter");
            command
                .args(["--collector.disable-defaults", &format!("--web.listen-address=127.0.0.1:{port}")])
                .args(flags);
            command
        })
    }

    pub fn start(ready_path: &str, command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let started = Instant::now();
        let child = spawn(command(port).stderr(Stdio::null()));
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let mut server = Self { child, url: format!("http://127.0.0.1:{port}"), agent, seconds_to_ready: 0.0 };
        while server.agent.get(format!("{}{ready_path}", server.url)).call().is_err() {
            assert!(started.elapsed() < Duration::from_secs(120), "the server never got ready");
            std::thread::sleep(Duration::from_millis(5));
        }
        server.seconds_to_ready = started.elapsed().as_secs_f64();
        server
    }

    pub fn scrape(&self, encoding: &str) -> (Vec<u8>, f64) {
        self.get("/metrics", ("accept-encoding", encoding))
    }

    /// The body as sent, and the seconds until its last byte.
    pub fn get(&self, path: &str, (header, value): (&str, &str)) -> (Vec<u8>, f64) {
        // Touched beforehand, so that the client's page faults are not timed.
        let mut body = vec![1; if value == "gzip" { 32 << 20 } else { 0 }];
        body.clear();
        let started = Instant::now();
        let reply = self.agent.get(format!("{}{path}", self.url)).header(header, value).call().unwrap();
        reply.into_body().into_reader().read_to_end(&mut body).unwrap();
        (body, started.elapsed().as_secs_f64())
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.scrape("identity").0).unwrap()
    }

    fn process(&self) -> procfs::process::Process {
        procfs::process::Process::new(self.child.id() as i32).unwrap()
    }

    pub fn peak_megabytes(&self) -> f64 {
        self.process().status().unwrap().vmhwm.unwrap() as f64 * 1024.0 / 1e6
    }

    pub fn cpu_seconds(&self) -> f64 {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both pointers are valid for the calls.
        let failed = unsafe {
            libc::clock_getcpuclockid(self.child.id() as i32, &mut clock) | libc::clock_gettime(clock, &mut time)
        };
        assert_eq!(failed, 0);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
