use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{Scrape, Server, Tree, rankwatch};

static FAKE_NVML: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--offline", "--example=fake_nvml", "--message-format=json"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    // ring's build script would run again, and all after it, if it saw those of this package.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST"))
    {
        cargo.env_remove(name);
    }
    let messages = String::from_utf8(cargo.output().unwrap().stdout).unwrap();
    messages.split('"').find(|text| text.ends_with("/libfake_nvml.so")).expect("the fake NVML builds").into()
});

/// A node of made-up procfs and sysfs files, and made-up GPUs behind the real NVML loader.
pub struct FakeNode {
    pub tree: Tree,
}

impl FakeNode {
    pub fn new() -> Self {
        Self { tree: Tree::with(&[("proc/version", ""), ("sys/version", ""), ("nvml/journal", "")]) }
    }

    /// See `tests/fake_nvml.rs` for the words.
    pub fn gpu(&self, index: usize, words: &str) {
        self.tree.replace(&format!("nvml/gpu{index}"), words);
    }

    pub fn port(&self, device: &str, link_layer: &str, counters: &[(&str, u64)]) {
        let port = format!("sys/class/infiniband/{device}/ports/1");
        self.tree.replace(&format!("{port}/link_layer"), link_layer);
        for (file, count) in counters {
            self.tree.replace(&format!("{port}/{file}"), format!("{count}\n"));
        }
    }

    pub fn journal(&self, line: &str) -> usize {
        std::fs::read_to_string(self.tree.path("nvml/journal")).unwrap().lines().filter(|it| *it == line).count()
    }

    pub fn serve(&self, args: &[&str]) -> Server {
        let mut command = rankwatch();
        command.env("FAKE_NVML", self.tree.path("nvml"));
        let (procfs, sysfs) = (self.tree.text("proc"), self.tree.text("sys"));
        let own = ["--procfs", &procfs, "--sysfs", &sysfs, "--nvml-lib", FAKE_NVML.to_str().unwrap()];
        Server::launch(command, &[&own[..], args].concat()).ready()
    }
}

impl Server {
    /// A scrape after the sensor, such as `device=sda`, has taken this many more samples.
    #[track_caller]
    pub fn after_samples(&self, sensor: &str, count: u32) -> Scrape {
        let selector = format!("sensor_samples_total {sensor}");
        let wanted = self.scrape_when(sensor, |scrape| scrape.has(&selector)).one(&selector) + f64::from(count);
        self.scrape_when(sensor, |scrape| scrape.one(&selector) >= wanted)
    }

    #[track_caller]
    pub fn once_up_is(&self, sensor: &str, up: f64) -> Scrape {
        self.scrape_when(&format!("{sensor} to have up={up}"), |scrape| {
            scrape.values(&format!("sensor_up {sensor}")) == [up]
        })
    }
}
