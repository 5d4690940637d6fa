//! What each URL answers.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response, StatusCode};

use super::access::Rules;
use super::current::Current;
use super::exposition::{Encoding, Exposition};
use super::store::Snapshot;
use super::{negotiate, page};

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// They show no data, and probes have no password.
const OPEN_PATHS: [&str; 2] = ["/-/healthy", "/-/ready"];

pub async fn answer(request: &Parts, rules: &Rules, current: &Current) -> Reply {
    let users = rules.users.as_ref().filter(|_| !OPEN_PATHS.contains(&request.uri.path()));
    let mut reply = match users {
        Some(users) if !users.admit(&request.headers).await => {
            let refusal = plain(StatusCode::UNAUTHORIZED, "a user name and password are needed\n");
            with(refusal, header::WWW_AUTHENTICATE, "Basic realm=\"rankwatch\", charset=\"UTF-8\"")
        }
        _ => route(request, current),
    };
    reply = with(reply, header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src 'self' data:");
    reply = with(reply, header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    reply = with(reply, header::CACHE_CONTROL, "no-store");
    reply.headers_mut().extend(rules.headers.clone());
    reply
}

fn route(request: &Parts, current: &Current) -> Reply {
    if !matches!(request.method, Method::GET | Method::HEAD) {
        return with(plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n"), header::ALLOW, "GET, HEAD");
    }
    let path = request.uri.path();
    if let Some((content_type, text)) = page::asset(path) {
        return whole(content_type, text);
    }
    let not_found = || plain(StatusCode::NOT_FOUND, "not found\n");
    match (path, path.strip_prefix("/api/"), current.snapshot()) {
        ("/-/healthy", ..) => plain(StatusCode::OK, "healthy\n"),
        ("/-/ready", _, Some(_)) => plain(StatusCode::OK, "ready\n"),
        ("/metrics", _, Some(snapshot)) => metrics(snapshot, current, &request.headers),
        (_, Some(name), Some(snapshot)) => {
            let json = page::api(name, request.uri.query().unwrap_or(""), &snapshot, || current.live());
            json.map_or_else(not_found, |json| whole("application/json", json))
        }
        ("/-/ready" | "/metrics", _, None) | (_, Some(_), None) => with(
            plain(StatusCode::SERVICE_UNAVAILABLE, "the first scan is still being read\n"),
            header::RETRY_AFTER,
            "1",
        ),
        _ => not_found(),
    }
}

fn metrics(snapshot: Arc<Snapshot>, current: &Current, request: &HeaderMap) -> Reply {
    let (dialect, encoding) = (negotiate::dialect(request), negotiate::encoding(request));
    let parts = Exposition::new(snapshot, current.live(), dialect, encoding);
    let frames = parts.map(|part| Ok(Frame::data(Bytes::from(part))));
    let reply = Response::new(StreamBody::new(futures_util::stream::iter(frames)).boxed_unsync());
    let reply =
        with(with(reply, header::CONTENT_TYPE, dialect.content_type()), header::VARY, "Accept, Accept-Encoding");
    if encoding == Encoding::Gzip { with(reply, header::CONTENT_ENCODING, "gzip") } else { reply }
}

fn with(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

fn whole(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    with(Response::new(Full::new(body.into()).boxed_unsync()), header::CONTENT_TYPE, content_type)
}

fn plain(status: StatusCode, text: &'static str) -> Reply {
    let mut reply = whole("text/plain; charset=utf-8", text);
    *reply.status_mut() = status;
    reply
}
