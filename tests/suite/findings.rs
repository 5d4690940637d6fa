//! Stragglers, dropouts, stalls and runs without results.

use crate::support::*;

/// A step of 100 in which each rank computes and waits so long.
fn steps(config: &str, ranks: &[(f64, f64)]) -> String {
    let row = |(rank, (compute, wait)): (usize, &(f64, f64))| {
        format!("{config},{rank},{compute},{wait},0,{wait},{},100,0\n", 100.0 - compute - wait)
    };
    TRACE.to_owned() + &ranks.iter().enumerate().map(row).collect::<String>()
}

fn stragglers(config: &str, ranks: &[(f64, f64)]) -> Vec<String> {
    let tree = Tree::with(&[("steps.csv", &steps(config, ranks))]);
    said(&check(&[&tree.text("")]).1, "straggler").into_iter().map(String::from).collect()
}

#[test]
fn the_samples_have_exactly_their_known_findings() {
    let Some(samples) = shared("samples") else { return };
    let scrape = dump(&[samples.to_str().unwrap()]).scrape();
    scrape.assert_has("finding kind=straggler config=dp1-tp4-ep1-pp2-cp2-RC rank=10 = 1\nfinding config=dp1-tp4-ep1-pp2-cp2-noRC rank=7 = 1");
    for finding in [
        "dropout window=E5_collector_dropout",
        "short_window window=N5_hpc_stencil",
        "clock_missing window=N5_hpc_stencil",
    ] {
        assert_eq!(scrape.values(&format!("finding kind={finding}")).len(), 5);
    }
    assert_eq!(scrape.values("finding").len(), 17);
    assert!(
        said(&check(&[samples.to_str().unwrap()]).1, "straggler")
            .iter()
            .all(|sentence| sentence.contains("cause is idle time"))
    );
}

#[test]
fn a_straggler_is_named_with_its_cause_within_its_stage() {
    let (early, late) = ((40.0, 50.0), (70.0, 20.0));
    assert!(stragglers("dp2-pp2", &[early, early, late, late]).is_empty());
    assert!(stragglers("unnamed", &[early, early, early, early, early, early, late, late]).is_empty());
    let found = stragglers("dp3-pp2", &[early, (65.0, 25.0), early, late, late, (70.0, 5.0)]);
    assert!(
        matches!(&found[..], [only] if only.starts_with("Rank 1 ") && only.contains("cause is compute")),
        "{found:?}"
    );
    assert!(stragglers("dp2", &[early, (40.0, 20.0)])[0].contains("cause is idle"));
}

#[test]
fn the_least_of_many_noisy_ranks_is_no_straggler() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut ranks: Vec<_> =
        (0..4096).map(|_| (30.0, 50.0 + 4.0 * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0))).collect();
    assert!(stragglers("dp4096", &ranks).is_empty());
    ranks[77].1 = 10.0;
    assert!(stragglers("dp4096", &ranks)[0].starts_with("Rank 77 "));
}

#[test]
fn thresholds_come_from_the_config() {
    let tree = Tree::with(&[("steps.csv", &steps("dp2", &[(40.0, 50.0), (45.0, 45.0)]))]);
    assert_eq!(check(&[&tree.text("")]).0, 0);
    assert_eq!(check(&[&tree.text(""), &tree.config("findings: {straggler: 0.04}")]).0, 1);
}

#[test]
fn windows_that_cannot_be_trusted() {
    let rows = "window,node,participant,sm_active,power_w,gpu_samples,gpu_sample_hz,clock_offset_state\n\
        w,usual,0,0,1,9700,9.7,observed\nw,out,1,0,1,750,7.5,observed\nw,absent,1,,,0,0,\nw,brief,1,0,1,4,8,missing\n";
    let scrape = dump_file(rows).scrape();
    assert_eq!(scrape.labels("finding kind=dropout", "node"), ["absent", "out"]);
    assert_eq!(scrape.labels("finding node=brief", "kind"), ["clock_missing", "short_window"]);
    assert_eq!(scrape.values("finding").len(), 4);
}

#[test]
fn a_job_stalls_after_its_grace_and_not_once_it_is_done() {
    let mut simulation = Simulation::new(Tree::new());
    simulation.write("starting.log", megatron(1, [1000.0]));
    simulation.write("running.log", megatron(1, [1000.0; 9]));
    simulation.write("slow.log", megatron(1, [600_000.0; 9]));
    simulation.write("done.log", megatron(998, [1000.0; 3]));
    simulation.write("left.log", megatron(1, [1000.0; 9]) + "[exiting program after 230 minutes] datetime: x\n");
    for (seconds, stalled) in [(890.0, &[][..]), (20.0, &["running.log"]), (900.0, &["running.log", "starting.log"])] {
        assert_eq!(simulation.pass(seconds).labels("finding kind=stalled", "file"), stalled);
    }
    simulation.append("running.log", megatron(10, [1000.0]));
    assert_eq!(simulation.pass(70.0).labels("finding", "file"), ["starting.log"]);
}

#[test]
fn warnings_do_not_hide_a_stall_and_a_time_zone_does_not_make_one() {
    for (age, findings) in [(1000, 1), (8 * 3600, 0), (-8 * 3600, 0)] {
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(age);
        let log = megatron(1, [1000.0; 9]).replace(" iteration  ", &time.strftime(" [%F %T] iteration ").to_string());
        let tree = Tree::new();
        tree.write_aged("job.log", log + "NCCL WARN waiting\n", 1);
        assert_eq!(tree.dump("").values("finding kind=stalled").len(), findings, "{age}");
    }
}

#[test]
fn a_newest_run_that_stays_empty_has_failed() {
    let mut simulation = Simulation::with(Tree::new(), "{run}/osu.out", UNLIMITED);
    simulation.write("1/osu.out", osu([1.0; 19]));
    simulation.write("2/osu.out", "module: command not found\n");
    simulation.pass(590.0).assert_has("finding = none");
    simulation
        .pass(20.0)
        .assert_has("finding kind=failed_run experiment=* = 1\ncollective_latency_seconds size_bytes=4 = 1e-6");
    simulation.write("3/osu.out", osu([1.0; 19]));
    simulation.pass(70.0).assert_has("finding = none");
}

#[test]
fn what_the_clock_brought_goes_when_it_is_set_back() {
    let (mut simulation, hour) = (Simulation::new(Tree::new()), std::time::Duration::from_secs(3600));
    simulation.write("a.out", nccl_start(&["a"], 1.0));
    simulation.write("b.out", megatron(1, [5.0; 9]));
    simulation.pass(5.0).assert_has("finding = none");
    simulation.now.wall += hour;
    simulation.pass(1.0).assert_has("finding kind=failed_run = 1\nfinding kind=stalled = 1");
    simulation.now.wall -= hour;
    simulation.pass(1.0).assert_has("finding = none\nrun_state state=running = 1");
}
