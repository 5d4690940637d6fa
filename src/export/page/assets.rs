//! The page's files, embedded so that it loads nothing from elsewhere.

const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/assets/page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
    ("/assets/page.js", SCRIPT, include_str!("assets/page.js")),
    ("/assets/charts.js", SCRIPT, include_str!("assets/charts.js")),
    ("/assets/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/assets/chart.umd.js", SCRIPT, include_str!("assets/chart.umd.js")),
    ("/assets/chart.LICENSE", "text/plain; charset=utf-8", include_str!("assets/chart.LICENSE")),
];

/// Its content type and its text.
pub fn asset(path: &str) -> Option<(&'static str, &'static str)> {
    ASSETS.iter().find(|(own, ..)| *own == path).map(|&(_, content_type, text)| (content_type, text))
}
