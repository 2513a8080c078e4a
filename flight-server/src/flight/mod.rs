//! The Flight SQL door.
//!
//! ```text
//! service   each gRPC method: its deadline, its caller, its command
//!   statements, upload, metadata, session_options   what the command asks of the Session
//!   results                                         rows that wait for their DoGet
//!   encode, wire_types, columns                     batches as messages that this client can read
//! ```

mod caller;
mod columns;
mod deadline;
mod driver;
mod encode;
mod frames;
mod handles;
mod inflated;
mod metadata;
mod results;
mod service;
mod session_options;
pub(crate) mod socket;
mod sql_info;
mod statements;
pub(crate) mod status;
mod text;
mod upload;
mod wire_types;

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use axum::middleware::map_response;
use futures::{FutureExt, TryStreamExt};
use skein_api::{Error, Result};
use skein_commands as commands;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use self::service::Service;
use self::socket::Socket;
pub(crate) use self::upload::STDIN_FOLLOWS;
use crate::listen::{Door, Protocol};
use crate::server::House;

pub(crate) const PROTOCOL: Protocol =
    Protocol { flag: "--listen", alpn: "h2", scheme: "grpc", tls_scheme: "grpc+tls" };

/// Clients upload their own batches unsplit.
const MAX_UPLOAD_BYTES: usize = 256 << 20;
/// Any other message is read before its sender is known.
const MAX_REQUEST_BYTES: usize = 17 << 20;
const UPLOAD_PATH: &str = "/arrow.flight.protocol.FlightService/DoPut";
/// JDBC sends every URL property that it does not know as a header.
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// On one connection.
const MAX_CALLS: u32 = 256;

pub(crate) async fn serve(door: Door, house: &Arc<House>) -> Result<()> {
    let service = Arc::new(Service::new(Arc::clone(house), door.tls.is_some())?);
    let flight = |bytes| FlightServiceServer::from_arc(Arc::clone(&service)).max_decoding_message_size(bytes);
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<FlightServiceServer<Service>>().await;
    let routes = Routes::new(flight(MAX_REQUEST_BYTES)).add_service(health).into_axum_router();
    let routes = routes.route_service(UPLOAD_PATH, flight(MAX_UPLOAD_BYTES));
    let router = tonic::transport::Server::builder()
        .http2_max_header_list_size(MAX_HEADER_BYTES)
        .max_concurrent_streams(MAX_CALLS)
        .add_routes(routes.layer(map_response(frames::with_real_body)).into());

    let stop = async {
        house.draining.cancelled().await;
        reporter.set_not_serving::<FlightServiceServer<Service>>().await;
        reporter.set_service_status("", ServingStatus::NotServing).await;
        house.closing.cancelled().await;
    };
    let connections = door.connections.map_ok(Socket::new);
    let serving = match door.tls {
        Some(tls) => router.serve_with_incoming_shutdown(tls.accept(connections), stop).left_future(),
        None => router.serve_with_incoming_shutdown(connections, stop).right_future(),
    };
    tokio::select! {
        outcome = serving => outcome.map_err(|error| Error::internal("the server stopped").with_detail(error)),
        () = service.expire_forever() => Ok(()),
    }
}
