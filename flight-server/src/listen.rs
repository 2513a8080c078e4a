//! Opening the addresses that the server was given.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use skein_api::{Error, Result};
use skein_runtime::Origin;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::transport::server::TcpIncoming;

use crate::tls::{Tls, TlsFiles};

/// How soon the system starts to check on a silent client, whose streams would otherwise stay open.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// Accepting fails when the process has no file to spare, which trying again at once does not mend.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub(crate) struct Protocol {
    pub(crate) flag: &'static str,
    pub(crate) alpn: &'static str,
    pub(crate) scheme: &'static str,
    pub(crate) tls_scheme: &'static str,
}

/// An address that is bound, and not yet served.
pub(crate) struct Door {
    protocol: Protocol,
    pub(crate) connections: TcpIncoming,
    /// With the port that was chosen, if 0 was asked for.
    pub(crate) address: SocketAddr,
    pub(crate) tls: Option<Arc<Tls>>,
}

impl Door {
    pub(crate) async fn open(
        protocol: Protocol,
        address: SocketAddr,
        tls: Option<TlsFiles>,
        allow_plaintext: bool,
    ) -> Result<Self> {
        let tls = tls.map(|files| Tls::load(files, protocol.alpn)).transpose()?;
        if tls.is_none() && !address.ip().is_loopback() && !allow_plaintext {
            return Err(Error::invalid(format!("refusing to serve {address} without TLS"))
                .with_detail("Passwords and data would cross the network unencrypted.")
                .with_hint(
                    "Give --tls-cert and --tls-key, listen on 127.0.0.1, or pass --allow-plaintext.",
                ));
        }
        let (listener, address) = bind(address, protocol.flag).await?;
        let connections =
            TcpIncoming::from(listener).with_nodelay(Some(true)).with_keepalive(Some(KEEPALIVE));
        Ok(Self { protocol, connections, address, tls })
    }

    pub(crate) fn url(&self) -> String {
        let Protocol { scheme, tls_scheme, .. } = self.protocol;
        format!("{}://{}", if self.tls.is_some() { tls_scheme } else { scheme }, self.address)
    }

    /// Gives each connection a task, until `closing`. Returns once all of those have ended.
    pub(crate) async fn serve_each<Task: Future<Output: Send> + Send + 'static>(
        mut self,
        closing: &CancellationToken,
        serve: impl Fn(TcpStream, Option<Arc<Tls>>, Origin) -> Task,
    ) {
        let tasks = TaskTracker::new();
        while let Some(Some(accepted)) = closing.run_until_cancelled(self.connections.next()).await {
            match accepted {
                Ok(connection) => {
                    let Ok(peer) = connection.peer_addr() else { continue };
                    let origin = Origin { address: Some(peer.ip()), is_encrypted: self.tls.is_some() };
                    tasks.spawn(serve(connection, self.tls.clone(), origin));
                }
                Err(error) => {
                    tracing::warn!(%error, "could not accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
        drop(self);
        tasks.close();
        tasks.wait().await;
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
