//! The Flight SQL server.
//!
//! ```text
//! service   each gRPC method: its deadline, its caller (login), its command
//!   statements, upload, metadata, session_options   what the command asks of the Session
//!   results                                         rows that wait for their DoGet
//!   encode, wire_types, columns                     batches as messages that this client can read
//! ```

mod columns;
mod commands;
mod deadline;
mod driver;
mod encode;
mod frames;
mod handles;
mod login;
mod metadata;
mod results;
mod service;
mod session_options;
mod socket;
mod sql_info;
mod statements;
pub(crate) mod status;
mod text;
mod tls;
mod upload;
mod wire_types;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use axum::middleware::map_response;
use futures::{FutureExt, TryStreamExt};
use skein_api::{Error, Result};
use skein_runtime::Engine;
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use self::service::Service;
use self::socket::Socket;
use self::tls::Tls;
pub use self::tls::TlsFiles;
pub(crate) use self::upload::STDIN_FOLLOWS;

/// Clients upload their own batches unsplit.
const MAX_REQUEST_BYTES: usize = 256 << 20;
/// JDBC sends every URL property that it does not know as a header.
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// How soon the system starts to check on a silent client, whose streams would otherwise stay open.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// How long running calls may go on once the server is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(5);

pub struct ServerConfig {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
    /// Whether an address beyond loopback may be served without TLS.
    pub allow_plaintext: bool,
    /// How long a session may sit idle.
    pub session_timeout: Duration,
}

impl ServerConfig {
    pub fn new(listen: SocketAddr) -> Self {
        Self { listen, tls: None, allow_plaintext: false, session_timeout: Duration::from_secs(12 * 60 * 60) }
    }
}

/// A bound address that is not served yet.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
    session_timeout: Duration,
}

impl Server {
    pub async fn bind(config: ServerConfig) -> Result<Self> {
        let ServerConfig { listen, tls, allow_plaintext, session_timeout } = config;
        let tls = tls.map(Tls::load).transpose()?;
        if tls.is_none() && !listen.ip().is_loopback() && !allow_plaintext {
            return Err(Error::invalid(format!("refusing to serve {listen} without TLS"))
                .with_detail("Passwords and data would cross the network unencrypted.")
                .with_hint(
                    "Give --tls-cert and --tls-key, listen on 127.0.0.1, or pass --allow-plaintext.",
                ));
        }
        let refused = |error| {
            Error::unavailable(format!("could not listen on {listen}"))
                .with_detail(error)
                .with_hint("Choose another address with --listen.")
        };
        let listener = TcpListener::bind(listen).await.map_err(refused)?;
        Ok(Self { address: listener.local_addr().map_err(refused)?, listener, tls, session_timeout })
    }

    /// With the port that was chosen, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "grpc+tls" } else { "grpc" }, self.address)
    }

    pub async fn serve(self, engine: Engine, stop: impl Future<Output = ()>) -> Result<()> {
        let _archiving = engine.archive_on_schedule();
        let service = Arc::new(Service::new(engine, self.session_timeout, self.tls.is_some())?);
        let flight =
            FlightServiceServer::from_arc(Arc::clone(&service)).max_decoding_message_size(MAX_REQUEST_BYTES);
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<FlightServiceServer<Service>>().await;
        let routes = Routes::new(flight).add_service(health).into_axum_router();
        let router = tonic::transport::Server::builder()
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .add_routes(routes.layer(map_response(frames::with_real_body)).into());

        let stop = stop.shared();
        let connections = TcpIncoming::from(self.listener)
            .with_nodelay(Some(true))
            .with_keepalive(Some(KEEPALIVE))
            .map_ok(Socket::new);
        let serving = match self.tls {
            Some(tls) => {
                router.serve_with_incoming_shutdown(tls.accept(connections), stop.clone()).left_future()
            }
            None => router.serve_with_incoming_shutdown(connections, stop.clone()).right_future(),
        };
        tokio::select! {
            outcome = serving => outcome.map_err(|error| Error::internal("the server stopped").with_detail(error)),
            () = stop.then(|()| tokio::time::sleep(DRAIN_TIME)) => Ok(()),
            () = service.expire_forever() => Ok(()),
        }
    }
}
