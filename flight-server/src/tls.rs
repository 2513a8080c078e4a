//! TLS, with certificates that can be replaced while the server runs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use secrecy::{ExposeSecret, SecretSlice};
use skein_api::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONCURRENT_HANDSHAKES: usize = 1024;

/// Each is in PEM.
#[derive(Clone, Debug)]
pub(crate) struct TlsFiles {
    /// The server's certificate, then any intermediates.
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    /// If given, every client must show a certificate that one of these signed.
    pub(crate) client_ca: Option<PathBuf>,
}

/// What the files held when they were read.
struct Contents {
    certificate: Vec<u8>,
    key: SecretSlice<u8>,
    client_ca: Option<Vec<u8>>,
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        (&self.certificate, self.key.expose_secret(), &self.client_ca)
            == (&other.certificate, other.key.expose_secret(), &other.client_ca)
    }
}

pub(crate) struct Tls {
    files: TlsFiles,
    alpn: &'static str,
    /// The last contents that were tried, and the configuration of the last that were good.
    current: Mutex<(Contents, Arc<ServerConfig>)>,
}

impl Tls {
    pub(crate) fn load(files: TlsFiles, alpn: &'static str) -> Result<Arc<Self>> {
        let contents = files.read()?;
        let config = files.configure(&contents, alpn)?;
        Ok(Arc::new(Self { files, alpn, current: Mutex::new((contents, config)) }))
    }

    pub(crate) async fn handshake<S: AsyncRead + AsyncWrite + Unpin>(
        self: Arc<Self>,
        connection: S,
    ) -> io::Result<TlsStream<S>> {
        let config = tokio::task::spawn_blocking(move || self.config()).await?;
        let outcome =
            tokio::time::timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config).accept(connection)).await;
        outcome
            .map_err(io::Error::from)
            .flatten()
            .inspect_err(|error| tracing::info!(%error, "a TLS handshake failed"))
    }

    /// A client that fails or stalls its handshake holds up no other.
    pub(crate) fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        self: Arc<Self>,
        connections: impl Stream<Item = io::Result<S>>,
    ) -> impl Stream<Item = io::Result<TlsStream<S>>> {
        let handshake = move |connection: io::Result<S>| {
            let tls = Arc::clone(&self);
            async move { tls.handshake(connection?).await }
        };
        connections
            .map(handshake)
            .buffer_unordered(MAX_CONCURRENT_HANDSHAKES)
            .filter(|outcome| std::future::ready(outcome.is_ok()))
    }

    /// Compares contents, since times mislead when files are swapped by symbolic link. Files that
    /// are half replaced leave the old certificate in use.
    fn config(&self) -> Arc<ServerConfig> {
        let mut current = self.current.lock();
        let reloaded = self.files.read().and_then(|contents| {
            if contents != current.0 {
                current.0 = contents;
                current.1 = self.files.configure(&current.0, self.alpn)?;
                tracing::info!("reloaded the TLS certificates");
            }
            Ok(())
        });
        if let Err(error) = reloaded {
            tracing::warn!(error = ?error.to_string(), "kept the TLS certificates that were in use");
        }
        Arc::clone(&current.1)
    }
}

impl TlsFiles {
    fn read(&self) -> Result<Contents> {
        Ok(Contents {
            certificate: read_file(&self.certificate)?,
            key: read_file(&self.key)?.into(),
            client_ca: self.client_ca.as_deref().map(read_file).transpose()?,
        })
    }

    fn configure(&self, contents: &Contents, alpn: &str) -> Result<Arc<ServerConfig>> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::internal("could not set up TLS").with_detail(error))?;
        let builder = match self.client_ca.as_deref().zip(contents.client_ca.as_deref()) {
            None => builder.with_no_client_auth(),
            Some((file, pem)) => {
                let unusable = |error: &dyn std::fmt::Display| {
                    Error::invalid(format!("{file:?} cannot vouch for clients")).with_detail(error)
                };
                let mut roots = RootCertStore::empty();
                certificates(file, pem)?
                    .into_iter()
                    .try_for_each(|root| roots.add(root))
                    .map_err(|error| unusable(&error))?;
                let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider)
                    .build()
                    .map_err(|error| unusable(&error))?;
                builder.with_client_cert_verifier(verifier)
            }
        };
        // The parser's own error may quote the file.
        let key = PrivateKeyDer::from_pem_slice(contents.key.expose_secret()).map_err(|_| {
            Error::invalid(format!("{:?} holds no private key", self.key))
                .with_hint("Give a key in PEM that has no passphrase.")
        })?;
        let mut config = builder
            .with_single_cert(certificates(&self.certificate, &contents.certificate)?, key)
            .map_err(|error| {
                Error::invalid(format!(
                    "the key in {:?} cannot be used with the certificate in {:?}",
                    self.key, self.certificate
                ))
                .with_detail(error)
            })?;
        config.alpn_protocols = vec![alpn.into()];
        Ok(Arc::new(config))
    }
}

pub(crate) fn read_file(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).map_err(|error| Error::invalid(format!("could not read {file:?}")).with_detail(error))
}

fn certificates(file: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(Result::ok).collect();
    parsed
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| Error::invalid(format!("{file:?} holds no certificate in PEM")))
}
