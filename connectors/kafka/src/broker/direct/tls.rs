//! The options of TLS, as rustls takes them.

use std::fmt::Display;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use secrecy::ExposeSecret;
use skein_api::{Error, Result};
use tokio_rustls::TlsConnector;

use super::or_use_librdkafka;
use crate::broker::Tls;

pub(super) fn connector(tls: &Tls) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &tls.authorities {
        Some(pem) => certificates("truststore", pem)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::internal("could not set up TLS").with_detail(cause))?
        .with_root_certificates(roots);
    let config = match &tls.identity {
        Some((chain, key)) => {
            // The parser's error may quote a line of the key.
            let key = PrivateKeyDer::from_pem_slice(key.expose_secret().as_bytes())
                .map_err(|_| unusable("key_store_key", "it holds no unencrypted key"))?;
            let key = provider
                .key_provider
                .load_private_key(key)
                .map_err(|cause| unusable("key_store_key", cause))?;
            // The usual constructor refuses a certificate of X.509 version 1, which brokers take.
            let identity = CertifiedKey::new(certificates("key_store_cert", chain)?, key);
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

fn certificates(option: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>();
    certificates.map_err(|_| unusable(option, "its PEM text is malformed"))
}

fn unusable(option: &str, cause: impl Display) -> Error {
    let error = Error::invalid("could not set up TLS").with_detail(format!("Option {option:?}: {cause}."));
    or_use_librdkafka(error)
}
