//! Text to lines, in bounded memory. LF, CRLF and a bare CR each end a line.

pub const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    pub text: &'a str,
    pub part: Part,
}

/// A line over the limit comes in pieces, cut after commas so that one-line JSON stays readable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    FirstPiece,
    LaterPiece,
}

#[derive(Clone, Default)]
pub struct Lines {
    unfinished: String,
    finished: u64,
    in_long_line: bool,
    after_cr: bool,
}

impl Lines {
    pub fn push(&mut self, text: &str, emit: &mut impl FnMut(Line<'_>)) {
        let bytes = text.as_bytes();
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let completes_crlf = self.after_cr && end == start && bytes[end] == b'\n';
            if !completes_crlf {
                self.end_line(&text[start..end], emit);
            }
            self.after_cr = bytes[end] == b'\r';
            start = end + 1;
        }
        if start < text.len() {
            self.after_cr = false;
            self.hold(&text[start..], emit);
        }
    }

    pub fn has_unfinished(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Takes the unfinished line for a whole one.
    pub fn finish(&mut self, emit: &mut impl FnMut(Line<'_>)) {
        if self.has_unfinished() {
            self.end_line("", emit);
        }
    }

    fn end_line(&mut self, rest: &str, emit: &mut impl FnMut(Line<'_>)) {
        let number = self.finished + 1;
        if self.unfinished.is_empty() && rest.len() <= MAX_LINE_BYTES {
            emit(Line { number, text: rest, part: Part::Whole });
        } else {
            self.hold(rest, emit);
            let part = if self.in_long_line { Part::LaterPiece } else { Part::Whole };
            emit(Line { number, text: &std::mem::take(&mut self.unfinished), part });
        }
        self.in_long_line = false;
        self.finished = number;
    }

    fn hold(&mut self, text: &str, emit: &mut impl FnMut(Line<'_>)) {
        self.unfinished.push_str(text);
        while self.unfinished.len() > MAX_LINE_BYTES {
            let window = &self.unfinished[..self.unfinished.floor_char_boundary(MAX_LINE_BYTES)];
            let cut = memchr::memrchr(b',', window.as_bytes()).map_or(window.len(), |comma| comma + 1);
            let part = if self.in_long_line { Part::LaterPiece } else { Part::FirstPiece };
            emit(Line { number: self.finished + 1, text: &window[..cut], part });
            self.in_long_line = true;
            self.unfinished.drain(..cut);
        }
    }
}
