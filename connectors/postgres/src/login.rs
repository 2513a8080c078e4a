//! Where a server is, and how to be let in.

use std::net::IpAddr;

use secrecy::ExposeSecret;
use skein_api::{Error, Options, Result, refuse_metadata_address};
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{CancelToken, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::deadlines::{keepalive, prompt};
use crate::options::{DATABASE, HOST, PASSWORD, PORT, USERNAME};
use crate::tls::{self, Tls, Trust};
use crate::{Link, failure};

const KEEPALIVE_PROBES: u32 = 3;

pub struct Login {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Login {
    /// `default_database` serves if the options name none. With neither, PostgreSQL takes the user's name.
    pub fn new(options: &Options, default_database: Option<&str>) -> Result<Self> {
        let host = host(options)?;
        let mut config = Config::new();
        config.host(host).user(options.require(USERNAME.name)?).application_name("skein");
        config.keepalives_idle(keepalive()).keepalives_interval(keepalive());
        config.keepalives_retries(KEEPALIVE_PROBES);
        if let Some(port) = options.integer(PORT.name).and_then(|port| port.try_into().ok()) {
            config.port(port);
        }
        if let Some(database) = options.text(DATABASE.name).or(default_database) {
            config.dbname(database);
        }
        if let Some(password) = options.secret(PASSWORD.name) {
            config.password(password.expose_secret());
        }

        let (mode, trust) = match Tls::new(options, host)? {
            Tls::Off => (SslMode::Disable, Trust::Anyone),
            Tls::IfOffered => (SslMode::Prefer, Trust::Anyone),
            Tls::Required(trust) => (SslMode::Require, trust),
        };
        config.ssl_mode(mode);
        Ok(Self { config, tls: tls::connector(trust)? })
    }

    pub async fn connect(&self) -> Result<Link> {
        let connecting = timeout(prompt(), self.config.connect(self.tls.clone()));
        let connected = connecting.await.map_err(|_| failure::late(prompt()))?;
        let (client, connection) = connected.map_err(failure::of_login)?;
        Ok(Link::new(client, connection))
    }

    /// The server never says whether it worked.
    pub async fn cancel(&self, query: &CancelToken) {
        drop(timeout(prompt(), query.cancel_query(self.tls.clone())).await);
    }
}

pub fn host(options: &Options) -> Result<&str> {
    let host = options.require(HOST.name)?.trim().trim_start_matches('[').trim_end_matches(']');
    if host.parse::<IpAddr>().is_ok_and(|address| address.is_ipv6()) {
        return refuse_metadata_address(HOST.name, &format!("[{host}]")).map(|()| host);
    }
    // The driver would take a path for a socket on the server's disk.
    if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(Error::invalid(format!("invalid value for option {:?}", HOST.name))
            .with_hint("Give a host name or an IP address, with no port."));
    }
    refuse_metadata_address(HOST.name, host).map(|()| host)
}
