//! Any bytes as a file of procfs or sysfs, or as chronyd's reply: no panic, and no level below zero or without end.
#![no_main]

use rankwatch::sensors::readers::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(observation) = read_tracking(bytes) {
        assert!(observation.offset.is_finite() && observation.error_bound.is_none_or(|bound| bound >= 0.0));
    }
    let Ok(text) = str::from_utf8(bytes) else { return };
    assert_ne!(attribute_number(text), Some(u64::MAX));
    // Each line is a later read of /proc/stat.
    let mut cpu = Cpu::default();
    let all = (text.lines().filter_map(|line| cpu.measures(line)))
        .chain(memory_measures(text))
        .chain(disk_rows(text).filter_map(|(_, line)| disk_measures(line)))
        .chain(interface_rows(text).filter_map(|(_, fields)| interface_measures(fields)));
    for measure in all.flat_map(|measures| measures.0) {
        if let Value::Level(level) = measure.value {
            assert!(level.is_finite() && level >= 0.0, "{measure:?}");
        }
    }
});
