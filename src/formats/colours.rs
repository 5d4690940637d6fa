//! Takes a terminal's colour codes out of text.

const ESCAPE: char = '\u{1b}';

pub fn without_colours<'a>(text: &'a str, buffer: &'a mut String) -> &'a str {
    if memchr::memchr(ESCAPE as u8, text.as_bytes()).is_none() {
        return text;
    }
    let mut parts = text.split(ESCAPE);
    buffer.clear();
    buffer.extend(parts.next());
    for part in parts {
        let parameters = part.strip_prefix('[').unwrap_or(part);
        let end = parameters.bytes().position(|byte| matches!(byte, b'@'..=b'~'));
        buffer.push_str(end.map_or("", |end| &parameters[end + 1..]));
    }
    buffer
}
