//! One file's way from bytes, gzipped or not, to text, and from there to its lines or its trace.

use std::io::{self, Write};

use encoding_rs::{Decoder, Encoding, UTF_8};
use flate2::write::MultiGzDecoder;

use super::lines::Lines;
use super::parsing::Parsing;
use super::trace::Trace;
use super::{Content, Refusal, Setup, ascend_identity};

/// How much of a file [`is_binary`] wants to see.
pub const HEAD_BYTES: usize = 4096;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

/// Logs and traces pack up to a hundredfold. Past this, a small file could keep a core busy for minutes.
const MAX_PACKING_RATIO: u64 = 500;
const RATIO_COUNTS_FROM: u64 = 256 << 20;

/// Lower than for plain text, because data sets come as thousands of gzipped shards.
const MAX_UNRECOGNISED_UNPACKED_BYTES: u64 = 16 << 20;

/// Judges a file by its first bytes. A NUL run further down is damage, and one at the start is what a log
/// has after it was truncated under its writer.
pub fn is_binary(head: &[u8]) -> bool {
    !head.starts_with(&GZIP_MAGIC) && is_not_text(head)
}

fn is_not_text(head: &[u8]) -> bool {
    if Encoding::for_bom(head).is_some() {
        return false;
    }
    let Some(start) = head.iter().position(|&byte| byte != 0) else {
        return false;
    };
    let mut first_line = head[start..].iter().take_while(|&&byte| byte != b'\n' && byte != b'\r');
    let controls = head.iter().filter(|&&byte| matches!(byte, 1..=6 | 14..=26 | 28..=31)).count();
    first_line.any(|&byte| byte == 0) || controls > 4 + head.len() / 32
}

pub struct Reader(Input);

enum Input {
    Plain(Box<Text>),
    Gzip(Box<MultiGzDecoder<Text>>),
}

impl Reader {
    /// Starts with the first bytes of the file, at least two unless it is shorter.
    pub fn new(setup: Setup<'_>, head: &[u8]) -> Self {
        let mut text = Text {
            decoder: UTF_8.new_decoder(),
            trace: ascend_identity::parser(setup).is_none().then(|| Box::new(Trace::new(setup.facts))),
            lines: Lines::default(),
            parsing: Parsing::new(setup),
            unpacked_head: Vec::new(),
            packed_bytes: 0,
            unpacked_bytes: 0,
            is_damaged: false,
        };
        let mut reader = Self(if head.starts_with(&GZIP_MAGIC) {
            text.parsing.max_unrecognised_bytes = MAX_UNRECOGNISED_UNPACKED_BYTES;
            Input::Gzip(Box::new(MultiGzDecoder::new(text)))
        } else {
            Input::Plain(Box::new(text))
        });
        reader.push(head);
        reader
    }

    fn text(&mut self) -> &mut Text {
        match &mut self.0 {
            Input::Plain(text) => text,
            Input::Gzip(gzip) => gzip.get_mut(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        match &mut self.0 {
            Input::Plain(text) => text.push(bytes),
            Input::Gzip(gzip) => {
                gzip.get_mut().packed_bytes += bytes.len() as u64;
                gzip.get_mut().is_damaged |= gzip.write_all(bytes).and_then(|()| gzip.flush()).is_err()
            }
        }
    }

    /// Whether more bytes can no longer change the content.
    pub fn has_given_up(&mut self) -> bool {
        self.text().has_given_up()
    }

    /// Whether [`Self::final_content`] could differ from [`Self::certain_content`].
    pub fn has_open_end(&mut self) -> bool {
        let text = self.text();
        match text.claimed_trace() {
            Some(trace) => trace.is_holding(),
            None => text.lines.has_unfinished() || text.parsing.is_holding(),
        }
    }

    /// The content of the lines that are complete.
    pub fn certain_content(&mut self) -> Content {
        let text = self.text();
        if text.is_damaged && text.parsing.refusal.is_none() {
            text.give_up(Refusal::NearMiss("its gzip stream is damaged".into()));
        }
        if text.is_binary_so_far() {
            return Content::refused(Refusal::Binary);
        }
        match text.claimed_trace() {
            Some(trace) => trace.content(),
            None => text.parsing.content(),
        }
    }

    /// The content if the file ends here. Reading can still go on afterwards.
    pub fn final_content(&mut self) -> Content {
        if let Some(trace) = &mut self.text().trace {
            trace.catch_up();
        }
        let has_lines = !self.text().is_binary_so_far() && self.text().claimed_trace().is_none();
        if self.has_given_up() || !self.has_open_end() || !has_lines {
            return self.certain_content();
        }
        let is_cut_off = match &mut self.0 {
            Input::Plain(_) => false,
            Input::Gzip(gzip) => gzip.try_finish().is_err(),
        };
        let text = self.text();
        let mut parsing = text.parsing.clone();
        text.lines.clone().finish(&mut |line| if is_cut_off { parsing.cut_off(line) } else { parsing.line(line) });
        parsing.finish();
        parsing.content()
    }
}

struct Text {
    decoder: Decoder,
    /// Present while the file is, or may turn out to be, a trace.
    trace: Option<Box<Trace>>,
    lines: Lines,
    parsing: Parsing,
    unpacked_head: Vec<u8>,
    packed_bytes: u64,
    unpacked_bytes: u64,
    is_damaged: bool,
}

impl Text {
    fn push(&mut self, bytes: &[u8]) {
        let room = self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
        let mut text = String::with_capacity(room);
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        // The lines before a trace's events may claim the file, also if they come in the same piece.
        let may_be_trace = self.trace.as_ref().is_some_and(|trace| !trace.is_claimed());
        let events = may_be_trace.then(|| memchr::memmem::find(text.as_bytes(), b"\"traceEvents\"")).flatten();
        let (before, after) = text.split_at(events.unwrap_or(0));
        [before, after].into_iter().filter(|part| !part.is_empty()).for_each(|part| self.push_text(part));
    }

    fn push_text(&mut self, text: &str) {
        if let Some(trace) = &mut self.trace {
            trace.push(text);
            if trace.is_claimed() {
                return;
            }
        }
        self.lines.push(text, &mut |line| self.parsing.line(line));
        self.trace.take_if(|trace| trace.has_ended() || self.parsing.is_claimed());
    }

    fn claimed_trace(&mut self) -> Option<&mut Trace> {
        self.trace.as_deref_mut().filter(|trace| trace.is_claimed())
    }

    /// The verdict on a head that is not yet whole can still change.
    fn is_binary_so_far(&self) -> bool {
        !self.is_damaged && self.unpacked_head.len() < HEAD_BYTES && is_not_text(&self.unpacked_head)
    }

    fn has_given_up(&self) -> bool {
        self.is_damaged || self.parsing.refusal.is_some() || self.trace.as_ref().is_some_and(|it| it.has_given_up())
    }

    fn give_up(&mut self, refusal: Refusal) {
        self.trace = None;
        self.parsing.give_up(refusal);
    }
}

/// Takes unpacked bytes. An error stops the unpacking, which could otherwise go on a thousandfold.
impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let wanted = &bytes[..bytes.len().min(HEAD_BYTES - self.unpacked_head.len())];
        self.unpacked_head.extend_from_slice(wanted);
        self.unpacked_bytes += bytes.len() as u64;
        if !wanted.is_empty() && self.unpacked_head.len() == HEAD_BYTES && is_not_text(&self.unpacked_head) {
            self.give_up(Refusal::Binary);
        } else if self.unpacked_bytes > MAX_UNPACKED_BYTES {
            let limit = format!("it unpacks to more than the limit of {} GiB", MAX_UNPACKED_BYTES >> 30);
            self.give_up(Refusal::OverLimit(limit));
        } else if self.unpacked_bytes > RATIO_COUNTS_FROM.max(MAX_PACKING_RATIO * self.packed_bytes) {
            let limit = format!("it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size");
            self.give_up(Refusal::OverLimit(limit));
        }
        if self.parsing.refusal.is_some() {
            return Err(io::ErrorKind::Other.into());
        }
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
