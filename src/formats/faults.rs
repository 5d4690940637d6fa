//! Rows that were left out: all are counted, the first few are named.

/// How many faults of one file are kept with their line and cause.
const NAMED_FAULTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    BadValue,
    MissingKey,
    FieldCount,
    UnclosedQuote,
    InvalidUtf8,
    NulBytes,
    TooLong,
    UnknownHeader,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::BadValue => "bad_value",
            Self::MissingKey => "missing_key",
            Self::FieldCount => "field_count",
            Self::UnclosedQuote => "unclosed_quote",
            Self::InvalidUtf8 => "invalid_utf8",
            Self::NulBytes => "nul_bytes",
            Self::TooLong => "too_long",
            Self::UnknownHeader => "unknown_header",
        }
    }

    pub(super) fn because(self, cause: impl Into<String>) -> Rejection {
        Rejection { reason: self, cause: cause.into() }
    }
}

#[derive(Debug)]
pub struct Rejection {
    reason: Reason,
    cause: String,
}

impl Rejection {
    pub fn nul_bytes() -> Self {
        Reason::NulBytes.because("it holds NUL bytes")
    }

    pub fn too_long() -> Self {
        Reason::TooLong.because(format!("it is longer than the limit of {} MiB", super::lines::MAX_LINE_BYTES >> 20))
    }

    /// Quotes the start of a value, with control characters escaped.
    pub fn bad_value(name: &str, value: &str, complaint: &str) -> Self {
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Reason::InvalidUtf8.because(format!("{name} is not valid UTF-8; save the file as UTF-8"));
        }
        Reason::BadValue.because(format!("{name} {:?} {complaint}", &value[..value.floor_char_boundary(60)]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: u64,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults {
    pub rejected: Vec<(Reason, u64)>,
    pub named: Vec<Fault>,
    /// How many of those are notes. Bad rows cannot crowd them out.
    notes: usize,
}

impl Faults {
    pub fn rejected_rows(&self) -> u64 {
        self.rejected.iter().map(|(_, count)| count).sum()
    }

    pub(super) fn reject(&mut self, line: u64, rejection: Rejection) {
        let Rejection { reason, cause } = rejection;
        let known = self.rejected.iter_mut().find(|(known, _)| *known == reason);
        // The first of its kind is always named, however many others came before it.
        let named_rows = self.named.len() - self.notes;
        if known.is_none() || named_rows < NAMED_FAULTS {
            self.named.push(Fault { line, message: format!("row left out: {cause}") });
        } else if named_rows == NAMED_FAULTS {
            self.named.push(Fault { line, message: "row left out; further bad rows are only counted".into() });
        }
        match known {
            Some((_, count)) => *count += 1,
            None => self.rejected.push((reason, 1)),
        }
    }

    /// Remarks on something that costs no row, once for each file.
    pub(super) fn note(&mut self, line: u64, message: String) {
        if self.notes < NAMED_FAULTS && self.named.iter().all(|fault| fault.message != message) {
            self.notes += 1;
            self.named.push(Fault { line, message });
        }
    }
}
