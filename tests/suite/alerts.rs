//! The shipped alert rules.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn the_rules_pass_their_promtool_cases() {
    let cases = ["alerts_test.yml", "history_test.yml"].map(|name| project("deploy/prometheus").join(name));
    let run = Run::of(Command::new("promtool").args(["test", "rules"]).args(cases));
    assert_eq!(run.code, 0, "{}{}", run.text, run.log);
}

#[test]
fn a_slow_run_and_a_suspended_collector_fire_in_prometheus_and_then_clear() {
    let (tree, node) = (Tree::new(), FakeNode::new());
    node.gpu(0, "mw=100000");
    (1..=4).for_each(|run| tree.write(format!("nightly/{run}.out"), nccl(&["a", "b"], 1.0)));
    tree.write("windows/.keep", "");
    let windows = tree.text("windows");
    let collector = node.serve(&["--node", "a", "--windows", &windows]);
    let reader = Server::start(&["--no-sensors", &tree.text("nightly/{run}.out"), &windows]);
    // The only change to the rules: a shorter wait before they fire.
    let rules = std::fs::read_to_string(project("deploy/prometheus/alerts.yml")).unwrap().replace("for: 1m", "for: 2s");
    let prometheus = Prometheus::with_rules(&reader.address, &rules);
    let await_firing = |expected: &[&str]| {
        let firing = || prometheus.query("ALERTS{alertstate='firing'}");
        eventually(&format!("{expected:?}"), || (firing().labels("ALERTS", "alertname") == expected).then_some(()));
    };
    let window = |suspended: bool| {
        let mark = |action| Run::of(rankwatch().args(["window", action, "job", "--nodes=a", "--windows", &windows]));
        assert_eq!(mark("start").code, 0);
        collector.scrape_when("the window", |scrape| scrape.has("window_coverage_ratio"));
        collector.process.signal(if suspended { Signal::STOP } else { Signal::CONT });
        sleep(Duration::from_secs(7));
        collector.process.signal(Signal::CONT);
        assert_eq!(mark("stop").code, 0);
    };

    tree.write("nightly/5.out", nccl(&["a", "b"], 2.0));
    window(true);
    await_firing(&["RankwatchDropout", "RankwatchRegression"]);
    tree.write("nightly/6.out", nccl(&["a", "b"], 1.0));
    window(false);
    await_firing(&[]);
}
