//! Any bytes as a result file: no panic, the same content wherever they are cut, and no series twice.
#![no_main]

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rankwatch::cli::{Config, Pipeline};
use rankwatch::export::{Dialect, Encoding, Exposition};
use rankwatch::formats::{Content, Reader, Setup, Tables};
use rankwatch::metrics::{count_series, declare_user_gauges};
use rankwatch::results::Policy;
use rankwatch::tail::{Event, Now, Origin, Report};

static TABLES: LazyLock<&Tables> = LazyLock::new(|| {
    let config = Config::parse(include_str!("../tables.yml")).unwrap();
    declare_user_gauges(config.gauges);
    Tables::with(&config.tables)
});

fn read(name: &str, head: &[u8], rest: &[u8]) -> Content {
    let mut reader = Reader::new(Setup { name, facts: &Arc::default(), tables: &TABLES, max_records: 10_000 }, head);
    reader.final_content();
    reader.push(rest);
    reader.final_content()
}

fn scrape(content: Content) -> String {
    let origin =
        Arc::new(Origin { path: "/a".into(), experiment: "e".into(), file: Some("a".into()), ..Origin::default() });
    let silence = Duration::from_secs(600);
    let policy = Policy { max_age: None, max_series: usize::MAX, silence, baselines: Vec::new(), count_series };
    let mut pipeline = Pipeline::new(policy, Default::default());
    let content = Some(Arc::new(content));
    pipeline.take(Event::Report(Report { origin, content, modified: Some(1e9), is_finished: true, problem: None }));
    let snapshot = Arc::new(pipeline.snapshot(Now::read()));
    let parts = Exposition::new(snapshot, Vec::new(), Dialect::Prometheus, Encoding::Identity);
    String::from_utf8(parts.flatten().collect()).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let sum: usize = bytes.iter().map(|&byte| usize::from(byte)).sum();
    // Side files go by their names.
    let name = ["profiler_info_0.json", "profiler_metadata.json"].get(sum % 16).unwrap_or(&"a");
    let (head, rest) = bytes.split_at((2 + sum % (bytes.len() + 1)).min(bytes.len()));
    let contents = [read(name, bytes, &[]), read(name, head, rest)];
    // Which of two reasons for refusing a gzip stream shows first may depend on the cut.
    if bytes.starts_with(&[0x1f, 0x8b]) && contents.iter().all(|content| content.refusal.is_some()) {
        return;
    }
    let [whole, cut] = contents.map(scrape);
    let mut seen = HashSet::new();
    for line in whole.split_terminator('\n').filter(|line| !line.starts_with('#')) {
        let (series, value) = line.rsplit_once(' ').unwrap();
        assert!(
            seen.insert(series) && value.parse::<f64>().unwrap().is_finite() && !series.contains("=\"\","),
            "{line}"
        );
    }
    let lines = |text| str::lines(text).collect::<HashSet<_>>();
    let (whole, cut) = (lines(&whole), lines(&cut));
    assert!(whole == cut, "cut at {}: {:?}", head.len(), whole.symmetric_difference(&cut));
});
