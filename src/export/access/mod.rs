//! Who may connect and read: TLS and passwords, from a file in the Prometheus exporter-toolkit format.

mod document;
mod server_tls;
mod users;

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::HeaderMap;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use crate::vital;
use document::Document;
use users::Users;

const RELOAD_EVERY: Duration = Duration::from_secs(1);

/// The default lets everyone in.
#[derive(Default)]
pub struct Access(RwLock<Arc<Rules>>);

#[derive(Default)]
pub(super) struct Rules {
    pub tls: Option<TlsAcceptor>,
    pub users: Option<Users>,
    /// Added to every reply.
    pub headers: HeaderMap,
    requires_certificate: bool,
    requires_tls13: bool,
}

impl Access {
    /// Reads the file, and again whenever it or a file that it names changes.
    pub fn watch(path: PathBuf) -> Result<Arc<Self>> {
        let context = format!("--web.config.file {}", path.display());
        let mut in_force = Document::read(&path).context(context.clone())?;
        let access = Arc::new(Self(RwLock::new(Arc::new(Rules::new(&in_force).context(context.clone())?))));
        let watched = access.clone();
        vital::spawn("access", move || {
            let mut last_complaint = None;
            loop {
                std::thread::sleep(RELOAD_EVERY);
                let complaint = watched.reload(&path, &mut in_force).err().map(|error| format!("{error:#}"));
                if let Some(complaint) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                    warn!("{context}: {complaint}; the earlier settings stay in force");
                }
                last_complaint = complaint;
            }
        })?;
        Ok(access)
    }

    fn reload(&self, path: &Path, in_force: &mut Document) -> Result<()> {
        let document = Document::read(path)?;
        if document != *in_force {
            let rules = Rules::new(&document)?;
            // A file caught while it is being written looks like one with less protection.
            let keeps_all =
                self.rules().protections().into_iter().zip(rules.protections()).all(|(old, new)| old <= new);
            ensure!(
                keeps_all,
                "turning off TLS, client certificates or passwords, or lowering min_version, takes a restart"
            );
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(rules);
            *in_force = document;
            info!("reloaded {}", path.display());
        }
        Ok(())
    }

    pub(super) fn rules(&self) -> Arc<Rules> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn scheme(&self) -> &'static str {
        if self.rules().tls.is_some() { "https" } else { "http" }
    }
}

impl Rules {
    fn new(document: &Document) -> Result<Self> {
        let tls = document.tls_server_config.as_ref();
        Ok(Self {
            tls: tls.map(server_tls::acceptor).transpose().context("tls_server_config")?,
            users: Users::new(&document.basic_auth_users).context("basic_auth_users")?,
            headers: document.headers().context("http_server_config")?,
            requires_certificate: tls.is_some_and(server_tls::requires_certificate),
            requires_tls13: tls.is_some_and(|tls| tls.min_version.as_deref() == Some("TLS13")),
        })
    }

    fn protections(&self) -> [bool; 4] {
        [self.tls.is_some(), self.requires_tls13, self.requires_certificate, self.users.is_some()]
    }
}
