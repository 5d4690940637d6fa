//! The metric reference says what the program does.

use rankwatch::metrics::{Metric, reference_page};

use crate::support::*;

#[test]
fn metric_reference_is_current() {
    let path = project("docs/metrics.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, reference_page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == reference_page(),
        "run UPDATE_DOCS=1 cargo test metric_reference"
    );
}

#[test]
fn series_carry_only_declared_labels() {
    let node = FakeNode::new();
    node.gpu(0, "gpm=1 xid=31");
    node.port(
        "mlx5_0",
        "InfiniBand",
        &[("counters/port_xmit_data", 1), ("counters/port_rcv_data", 1), ("counters/link_downed", 1)],
    );
    let server = node.serve(&[project("examples/results").to_str().unwrap()]);
    let scrape = server.scrape_when("GPM", |scrape| scrape.has("gpu_sm_active_ratio"));
    assert_promtool_accepts(&server.text());
    for (name, labels) in scrape.0.keys() {
        let declared =
            Metric::BUILT_IN.iter().map(|metric| metric.declaration()).find(|metric| metric.name == name).unwrap();
        assert!(labels.keys().all(|label| declared.labels.contains(&&**label)), "{name} {labels:?}");
    }
}

#[test]
fn the_man_page_and_the_completions_cover_the_flags_of_subcommands() {
    for args in [&["man"][..], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]] {
        let text = Run::of(rankwatch().args(args)).text.replace('\\', "");
        assert!(["otlp-endpoint", "memory-limit", "participants"].iter().all(|flag| text.contains(flag)), "{args:?}");
    }
}
