//! libpq's three degrees of trust in a server's certificate.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use skein_api::{Error, Options, Result};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::options::{TLS_CA, TLS_MODE};

pub enum Tls {
    Off,
    IfOffered,
    Required(Trust),
}

impl Tls {
    pub fn new(options: &Options, host: &str) -> Result<Self> {
        let pem = options.text(TLS_CA.name);
        let is_loopback =
            host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        Ok(match (options.text(TLS_MODE.name), pem) {
            (Some("DISABLE"), _) => Self::Off,
            (None, None) if is_loopback => Self::IfOffered,
            (Some("REQUIRE"), None) => Self::Required(Trust::Anyone),
            (Some("VERIFY_CA"), None) => {
                return Err(Error::invalid("TLS mode VERIFY_CA needs an authority")
                    .with_detail("Anyone can get a certificate from one of the system's.")
                    .with_hint("Name a secret of type CA in CA_REFERENCE, or use VERIFY_FULL."));
            }
            // As in libpq, an authority that is given is also used.
            (Some("REQUIRE" | "VERIFY_CA"), _) => Self::Required(Trust::Signed(Authorities::of(pem)?)),
            _ => Self::Required(Trust::SignedAndNamed(Authorities::of(pem)?)),
        })
    }
}

#[derive(Debug)]
pub enum Trust {
    Anyone,
    Signed(Arc<Authorities>),
    SignedAndNamed(Arc<Authorities>),
}

#[derive(Debug)]
pub struct Authorities {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Authorities {
    /// Those in some PEM text, or else the system's.
    fn of(pem: Option<&str>) -> Result<Arc<Self>> {
        static SYSTEM: LazyLock<Arc<Authorities>> =
            LazyLock::new(|| Authorities::usable(rustls_native_certs::load_native_certs().certs));
        let Some(pem) = pem else { return Ok(Arc::clone(&SYSTEM)) };
        let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>();
        certificates.ok().map(Self::usable).filter(|found| !found.roots.is_empty()).ok_or_else(|| {
            Error::invalid("the certificate authority is not valid")
                .with_hint("Give the text of a PEM file that holds its certificate.")
        })
    }

    fn usable(mut certificates: Vec<CertificateDer<'static>>) -> Arc<Self> {
        let mut roots = RootCertStore::empty();
        certificates.retain(|certificate| roots.add(certificate.clone()).is_ok());
        Arc::new(Self { roots, certificates })
    }

    /// In DER.
    pub fn certificates(&self) -> impl Iterator<Item = &[u8]> {
        self.certificates.iter().map(AsRef::as_ref)
    }
}

pub(crate) fn connector(trust: Trust) -> Result<MakeRustlsConnect> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::internal("could not set up TLS").with_detail(cause))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Trust::Signed(authorities) | Trust::SignedAndNamed(authorities) = &self.trust {
            let (parsed, roots) = (ParsedCertificate::try_from(certificate)?, &authorities.roots);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, self.algorithms.all)?;
            if matches!(self.trust, Trust::SignedAndNamed(_)) {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
