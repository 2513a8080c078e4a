//! The Flight SQL server.
//!
//! ```text
//! service     decodes each call and finds its caller      login, handles
//! statements  prepares, binds and executes                 skein_runtime::Session
//! encode      turns batches into messages                  wire_types
//! ```

mod encode;
mod handles;
mod login;
mod service;
mod sql_info;
mod statements;
pub(crate) mod status;
mod wire_types;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use futures::FutureExt;
use skein_api::{Error, Result};
use skein_runtime::Engine;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;

use self::service::Service;

/// Clients upload their own batches unsplit.
const MAX_REQUEST_BYTES: usize = 256 << 20;
/// JDBC sends every URL property that it does not know as a header.
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// How long running calls may go on once the server is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(5);

pub struct ServerConfig {
    pub listen: SocketAddr,
    /// Whether an address beyond loopback may be served without TLS.
    pub allow_plaintext: bool,
    /// How long a session may sit idle.
    pub session_timeout: Duration,
}

impl ServerConfig {
    pub fn new(listen: SocketAddr) -> Self {
        Self { listen, allow_plaintext: false, session_timeout: Duration::from_secs(12 * 60 * 60) }
    }
}

/// A bound address that is not served yet.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    session_timeout: Duration,
}

impl Server {
    pub async fn bind(config: ServerConfig) -> Result<Self> {
        let ServerConfig { listen, allow_plaintext, session_timeout } = config;
        if !listen.ip().is_loopback() && !allow_plaintext {
            return Err(Error::invalid(format!("refusing to serve {listen} without TLS"))
                .with_detail("Passwords and data would cross the network unencrypted.")
                .with_hint("Listen on 127.0.0.1, or pass --allow-plaintext."));
        }
        let refused = |error| {
            Error::unavailable(format!("could not listen on {listen}"))
                .with_detail(error)
                .with_hint("Choose another address with --listen.")
        };
        let listener = TcpListener::bind(listen).await.map_err(refused)?;
        Ok(Self { address: listener.local_addr().map_err(refused)?, listener, session_timeout })
    }

    /// With the port that was chosen, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("grpc://{}", self.address)
    }

    pub async fn serve(self, engine: Engine, stop: impl Future<Output = ()>) -> Result<()> {
        let service = Arc::new(Service::new(engine, self.session_timeout)?);
        let flight =
            FlightServiceServer::from_arc(Arc::clone(&service)).max_decoding_message_size(MAX_REQUEST_BYTES);
        let stop = stop.shared();
        let serving = tonic::transport::Server::builder()
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .add_service(flight)
            .serve_with_incoming_shutdown(
                TcpIncoming::from(self.listener).with_nodelay(Some(true)),
                stop.clone(),
            );
        tokio::select! {
            outcome = serving => outcome.map_err(|error| Error::internal("the server stopped").with_detail(error)),
            () = stop.then(|()| tokio::time::sleep(DRAIN_TIME)) => Ok(()),
            () = service.expire_forever() => Ok(()),
        }
    }
}
