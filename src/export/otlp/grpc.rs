//! What OTLP/gRPC's frames and statuses mean. A request is framed once, however often it is tried.

use std::io::Read;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::client::{Answer, MAX_REPLY_BYTES, Reply};
use super::http;

pub const METHOD: &str = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";

const DETAILS: &str = "grpc-status-details-bin";

/// A flag for compression, and the length.
const PREFIX_BYTES: usize = 5;

pub fn headers(gzip: bool) -> HeaderMap {
    let always = [("content-type", "application/grpc"), ("te", "trailers"), ("grpc-accept-encoding", "identity")];
    let all = always.into_iter().chain(gzip.then_some(("grpc-encoding", "gzip")));
    all.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))).collect()
}

pub fn frame(payload: &[u8], is_compressed: bool) -> Vec<u8> {
    [&[is_compressed.into()][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

pub fn understand(reply: &Reply<'_>) -> Answer {
    let mut headers = reply.headers.clone();
    // tonic panics on details that are not base64.
    if headers
        .get(DETAILS)
        .is_some_and(|details| [BASE64_STANDARD, BASE64_STANDARD_NO_PAD].iter().all(|it| it.decode(details).is_err()))
    {
        headers.remove(DETAILS);
    }
    let Some(status) = Status::from_header_map(&headers) else {
        // A proxy on the way answered.
        let is_claimed_success = reply.status.is_success();
        return if is_claimed_success {
            Answer::Refused("the answer is not gRPC".into())
        } else {
            http::understand(reply)
        };
    };
    let cause = format!("gRPC {:?} {}", status.code(), reply.quote(status.message()));
    let after = status.get_details_retry_info().map(|info| info.retry_delay.unwrap_or_default());
    match status.code() {
        Code::Ok => reply.taken(&unframe(&reply.body)),
        Code::Cancelled
        | Code::DeadlineExceeded
        | Code::Aborted
        | Code::OutOfRange
        | Code::Unavailable
        | Code::DataLoss => Answer::TryAgain { cause, after },
        Code::ResourceExhausted if after.is_some() => Answer::TryAgain { cause, after },
        _ => Answer::Refused(cause),
    }
}

/// Go servers answer a compressed request in kind, whatever it says that it accepts.
fn unframe(body: &[u8]) -> Vec<u8> {
    let payload = body.get(PREFIX_BYTES..).unwrap_or_default();
    if body.first() != Some(&1) {
        return payload.to_vec();
    }
    let mut message = Vec::new();
    let _ = flate2::read::GzDecoder::new(payload).take(MAX_REPLY_BYTES as u64).read_to_end(&mut message);
    message
}
