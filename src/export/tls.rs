//! What the server's and the client's TLS have in common.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[expect(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's own complaints quote the text, which may be a key given in the wrong place.
    let all: Vec<_> =
        CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok().context("it is not valid PEM")?;
    ensure!(!all.is_empty(), "it holds no PEM certificate");
    Ok(all)
}

pub fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem).ok().context("it holds no unencrypted PEM private key")
}

pub fn authorities(pem: &[u8]) -> Result<RootCertStore> {
    let mut store = RootCertStore::empty();
    certificates(pem)?.into_iter().try_for_each(|certificate| store.add(certificate))?;
    Ok(store)
}
