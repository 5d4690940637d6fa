//! A real Prometheus scrapes the real binary, and its answers are compared with the files.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::support::*;

const EVERYTHING: &str = r#"{__name__=~"rankwatch_.+"}"#;

#[test]
fn prometheus_holds_the_examples_and_follows_changes() {
    let tree = Tree::with(&[("live.csv", &memory("\"a \"\"b\"\" \\ é\",0,1\n"))]);
    let examples = project("examples/results");
    let server = Server::start(&[examples.to_str().unwrap(), &tree.text("")]);
    let prometheus = Prometheus::scraping(&server.address);
    assert_eq!(prometheus.query(EVERYTHING).of_files(), server.scrape().of_files());
    let joined = "rankwatch_config_step_seconds * on (experiment, config) group_left rankwatch_config_info{tp='4'}";
    assert_eq!(prometheus.query(joined).labels("", "config"), ["dp2-tp4-pp1-cp1-noRC"]);
    check_ranks(&prometheus.query(EVERYTHING), &examples.join("toy-llm"), &examples.join("toy-llm"));

    let live = || prometheus.query("rankwatch_rank_memory_peak_bytes{file='live.csv'}").peaks();
    tree.append("live.csv", "z,1,2\n");
    eventually("the appended row", || (live() == [1.0, 2.0]).then_some(()));
    std::fs::remove_file(tree.path("live.csv")).unwrap();
    eventually("the series to go stale", || live().is_empty().then_some(()));
}

#[test]
fn every_value_of_the_samples_can_be_queried() {
    let Some(samples) = shared("samples") else { return };
    let server = Server::start(&[samples.to_str().unwrap()]);
    assert_promtool_accepts(&server.text());
    let found = Prometheus::scraping(&server.address).query(EVERYTHING);
    let formats = ["step_trace_summary", "peak_memory", "step_timers", "telemetry_windows", "imb_csv"];
    assert_eq!(formats.map(|name| found.one(&format!("file_rows format={name}"))), [32.0, 56.0, 100.0, 95.0, 3674.0]);
    assert!(found.values("file_rejected_rows").is_empty() && found.values("file_clashing_series").is_empty());
    check_ranks(&found, &samples.join("qwen3_30b_a3b_4k"), &samples.join("dense"));
    check_windows(&found, &samples.join("campaign/windows.csv"));
    check_timers(&found, &samples.join("ring/step_times.json"));
    check_collectives(&found, &samples.join("mpi/imb.csv"));
}

/// A row read by splitting at commas, which is enough for these files.
struct Row(HashMap<String, String>);

impl Row {
    fn all(path: &Path) -> Vec<Self> {
        let text = std::fs::read_to_string(path).unwrap();
        let mut lines = text
            .lines()
            .filter(|line| line.contains(','))
            .map(|line| line.split(',').map(|cell| cell.trim().to_owned()));
        let names: Vec<_> = lines.next().unwrap().collect();
        lines.map(|cells| Self(names.iter().cloned().zip(cells).collect())).collect()
    }

    fn number(&self, column: &str) -> f64 {
        self.0[column].parse().unwrap()
    }
}

fn check_ranks(found: &Scrape, trace: &Path, memory: &Path) {
    let subject = |row: &Row| format!("config={} rank={}", row.0["optimization_config"], row.0["rank_id"]);
    for row in Row::all(&trace.join("step_trace_time_summary.csv")) {
        for (metric, microseconds) in [
            ("step_seconds", row.number("stage") + row.number("bubble")),
            ("phase_seconds phase=compute", row.number("computing")),
            ("phase_seconds phase=exposed_communication", row.number("communication_not_overlapped")),
            ("phase_seconds phase=idle", row.number("free")),
            ("overlap_seconds", row.number("overlapped")),
            ("bubble_seconds", row.number("bubble")),
        ] {
            assert_close(found.one(&format!("rank_{metric} {}", subject(&row))), microseconds * 1e-6);
        }
    }
    for row in Row::all(&memory.join("peak_memory.csv")) {
        assert_eq!(found.one(&format!("rank_memory_peak_bytes {}", subject(&row))), row.number("peak_memory_mb") * MIB);
    }
}

fn check_windows(found: &Scrape, path: &Path) {
    let found = found.keeping(|name, _| name.contains("_window_"));
    for row in Row::all(path) {
        let subject = format!("window={} node={} rank={}", row.0["window"], row.0["node"], row.0["rank"]);
        for (metric, expected) in [
            ("sm_active_ratio", row.number("sm_active")),
            ("tensor_active_ratio", row.number("tensor_active")),
            ("power_watts", row.number("power_w")),
            ("fabric_bytes_per_second", row.number("fabric_mb_per_s") * 1e6),
            (
                &format!("disk_write_bytes_per_second device={}", row.0["disk_busiest_device"]),
                row.number("disk_write_mb_per_s") * 1e6,
            ),
            ("gpu_samples", row.number("gpu_samples")),
            ("sample_rate_hertz", row.number("gpu_sample_hz")),
            ("coverage_ratio", row.number("gpu_sample_hz") / 10.0),
            ("participant", row.number("participant")),
            (&format!("clock_state state={}", row.0["clock_offset_state"]), 1.0),
        ] {
            assert_close(found.one(&format!("window_{metric} {subject}")), expected);
        }
    }
}

fn check_timers(found: &Scrape, path: &Path) {
    let mut series = BTreeMap::<_, Vec<f64>>::new();
    for line in std::fs::read_to_string(path).unwrap().lines().filter_map(|line| line.strip_prefix("\"rank_0_")) {
        let value = line.split_once(": ").unwrap().1.trim_end_matches(',').parse().unwrap();
        series.entry(line.split_once("_step_").unwrap().0.to_owned()).or_default().push(value);
    }
    let sent: f64 = series.remove("fwd_send_amount_kv").unwrap().iter().sum();
    assert_eq!(found.one("rank_transfer_bytes rank=0 transfer=fwd_send_amount_kv"), sent * MIB);
    assert_eq!(series.len(), 2);
    for (timer, values) in series {
        let stat = |stat| found.one(&format!("rank_timer_seconds rank=0 timer={timer} stat={stat}"));
        assert_eq!(stat("min"), values.iter().copied().fold(f64::MAX, f64::min));
        assert_eq!(stat("max"), values.iter().copied().fold(0.0, f64::max));
        assert_eq!(stat("last"), *values.last().unwrap());
        assert_close(stat("avg"), values.iter().sum::<f64>() / values.len() as f64);
    }
    assert_eq!(found.values("rank_timer_samples"), [16.0, 21.0]);
    assert_eq!(found.values("rank_timer_slowest_step"), [63.0, 15.0]);
}

fn check_collectives(found: &Scrape, path: &Path) {
    let by_point = |selector: &str| -> HashMap<_, _> {
        let point = |labels: &LabelSet| {
            ["collective", "ranks", "size_bytes", "nodes", "off_cache"].map(|name| labels[name].clone())
        };
        found.select(selector).into_iter().map(|(labels, value)| (point(labels), value)).collect()
    };
    let latencies =
        ["min", "avg", "max"].map(|stat| (stat, by_point(&format!("collective_latency_seconds stat={stat}"))));
    let [algorithm, bus] =
        ["algorithm", "bus"].map(|kind| by_point(&format!("collective_{kind}_bandwidth_bytes_per_second")));
    for row in Row::all(path) {
        let mut point = ["benchmark_type", "proc_num", "msg_size_bytes", "n_nodes", "off_cache_flag"]
            .map(|name| row.0[name].clone());
        point[0] = point[0].to_lowercase().replace("bcast", "broadcast");
        for (stat, values) in &latencies {
            assert_close(values[&point], row.number(&format!("t_{stat}_usec")) * 1e-6);
        }
        let (n, size, time) = (row.number("proc_num"), row.number("msg_size_bytes"), row.number("t_avg_usec") * 1e-6);
        let (total, factor) = match &*point[0] {
            "allreduce" => (size, 2.0 * (n - 1.0) / n),
            "broadcast" | "reduce" => (size, 1.0),
            "reduce_scatter" => (size, (n - 1.0) / n),
            _ => (size * n, (n - 1.0) / n),
        };
        if size == 0.0 {
            assert!(!algorithm.contains_key(&point) && !bus.contains_key(&point));
        } else {
            assert_close(algorithm[&point], total / time);
            assert_close(bus[&point], total / time * factor);
        }
    }
}
