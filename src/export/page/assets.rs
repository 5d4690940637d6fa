//! The page's files, embedded so that it loads nothing from elsewhere.

const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/assets/page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
    ("/assets/page.js", SCRIPT, include_str!("assets/page.js")),
    ("/assets/api.js", SCRIPT, include_str!("assets/api.js")),
    ("/assets/charts.js", SCRIPT, include_str!("assets/charts.js")),
    ("/assets/curves.js", SCRIPT, include_str!("assets/curves.js")),
    ("/assets/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/assets/experiments.js", SCRIPT, include_str!("assets/experiments.js")),
    ("/assets/figures.js", SCRIPT, include_str!("assets/figures.js")),
    ("/assets/files.js", SCRIPT, include_str!("assets/files.js")),
    ("/assets/findings.js", SCRIPT, include_str!("assets/findings.js")),
    ("/assets/format.js", SCRIPT, include_str!("assets/format.js")),
    ("/assets/ranks.js", SCRIPT, include_str!("assets/ranks.js")),
    ("/assets/sensors.js", SCRIPT, include_str!("assets/sensors.js")),
    ("/assets/widgets.js", SCRIPT, include_str!("assets/widgets.js")),
    ("/assets/windows.js", SCRIPT, include_str!("assets/windows.js")),
    ("/assets/chart.umd.js", SCRIPT, include_str!("assets/chart.umd.js")),
    ("/assets/chart.LICENSE", "text/plain; charset=utf-8", include_str!("assets/chart.LICENSE")),
];

/// Its content type and its text.
pub fn asset(path: &str) -> Option<(&'static str, &'static str)> {
    ASSETS.iter().find(|(own, ..)| *own == path).map(|&(_, content_type, text)| (content_type, text))
}
