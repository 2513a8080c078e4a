//! Where a worker is.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use skein_api::{Error, Result};
use url::Url;

const PLAIN: &str = "grpc";
const ENCRYPTED: &str = "grpc+tls";

/// An entry of `--workers`. Its host may stand for many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) has_tls: bool,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let url =
            Url::parse(&if text.contains("://") { text.to_owned() } else { format!("{PLAIN}://{text}") })
                .ok();
        let is_bare =
            |url: &Url| url.username().is_empty() && url.password().is_none() && url.path().len() <= 1;
        url.filter(is_bare)
            .as_ref()
            .and_then(Self::of)
            .ok_or_else(|| "write grpc://host:port or grpc+tls://host:port".to_owned())
    }
}

impl Address {
    fn of(url: &Url) -> Option<Self> {
        let host = url.host_str()?.trim_matches(['[', ']']).to_owned();
        let has_tls = [PLAIN, ENCRYPTED].contains(&url.scheme()).then(|| url.scheme() == ENCRYPTED)?;
        Some(Self { host, port: url.port()?, has_tls })
    }

    pub(crate) fn at(&self, ip: IpAddr) -> Peer {
        Peer { socket: SocketAddr::new(ip, self.port), tls_name: self.has_tls.then(|| self.host.clone()) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.has_tls { ENCRYPTED } else { PLAIN }, self.host, self.port)
    }
}

/// One worker.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Peer {
    pub(crate) socket: SocketAddr,
    /// What its certificate must name.
    pub(crate) tls_name: Option<String>,
}

impl Peer {
    /// As plans name it.
    pub(crate) fn to_url(&self) -> Result<Url> {
        Url::parse(&format!("{self}/{}", self.tls_name.as_deref().unwrap_or_default())).map_err(|_| invalid())
    }

    pub(crate) fn of_url(url: &Url) -> Result<Self> {
        let Address { host, port, has_tls } = Address::of(url).ok_or_else(invalid)?;
        let tls_name = has_tls.then(|| url.path().trim_start_matches('/').to_owned());
        Ok(Self { socket: SocketAddr::new(host.parse().map_err(|_| invalid())?, port), tls_name })
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls_name.is_some() { ENCRYPTED } else { PLAIN }, self.socket)
    }
}

fn invalid() -> Error {
    Error::internal("the address of a worker is invalid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_keeps_the_name_that_it_was_found_by() -> Result<(), Box<dyn std::error::Error>> {
        for (written, ip, shown, name) in [
            ("pool.example:7", "10.0.0.1", "grpc://10.0.0.1:7", None),
            ("grpc+tls://pool.example:7", "fd00::1", "grpc+tls://[fd00::1]:7", Some("pool.example")),
            ("grpc+tls://[::1]:7/", "::1", "grpc+tls://[::1]:7", Some("::1")),
        ] {
            let peer = Peer::of_url(&written.parse::<Address>()?.at(ip.parse()?).to_url()?)?;
            assert_eq!((peer.to_string().as_str(), peer.tls_name.as_deref()), (shown, name));
        }
        for wrong in ["", "host", "http://host:7", "grpc://me:secret@host:7", "grpc://host:7/path"] {
            assert!(wrong.parse::<Address>().is_err(), "{wrong:?}");
        }
        Ok(())
    }
}
