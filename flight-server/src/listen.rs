//! Opening the addresses that the server was given.

use std::net::SocketAddr;

use skein_api::{Error, Result};
use tokio::net::TcpListener;

use crate::flight::tls::{Tls, TlsFiles};

/// The address of `--listen`, bound and not yet served.
pub(crate) struct Door {
    pub(crate) listener: TcpListener,
    pub(crate) address: SocketAddr,
    pub(crate) tls: Option<Tls>,
}

impl Door {
    pub(crate) async fn open(
        address: SocketAddr,
        tls: Option<TlsFiles>,
        allow_plaintext: bool,
    ) -> Result<Self> {
        let tls = tls.map(Tls::load).transpose()?;
        if tls.is_none() && !address.ip().is_loopback() && !allow_plaintext {
            return Err(Error::invalid(format!("refusing to serve {address} without TLS"))
                .with_detail("Passwords and data would cross the network unencrypted.")
                .with_hint(
                    "Give --tls-cert and --tls-key, listen on 127.0.0.1, or pass --allow-plaintext.",
                ));
        }
        let (listener, address) = bind(address, "--listen").await?;
        Ok(Self { listener, address, tls })
    }

    pub(crate) fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "grpc+tls" } else { "grpc" }, self.address)
    }
}

/// With the port that was chosen, if 0 was asked for. `flag` is the one that gave the address.
pub(crate) async fn bind(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let refused = |error| {
        Error::unavailable(format!("could not listen on {address}"))
            .with_detail(error)
            .with_hint(format!("Choose another address with {flag}."))
    };
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    Ok((listener, address))
}
