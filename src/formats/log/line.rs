//! One line of a log, apart from the prefixes that say who wrote it.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::prefixes::{Prefix, split_prefix, without_pid};
use crate::formats::Faults;
use crate::record::Text;

const MAX_PREFIXES: usize = 8;

/// The longest host name fits. Names of types, operations and devices are shorter.
const MAX_NAME_BYTES: usize = 255;

/// Stands for the process that wrote a line. Lines without a launcher's prefix share one.
pub type Stream = u64;

pub struct LogLine<'a> {
    pub number: u64,
    /// With its prefixes, which may hold a time.
    pub whole: &'a str,
    /// What the program printed.
    pub text: &'a str,
    pub stream: Stream,
    /// From torchrun's prefix, unless another launcher's shows that it counts within one node only.
    pub rank: Option<u32>,
    has_long_name: Cell<bool>,
}

impl<'a> LogLine<'a> {
    pub fn bare(number: u64, whole: &'a str) -> Self {
        Self { number, whole, text: whole, stream: 0, rank: None, has_long_name: Cell::new(false) }
    }

    pub fn new(number: u64, whole: &'a str) -> Self {
        let mut line = Self::bare(number, whole);
        for _ in 0..MAX_PREFIXES {
            let Some((prefix, rest)) = split_prefix(line.text) else { break };
            if let Prefix::Torchrun(rank) = prefix {
                line.rank = rank.parse().ok().filter(|_| line.stream == 0).or(line.rank);
            }
            if let Prefix::Writer(name) | Prefix::Torchrun(name) = prefix {
                line.stream = FixedState::with_seed(line.stream).hash_one(name);
            }
            line.text = rest.strip_prefix(' ').unwrap_or(rest);
        }
        line
    }

    /// Its stream, but for process ids.
    pub fn writer(&self) -> Stream {
        let prefixes = std::iter::successors(split_prefix(self.whole), |(_, rest)| split_prefix(rest));
        prefixes.take(MAX_PREFIXES).fold(0, |hash, (prefix, _)| match prefix {
            Prefix::Writer(name) | Prefix::Torchrun(name) => FixedState::with_seed(hash).hash_one(without_pid(name)),
            Prefix::Other => hash,
        })
    }

    /// A label value that this line states.
    pub fn name(&self, text: &str) -> Option<Text> {
        let text = text.trim();
        if text.len() > MAX_NAME_BYTES {
            self.has_long_name.set(true);
            return None;
        }
        let is_damaged = text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
        (!text.is_empty() && !is_damaged).then(|| text.into())
    }

    pub fn note_long_name(&self, faults: &mut Faults) {
        if self.has_long_name.get() {
            faults.note(self.number, format!("names over the limit of {MAX_NAME_BYTES} bytes are left out"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_go_and_the_programs_own_spaces_stay() {
        for prefix in [
            "",
            " 7: ",
            "node-3.cluster: ",
            "10.0.0.1: ",
            "[1,0]<stdout>:",
            "[prterun-a-1@1,0]<stdout>: ",
            "[0] ",
            "[default7]:",
            "(head, rank=0, pid=12) [1,0]<stdout>:",
            "2026-01-02T03:04:05.678Z 0: ",
            "2026-01-02T03:04:05.678Z stdout F ",
            "2026-01-02 03:04:05,678 - INFO - ",
            "Jan  2 03:04:05 ",
            "Jan 31 03:04:05 n1 bash[12]: ",
            "bench-1  | ",
            "0> ",
        ] {
            assert_eq!(LogLine::new(1, &format!("{prefix}# size")).text, "# size");
            assert!(LogLine::new(1, &format!("{prefix}   timer:")).text.ends_with("  timer:"), "{prefix}");
        }
    }

    #[test]
    fn a_rank_under_another_launcher_is_only_local() {
        assert_eq!(LogLine::new(1, "[rank3]:step").rank, Some(3));
        assert_eq!(LogLine::new(1, "1: [rank3]:step").rank, None);
        assert_ne!(LogLine::new(1, "1: a").stream, LogLine::new(1, "2: a").stream);
    }
}
