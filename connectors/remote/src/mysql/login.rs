//! Where a server is, and how to be let in.

use mysql_async::{Conn, Opts, OptsBuilder, SslOpts};
use rustls::CertificateError;
use secrecy::ExposeSecret;
use skein_api::{Options, Result};
use skein_postgres::deadlines::keepalive;
use skein_postgres::options::{DATABASE, PASSWORD, PORT, USERNAME};
use skein_postgres::{Tls, Trust, host};

use super::failure;
use super::link::Link;

pub(super) struct Login {
    options: Opts,
    takes_any_name: bool,
}

impl Login {
    pub(super) fn new(options: &Options) -> Result<Self> {
        let host = host(options)?;
        let tls = Tls::new(options, host)?;
        let ssl = match &tls {
            // The driver cannot fall back to plain text, so it does not try.
            Tls::Off | Tls::IfOffered => None,
            Tls::Required(Trust::Anyone) => Some(SslOpts::default().with_danger_accept_invalid_certs(true)),
            Tls::Required(Trust::Signed(authorities) | Trust::SignedAndNamed(authorities)) => {
                let roots = authorities.certificates().map(|certificate| certificate.to_vec().into());
                Some(SslOpts::default().with_disable_built_in_roots(true).with_root_certs(roots.collect()))
            }
        };
        let builder = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(options.integer(PORT.name).and_then(|port| port.try_into().ok()).unwrap_or_default())
            .user(options.text(USERNAME.name))
            .pass(options.secret(PASSWORD.name).map(ExposeSecret::expose_secret))
            .db_name(options.text(DATABASE.name))
            // The driver would move to whatever socket on this machine the server names.
            .prefer_socket(false)
            .tcp_keepalive(Some(keepalive().as_millis() as u32))
            .ssl_opts(ssl);
        Ok(Self { options: builder.into(), takes_any_name: matches!(tls, Tls::Required(Trust::Signed(_))) })
    }

    pub(super) async fn connect(&self) -> Result<Link> {
        self.log_in().await.map(Link::new)
    }

    async fn log_in(&self) -> Result<Conn> {
        let refusal = match Conn::new(self.options.clone()).await {
            Ok(connection) => return Ok(connection),
            Err(refusal) => refusal,
        };
        // The driver's own switch for ignoring the name has no effect, so expect the one that was shown.
        let Some(name) = presented_name(&refusal).filter(|_| self.takes_any_name) else {
            return Err(failure::of_login(refusal));
        };
        let ssl =
            self.options.ssl_opts().map(|ssl| ssl.clone().with_danger_tls_hostname_override(Some(name)));
        Conn::new(OptsBuilder::from_opts(self.options.clone()).ssl_opts(ssl)).await.map_err(failure::of_login)
    }
}

/// A name that a certificate is for, if its only fault is to be for another host.
fn presented_name(refusal: &mysql_async::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }) =
        failure::tls_cause(refusal)?
    else {
        return None;
    };
    presented.iter().find_map(|name| {
        let name = name.strip_prefix("DnsName(").or_else(|| name.strip_prefix("IpAddress("))?;
        Some(name.trim_end_matches(')').trim_matches('"').replace('*', "any"))
    })
}
