//! Parallel layouts, as named by strings such as `dp1-tp4-ep1-pp2-cp2-RC`.

/// The parts of a layout that its name states.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// In the order of [`Layout::DIMENSIONS`].
    pub sizes: [Option<u32>; 5],
    pub recompute: Option<bool>,
}

impl Layout {
    pub const DIMENSIONS: [&str; 5] = ["dp", "tp", "pp", "cp", "ep"];

    /// Reads tokens in any order and case, and passes over the ones it does not know.
    pub fn parse(name: &str) -> Self {
        let mut layout = Self::default();
        let mut previous = "";
        for token in name.to_ascii_lowercase().split(|c: char| !c.is_alphanumeric()) {
            match token {
                "rc" => layout.recompute = Some(previous != "no"),
                "norc" => layout.recompute = Some(false),
                _ => {
                    for (size, dimension) in layout.sizes.iter_mut().zip(Self::DIMENSIONS) {
                        *size = token.strip_prefix(dimension).and_then(|n| n.parse().ok()).or(*size);
                    }
                }
            }
            previous = token;
        }
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_tokens_in_any_order_and_leaves_the_rest_unknown() {
        let layout = Layout::parse("noRC_PP2-llama-tp4-dp16");
        assert_eq!(layout.sizes, [Some(16), Some(4), Some(2), None, None]);
        assert_eq!(layout.recompute, Some(false));
        assert_eq!(Layout::parse("dp1-RC").recompute, Some(true));
        assert_eq!(Layout::parse("dp1-no-RC").recompute, Some(false));
        assert_eq!(Layout::parse("epoch3-baseline"), Layout::default());
    }
}
