//! Numbers as spreadsheets spell them: `1234.5`, `1234,5`, `1,234.5`, `1.234,5`, `1 234,5`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

impl Mark {
    fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    fn char(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

/// What a cell tells about its table's decimal mark.
#[derive(Debug, PartialEq, Eq)]
pub enum Spelling {
    Neutral,
    Shows(Mark),
    /// Such as `1,234`: this mark may be the decimal or the thousands mark.
    Ambiguous(Mark),
}

pub fn without_unit(cell: &str) -> &str {
    cell.trim_end_matches(|c: char| c.is_alphabetic() || matches!(c, ' ' | '/' | '%'))
}

pub fn spelling(cell: &str) -> Spelling {
    if !cell.contains(['.', ',']) {
        return Spelling::Neutral;
    }
    match (parse(cell, Mark::Point), parse(cell, Mark::Comma)) {
        (Some(_), Some(_)) if cell.contains('.') => Spelling::Ambiguous(Mark::Point),
        (Some(_), Some(_)) => Spelling::Ambiguous(Mark::Comma),
        (Some(_), None) => Spelling::Shows(Mark::Point),
        (None, Some(_)) => Spelling::Shows(Mark::Comma),
        (None, None) => Spelling::Neutral,
    }
}

/// Reads the cell with the given decimal mark or, if that cannot be meant, with the other one.
pub fn parse_preferring(cell: &str, decimal: Mark) -> Option<f64> {
    parse(cell, decimal).or_else(|| parse(cell, decimal.other()))
}

fn parse(cell: &str, decimal: Mark) -> Option<f64> {
    if decimal == Mark::Point
        && let Ok(value) = fast_float2::parse(cell)
    {
        return Some(value);
    }
    let (whole, fraction) = cell.split_once(decimal.char()).map_or((cell, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.split([decimal.other().char(), ' ', '\u{a0}', '\u{202f}', '\'']);
    let mut plain = groups.next()?.to_owned();
    let lead = plain.trim_start_matches(['-', '+']);
    let can_be_grouped = (1..=3).contains(&lead.len()) && !lead.starts_with('0');
    for group in groups {
        if !can_be_grouped || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    if let Some(fraction) = fraction {
        plain.extend([".", fraction]);
    }
    fast_float2::parse(plain).ok()
}

#[cfg(test)]
mod tests {
    use super::{Mark::*, Spelling::*, *};

    #[test]
    fn a_cell_shows_its_decimal_mark_unless_it_could_be_thousands() {
        for (cell, expected, value) in [
            ("1234.5", Shows(Point), 1234.5),
            ("1234,567", Shows(Comma), 1234.567),
            ("0,066", Shows(Comma), 0.066),
            ("1,234.5", Shows(Point), 1234.5),
            ("1.234,5", Shows(Comma), 1234.5),
            ("1\u{a0}234,5", Shows(Comma), 1234.5),
            ("4.194.304", Shows(Comma), 4194304.0),
            ("1,5e3", Shows(Comma), 1500.0),
            ("8 973", Neutral, 8973.0),
            ("1,234", Ambiguous(Comma), 1234.0),
            ("1.234", Ambiguous(Point), 1.234),
        ] {
            assert_eq!((spelling(cell), parse_preferring(cell, Point)), (expected, Some(value)), "{cell}");
        }
        for cell in ["1,23,4", "12 5", "1.2.3", "5 W", ","] {
            assert_eq!(parse_preferring(cell, Point), None, "{cell}");
        }
    }
}
