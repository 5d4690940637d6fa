//! Takes launchers' prefixes off a line, for all log formats.

use std::sync::LazyLock;

use memchr::memmem::Finder;

const MAX_PREFIX_BYTES: usize = 160;

/// What container runtimes and loggers put between the time and the text.
const AFTER_TIME: [&str; 6] = [" stdout F", " stderr F", " - root - INFO -", " - INFO -", " INFO:", " INFO"];

pub enum Prefix<'a> {
    Writer(&'a str),
    Torchrun(&'a str),
    /// A time or a log level.
    Other,
}

pub fn split_prefix(text: &str) -> Option<(Prefix<'_>, &str)> {
    let padded = text.trim_ascii_start();
    let start = &padded[..padded.floor_char_boundary(MAX_PREFIX_BYTES)];
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match start.as_bytes() {
        [b'[', ..] => {
            let inside = &start[1..start.find(']')?];
            let rest = &padded[inside.len() + 2..];
            let tagged = ["<stdout>:", "<stderr>:", "<stddiag>:"].iter().find_map(|tag| rest.strip_prefix(tag));
            let prefix = match inside.strip_prefix("rank").or(inside.strip_prefix("default")) {
                Some(rank) if is_number(rank) => Prefix::Torchrun(rank),
                _ if tagged.is_some() || is_number(inside) || inside.starts_with("pod/") => Prefix::Writer(inside),
                _ => Prefix::Other,
            };
            Some((prefix, tagged.or(rest.strip_prefix(':')).unwrap_or(rest)))
        }
        // Ray and SkyPilot.
        [b'(', ..] => {
            let inside = Some(&start[1..start.find(')')?]).filter(|inside| inside.contains("pid="))?;
            Some((Prefix::Writer(inside), &padded[inside.len() + 2..]))
        }
        // The times of container logs, of `ts` and of Python's logging.
        [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', ..] => {
            let rest = &padded[11 + start[11..].find(' ')?..];
            let source = AFTER_TIME.iter().find_map(|source| rest.strip_prefix(source));
            Some((Prefix::Other, source.unwrap_or(rest)))
        }
        // `ts` again, and syslog with its host and program.
        [b'A'..=b'S', b'a'..=b'z', b'a'..=b'z', b' ', _, b'0'..=b'9', b' ', _, _, b':', _, _, b':', _, _, b' ', ..] => {
            let sender = start[16..].split_once("]:").map(|(sender, _)| sender);
            Some(match sender.filter(|it| it.split(' ').count() == 2 && it.contains('[')) {
                Some(sender) => (Prefix::Writer(sender), &padded[16 + sender.len() + 2..]),
                None => (Prefix::Other, &padded[15..]),
            })
        }
        // srun pads its task numbers; pdsh's host names and Compose's containers start the line.
        _ => {
            let word =
                &start[..start.bytes().position(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(&byte))?];
            let after = &padded[word.len()..];
            let is_container = || word.rsplit_once('-').is_some_and(|(_, number)| is_number(number));
            let compose = || after.trim_ascii_start().strip_prefix('|').filter(|_| is_container());
            let rest = after.strip_prefix([':', '>']).or_else(compose);
            let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
            (is_number(word) || !word.is_empty() && padded.len() == text.len()).then_some((Prefix::Writer(word), rest))
        }
    }
}

/// What stands before and after the process id in `worker, pid=7`, `n1 bash[7` or `prterun-n1-7@1,0`.
pub fn without_pid(writer: &str) -> (&str, &str) {
    let is_digit = |c: char| c.is_ascii_digit();
    match (writer.split_once("pid=").or(writer.split_once('[')), writer.split_once('@')) {
        (Some((before, after)), _) => (before, after.trim_start_matches(is_digit)),
        (None, Some((before, after))) => (before.trim_end_matches(is_digit), after),
        (None, None) => (writer, ""),
    }
}

/// Open MPI tags each write rather than each line, so one line can hold the output of several ranks.
pub fn tagged_parts(text: &str) -> impl Iterator<Item = &str> {
    static TAG_END: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("]<stdout>:"));
    let later_tags = TAG_END.find_iter(text.as_bytes()).skip(1);
    let mut start = 0;
    later_tags.map(Some).chain([None]).filter_map(move |tag| {
        let end = tag.map_or(Some(text.len()), |tag| Some(start + text.get(start..tag)?.rfind('[')?))?;
        Some(&text[std::mem::replace(&mut start, end)..end])
    })
}
