use std::io::Read;
use std::net::UdpSocket;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::NamedTempFile;

use super::{Scrape, Tree, eventually};

pub fn rankwatch() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankwatch"));
    command.env("TZ", "UTC");
    command
}

/// File modes mean nothing to root, so root runs the binary as `nobody`, from a place that it can reach.
pub fn unprivileged(tree: &Tree) -> Command {
    if !geteuid().is_root() {
        return rankwatch();
    }
    let home = tree.root.parent().unwrap();
    let copy = home.join("rankwatch");
    if !copy.exists() {
        // Copied by another process: a handle open for writing in this one would make the file busy.
        assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_rankwatch")).arg(&copy).status().unwrap().success());
        std::fs::set_permissions(home, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut command = Command::new(copy);
    command.uid(65534).gid(65534);
    command
}

pub struct Run {
    pub text: String,
    pub log: String,
    pub code: i32,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { text: text(output.stdout), log: text(output.stderr), code: output.status.code().unwrap() }
    }

    pub fn scrape(&self) -> Scrape {
        Scrape::parse(&self.text)
    }

    #[track_caller]
    pub fn assert_logged_once(&self, text: &str) {
        assert_eq!(self.log.matches(text).count(), 1, "{text:?} in:\n{}", self.log);
    }
}

#[track_caller]
pub fn dump(args: &[&str]) -> Run {
    let run = Run::of(rankwatch().arg("dump").args(args));
    assert_eq!(run.code, 0, "{}", run.log);
    run
}

#[track_caller]
pub fn dump_file(content: impl AsRef<[u8]>) -> Run {
    let tree = Tree::new();
    tree.write_aged("a.csv", content, 3600);
    dump(&[&tree.text("")])
}

/// A process of ours, with its log. It is killed when dropped.
pub struct Process {
    pub child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = command.stdin(Stdio::null()).stderr(log.reopen().unwrap()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// The loopback address that the log gives after `marker`.
    pub fn address_after(&self, marker: &str) -> String {
        eventually(marker, || {
            let port = self.log().split_once(marker)?.1.split_once("127.0.0.1:")?.1.to_owned();
            Some(format!("127.0.0.1:{}", &port[..port.find(|c: char| !c.is_ascii_digit())?]))
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("log of process {}:\n{}", self.child.id(), self.log());
        }
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

pub fn get(url: &str, headers: &[(&str, &str)]) -> Option<Reply> {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request = headers.iter().fold(agent.get(url), |request, (name, value)| request.header(*name, *value));
    let (parts, body) = request.call().ok()?.into_parts();
    let mut bytes = Vec::new();
    body.into_reader().read_to_end(&mut bytes).unwrap();
    Some(Reply { status: parts.status.as_u16(), headers: parts.headers, body: bytes })
}

pub struct Server {
    pub process: Process,
    pub address: String,
}

impl Server {
    pub fn start(args: &[&str]) -> Self {
        Self::launch(rankwatch(), args).ready()
    }

    pub fn launch(mut command: Command, args: &[&str]) -> Self {
        // Never the machine's own chronyd: unless the test has one, a port of ours that answers nothing.
        static SILENT: std::sync::LazyLock<UdpSocket> =
            std::sync::LazyLock::new(|| UdpSocket::bind("127.0.0.1:0").unwrap());
        let silent = format!("--chrony={}", SILENT.local_addr().unwrap());
        let args = args.iter().copied().chain((!args.contains(&"--chrony")).then_some(&*silent));
        let process = Process::start(command.args(["serve", "--listen", "127.0.0.1:0"]).args(args));
        Self { address: process.address_after("listening on"), process }
    }

    pub fn ready(self) -> Self {
        eventually("the server to be ready", || (self.get("/-/ready", &[]).status == 200).then_some(()));
        self
    }

    pub fn get(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        get(&format!("http://{}{path}", self.address), headers).unwrap()
    }

    pub fn text(&self) -> String {
        let reply = self.get("/metrics", &[]);
        assert_eq!(reply.status, 200);
        String::from_utf8(reply.body).unwrap()
    }

    pub fn scrape(&self) -> Scrape {
        Scrape::parse(&self.text())
    }

    #[track_caller]
    pub fn scrape_when(&self, what: &str, holds: impl Fn(&Scrape) -> bool) -> Scrape {
        eventually(what, || Some(self.scrape()).filter(&holds))
    }
}
