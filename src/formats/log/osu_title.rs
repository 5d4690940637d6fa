//! What the title of an OSU micro-benchmark says: `OSU MPI-CUDA Non-blocking Allreduce Latency Test v7.4`.

use super::line::LogLine;
use crate::record::{Curve, collective_name};

pub struct Title {
    /// Without the rank count, unless the test has only one.
    pub curve: Curve,
    /// The largest size unless the command line sets another.
    pub usual_last_size: u64,
}

/// Point-to-point tests go by IMB's names for the same measurements. With the mode, and whether they have two ranks.
const POINT_TO_POINT: [(&str, &str, Option<&str>, bool); 8] = [
    ("latency", "pingpong", None, true),
    ("bandwidth", "uniband", None, true),
    ("bi-directional bandwidth", "biband", None, true),
    ("multi-threaded latency", "pingpong", Some("multi_threaded"), true),
    ("multi-process latency", "pingpong", Some("multi_process"), true),
    ("multi latency", "pingpong", Some("multi"), false),
    ("multiple bandwidth / message rate", "uniband", Some("multi"), false),
    ("multiple bandwidth/message rate", "uniband", Some("multi"), false),
];

/// The interface and the test, if the line is a title.
pub fn words(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("# OSU ")?;
    Some(&rest[..memchr::memmem::find(rest.as_bytes(), b" Test")?]).filter(|words| words.contains(' '))
}

pub fn parse(text: &str, line: &LogLine<'_>) -> Option<Title> {
    let lower = words(text)?.to_lowercase();
    let (interface, test) = lower.split_once(' ')?;
    let (interface, device) = interface.split_once('-').map_or((interface, None), |(api, device)| (api, Some(device)));
    let mut modes: Vec<&str> = Vec::from_iter((!interface.starts_with("mpi")).then_some(interface));
    let mut test = test.to_owned();
    for (word, mode) in [("non-blocking", "non_blocking"), ("persistent", "persistent")] {
        if test.contains(word) {
            test = test.replace(word, "");
            modes.push(mode);
        }
    }
    let test = test.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    let (collective, is_pair, usual_last_size) =
        match (interface.strip_prefix("mpi_"), POINT_TO_POINT.iter().find(|(known, ..)| *known == test)) {
            (Some(one_sided), _) => (format!("{one_sided} {test}"), true, 4 << 20),
            (None, Some(&(_, collective, mode, is_pair))) => {
                modes.extend(mode);
                (collective.into(), is_pair, 4 << 20)
            }
            (None, None) => (
                collective_name(test.trim_end_matches(" latency").trim_end_matches(" personalized exchange")),
                false,
                1 << 20,
            ),
        };
    let curve = Curve {
        tool: "osu",
        collective: line.name(&collective.replace([' ', '-'], "_")),
        ranks: is_pair.then_some(2),
        mode: line.name(&modes.join("_")),
        buffer: device.map(|device| if device.contains("managed") { "managed" } else { "device" }.into()),
        ..Curve::default()
    };
    Some(Title { curve, usual_last_size })
}
