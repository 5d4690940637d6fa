//! Slowdowns against earlier runs, pinned runs and peers.

use crate::support::*;

fn corpus_runs(set: &str) -> Option<Vec<Vec<f64>>> {
    let times = |path| {
        let text = std::fs::read_to_string(path).unwrap();
        text.lines()
            .filter(|line| line.starts_with(char::is_numeric))
            .map(|line| line.split_whitespace().nth(1).unwrap().parse().unwrap())
            .collect()
    };
    Some(
        files_under(&shared(&format!("corpus/collective-repeats/osu-allreduce-512r-{set}"))?)
            .into_iter()
            .map(times)
            .collect(),
    )
}

const SETS: [&str; 3] = ["bare-metal", "container", "bare-metal-with-usernetes"];

/// For each history, the sentence about its last run if that has regressed.
fn judge(histories: impl IntoIterator<Item = Vec<Vec<f64>>>) -> Vec<String> {
    let tree = Tree::new();
    for (at, runs) in histories.into_iter().enumerate() {
        tree.write_aged(format!("{at}.out"), runs.into_iter().map(osu).collect::<String>(), 3600);
    }
    said(&check(&[&tree.text("")]).1, "regression").into_iter().map(String::from).collect()
}

fn each_against_the_rest(runs: &[Vec<f64>], slowed: std::ops::Range<usize>) -> Vec<Vec<Vec<f64>>> {
    let history = |last| {
        let mut runs = runs.to_vec();
        let mut newest = runs.remove(last);
        newest[slowed.clone()].iter_mut().for_each(|time| *time *= 1.5);
        [runs, vec![newest]].concat()
    };
    (0..runs.len()).map(history).collect()
}

#[test]
fn real_noise_gives_at_most_one_finding_and_planted_slowdowns_are_caught() {
    let Some(sets) = SETS.map(corpus_runs).into_iter().collect::<Option<Vec<_>>>() else { return };
    let false_alarms = judge(sets.iter().flat_map(|runs| each_against_the_rest(runs, 0..0)));
    assert!(false_alarms.len() <= 1, "{false_alarms:#?}");
    for third in [0..6, 13..19] {
        for (runs, least) in sets.iter().zip([20, 20, 19]) {
            assert!(judge(each_against_the_rest(runs, third.clone())).len() >= least);
        }
    }
}

#[test]
fn four_earlier_runs_on_a_noisy_network_are_enough() {
    let Some(noisy) = corpus_runs(SETS[2]) else { return };
    let fives = |slowed: std::ops::Range<usize>| {
        noisy.chunks(5).flat_map(move |five| each_against_the_rest(five, slowed.clone()))
    };
    assert_eq!(judge(fives(0..0)), [""; 0]);
    assert_eq!(judge(fives(0..19)).len(), 20);
    assert!(judge(fives(0..6)).len() >= 15);
}

#[test]
fn all_runs_beside_usernetes_are_slower_than_bare_metal() {
    let Some(folder) = shared("corpus/collective-repeats") else { return };
    let [baseline, _, slow] = SETS.map(|set| format!("{}/osu-allreduce-512r-{set}", folder.display()));
    let (code, report) = check(&[&slow, "--baseline", &baseline]);
    assert_eq!((code, said(&report, "regression").len()), (1, 20));
}

#[test]
fn identical_nodes_have_no_slow_peer_until_one_is_slowed() {
    let Some(folder) = shared("corpus/collective-repeats/nccl-8gpu-10-identical-nodes") else { return };
    let tree = Tree::new();
    files_under(&folder)
        .iter()
        .for_each(|path| tree.write_aged(path.file_name().unwrap(), std::fs::read(path).unwrap(), 3600));
    assert_eq!(check(&[&tree.text("{peer}.log")]).0, 0);
    let slow_down = |line: &str| {
        let slower = |(at, word): (usize, &str)| {
            word.parse::<f64>()
                .ok()
                .filter(|_| at == 5 || at == 9)
                .map_or(word.into(), |time| (time * 1.15).to_string())
        };
        if line.starts_with('#') {
            line.to_owned()
        } else {
            line.split_whitespace().enumerate().map(slower).collect::<Vec<_>>().join(" ")
        }
    };
    let log = std::fs::read_to_string(folder.join("cnode3-005.log")).unwrap();
    tree.write_aged("cnode3-005.log", log.lines().map(slow_down).collect::<Vec<_>>().join("\n"), 3600);
    assert_eq!(tree.dump("{peer}.log").labels("finding kind=slow_peer", "peer"), ["cnode3-005"]);
}

#[test]
fn one_earlier_run_needs_a_clear_slowdown_and_one_point_is_never_enough() {
    let (flat, mut spike) = (vec![100.0; 19], vec![100.0; 19]);
    spike[9] = 900.0;
    assert_eq!(
        judge([
            vec![flat.clone(), vec![120.0; 19]],
            [vec![flat.clone(); 9], vec![spike]].concat(),
            vec![vec![1.0], vec![1.0], vec![9.0]]
        ]),
        [""; 0]
    );
    let found = judge([vec![flat, [vec![100.0; 12], vec![150.0; 7]].concat()]]);
    assert!(
        found[0].contains("1.50x slower at 7 sizes from 16 KiB to 1 MiB than the median of 1 earlier run"),
        "{found:?}"
    );
}

#[test]
fn a_lasting_regression_becomes_the_baseline_only_after_a_month() {
    for (good, slow, findings) in [(1, 5, 1), (10, 25, 1), (30, 29, 1), (10, 45, 0)] {
        let tree = Tree::new();
        for day in 0..good + slow {
            tree.write_aged(
                format!("{day}.out"),
                osu([if day < good { 100.0 } else { 150.0 } + (day % 3) as f64; 19]),
                (good + slow - day) * 86_400,
            );
        }
        assert_eq!(tree.dump("{run}.out").values("finding kind=regression").len(), findings, "{good} then {slow}");
    }
}

#[test]
fn a_half_written_run_neither_raises_nor_clears() {
    let mut simulation = Simulation::with(Tree::new(), "{run}.out", UNLIMITED);
    (1..5).for_each(|run| simulation.write(&format!("{run}.out"), osu([100.0; 19]) + &nccl(&["a", "b"], 1.0)));
    for (run, text, findings) in [
        (5, nccl_start(&["a", "b"], 2.0) + &osu([200.0; 9]), 0),
        (6, nccl(&["a", "b"], 2.0) + &osu([200.0; 19]), 3),
        (7, nccl_start(&["a", "b"], 1.0) + &osu([100.0; 9]), 3),
        (8, nccl(&["a", "b"], 1.0) + &osu([100.0; 19]), 0),
    ] {
        simulation.write(&format!("{run}.out"), text);
        for seconds in [5.0, 700.0] {
            assert_eq!(simulation.pass(seconds).values("finding kind=regression").len(), findings, "run {run}");
        }
    }
}

#[test]
fn a_baseline_is_pinned_by_run_or_path_and_only_like_is_compared() {
    let (fast, slow) = (osu([100.0; 19]), osu([200.0; 19]));
    let other = fast.replace("Allreduce", "Broadcast");
    let tree = Tree::with(&[
        ("n/a/x.out", &slow),
        ("n/b/x.out", &fast),
        ("n/c/x.out", &slow),
        ("n/d/x.out", &slow),
        ("other/y.out", &other),
    ]);
    let runs = tree.text("n/{run}/x.out");
    for (baseline, code) in
        [("a".into(), 0), ("b".into(), 1), (tree.text("n/b"), 1), (tree.text("other"), 2), ("e".into(), 2)]
    {
        assert_eq!(check(&[&runs, "--baseline", &baseline]).0, code, "{baseline}");
    }
    dump(&[&tree.text("n/d"), "--baseline", &tree.text("n/b")]).scrape().assert_has(
        "collective_slowdown_ratio size_bytes=4 against=baseline = 2\ncollective_latency_seconds size_bytes=4 = 200e-6\nfiles state=baseline = 1",
    );
}

#[test]
fn pairwise_tests_point_at_a_node() {
    let (hosts, tree) = (["a", "b", "c", "d", "e"], Tree::new());
    for (at, first) in hosts.iter().enumerate() {
        for second in &hosts[at + 1..] {
            let slowness = if [*first, *second].contains(&"c") { 1.4 } else { 1.0 };
            let footer = if (*first, *second) == ("a", "b") { "" } else { NCCL_FOOTER };
            tree.write_aged(format!("nccl/{first}{second}.log"), nccl_start(&[first, second], slowness) + footer, 3600);
            tree.write_aged(format!("osu/{first}+{second}.log"), osu([100.0 * slowness; 19]), 3600);
        }
    }
    tree.dump("*/{peer}.log").assert_has(
        "peer_runs experiment=nccl file=*.log node=c outcome=slow = 4
         peer_runs experiment=nccl node=a outcome=slow = 1
         peer_runs experiment=nccl node=a outcome=failed = 1
         peer_runs experiment=nccl node=a outcome=tested = 4
         peer_runs experiment=osu node=c outcome=slow = 4",
    );
    assert_eq!(check(&[&tree.text("*/{peer}.log")]).1["compared"]["hosts"][0]["node"], "c");
}

#[test]
fn training_regresses_but_not_by_warming_up_or_saving() {
    let steady =
        |time: f64, lines: usize| (0..lines).map(move |at| if at % 4 == 3 { 9000.0 } else { time + (at % 7) as f64 });
    let start = |time| [30_000.0, 9000.0, 5000.0].into_iter().chain(steady(time, 60));
    let titan = |tps: u32, steps: std::ops::Range<u32>| {
        steps.map(|step| format!("step: {step}  loss: 1.0  tps: {tps}  mfu: 1%\n")).collect::<String>()
    };
    let tree = Tree::with(&[
        ("healthy/1.log", &megatron(1, start(1000.0))),
        ("healthy/2.log", &megatron(64, start(1000.0).take(12))),
        (
            "larger-batch/1.log",
            &(megatron(1, start(1000.0)) + &megatron(64, steady(2000.0, 30)).replace("size: 8", "size: 16")),
        ),
        ("restarted/1.log", &megatron(1, start(1000.0))),
        ("restarted/2.log", &megatron(64, start(1300.0))),
        ("restarted/3.log", &megatron(127, [30_000.0])),
        ("within/1.log", &megatron(1, start(1000.0).chain(steady(1300.0, 400)))),
        ("titan/1.log", &(titan(5000, 1..60) + &titan(4000, 60..80))),
    ]);
    let scrape = tree.dump("*/{run}.log");
    assert_eq!(scrape.labels("finding kind=regression", "experiment"), ["restarted", "titan", "within"]);
    scrape.assert_has("training_slowdown_ratio experiment=titan = 1.25");
}

#[test]
fn a_run_without_a_footer_that_stops_short_has_hung_unless_the_next_does_the_same() {
    let (whole, short) = (osu([1.0; 19]), osu([1.01; 7]));
    let tree = Tree::with(&[("1.out", &whole), ("2.out", &whole), ("3.out", &short)]);
    tree.dump("{run}.out").assert_has("finding kind=failed_run = 1\ncollective_latency_seconds size_bytes=4 = 1e-6");
    tree.write_aged("4.out", &short, 3000);
    tree.dump("{run}.out").assert_has("finding = none\ncollective_latency_seconds size_bytes=4 = 1.01e-6");
}

#[test]
fn a_run_with_a_file_for_each_rank_is_judged_by_its_slowest() {
    let regressions = |last_run: [u32; 4], pattern: &str, baseline: &str| {
        let tree = Tree::new();
        for (run, steps) in [[100, 100, 100, 200], [100, 100, 100, 200], last_run].into_iter().enumerate() {
            for (rank, step) in steps.into_iter().enumerate() {
                tree.write_aged(format!("r{run}/{rank}.csv"), format!("{TRACE}a,{rank},1,1,0,1,1,{step},0\n"), 3600);
            }
        }
        let baseline = if baseline.contains('/') { tree.text(baseline) } else { baseline.into() };
        let pin = ["--baseline", &baseline];
        let (_, report) = check(&[&[&*tree.text(pattern)], &pin[..if baseline.is_empty() { 0 } else { 2 }]].concat());
        said(&report, "regression").into_iter().map(String::from).collect::<Vec<_>>()
    };
    for (pattern, baseline, against) in [
        ("r{run}/{rank}.csv", "", "2 earlier runs"),
        ("r{run}/{rank}.csv", "0", "1 pinned run"),
        ("r2/{rank}.csv", "r0/{rank}.csv", "1 pinned run"),
    ] {
        assert_eq!(regressions([100, 100, 100, 200], pattern, baseline), [""; 0]);
        let slowed = regressions([100, 400, 100, 200], pattern, baseline);
        assert!(slowed[0].contains(&format!("2.00x slower than the median of {against}")), "{slowed:?}");
        assert!(slowed[0].ends_with("r2/1.csv."), "{slowed:?}");
    }
}

#[test]
fn a_layout_whose_runs_gain_a_rank_column_has_one_ratio() {
    let tree = Tree::new();
    for run in 0..4 {
        let stated = "optimization_config,iteration_time_ms\na,100\n".to_owned();
        let table = if run < 2 { stated } else { format!("{TRACE}a,0,1,1,0,1,1,{},0\n", 100 * run) };
        tree.write_aged(format!("{run}/steps.csv"), table, 3600 - 100 * run);
    }
    let run = dump(&[&tree.text("{run}/steps.csv")]);
    assert_eq!(run.text.matches("\nrankwatch_training_slowdown_ratio").count(), 1);
    run.scrape().assert_has("training_slowdown_ratio = 1.5");
}

#[test]
fn a_baseline_of_very_many_pins_is_the_same_each_time() {
    let tree = Tree::new();
    for rank in 0..6 {
        let times = (0..300).map(|line| f64::from(100 + 10 * rank + line % 37));
        tree.write_aged(format!("base/{rank}.log"), megatron(1, times), 3600);
    }
    tree.write_aged("job/0.log", megatron(1, [150.0; 30]), 3600);
    let ratio = |_| {
        let run = dump(&[&tree.text("job/{rank}.log"), "--baseline", &tree.text("base/{rank}.log")]);
        run.scrape().one("training_slowdown_ratio")
    };
    assert_eq!([0; 6].map(ratio), [ratio(0); 6]);
}

#[test]
fn a_result_is_held_against_the_pins_with_its_captures_or_without_any() {
    let run = |time| osu([time; 19]);
    let tree = Tree::with(&[("new/a.out", &run(10.0)), ("new/b.out", &run(40.0)), ("new/c.out", &run(10.0))]);
    [("old/a.out", 10.0), ("old/b.out", 20.0), ("any/x.out", 5.0)]
        .into_iter()
        .for_each(|(name, time)| tree.write_aged(name, run(time), 3600));
    let ratios = |baselines: &[&str]| {
        let flags: Vec<_> = baselines.iter().map(|pattern| format!("--baseline={}", tree.text(pattern))).collect();
        let args = Vec::from_iter([tree.text("new/{host}.out")].into_iter().chain(flags));
        let scrape = dump(&Vec::from_iter(args.iter().map(String::as_str))).scrape();
        Vec::from_iter(scrape.values("collective_slowdown_ratio size_bytes=4").iter().map(|ratio| ratio.round()))
    };
    assert_eq!(ratios(&["old/{host}.out"]), [1.0, 2.0]);
    assert_eq!(ratios(&["any"]), [2.0, 8.0, 2.0]);
    assert_eq!(ratios(&["old/{host}.out", "any"]), [1.0, 2.0, 2.0]);
}

#[test]
fn a_pinned_result_is_held_against_the_other_pins() {
    let tree =
        Tree::with(&[("a/x.out", &osu([10.0; 19])), ("b/x.out", &osu([10.0; 19])), ("c/x.out", &osu([30.0; 19]))]);
    let (_, report) = check(&[&tree.text(""), "--baseline", &tree.text("")]);
    assert!(matches!(said(&report, "regression")[..], [one] if one.contains("3.00x") && one.contains("2 pinned")));
}
