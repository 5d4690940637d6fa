//! Users' own tables, and mistakes in the config.

use crate::support::*;

const TABLES: &str = "\
tables:
  - name: evals
    labels: {model: Model name}
    values:
      accuracy: {column: scores.acc, unit: percent}
      latency: {column: 延迟, unit: ms}
  - name: steps
    record: rank_step
    labels: {rank: gpu}
    values:
      compute: {column: busy, unit: ms}
      exposed_communication: {column: wait, unit: ms}
      idle: {column: rest, unit: ms}
  - name: my_bench
    record: collective
    labels: {collective: op, ranks: n}
    values:
      size_per_rank: {column: kib, unit: KiB}
      avg: {column: us, unit: us}
  - name: loop
    record: training
    values:
      iteration: {column: global_step}
      loss: {column: train_loss}
";

#[test]
fn tables_become_gauges_or_built_in_records() {
    let tree = Tree::with(&[
        ("a.csv", "Results\nMODEL_NAME;延迟;scores.acc\n\"x\"\"y\";12,5 ms;80\n"),
        (
            "a.jsonl",
            "{\"Model name\": \"z\", \"scores\": {\"acc\": 50}, \"延迟\": 1}\n{\"Model name\": \"z\", \"延迟\": 2}\n{\"other\": 1}\n{broken\n",
        ),
        ("b.csv", "gpu,busy,wait,rest\n0,50,40,10\n1,50,41,9\n2,85,5,10\n"),
        ("c.csv", "op,n,kib,us\nAllGather,4,1,2\n"),
        ("d.jsonl", "{\"global_step\": 1, \"train_loss\": 3}\n{\"global_step\": 2, \"train_loss\": NaN}\n"),
    ]);
    let run = dump(&[&tree.text(""), &tree.config(TABLES)]);
    assert_promtool_accepts(&run.text);
    run.scrape().assert_has(
        "user_latency_seconds file=a.csv model=x\"y = 0.0125
         user_accuracy_ratio model=z = 0.5
         user_latency_seconds model=z = 0.002
         file_rejected_rows format=evals = 1
         rank_step_seconds rank=2 = 0.1
         finding kind=straggler rank=2 = 1
         collective_bus_bandwidth_bytes_per_second tool=my_bench collective=allgather size_bytes=1024 = 1.536e9
         training_iteration = 2
         training_loss = none
         finding kind=stalled = none",
    );
    let clash = Run::of(rankwatch().args(["dump", &tree.text("{model}.csv"), &tree.config(TABLES)]));
    clash.assert_logged_once("the label model is taken");
}

#[test]
fn mistakes_name_the_line_and_the_likely_fix() {
    let tree = Tree::new();
    for (from, to, line, fix) in [
        ("record: rank_step", "record: rankstep", "line 8", "did you mean `rank_step`?"),
        ("idle: {", "idel: {", "line 13", "did you mean `idle`?"),
        ("unit: KiB", "unit: kib", "line 18", "did you mean `KiB`?"),
        ("{column: busy, unit: ms}", "{column: busy}", "line 11", "needs a unit"),
        ("{model:", "{job:", "line 3", "my_job"),
        ("accuracy: {column: scores.acc, unit: percent}", "errors_total: {column: e}", "line 5", "ends like a counter"),
        ("    labels: {rank", "    lables: {rank", "line 9", "labels"),
        ("tables:", "findings: {stragler: 20%}\ntables:", "line 1", "did you mean `straggler`?"),
        ("tables:", "findings:\n  slowdown: 15\ntables:", "line 2", "15%"),
        ("tables:", "files:\n  - {match: a, ranks: many}\ntables:", "line 2", "ranks: many"),
    ] {
        let run = Run::of(rankwatch().args(["check", &tree.text(""), &tree.config(&TABLES.replace(from, to))]));
        assert!(run.code == 2 && run.log.contains(line) && run.log.contains(fix), "{to}: {}", run.log);
    }
    dump(&[&tree.text(""), &tree.config("# nothing yet\n")]);
}

#[test]
fn a_line_that_only_names_the_step_erases_nothing() {
    let tree = Tree::with(&[("log.jsonl", "{\"step\": 2, \"ms\": 110}\n{\"step\": 2, \"accuracy\": 0.4}\n")]);
    let values = "{iteration: {column: step}, step: {column: ms, unit: ms}}";
    let flag = tree.config(&format!("tables: [{{name: trainer, record: training, values: {values}}}]"));
    dump(&[&tree.text(""), &flag]).scrape().assert_has("training_step_seconds = 0.11");
}
