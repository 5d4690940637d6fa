//! Dates and times as tools and spreadsheets spell them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use crate::record::UnixSeconds;

const DATES: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y_%m_%d", "%y_%m_%d", "%d.%m.%Y", "%d %b %Y", "%d/%m/%Y", "%m/%d/%Y"];
const TIMES: [&str; 7] = ["_%H-%M-%S", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];

/// Unix times from 2001 on; a smaller number is more likely something else.
const PLAUSIBLE_UNIX_TIMES: std::ops::Range<f64> = 1e9..1e10;

/// A time without a zone is local time. The error completes a sentence about the cell.
pub fn parse(cell: &str) -> Result<UnixSeconds, &'static str> {
    if let Some(seconds) = cell.parse().ok().filter(|seconds| PLAUSIBLE_UNIX_TIMES.contains(seconds)) {
        return Ok(seconds as UnixSeconds);
    }
    if let Ok(timestamp) = cell.parse::<Timestamp>() {
        return Ok(timestamp.as_second());
    }
    let mut readings = DATES.iter().filter_map(|date| TIMES.iter().find_map(|time| civil(cell, date, time)));
    let reading = readings.next().ok_or("is not a time; write it as 2026-01-31 14:05:00")?;
    if readings.any(|other| other != reading) {
        return Err("could have the day or the month first; write it as 2026-01-31 14:05:00");
    }
    TimeZone::system().to_timestamp(reading).map(Timestamp::as_second).map_err(|_| "is out of range")
}

fn civil(cell: &str, date: &str, time: &str) -> Option<DateTime> {
    let parsed = strtime::parse([date, time].concat(), cell).ok()?.to_datetime().ok()?;
    // `%Y` also takes the two digits of a short year.
    (parsed.year() >= 1970).then_some(parsed)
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
