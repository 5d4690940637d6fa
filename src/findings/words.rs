//! Numbers and subjects, as they stand in a sentence.

use super::judge::Excess;
use crate::record::{Curve, Text};

fn three_digits(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().position(|&least| value.abs() >= least).unwrap_or(2);
    let text = format!("{value:.decimals$}");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

pub fn seconds(seconds: f64) -> String {
    let units = [
        (7200.0, 3600.0, "h"),
        (if seconds % 60.0 == 0.0 { 120.0 } else { 1800.0 }, 60.0, "min"),
        (1.0, 1.0, "s"),
        (1e-3, 1e-3, "ms"),
    ];
    let (_, size, name) = units.into_iter().find(|&(least, ..)| seconds >= least).unwrap_or((0.0, 1e-6, "µs"));
    format!("{} {name}", three_digits(seconds / size))
}

pub fn bytes(bytes: f64) -> String {
    let power = (bytes.max(1.0).log2() as usize / 10).min(4);
    format!("{} {}", three_digits(bytes / 1024f64.powi(power as i32)), ["B", "KiB", "MiB", "GiB", "TiB"][power])
}

pub fn percent(ratio: f64) -> String {
    format!("{:.0}%", ratio * 100.0)
}

pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

pub(super) fn sizes(excess: &Excess) -> String {
    match excess.first_size.zip(excess.last_size).map(|(first, last)| (bytes(first as f64), bytes(last as f64))) {
        None => String::new(),
        Some((only, _)) if excess.sizes == 1 => format!(" at {only}"),
        Some((first, last)) => format!(" at {} sizes from {first} to {last}", excess.sizes),
    }
}

pub fn benchmark(tool: &str, collective: Option<&str>, ranks: Option<u32>) -> String {
    let ranks = ranks.map(|ranks| format!(" on {}", count(ranks as usize, "rank")));
    format!("{tool}{}{}", collective.map(|name| format!(" {name}")).unwrap_or_default(), ranks.unwrap_or_default())
}

pub fn curve(curve: &Curve) -> String {
    let variants =
        [&curve.datatype, &curve.op, &curve.mode, &curve.buffer].into_iter().flatten().map(|word| word.to_string());
    let variants: Vec<_> = variants
        .chain(curve.placement.map(|placement| placement.replace('_', " ")))
        .chain(curve.groups.map(|groups| count(groups as usize, "group")))
        .chain(curve.off_cache.iter().map(|size| format!("off_cache {size}")))
        .collect();
    let name = benchmark(curve.tool, curve.collective.as_deref(), curve.ranks);
    if variants.is_empty() { name } else { format!("{name} ({})", variants.join(", ")) }
}

pub(super) fn hosts(hosts: &[Text]) -> String {
    match hosts {
        [] => String::new(),
        [..] if hosts.len() <= 4 => format!(" ({})", hosts.join(", ")),
        [first, ..] => format!(" ({first} and {} other nodes)", hosts.len() - 1),
    }
}
