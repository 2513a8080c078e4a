//! TLS and logins, as librdkafka's settings.

use rdkafka::ClientConfig;
use secrecy::{ExposeSecret, SecretString};

use super::msk::MskSigner;

pub(crate) struct Security {
    pub(crate) tls: Option<Tls>,
    pub(crate) login: Option<Login>,
}

/// All of it is PEM text.
pub(crate) struct Tls {
    /// `None` trusts the system's.
    pub(crate) authorities: Option<String>,
    /// A certificate and its key.
    pub(crate) identity: Option<(String, SecretString)>,
}

pub(crate) enum Login {
    Password { mechanism: String, user: String, password: SecretString },
    Msk(Box<MskSigner>),
}

impl Security {
    pub(super) fn configure(&self, config: &mut ClientConfig) {
        let protocol = match (&self.login, &self.tls) {
            (None, None) => "PLAINTEXT",
            (None, Some(_)) => "SSL",
            (Some(_), None) => "SASL_PLAINTEXT",
            (Some(_), Some(_)) => "SASL_SSL",
        };
        config.set("security.protocol", protocol);
        if let Some(tls) = &self.tls {
            tls.configure(config);
        }
        match &self.login {
            Some(Login::Password { mechanism, user, password }) => config
                .set("sasl.mechanism", mechanism)
                .set("sasl.username", user)
                .set("sasl.password", password.expose_secret()),
            Some(Login::Msk(_)) => config.set("sasl.mechanism", "OAUTHBEARER"),
            None => config,
        };
    }
}

impl Tls {
    fn configure(&self, config: &mut ClientConfig) {
        config.set("ssl.endpoint.identification.algorithm", "https");
        // With OpenSSL linked in, librdkafka tries well-known paths and overlooks these variables.
        let chosen = || ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().find_map(|name| std::env::var(name).ok());
        if let Some(authorities) = &self.authorities {
            config.set("ssl.ca.pem", authorities);
        } else if let Some(path) = chosen().filter(|path| !path.is_empty()) {
            config.set("ssl.ca.location", path);
        }
        if let Some((certificate, key)) = &self.identity {
            config.set("ssl.certificate.pem", certificate).set("ssl.key.pem", key.expose_secret());
        }
    }
}
