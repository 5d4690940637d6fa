//! GPUs: NVIDIA through a fake library and the real loader, AMD through fixture files.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_gpu_with_gpm() {
    let node = FakeNode::new();
    node.gpu(0, "gpm=1 throttle=4 corrected=3 xid=31 xid=31 xid=79");
    let mut server = node.serve(&["--node", "n1"]);
    let scrape = server.after_samples("device=GPU-0", 10);
    for (metric, expected) in [
        ("info node=n1 device=GPU-0 vendor=nvidia index=0", 1.0),
        ("sm_active_ratio", 0.4),
        ("tensor_active_ratio", 0.1),
        ("utilization_ratio", 1.0),
        ("power_watts", 300.0),
        ("power_limit_watts", 700.0),
        ("energy_joules_total", 5000.0),
        ("memory_used_bytes", 1024.0 * MIB),
        ("memory_size_bytes", 81920.0 * MIB),
        ("temperature_celsius", 61.0),
        ("clock_hertz clock=sm", 1.98e9),
        ("clock_hertz clock=memory", 2.619e9),
        ("throttled_seconds_total reason=hw_thermal", 0.0),
        ("ecc_errors_total kind=corrected", 3.0),
        ("xid_errors_total xid=31", 2.0),
        ("xid_events_total", 3.0),
    ] {
        assert_eq!(scrape.one(&format!("gpu_{metric}")), expected, "{metric}");
    }
    let seconds = scrape.one("gpu_sm_active_seconds_total") / 0.4;
    assert!(seconds > 0.9);
    assert_close(scrape.one("gpu_tensor_active_seconds_total"), 0.1 * seconds);
    assert_close(scrape.one("gpu_nvlink_bytes_total direction=transmit"), 300.0 * MIB * seconds);
    assert_close(scrape.one("gpu_nvlink_bytes_total direction=receive"), 400.0 * MIB * seconds);
    assert_close(scrape.one("gpu_pcie_bytes_total direction=receive"), 2.0 * MIB * seconds);
    assert_close(
        scrape.one("gpu_throttled_seconds_total reason=sw_power_cap"),
        scrape.one("gpu_utilization_seconds_total"),
    );

    server.process.signal(Signal::TERM);
    assert!(server.process.wait().success());
    assert_eq!(["init", "shutdown", "GPM samples too close"].map(|line| node.journal(line)), [1, 1, 0]);
}

#[test]
fn a_gpu_serves_what_it_has_and_activity_is_never_made_up() {
    let node = FakeNode::new();
    node.gpu(0, "mw=none energy_mj=none");
    node.gpu(1, "gpm=1 gpm_sample=none utilization=none");
    node.gpu(2, "gpm=1 sm=none tensor=9000 celsius=4294967295");
    let scrape = node.serve(&[]).after_samples("device=GPU-2", 5);
    assert_eq!(scrape.values("sensor_up sensor=nvidia"), [1.0; 3]);
    assert!(!scrape.has("gpu_sm_active_ratio") && !scrape.has("gpu_sm_active_seconds_total"));
    assert!(!scrape.has("gpu_tensor_active_ratio") && !scrape.has("gpu_temperature_celsius device=GPU-2"));
    assert_eq!(scrape.labels("gpu_utilization_ratio", "device"), ["GPU-0", "GPU-2"]);
    assert_eq!(scrape.values("gpu_power_watts"), [111.0, 300.0, 300.0]);
    let seconds = scrape.one("gpu_utilization_seconds_total device=GPU-0");
    assert_close(scrape.one("gpu_energy_joules_total device=GPU-0"), 111.0 * seconds);
    assert_eq!(scrape.values("gpu_nvlink_bytes_total device=GPU-0"), [24.0 * 1024.0, 12.0 * 1024.0]);
}

#[test]
fn a_burst_between_scrapes_shows_in_the_peaks() {
    let node = FakeNode::new();
    node.gpu(0, "gpm=1 sm=95 mw=690000");
    let server = node.serve(&[]);
    server.after_samples("device=GPU-0", 2);
    node.gpu(0, "gpm=1");
    let scrape = server.after_samples("device=GPU-0", 3);
    assert_eq!((scrape.one("gpu_power_watts"), scrape.one("gpu_power_peak_watts")), (300.0, 690.0));
    assert_eq!((scrape.one("gpu_sm_active_ratio"), scrape.one("gpu_sm_active_peak_ratio")), (0.4, 0.95));
}

#[test]
fn a_gpu_that_hangs_or_is_lost_affects_only_itself_and_recovers() {
    let node = FakeNode::new();
    (0..3).for_each(|index| node.gpu(index, "gpm=1"));
    let server = node.serve(&[]);
    let before = server.after_samples("device=GPU-1", 5).one("gpu_sm_active_seconds_total device=GPU-1");
    node.gpu(0, "gpm=1 hang=1");
    node.gpu(1, "gpm=1 lost=1");
    let threads = server.once_up_is("device=GPU-0", 0.0).one("process_threads");
    let scrape = server.after_samples("device=GPU-2", 10);
    assert_eq!(scrape.values("sensor_up sensor=nvidia"), [0.0, 0.0, 1.0]);
    assert!(scrape.keeping(|name, labels| name.contains("_gpu_") && labels["device"] != "GPU-2").0.is_empty());
    assert!(scrape.one("sensor_missed_samples_total device=GPU-0") >= 25.0);
    assert_eq!(scrape.one("process_threads"), threads);
    assert!(node.journal("call to a lost GPU") < 25, "it backs off");

    (0..2).for_each(|index| node.gpu(index, "gpm=1"));
    let scrape = server.scrape_when("recovery", |scrape| scrape.values("gpu_sm_active_ratio") == [0.4; 3]);
    assert!(scrape.one("gpu_sm_active_seconds_total device=GPU-1") >= before);
}

#[test]
fn a_gpu_that_hangs_from_the_start_is_shown_by_its_index() {
    let node = FakeNode::new();
    node.gpu(0, "hang=1");
    node.gpu(1, "");
    let mut server = node.serve(&[]);
    assert_eq!(server.once_up_is("device=index-0", 0.0).one("sensor_up device=GPU-1"), 1.0);
    server.process.signal(Signal::TERM);
    assert!(server.process.wait().success());
}

#[test]
fn after_a_driver_reload_gpus_keep_their_identity() {
    let node = FakeNode::new();
    node.tree.write("nvml/mismatch", "");
    node.gpu(0, "uuid=A mw=1000");
    node.gpu(1, "uuid=B mw=2000");
    let server = node.serve(&[]);
    server.once_up_is("sensor=nvidia device=", 0.0);
    std::fs::remove_file(node.tree.path("nvml/mismatch")).unwrap();
    server.scrape_when("both GPUs", |scrape| scrape.values("gpu_power_watts") == [1.0, 2.0]);

    (0..2).for_each(|index| node.gpu(index, "lost=1"));
    eventually("NVML to be shut down", || (node.journal("shutdown") > 0).then_some(()));
    node.gpu(0, "uuid=B mw=2000");
    server.once_up_is("device=B", 1.0);
    let scrape = server.after_samples("device=B", 5);
    assert_eq!(scrape.values("sensor_up sensor=nvidia"), [0.0, 1.0]);
    assert_eq!((scrape.one("gpu_power_watts device=B"), scrape.one("gpu_info index=0")), (2.0, 1.0));
}

#[test]
fn nvml_is_released_and_resumed_while_all_else_goes_on() {
    let node = FakeNode::new();
    (0..2).for_each(|index| node.gpu(index, "gpm=1"));
    let server = node.serve(&[]);
    let before = server.after_samples("device=GPU-1", 5).one("gpu_sm_active_seconds_total device=GPU-1");
    server.process.signal(Signal::USR1);
    eventually("NVML to be shut down", || (node.journal("shutdown") == 1).then_some(()));
    let scrape = server.after_samples("sensor=clock", 15);
    assert_eq!((scrape.values("sensor_up sensor=nvidia"), node.journal("init")), (vec![0.0; 2], 1));
    assert!(scrape.keeping(|name, _| name.contains("_gpu_")).0.is_empty());

    server.process.signal(Signal::USR2);
    let scrape = server.scrape_when("both GPUs", |scrape| scrape.values("gpu_sm_active_ratio") == [0.4; 2]);
    assert!(scrape.one("gpu_sm_active_seconds_total device=GPU-1") >= before);
}

#[test]
fn a_library_that_was_asked_for_and_is_missing_is_down() {
    let server = Server::start(&["--nvml-lib", "/no/such/library.so"]);
    server.once_up_is("sensor=nvidia", 0.0);
    eventually("the cause", || server.process.log().contains("/no/such/library.so").then_some(()));
}

#[test]
fn an_amd_gpu() {
    let node = FakeNode::new();
    let files = [
        ("unique_id", "abc"),
        ("gpu_busy_percent", "35"),
        ("mem_info_vram_used", "1000"),
        ("hwmon/hwmon3/power1_average", "250000000"),
        ("hwmon/hwmon3/temp2_label", "junction"),
        ("hwmon/hwmon3/temp2_input", "71500"),
        ("hwmon/hwmon3/freq1_input", "2100000000"),
    ];
    let install = || files.map(|(file, text)| node.tree.replace(&format!("sys/class/drm/card1/device/{file}"), text));
    install();
    node.tree.write("sys/class/drm/card1-DP-1/device/gpu_busy_percent", "35");
    let server = node.serve(&[]);
    let scrape = server.after_samples("sensor=amd", 2);
    let values =
        ["utilization_ratio", "memory_used_bytes", "power_watts", "temperature_celsius place=hotspot", "clock_hertz"];
    assert_eq!(
        values.map(|metric| scrape.one(&format!("gpu_{metric} device=abc"))),
        [0.35, 1000.0, 250.0, 71.5, 2.1e9]
    );
    assert_close(scrape.one("gpu_energy_joules_total") / 250.0, scrape.one("gpu_utilization_seconds_total") / 0.35);
    assert!(!scrape.has("gpu_sm_active_ratio") && !scrape.has("gpu_memory_size_bytes"));

    let (card, away) = (node.tree.path("sys/class/drm/card1"), node.tree.path("away"));
    std::fs::rename(&card, &away).unwrap();
    assert!(!server.once_up_is("sensor=amd", 0.0).has("gpu_power_watts"));
    std::fs::rename(&away, &card).unwrap();
    server.once_up_is("sensor=amd", 1.0);
}

/// Errors that do not say that the GPU is lost.
const EVERY_CALL_FAILS: &str = "mw=none mean_mw=none energy_mj=none utilization=none memory=none throttle=none";

#[test]
fn activity_that_stops_is_absent_and_comes_back_by_itself() {
    let node = FakeNode::new();
    node.gpu(0, "gpm=1");
    let server = node.serve(&[]);
    server.scrape_when("activity", |scrape| scrape.has("gpu_sm_active_ratio"));
    node.gpu(0, "gpm=1 gpm_sample=none");
    let scrape = server.after_samples("device=GPU-0", 3);
    for metric in ["ratio", "peak_ratio", "seconds_total"] {
        assert!(!scrape.has(&format!("gpu_sm_active_{metric}")), "{metric}");
    }
    assert_eq!((scrape.one("gpu_utilization_ratio"), scrape.one("gpu_power_watts")), (1.0, 300.0));
    node.gpu(0, "gpm=1 sm=70");
    server.scrape_when("activity again", |scrape| scrape.values("gpu_sm_active_ratio") == [0.7]);
}

#[test]
fn a_gpu_whose_calls_all_fail_is_down_until_nvml_has_started_afresh() {
    let node = FakeNode::new();
    node.gpu(0, "");
    let server = node.serve(&[]);
    server.once_up_is("device=GPU-0", 1.0);
    node.gpu(0, EVERY_CALL_FAILS);
    let scrape = server.once_up_is("device=GPU-0", 0.0);
    assert!(!scrape.has("gpu_power_watts") && !scrape.has("gpu_temperature_celsius"));
    eventually("NVML to be started again", || (node.journal("init") > 1).then_some(()));
    assert!(server.process.log().contains("every NVML call fails"));
    node.gpu(0, "mw=5000");
    server.scrape_when("fresh values", |scrape| scrape.values("gpu_power_watts") == [5.0]);
}

#[test]
fn a_partitioned_gpu_takes_nothing_from_a_whole_one() {
    let node = FakeNode::new();
    node.gpu(0, "gpm=1 gpm_sample=none utilization=none memory=none");
    node.gpu(1, "gpm=1");
    let server = node.serve(&[]);
    server.after_samples("device=GPU-0", 1);
    let scrape = server.after_samples("device=GPU-1", 2);
    assert_eq!(scrape.values("sensor_up sensor=nvidia"), [1.0; 2]);
    assert_eq!(scrape.values("gpu_power_watts"), [300.0; 2]);
    for metric in ["gpu_sm_active_ratio", "gpu_utilization_ratio", "gpu_memory_used_bytes"] {
        assert_eq!(scrape.labels(metric, "device"), ["GPU-1"], "{metric}");
    }
}

#[test]
fn a_gpu_lost_before_the_start_is_down_and_one_added_later_is_found() {
    let node = FakeNode::new();
    node.gpu(0, "");
    node.gpu(1, "lost=1");
    let server = node.serve(&[]);
    server.once_up_is("device=index-1", 0.0);
    (1..3).for_each(|index| node.gpu(index, ""));
    let scrape = server.scrape_when("all three", |scrape| scrape.values("sensor_up sensor=nvidia") == [1.0; 3]);
    assert_eq!(scrape.labels("sensor_up sensor=nvidia", "device"), ["GPU-0", "GPU-1", "GPU-2"]);
}

#[test]
fn a_driver_that_is_slow_to_start_holds_up_nothing_else() {
    let node = FakeNode::new();
    node.gpu(0, "");
    node.tree.write_aged("files/a.csv", memory("a,0,1\n"), 3600);
    // The library notes its start in the journal, and opening a FIFO blocks.
    let (journal, pipe) = (node.tree.path("nvml/journal"), node.tree.path("pipe"));
    std::fs::remove_file(&journal).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &journal, rustix::fs::Mode::RWXU).unwrap();
    let server = node.serve(&[&node.tree.text("files")]);
    let scrape = server.once_up_is("sensor=nvidia", 0.0);
    assert_eq!((scrape.peaks(), scrape.one("sensor_up sensor=clock")), (vec![1.0], 1.0));

    std::fs::rename(&journal, &pipe).unwrap();
    assert_eq!(std::fs::read_to_string(&pipe).unwrap(), "init\n");
    server.once_up_is("device=GPU-0", 1.0);
}

#[test]
fn a_reading_that_stops_is_named_in_the_log() {
    let node = FakeNode::new();
    node.gpu(0, "gpm=1");
    let server = node.serve(&[]);
    server.scrape_when("activity", |scrape| scrape.has("gpu_sm_active_ratio"));
    node.gpu(0, "gpm=1 gpm_sample=none");
    server.after_samples("device=GPU-0", 10);
    let log = server.process.log().to_lowercase();
    assert_eq!(log.lines().filter(|line| line.contains("warn") && line.contains("gpm")).count(), 1, "{log}");
}

#[test]
fn the_xid_that_takes_a_gpu_down_is_not_lost() {
    let node = FakeNode::new();
    node.gpu(0, "");
    let server = node.serve(&[]);
    server.once_up_is("device=GPU-0", 1.0);
    node.gpu(0, &format!("{EVERY_CALL_FAILS} xid=79"));
    let scrape = server.once_up_is("device=GPU-0", 0.0);
    assert!(scrape.has("gpu_xid_errors_total xid=79") || server.process.log().contains("Xid 79"));
}

#[test]
fn all_ones_is_no_reading() {
    let node = FakeNode::new();
    node.gpu(0, &format!("mw=none mean_mw={0} energy_mj={1} corrected={1}", u32::MAX, u64::MAX));
    let scrape = node.serve(&[]).after_samples("device=GPU-0", 2);
    for metric in ["gpu_power_watts", "gpu_energy_joules_total", "gpu_ecc_errors_total kind=corrected"] {
        assert_eq!(scrape.values(metric), [0.0; 0], "{metric}");
    }
}
