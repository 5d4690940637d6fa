//! The catalog as the page `docs/metrics.md`.

use super::Metric;

const INTRODUCTION: &str = "\
# Metrics

<!-- Generated from src/metrics/catalog.rs. To rewrite it: UPDATE_DOCS=1 cargo test metric_reference -->

Values are in base units, ratios run from 0 to 1, and samples carry no timestamps. A value or a
label that is not known is absent, never 0 or empty. Everything read from a file is a gauge, because
a rewrite can take it back.

Path captures add their own labels wherever `experiment` stands; see [files](files.md#labels).
A [window](windows.md) that is still open has no `experiment` or `file`.
";

pub fn reference_page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for section in Metric::BUILT_IN.chunk_by(|a, b| a.declaration().section == b.declaration().section) {
        let title = section[0].declaration().section;
        page += &format!("\n## {title}\n\n| Name | Type | Labels | Meaning |\n|---|---|---|---|\n");
        for metric in section.iter().map(|metric| metric.declaration()) {
            let (name, kind, labels, help) = (metric.name, metric.kind.name(), metric.labels.join(", "), metric.help);
            page += &format!("| `{name}` | {kind} | {labels} | {help} |\n");
        }
    }
    page
}
