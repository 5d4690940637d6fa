//! Durations and sizes, as people type them.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{Span, SpanRelativeTo};

pub fn duration(text: &str) -> Result<Duration> {
    let span: Span = text.parse().ok().context("write it with a unit, such as 500ms, 90s, 12h or 30d")?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok().context("use weeks or smaller units")?;
    Duration::try_from(duration).ok().filter(|duration| !duration.is_zero()).context("it must be above zero")
}

pub fn scan_interval(text: &str) -> Result<Duration> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(86_400);
    Some(duration(text)?).filter(|interval| allowed.contains(interval)).context("it must be from 1ms to 1d")
}

/// `GB` is 10^9 bytes; `GiB`, `Gi` and `G` are 2^30.
pub fn size(text: &str) -> Result<f64> {
    let lower = text.to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let power = unit.chars().next().and_then(|prefix| "bkmgt".find(prefix));
    let base = match unit.get(1..) {
        Some("b") => Some(1000f64),
        Some("" | "i" | "ib") => Some(1024.0),
        _ => None,
    };
    let size = || Some(number.trim().parse::<f64>().ok()? * base?.powi(power? as i32));
    size().filter(|&size| size > 0.0 && size.is_finite()).context("write it with a unit, such as 80GiB or 64GB")
}
