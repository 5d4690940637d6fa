use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A temporary folder called `results`.
pub struct Tree {
    pub root: PathBuf,
    _guard: tempfile::TempDir,
}

impl Tree {
    pub fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap().join("results");
        fs::create_dir(&root).unwrap();
        Self { root, _guard: guard }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let tree = Self::new();
        for (at, (name, content)) in files.iter().enumerate() {
            tree.write_aged(name, content, 3600 - at as u64);
        }
        tree
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().trim_end_matches('/').to_owned()
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// In one step, as the kernel's files change.
    pub fn replace(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.write("../replacement", content);
        fs::rename(self.path("../replacement"), self.path(name)).unwrap();
    }

    pub fn write_aged(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>, seconds: u64) {
        self.write(&name, content);
        self.set_modified(name, SystemTime::now() - Duration::from_secs(seconds));
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(content.as_ref()).unwrap();
    }

    pub fn set_modified(&self, name: impl AsRef<Path>, time: SystemTime) {
        File::open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        let _ = fs::remove_file(self.path(name));
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }
}
