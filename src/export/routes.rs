//! What each URL answers.

use std::convert::Infallible;
use std::sync::{Arc, PoisonError, RwLock};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{ALLOW, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER, VARY};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};

use super::exposition::{Encoding, Exposition};
use super::negotiate;
use super::store::Snapshot;
use crate::metrics::Sample;

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

const INDEX: &str = "rankwatch\n\n/metrics    the metrics\n/-/ready    200 once the first scan is read\n/-/healthy  200 while it runs\n";

pub struct Site {
    /// Absent until the first scan is read.
    snapshot: RwLock<Option<Arc<Snapshot>>>,
    live: Box<dyn Fn() -> Vec<Sample> + Send + Sync>,
}

impl Site {
    /// `live` is called for each scrape, and must not wait for a file or a device.
    pub fn new(live: impl Fn() -> Vec<Sample> + Send + Sync + 'static) -> Self {
        Self { snapshot: RwLock::new(None), live: Box::new(live) }
    }

    pub fn publish(&self, snapshot: Snapshot) {
        // Bound to a name, the old snapshot is freed after the lock is released.
        let _old = self.snapshot.write().unwrap_or_else(PoisonError::into_inner).replace(Arc::new(snapshot));
    }

    pub(super) fn answer<B>(&self, request: &Request<B>) -> Reply {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut reply = plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n");
            reply.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return reply;
        }
        let snapshot = self.snapshot.read().unwrap_or_else(PoisonError::into_inner).clone();
        match (request.uri().path(), snapshot) {
            ("/", _) => plain(StatusCode::OK, INDEX),
            ("/-/healthy", _) => plain(StatusCode::OK, "healthy\n"),
            ("/-/ready", Some(_)) => plain(StatusCode::OK, "ready\n"),
            ("/metrics", Some(snapshot)) => self.metrics(snapshot, request.headers()),
            ("/-/ready" | "/metrics", None) => {
                let mut reply = plain(StatusCode::SERVICE_UNAVAILABLE, "the first scan is still being read\n");
                reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
                reply
            }
            _ => plain(StatusCode::NOT_FOUND, "not found\n"),
        }
    }

    fn metrics(&self, snapshot: Arc<Snapshot>, request: &HeaderMap) -> Reply {
        let (dialect, encoding) = (negotiate::dialect(request), negotiate::encoding(request));
        let parts = Exposition::new(snapshot, (self.live)(), dialect, encoding);
        let frames = parts.map(|part| Ok(Frame::data(Bytes::from(part))));
        let mut reply = Response::new(StreamBody::new(futures_util::stream::iter(frames)).boxed_unsync());
        let headers = reply.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(dialect.content_type()));
        headers.insert(VARY, HeaderValue::from_static("Accept, Accept-Encoding"));
        if encoding == Encoding::Gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        reply
    }
}

fn plain(status: StatusCode, text: &'static str) -> Reply {
    let mut reply = Response::new(Full::new(Bytes::from_static(text.as_bytes())).boxed_unsync());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
