//! Chooses the format and the compression by the weights in a request's headers.

use hyper::HeaderMap;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, HeaderName};

use super::exposition::Encoding;
use super::text::Dialect;

pub fn dialect(headers: &HeaderMap) -> Dialect {
    let open_metrics = weight(headers, &ACCEPT, "application/openmetrics-text").unwrap_or(0.0);
    let text = ["text/plain", "text/*", "*/*"].iter().find_map(|name| weight(headers, &ACCEPT, name)).unwrap_or(0.0);
    if open_metrics > 0.0 && open_metrics >= text { Dialect::OpenMetrics } else { Dialect::Prometheus }
}

pub fn encoding(headers: &HeaderMap) -> Encoding {
    let of = |name| weight(headers, &ACCEPT_ENCODING, name);
    let gzip = of("gzip").or(of("*")).unwrap_or(0.0);
    if gzip > 0.0 && gzip >= of("identity").unwrap_or(0.0) { Encoding::Gzip } else { Encoding::Identity }
}

/// The highest weight that the header gives to `wanted` in a version that we can write.
fn weight(headers: &HeaderMap, header: &HeaderName, wanted: &str) -> Option<f32> {
    let choices =
        headers.get_all(header).iter().filter_map(|value| value.to_str().ok()).flat_map(|list| list.split(','));
    let weigh = |choice: &str| {
        let parameter = |name| choice.split(';').find_map(|part| part.trim().strip_prefix(name));
        let is_wanted = choice.split(';').next()?.trim().eq_ignore_ascii_case(wanted);
        let is_later_major =
            parameter("version=").is_some_and(|version| !version.trim_matches('"').starts_with(['0', '1']));
        (is_wanted && !is_later_major).then(|| parameter("q=").and_then(|q| q.parse().ok()).unwrap_or(1.0))
    };
    choices.filter_map(weigh).reduce(f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(name: HeaderName, value: &str) -> HeaderMap {
        HeaderMap::from_iter([(name, value.parse().unwrap())])
    }

    #[test]
    fn the_heavier_format_wins_and_text_is_the_fallback() {
        for (accept, expected) in [
            ("application/openmetrics-text;version=1.0.0;q=0.6,text/plain;version=0.0.4;q=0.3,*/*;q=0.2", true),
            ("application/openmetrics-text; q=0.2, text/plain; q=0.5", false),
            ("application/openmetrics-text;q=0", false),
            ("application/openmetrics-text;version=2.0.0,text/plain;q=0.1", false),
            ("application/vnd.google.protobuf", false),
            ("*/*", false),
        ] {
            assert_eq!(dialect(&header(ACCEPT, accept)) == Dialect::OpenMetrics, expected, "{accept}");
        }
    }

    #[test]
    fn gzip_needs_to_be_asked_for() {
        for (accept, expected) in
            [("br, GZIP", true), ("*", true), ("gzip;q=0, *", false), ("gzip;q=0.5, identity", false)]
        {
            assert_eq!(encoding(&header(ACCEPT_ENCODING, accept)) == Encoding::Gzip, expected, "{accept}");
        }
        assert_eq!(encoding(&HeaderMap::new()), Encoding::Identity);
    }
}
