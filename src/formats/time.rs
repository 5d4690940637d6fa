//! Dates and times as tools and spreadsheets spell them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::record::UnixSeconds;

const DATES: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y_%m_%d", "%y_%m_%d", "%d.%m.%Y", "%d %b %Y", "%d/%m/%Y", "%m/%d/%Y"];
const TIMES: [&str; 7] = ["_%H-%M-%S", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];

/// Unix times from 2001 on; a smaller number is more likely something else.
const PLAUSIBLE_UNIX_TIMES: std::ops::Range<f64> = 1e9..1e10;

/// A time without a zone is local time. The error completes a sentence about the cell.
pub fn parse(cell: &str) -> Result<UnixSeconds, &'static str> {
    match absolute(cell) {
        Some(timestamp) => Ok(timestamp.as_second()),
        None => local_time(parse_civil(cell)?).ok_or("is out of range"),
    }
}

/// The same as a local date and time, with its fraction of a second.
pub fn parse_civil(cell: &str) -> Result<DateTime, &'static str> {
    if let Some(time) = civil(cell).or_else(|| Some(TimeZone::system().to_datetime(absolute(cell)?))) {
        return Ok(time);
    }
    let mut readings = DATES.iter().filter_map(|date| TIMES.iter().find_map(|time| spelled(cell, date, time)));
    let reading = readings.next().ok_or("is not a time; write it as 2026-01-31 14:05:00")?;
    if readings.any(|other| other != reading) {
        return Err("could have the day or the month first; write it as 2026-01-31 14:05:00");
    }
    Ok(reading)
}

fn absolute(cell: &str) -> Option<Timestamp> {
    match cell.parse().ok().filter(|seconds| PLAUSIBLE_UNIX_TIMES.contains(seconds)) {
        Some(seconds) => Timestamp::from_millisecond((seconds * 1e3) as i64).ok(),
        None => cell.parse().ok(),
    }
}

fn spelled(cell: &str, date: &str, time: &str) -> Option<DateTime> {
    let parsed = strtime::parse([date, time].concat(), cell).ok()?.to_datetime().ok()?;
    // `%Y` also takes the two digits of a short year.
    (parsed.year() >= 1970).then_some(parsed)
}

/// Exactly `2026-01-31 14:05:00` or `2026/01/31 14:05:00`, with any fraction: quick enough for every line of a log.
pub fn civil(text: &str) -> Option<DateTime> {
    let mut bytes = [0; 29];
    let bytes = bytes.get_mut(..text.len()).filter(|bytes| bytes.len() >= 19)?;
    bytes.copy_from_slice(text.as_bytes());
    if (bytes[4], bytes[7]) == (b'/', b'/') {
        (bytes[4], bytes[7]) = (b'-', b'-');
    }
    let is_bare = bytes[19..].iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','));
    is_bare.then(|| DateTimeParser::new().parse_datetime(bytes).ok())?
}

/// The last `2026-01-31 14:05:00` or `20260131 14:05:00` in the start of a log line.
pub fn last_stamp(text: &str) -> Option<DateTime> {
    memchr::memrchr_iter(b':', text.as_bytes()).find_map(|colon| {
        let (date, clock) = (text.get(..colon.checked_sub(6)?)?, text.get(colon - 5..colon + 3)?);
        let dashed = || civil(text.get(date.len().checked_sub(10)?..colon + 3)?);
        let packed = || format!("{}T{clock}", date.get(date.len().checked_sub(8)?..)?).parse().ok();
        (clock.as_bytes()[2] == b':').then(|| dashed().or_else(packed))?
    })
}

pub fn local_time(time: DateTime) -> Option<UnixSeconds> {
    TimeZone::system().to_timestamp(time).ok().map(Timestamp::as_second)
}

pub fn seconds_between(from: DateTime, to: DateTime) -> f64 {
    let by_wall_clock = to.duration_since(from).as_secs_f64();
    // Only a long gap can hold the start of summer time, and the look-up is slow.
    let elapsed = || Some((local_time(to)? - local_time(from)?) as f64);
    if by_wall_clock < 1800.0 { by_wall_clock } else { elapsed().unwrap_or(by_wall_clock) }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn spellings_of_one_time_agree() {
        let expected = parse("2026-03-27 14:05:00").unwrap();
        for cell in [
            "26_03_27_14-05-00",
            "2026-03-27T14:05:00.250",
            "2026/03/27 14:05",
            "27.03.2026 14:05",
            "27/03/2026 14:05:00",
            "3/27/2026 2:05 PM",
            "27 Mar 2026 14:05:00",
        ] {
            assert_eq!(parse(cell), Ok(expected), "{cell}");
        }
        assert_eq!(parse("2026-01-01T05:30:00+05:30"), Ok(1_767_225_600));
        assert_eq!(parse("1767225600.5"), Ok(1_767_225_600));
    }

    #[test]
    fn an_ambiguous_date_is_refused() {
        assert!(parse("01/02/2026").unwrap_err().contains("day or the month"));
        assert!(parse("yesterday").unwrap_err().contains("not a time"));
    }
}
