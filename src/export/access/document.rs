//! The web config file, with the files that it names read in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hyper::HeaderMap;
use hyper::header::{self, HeaderName};
use serde::Deserialize;

use crate::settings_file;

const SETTABLE_HEADERS: [HeaderName; 5] = [
    header::CONTENT_SECURITY_POLICY,
    header::STRICT_TRANSPORT_SECURITY,
    header::X_CONTENT_TYPE_OPTIONS,
    header::X_FRAME_OPTIONS,
    header::X_XSS_PROTECTION,
];

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Document {
    pub tls_server_config: Option<Tls>,
    http_server_config: Option<Http>,
    pub basic_auth_users: BTreeMap<String, String>,
    rate_limit: Option<serde_json::Value>,
}

/// Once read, `cert`, `key` and `client_ca` hold the text of the files too.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    pub cert: Option<String>,
    pub key: Option<String>,
    pub client_ca: Option<String>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    client_ca_file: Option<PathBuf>,
    pub client_auth_type: Option<String>,
    pub min_version: Option<String>,
    pub max_version: Option<String>,
    pub prefer_server_cipher_suites: Option<bool>,
    client_allowed_sans: Vec<String>,
    cipher_suites: Vec<String>,
    curve_preferences: Vec<String>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct Http {
    /// Clients fall back to HTTP/1.1 on their own, so either value is met.
    http2: Option<bool>,
    headers: BTreeMap<String, String>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        // Without the snippet, which would show the keys and hashes near the mistake.
        let parsed: Option<Self> = serde_saphyr::from_str(&settings_file::read(path)?)
            .map_err(|error| anyhow!("{}", error.without_snippet()))?;
        let mut document = parsed.unwrap_or_default();
        refuse("rate_limit", document.rate_limit.is_some())?;
        let Some(tls) = &mut document.tls_server_config else { return Ok(document) };
        refuse("client_allowed_sans", !tls.client_allowed_sans.is_empty())?;
        refuse("cipher_suites", !tls.cipher_suites.is_empty())?;
        refuse("curve_preferences", !tls.curve_preferences.is_empty())?;
        for (key, text, file) in [
            ("cert", &mut tls.cert, &tls.cert_file),
            ("key", &mut tls.key, &tls.key_file),
            ("client_ca", &mut tls.client_ca, &tls.client_ca_file),
        ] {
            let Some(file) = file else { continue };
            ensure!(text.is_none(), "give {key} or {key}_file, not both");
            *text = Some(
                settings_file::read(&path.with_file_name(file)).with_context(|| format!("cannot read {key}_file"))?,
            );
        }
        Ok(document)
    }

    pub fn headers(&self) -> Result<HeaderMap> {
        let header = |(name, value): (&String, &String)| {
            let known = SETTABLE_HEADERS.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(name));
            let known = known.with_context(|| format!("{name} cannot be set, only {}", SETTABLE_HEADERS.join(", ")))?;
            Ok((known, value.parse().with_context(|| format!("the value of {name} must be one line of text"))?))
        };
        self.http_server_config.iter().flat_map(|http| &http.headers).map(header).collect()
    }
}

fn refuse(key: &str, is_set: bool) -> Result<()> {
    ensure!(!is_set, "{key} is not implemented, and to ignore it would be unsafe; remove it, or use a proxy");
    Ok(())
}
