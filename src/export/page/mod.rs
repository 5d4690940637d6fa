//! The status page: its files, and the JSON that it asks for.

mod assets;
mod experiment;
mod lists;
mod query;

use std::collections::BTreeMap;

use serde::Serialize;

pub use assets::asset;

use super::Snapshot;
use super::report::{self, FindingReport, HostReport};
use crate::metrics::{Metric, Sample};
use query::{Page, Query};

/// The JSON for a path under `/api/`, if there is such a path.
pub fn api(path: &str, query: &str, snapshot: &Snapshot, live: impl FnOnce() -> Vec<Sample>) -> Option<Vec<u8>> {
    let query = Query::parse(query);
    let json = match path {
        "status" => serde_json::to_vec(&status(snapshot, &live(), &query)),
        "experiments" => serde_json::to_vec(&lists::experiments(snapshot, &query)),
        "experiment" => serde_json::to_vec(&experiment::describe(snapshot, &query)),
        "files" => serde_json::to_vec(&lists::files(snapshot, &query)),
        _ => return None,
    };
    Some(json.expect("all keys are text"))
}

#[derive(Serialize)]
struct Status<'a> {
    version: &'static str,
    time: i64,
    file_counts: BTreeMap<&'a str, f64>,
    findings: Page<FindingReport<'a>>,
    tested_hosts: usize,
    /// Those in slow or failed runs, the worst first.
    suspects: Page<HostReport<'a>>,
    live: Vec<Series<'a>>,
}

#[derive(Serialize)]
struct Series<'a> {
    name: &'static str,
    labels: BTreeMap<&'static str, &'a str>,
    value: f64,
}

fn status<'a>(snapshot: &'a Snapshot, live: &'a [Sample], query: &Query) -> Status<'a> {
    let (counts, others): (Vec<_>, Vec<_>) = snapshot.samples.iter().partition(|it| it.metric == Metric::Files);
    let series = |sample: &'a Sample| Series {
        name: sample.metric.declaration().name,
        labels: sample.labels.iter().map(|(name, value)| (*name, &**value)).collect(),
        value: sample.value,
    };
    let hosts = report::comparisons(snapshot).hosts;
    Status {
        version: env!("CARGO_PKG_VERSION"),
        time: jiff::Timestamp::now().as_second(),
        file_counts: counts.into_iter().map(|count| (&*count.labels[0].1, count.value)).collect(),
        findings: query.page(report::findings(snapshot), |(labels, finding)| FindingReport::new(labels, finding)),
        tested_hosts: hosts.len(),
        suspects: Query::default()
            .page(hosts.into_iter().filter(|host| host.slow + host.failed > 0).collect(), |host| host),
        live: live.iter().chain(others).map(series).collect(),
    }
}
