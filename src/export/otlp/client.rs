//! One attempt at one request, over either protocol.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::header::{HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Request, StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceResponse;
use prost::Message;
use rustls::{ClientConfig, RootCertStore};

use super::settings::{Protocol, Settings};
use super::{grpc, http};
use crate::export::tls;

pub const MAX_REPLY_BYTES: usize = 4 << 20;

/// How much of a receiver's own words is logged.
const MAX_MESSAGE_CHARS: usize = 300;

pub enum Answer {
    /// Rejected points are never sent again.
    Taken {
        rejected: u64,
        message: String,
    },
    Refused(String),
    TryAgain {
        cause: String,
        after: Option<Duration>,
    },
}

pub struct Reply<'a> {
    pub status: StatusCode,
    /// With the trailers.
    pub headers: HeaderMap,
    pub body: Bytes,
    secrets: &'a [String],
}

impl Reply<'_> {
    /// The receiver's words, fit for the log.
    pub fn quote(&self, words: &str) -> String {
        let hidden = self.secrets.iter().fold(words.to_owned(), |text, secret| text.replace(secret, "*"));
        hidden.trim().replace(char::is_control, " ").chars().take(MAX_MESSAGE_CHARS).collect()
    }

    pub fn taken(&self, response: &[u8]) -> Answer {
        let partly = ExportMetricsServiceResponse::decode(response).unwrap_or_default().partial_success;
        let partly = partly.unwrap_or_default();
        let rejected = partly.rejected_data_points.try_into().unwrap_or(0);
        Answer::Taken { rejected, message: self.quote(&partly.error_message) }
    }
}

pub struct Client {
    connections: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    url: Uri,
    protocol: Protocol,
    gzip: bool,
    timeout: Duration,
    headers: HeaderMap,
    /// The words of the user's header values and of the URL's query. A receiver may quote them in its complaints.
    secrets: Vec<String>,
}

impl Client {
    pub fn new(settings: &Settings) -> Result<Self> {
        let Settings { url, protocol, gzip, timeout, .. } = settings;
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls_config(settings)?).https_or_http();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        let (connector, mut headers) = match protocol {
            Protocol::Http => (connector.enable_http1().wrap_connector(tcp), http::headers(*gzip)),
            Protocol::Grpc => {
                // Without pings, a connection whose other end vanished would be used for good.
                builder.http2_only(true).http2_keep_alive_interval(*timeout).http2_keep_alive_timeout(*timeout);
                (connector.enable_http2().wrap_connector(tcp), grpc::headers(*gzip))
            }
        };
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("rankwatch/", env!("CARGO_PKG_VERSION"))));
        headers.extend(settings.headers.clone());
        let values = settings.headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let mut secrets: Vec<_> =
            values.flat_map(|value| Vec::from_iter(value.split_whitespace().map(String::from))).collect();
        secrets.extend(form_urlencoded::parse(url.query().unwrap_or("").as_bytes()).map(|(_, value)| value.into()));
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let connections = builder.build(connector);
        Ok(Self {
            connections,
            url: url.clone(),
            protocol: *protocol,
            gzip: *gzip,
            timeout: *timeout,
            headers,
            secrets,
        })
    }

    /// The body that carries an encoded request.
    pub fn pack(&self, message: &[u8]) -> Bytes {
        let compress = || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(message).and_then(|()| encoder.finish()).expect("memory takes any bytes")
        };
        let payload = if self.gzip { compress() } else { message.to_vec() };
        match self.protocol {
            Protocol::Http => payload.into(),
            Protocol::Grpc => grpc::frame(&payload, self.gzip).into(),
        }
    }

    pub async fn send(&self, body: Bytes) -> Answer {
        let in_time = tokio::time::timeout(self.timeout, self.exchange(body)).await;
        match in_time.unwrap_or_else(|_| Err(anyhow!("no answer within {:?}", self.timeout))) {
            Ok(reply) if self.protocol == Protocol::Grpc => grpc::understand(&reply),
            Ok(reply) => http::understand(&reply),
            Err(error) if error.is::<LengthLimitError>() => {
                Answer::Refused(format!("its answer is over the limit of {} MiB", MAX_REPLY_BYTES >> 20))
            }
            Err(error) => Answer::TryAgain { cause: format!("{error:#}"), after: None },
        }
    }

    async fn exchange(&self, body: Bytes) -> Result<Reply<'_>> {
        let mut request = Request::post(&self.url).body(Full::new(body))?;
        *request.headers_mut() = self.headers.clone();
        let (mut head, body) = self.connections.request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| {
            error.downcast::<LengthLimitError>().map_or_else(anyhow::Error::from_boxed, |it| (*it).into())
        })?;
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        Ok(Reply { status: head.status, headers: head.headers, body: body.to_bytes(), secrets: &self.secrets })
    }
}

fn tls_config(settings: &Settings) -> Result<ClientConfig> {
    let roots = match &settings.authorities {
        Some(pem) => tls::authorities(pem).context("OTEL_EXPORTER_OTLP_CERTIFICATE")?,
        None => {
            let mut roots = RootCertStore::empty();
            if settings.url.scheme_str() == Some("https") {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            roots
        }
    };
    let builder = ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
    let builder = builder.with_root_certificates(roots);
    let Some((certificate, key)) = &settings.identity else { return Ok(builder.with_no_client_auth()) };
    let chain = tls::certificates(certificate).context("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE")?;
    let key = tls::private_key(key).context("OTEL_EXPORTER_OTLP_CLIENT_KEY")?;
    builder
        .with_client_auth_cert(chain, key)
        .context("OTEL_EXPORTER_OTLP_CLIENT_KEY does not fit OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE")
}
