//! Where and how to push, from `--otlp-endpoint` and the standard `OTEL_*` variables.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Uri};
use percent_encoding::percent_decode_str;

use super::grpc;

/// Not the usual minute: the dashboards and alerts take rates over spans that suit a 15 s scrape.
const INTERVAL: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_FOR: Duration = Duration::from_secs(30);
const GRPC_PORT: u16 = 4317;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Grpc,
}

/// Not `Debug`, since the headers are secret.
pub struct Settings {
    pub(super) url: Uri,
    pub(super) protocol: Protocol,
    pub(super) headers: HeaderMap,
    pub(super) gzip: bool,
    pub(super) interval: Duration,
    pub(super) timeout: Duration,
    pub(super) retry_for: Duration,
    /// In PEM: whom to trust, and our own certificate and key.
    pub(super) authorities: Option<Vec<u8>>,
    pub(super) identity: Option<(Vec<u8>, Vec<u8>)>,
    pub(super) resource: Vec<(String, String)>,
}

/// One that is set and not empty.
struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn get(name: &str) -> Option<Self> {
        let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then(|| Self { name: name.into(), value })
    }

    /// The one for metrics comes before the one for all signals.
    fn exporter(suffix: &str) -> Option<Self> {
        Self::get(&format!("OTEL_EXPORTER_OTLP_METRICS_{suffix}"))
            .or(Self::get(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
    }

    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn choose<T: Copy>(self, choices: [(&str, T); 2]) -> Result<T> {
        let chosen = choices.iter().find(|(word, _)| self.is(word)).map(|(_, meaning)| *meaning);
        chosen.with_context(|| format!("{} must be {} or {}", self.name, choices[0].0, choices[1].0))
    }

    fn milliseconds(self) -> Result<Duration> {
        let count = self.value.parse::<u32>().ok().filter(|&count| count > 0);
        let count = count.with_context(|| format!("{} must be a number of milliseconds above 0", self.name))?;
        Ok(Duration::from_millis(count.into()))
    }

    fn file(self) -> Result<Vec<u8>> {
        std::fs::read(&self.value).with_context(|| format!("cannot read the file that {} names", self.name))
    }

    /// Complaints count the entries instead of quoting them.
    fn pairs<T>(self, convert: impl Fn(&str, &str) -> Option<T>) -> Result<Vec<T>> {
        let pair = |entry: &str| {
            let (name, value) = entry.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
            convert(name.trim(), &percent_decode_str(value.trim()).decode_utf8().ok()?)
        };
        let entries = self.value.split(',').filter(|entry| !entry.trim().is_empty()).zip(1..);
        let complaint = |number| format!("entry {number} of {} is not a valid name=value", self.name);
        entries.map(|(entry, number)| pair(entry).with_context(|| complaint(number))).collect()
    }
}

impl Settings {
    /// Nothing if no endpoint is named. `instance` tells this exporter from all others.
    pub fn read(flag: Option<String>, instance: String) -> Result<Option<Self>> {
        let is_turned_off = Variable::get("OTEL_SDK_DISABLED").is_some_and(|it| it.is("true"))
            || Variable::get("OTEL_METRICS_EXPORTER").is_some_and(|it| !it.value.to_lowercase().contains("otlp"));
        let flag = flag.map(|value| Variable { name: "--otlp-endpoint".into(), value });
        let Some(endpoint) = flag.or(Variable::exporter("ENDPOINT").filter(|_| !is_turned_off)) else {
            return Ok(None);
        };
        let protocols = [("http/protobuf", Protocol::Http), ("grpc", Protocol::Grpc)];
        let protocol = Variable::exporter("PROTOCOL").map(|it| it.choose(protocols)).transpose()?;
        let (url, protocol) = address(&endpoint, protocol).context(endpoint.name)?;
        let gzip =
            Variable::exporter("COMPRESSION").map_or(Ok(true), |it| it.choose([("gzip", true), ("none", false)]));
        let duration = |variable: Option<Variable>, usual| variable.map_or(Ok(usual), Variable::milliseconds);
        let interval = duration(Variable::get("OTEL_METRIC_EXPORT_INTERVAL"), INTERVAL)?;
        let file = |suffix| Variable::exporter(suffix).map(Variable::file).transpose();
        let (certificate, key) = (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?);
        ensure!(certificate.is_some() == key.is_some(), "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _KEY go together");
        Ok(Some(Self {
            url,
            protocol,
            headers: headers()?,
            gzip: gzip?,
            interval,
            timeout: duration(Variable::exporter("TIMEOUT"), REQUEST_TIMEOUT)?,
            retry_for: duration(Variable::get("OTEL_METRIC_EXPORT_TIMEOUT"), RETRY_FOR.min(interval))?,
            authorities: file("CERTIFICATE")?,
            identity: certificate.zip(key),
            resource: resource(instance)?,
        }))
    }

    /// For the log. A path or a query can hold a token.
    pub(super) fn destination(&self) -> String {
        let protocol = if self.protocol == Protocol::Grpc { "gRPC" } else { "HTTP" };
        format!("{} over {protocol}", self.url.authority().map_or("", |authority| authority.as_str()))
    }
}

fn address(endpoint: &Variable, protocol: Option<Protocol>) -> Result<(Uri, Protocol)> {
    let mut text = endpoint.value.clone();
    if !text.contains("://") && protocol == Some(Protocol::Grpc) {
        let is_plain = Variable::exporter("INSECURE").is_some_and(|it| it.is("true"));
        text.insert_str(0, if is_plain { "http://" } else { "https://" });
    }
    let url: Uri = text.parse().context("it is not a URL")?;
    let (Some(scheme @ ("http" | "https")), Some(authority)) = (url.scheme_str(), url.authority()) else {
        bail!("it must start with http:// or https://");
    };
    ensure!(!authority.as_str().contains('@'), "put the password in OTEL_EXPORTER_OTLP_HEADERS, not in the URL");
    ensure!(
        authority.port_u16().is_some() || authority.as_str() == authority.host(),
        "its port is not a number up to 65535"
    );
    let protocol = protocol.unwrap_or(if url.port_u16() == Some(GRPC_PORT) { Protocol::Grpc } else { Protocol::Http });
    let (path, query) = (url.path(), url.query().map(|query| format!("?{query}")).unwrap_or_default());
    let path = match protocol {
        Protocol::Grpc => grpc::METHOD.to_owned(),
        Protocol::Http if endpoint.name.contains("_METRICS_") => format!("{path}{query}"),
        Protocol::Http => format!("{}/v1/metrics{query}", path.trim_end_matches('/').trim_end_matches("/v1/metrics")),
    };
    Ok((format!("{scheme}://{authority}{path}").parse()?, protocol))
}

fn headers() -> Result<HeaderMap> {
    let header = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value).ok()?;
        value.set_sensitive(true);
        Some((name.parse::<HeaderName>().ok()?, value))
    };
    Ok(Variable::exporter("HEADERS").map(|it| it.pairs(header)).transpose()?.into_iter().flatten().collect())
}

fn resource(instance: String) -> Result<Vec<(String, String)>> {
    let mut all: BTreeMap<String, String> =
        BTreeMap::from([("service.name".into(), "rankwatch".into()), ("service.instance.id".into(), instance)]);
    let given = Variable::get("OTEL_RESOURCE_ATTRIBUTES");
    all.extend(
        given.map(|it| it.pairs(|name, value| Some((name.into(), value.into())))).transpose()?.unwrap_or_default(),
    );
    all.extend(Variable::get("OTEL_SERVICE_NAME").map(|it| ("service.name".into(), it.value)));
    // Prometheus makes these two labels of the service's attributes. VictoriaMetrics needs to be given them.
    let job = ["service.namespace", "service.name"].iter().filter_map(|name| all.get(*name).cloned());
    let labels = [("job", Vec::from_iter(job).join("/")), ("instance", all["service.instance.id"].clone())];
    for (name, value) in labels {
        all.entry(name.into()).or_insert(value);
    }
    Ok(all.into_iter().collect())
}
