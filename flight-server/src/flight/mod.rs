//! The Flight SQL server.
//!
//! ```text
//! service   each gRPC method: its deadline, its caller (login), its command
//!   statements, upload, metadata, session_options   what the command asks of the Session
//!   results                                         rows that wait for their DoGet
//!   encode, wire_types, columns                     batches as messages that this client can read
//! ```

mod columns;
mod deadline;
mod driver;
mod encode;
mod frames;
mod handles;
mod inflated;
mod login;
mod metadata;
mod results;
mod service;
mod session_options;
pub(crate) mod socket;
mod sql_info;
mod statements;
pub(crate) mod status;
mod text;
pub(crate) mod tls;
mod upload;
mod wire_types;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use axum::middleware::map_response;
use futures::{FutureExt, TryStreamExt};
use skein_api::{Error, Result};
use skein_commands as commands;
use skein_runtime::Engine;
use tokio::time::Instant;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;

use self::service::Service;
use self::socket::Socket;
pub use self::tls::TlsFiles;
pub(crate) use self::upload::STDIN_FOLLOWS;
use crate::listen::Door;

/// Clients upload their own batches unsplit.
const MAX_UPLOAD_BYTES: usize = 256 << 20;
/// Any other message is read before its sender is known.
const MAX_REQUEST_BYTES: usize = 17 << 20;
const UPLOAD_PATH: &str = "/arrow.flight.protocol.FlightService/DoPut";
/// JDBC sends every URL property that it does not know as a header.
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// How soon the system starts to check on a silent client, whose streams would otherwise stay open.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// For the statements that a drain has stopped to tell their clients why.
const FAREWELL_TIME: Duration = Duration::from_secs(1);
/// On one connection.
const MAX_CALLS: u32 = 256;

pub struct ServerConfig {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
    /// Whether an address beyond loopback may be served without TLS.
    pub allow_plaintext: bool,
    /// How long a session may sit idle.
    pub session_timeout: Duration,
    /// For each user.
    pub max_sessions: NonZeroUsize,
    /// How long running statements may go on once the server is told to stop.
    pub drain_timeout: Duration,
}

impl ServerConfig {
    pub const MAX_SESSIONS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

    pub fn new(listen: SocketAddr) -> Self {
        Self {
            listen,
            tls: None,
            allow_plaintext: false,
            session_timeout: Duration::from_secs(12 * 60 * 60),
            max_sessions: Self::MAX_SESSIONS,
            drain_timeout: Duration::from_secs(5),
        }
    }
}

/// A bound address that is not served yet.
pub struct Server {
    door: Door,
    config: ServerConfig,
}

impl Server {
    pub async fn bind(mut config: ServerConfig) -> Result<Self> {
        Ok(Self { door: Door::open(config.listen, config.tls.take(), config.allow_plaintext).await?, config })
    }

    /// With the port that was chosen, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.door.address
    }

    pub fn url(&self) -> String {
        self.door.url()
    }

    pub async fn serve(self, engine: Engine, stop: impl Future<Output = ()>) -> Result<()> {
        let archiving = engine.archive_on_schedule();
        let service = Arc::new(Service::new(engine.clone(), &self.config, self.door.tls.is_some())?);
        let flight =
            |bytes| FlightServiceServer::from_arc(Arc::clone(&service)).max_decoding_message_size(bytes);
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<FlightServiceServer<Service>>().await;
        let routes = Routes::new(flight(MAX_REQUEST_BYTES)).add_service(health).into_axum_router();
        let routes = routes.route_service(UPLOAD_PATH, flight(MAX_UPLOAD_BYTES));
        let router = tonic::transport::Server::builder()
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .max_concurrent_streams(MAX_CALLS)
            .add_routes(routes.layer(map_response(frames::with_real_body)).into());

        // Connections stay open meanwhile, since a query that was planned has yet to be fetched.
        let drained = async {
            stop.await;
            let deadline = Instant::now() + self.config.drain_timeout;
            let drained = engine.drain(deadline);
            tracing::info!("stopping once the running statements have ended");
            drop(archiving);
            reporter.set_not_serving::<FlightServiceServer<Service>>().await;
            reporter.set_service_status("", ServingStatus::NotServing).await;
            drained.await;
            deadline.max(Instant::now() + FAREWELL_TIME)
        };
        let drained = drained.shared();
        let stop = drained.clone().map(drop);
        let connections = TcpIncoming::from(self.door.listener)
            .with_nodelay(Some(true))
            .with_keepalive(Some(KEEPALIVE))
            .map_ok(Socket::new);
        let serving = match self.door.tls {
            Some(tls) => router.serve_with_incoming_shutdown(tls.accept(connections), stop).left_future(),
            None => router.serve_with_incoming_shutdown(connections, stop).right_future(),
        };
        tokio::select! {
            outcome = serving => outcome.map_err(|error| Error::internal("the server stopped").with_detail(error)),
            () = drained.then(tokio::time::sleep_until) => Ok(()),
            () = service.expire_forever() => Ok(()),
        }
    }
}
