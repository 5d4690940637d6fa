//! `tls_server_config` as rustls settings.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedProtocolVersion};
use tokio_rustls::TlsAcceptor;

use super::document::Tls;
use crate::export::tls::{authorities, certificates, private_key, provider};

const REQUIRED: &str = "RequireAndVerifyClientCert";
const OPTIONAL: &str = "VerifyClientCertIfGiven";

pub fn requires_certificate(tls: &Tls) -> bool {
    tls.client_auth_type.as_deref() == Some(REQUIRED)
}

pub fn acceptor(tls: &Tls) -> Result<TlsAcceptor> {
    let chain = certificates(tls.cert.as_ref().context("cert_file is missing")?.as_bytes()).context("cert_file")?;
    let key = private_key(tls.key.as_ref().context("key_file is missing")?.as_bytes()).context("key_file")?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&versions(tls)?)?
        .with_client_cert_verifier(verifier(tls)?)
        .with_single_cert(chain, key)
        .context("the certificate and the key cannot be used together")?;
    config.ignore_client_order = tls.prefer_server_cipher_suites.unwrap_or(true);
    Ok(Arc::new(config).into())
}

fn versions(tls: &Tls) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let (min, max) = (tls.min_version.as_deref().unwrap_or("TLS12"), tls.max_version.as_deref().unwrap_or("TLS13"));
    for version in [min, max] {
        ensure!(
            ["TLS10", "TLS11", "TLS12", "TLS13"].contains(&version),
            "{version} is no version; write TLS12 or TLS13"
        );
    }
    let allowed = [("TLS12", &TLS12), ("TLS13", &TLS13)].into_iter().filter(|(name, _)| (min..=max).contains(name));
    let allowed: Vec<_> = allowed.map(|(_, version)| version).collect();
    ensure!(!allowed.is_empty(), "min_version and max_version must allow TLS12 or TLS13");
    Ok(allowed)
}

fn verifier(tls: &Tls) -> Result<Arc<dyn ClientCertVerifier>> {
    match (tls.client_auth_type.as_deref().unwrap_or(""), &tls.client_ca) {
        ("" | "NoClientCert", None) => Ok(WebPkiClientVerifier::no_client_auth()),
        ("" | "NoClientCert", Some(_)) => bail!("client_ca_file checks nobody without client_auth_type: {REQUIRED}"),
        (REQUIRED | OPTIONAL, None) => bail!("client_auth_type needs client_ca_file"),
        (kind @ (REQUIRED | OPTIONAL), Some(pem)) => {
            let roots = authorities(pem.as_bytes()).context("client_ca_file")?;
            let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
            Ok(if kind == OPTIONAL { builder.allow_unauthenticated() } else { builder }.build()?)
        }
        (other, _) => bail!("client_auth_type {other} is not implemented; use {REQUIRED} or {OPTIONAL}"),
    }
}
