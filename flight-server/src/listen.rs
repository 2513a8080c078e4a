//! Opening the addresses that the server was given.

use std::net::SocketAddr;

use skein_api::{Error, Result};
use tokio::net::TcpListener;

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
