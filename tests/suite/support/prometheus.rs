use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{LabelSet, Process, Scrape, Tree, eventually, get};

/// A real Prometheus, whichever is first on the `PATH`.
pub struct Prometheus {
    address: String,
    _process: Process,
    _home: Tree,
}

impl Prometheus {
    /// Returns once it has scraped the target.
    pub fn scraping(target: &str) -> Self {
        Self::with_rules(target, "groups: []")
    }

    pub fn with_rules(target: &str, rules: &str) -> Self {
        let home = Tree::with(&[("rules.yml", rules)]);
        let config = format!(
            "global: {{scrape_interval: 2s, scrape_timeout: 2s, evaluation_interval: 1s}}\nrule_files: [rules.yml]\n\
             scrape_configs: [{{job_name: rankwatch, static_configs: [{{targets: ['{target}']}}]}}]\n"
        );
        home.write("prometheus.yml", config);
        let process = Process::start(Command::new("prometheus").args([
            format!("--config.file={}", home.text("prometheus.yml")),
            format!("--storage.tsdb.path={}", home.text("data")),
            "--web.listen-address=127.0.0.1:0".into(),
        ]));
        let prometheus = Self { address: process.address_after("Listening on"), _process: process, _home: home };
        eventually("a first good scrape", || (!prometheus.try_query("up == 1")?.0.is_empty()).then_some(()));
        prometheus
    }

    /// The result without the `job` and `instance` labels.
    pub fn query(&self, query: &str) -> Scrape {
        self.try_query(query).unwrap_or_else(|| panic!("{query} failed"))
    }

    fn try_query(&self, query: &str) -> Option<Scrape> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let reply = get(&format!("http://{}/api/v1/query?query={encoded}", self.address), &[])?;
        let answer: Value = serde_json::from_slice(&reply.body).ok()?;
        let series = answer["data"]["result"].as_array()?.iter().map(|series| {
            let mut labels: LabelSet = serde_json::from_value(series["metric"].clone()).unwrap();
            labels.retain(|name, _| name != "job" && name != "instance");
            let name = labels.remove("__name__").unwrap_or_default();
            ((name, labels), series["value"][1].as_str().unwrap().parse().unwrap())
        });
        Some(Scrape(series.collect()))
    }
}

#[track_caller]
pub fn assert_promtool_accepts(text: &str) {
    let mut promtool = Command::new("promtool");
    let mut child = promtool.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().expect("promtool is installed");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "promtool refuses the exposition");
}
