//! The options that say which certificates to trust.

use std::fs;
use std::path::Path;

use reqwest::tls::CertificateRevocationList;
use reqwest::{Certificate, ClientBuilder};
use skein_api::{Error, Options, Result, ServerFiles};

/// The files are read once, when the catalog is opened.
#[derive(Default)]
pub(super) struct Tls {
    trusts_anyone: bool,
    /// If there are any, they take the place of the system's.
    authorities: Vec<Certificate>,
    /// PEM text, since a parsed list cannot be copied.
    revocations: Vec<u8>,
}

impl Tls {
    pub(super) fn of(options: &Options, files: &dyn ServerFiles) -> Result<Self> {
        if !options.flag("ssl_verify") {
            return Ok(Self { trusts_anyone: true, ..Self::default() });
        }
        let mut tls = Self::default();
        tls.authorities.extend(load(options, "ssl_ca_info", |path| some(certificates(&read(files, path)?)))?);
        tls.authorities.extend(load(options, "ssl_ca_path", |path| some(certificates_in(files, path)?))?);
        tls.revocations = load(options, "ssl_crl_file", |path| {
            let pem = read(files, path)?;
            if revocation_lists(&pem).is_empty() {
                return Err(Error::invalid("it holds no revocation list in PEM form"));
            }
            Ok(pem)
        })?;
        Ok(tls)
    }

    pub(super) fn configure(&self, client: ClientBuilder) -> ClientBuilder {
        let client = client
            .danger_accept_invalid_certs(self.trusts_anyone)
            .tls_built_in_root_certs(self.authorities.is_empty())
            .add_crls(revocation_lists(&self.revocations));
        self.authorities.iter().cloned().fold(client, ClientBuilder::add_root_certificate)
    }
}

fn load<T>(options: &Options, name: &str, from: impl Fn(&str) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let Some(path) = options.text(name).filter(|path| !path.is_empty()) else { return Ok(Vec::new()) };
    from(path).map_err(|error| error.context(format!("could not use {path:?} for option {name:?}")))
}

fn read(files: &dyn ServerFiles, path: &str) -> Result<Vec<u8>> {
    let path = files.resolve(path)?;
    // Reading a pipe or a device might never end.
    if !fs::metadata(&path).map_err(unreadable)?.is_file() {
        return Err(Error::invalid("it is not a file"));
    }
    fs::read(path).map_err(unreadable)
}

/// Whatever else the folder holds is passed over.
fn certificates_in(files: &dyn ServerFiles, folder: &str) -> Result<Vec<Certificate>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(files.resolve(folder)?).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if let Some(path) = path.to_str().filter(|path| Path::new(path).is_file()) {
            found.extend(certificates(&read(files, path)?));
        }
    }
    Ok(found)
}

fn certificates(pem: &[u8]) -> Vec<Certificate> {
    Certificate::from_pem_bundle(pem).unwrap_or_default()
}

fn revocation_lists(pem: &[u8]) -> Vec<CertificateRevocationList> {
    CertificateRevocationList::from_pem_bundle(pem).unwrap_or_default()
}

fn some(certificates: Vec<Certificate>) -> Result<Vec<Certificate>> {
    if certificates.is_empty() {
        return Err(Error::invalid("it holds no certificate in PEM form"));
    }
    Ok(certificates)
}

fn unreadable(error: std::io::Error) -> Error {
    Error::invalid(format!("it cannot be read: {}", error.kind()))
}
