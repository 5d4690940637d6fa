//! What OTLP/HTTP's headers and statuses mean.

use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use prost::Message;

use super::client::{Answer, Reply};

pub fn headers(gzip: bool) -> HeaderMap {
    let all = [(CONTENT_TYPE, "application/x-protobuf")].into_iter().chain(gzip.then_some((CONTENT_ENCODING, "gzip")));
    all.map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
}

pub fn understand(reply: &Reply<'_>) -> Answer {
    let content_type = reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("");
    let cause = || {
        let status = tonic_types::Status::decode(&*reply.body).ok().filter(|_| content_type.contains("protobuf"));
        let words = status.map_or_else(|| String::from_utf8_lossy(&reply.body).into(), |status| status.message);
        format!("HTTP {} {}", reply.status, reply.quote(&words))
    };
    match reply.status.as_u16() {
        // A login page or a web interface says 200 to anything.
        200..300 if content_type.starts_with("text/html") => Answer::Refused("a web page answered".into()),
        200..300 => reply.taken(&reply.body),
        429 | 502 | 503 | 504 => Answer::TryAgain { cause: cause(), after: retry_after(&reply.headers) },
        _ => Answer::Refused(cause()),
    }
}

/// Seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        (date - jiff::Timestamp::now()).try_into().ok()
    })
}
